"""The report on one table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mixjax._analysis import words
from mixjax._analysis.figures import analysis_figures
from mixjax._analysis.measure import examples_needed, least_distance, measure_of, ranked
from mixjax._analysis.mixability_words import mixability
from mixjax._runs.document import Document, Figure, Overview, Panel, Section, Series, show
from mixjax._runs.labels import labels
from mixjax._runs.settings import flattened

if TYPE_CHECKING:
    from mixjax._analysis.result import Analysis, Predictor

_PRINTED, _LISTED = 6, 5000
_MOST_CURVES = 8


def _table(result: Analysis, predictors: list[Predictor], technical: bool) -> list[list[str]]:
    measure = measure_of(result.reading)

    def entries(p: Predictor) -> dict[str, str]:
        behind = "points behind" if measure.is_share else "behind by"
        row = {
            "predictor": p.name,
            measure.name: measure.level(p.risk),
            behind: measure.distance(p.difference, False),
        }
        if result.compared and not result.doubt:
            row["at least"] = measure.distance(least_distance(p), False)
            row["at most"] = measure.distance(p.high, False)
            row["could be best"] = "yes" if p.plausible else "no"
        if technical:
            row["examples to separate"] = examples_needed(p) if p.plausible else ""
            row["own eta"] = show(p.eta, 1 if p.plausible else 3)
        return row

    rows = [entries(p) for p in predictors]
    keys = [key for key in rows[0] if any(row[key] for row in rows)]
    return [keys, *([row[key] for key in keys] for row in rows)]


def _unused_settings(result: Analysis) -> list[str]:
    unused = []
    if flattened(result.config).get("table.path"):
        unused += ["problem", "n", "member"]
    if result.reading.examples is None:
        unused += ["serial", "alpha", "loss_range", "seed"]
    return unused if result.anytime else [*unused, "anytime", "horizon"]


def analysis_document(result: Analysis) -> Document:
    order, figures = ranked(result), analysis_figures(result)
    top = _table(result, order[:_PRINTED], technical=False)
    if len(order) > _PRINTED:
        top.append([f"({len(order) - _PRINTED:,} more)", *[""] * (len(top[0]) - 1)])
    is_averaged = bool(result.ensemble and result.ensemble.is_advised)
    answers = {
        "Which predictor is best?": (words.which(result), []),
        "How sure is that?": (words.how_sure(result), ["intervals", "evidence"]),
        "What should be deployed?": (words.deploy(result), ["ensemble"] if is_averaged else []),
        "How mixable is it?": (mixability(result), ["psi", "gap"]),
    }
    questions = [
        Section(
            question,
            answer.verdict,
            figures=[figures[name] for name in shown if name in figures],
            printed=True,
            details=answer.details,
        )
        for question, (answer, shown) in answers.items()
    ]
    questions[0].table = top
    legend = (
        '"At least" and "at most" bound the distance from the true best. "Own eta" is where a '
        "predictor's curve crosses 1. predictors.csv has every predictor in full precision, as losses."
    )
    sections = [
        Section(
            "The answers",
            [f"{question} {answer.verdict[0]}" for question, (answer, _) in answers.items()],
        ),
        Section("How the table was read", words.reading(result), printed=True),
        *questions,
        Section("Every predictor", [legend], _table(result, order[:_LISTED], technical=True)),
    ]
    return Document(f"Analysis of {result.reading.source}", sections, _unused_settings(result))


def analysis_overview(runs: Sequence[Analysis]) -> Overview:
    table = [["run", "best", "binding", "eta*", "gap", "at eta", "averaging helps"]]
    series = []
    for colour, (label, run) in enumerate(zip(labels(runs), runs, strict=True)):
        label = label or run.reading.source
        verdict = run.ensemble.verdict.replace("_", " ") if run.ensemble else ""
        numbers = (run.eta_star, run.gap.value, run.gap.eta)
        table.append([label, run.best, run.binding or "", *map(show, numbers), verdict])
        x, y = [p.eta for p in run.gap_curve], [p.value for p in run.gap_curve]
        series.append(Series(x, y, label if colour < _MOST_CURVES else "", "joined", colour))
    panel = Panel("η", "fall in mix loss", series, log="x")
    figure = Figure("gap", "The convexity gap of each run. Each curve leaves 0 at its η*.", [panel])
    return Overview([Section("Analyses", table=table, figures=[figure], printed=True)])
