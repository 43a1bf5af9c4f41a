"""The report on a combination of forecasts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mixjax._runs.document import (
    Document,
    Figure,
    Overview,
    Panel,
    Section,
    Series,
    counted,
    named,
    show,
    weight_list,
)
from mixjax._runs.labels import labels

if TYPE_CHECKING:
    from mixjax._combining.result import Combination

_PRINTED, _PLOTTED, _MOST_POINTS = 12, 8, 2000


def _against(ours: float, theirs: float) -> str:
    """The combination's loss, against another."""
    if np.isclose(ours, theirs, rtol=1e-12, atol=0):
        return "the same as"
    is_share = 0 < theirs < np.inf and ours >= 0
    size = f"{show(100 * abs(ours / theirs - 1), 2)}%" if is_share else show(abs(ours - theirs), 3)
    return f"{size} {'below' if ours < theirs else 'above'}"


def _verdict(result: Combination) -> list[str]:
    ours, baselines = result.mean_loss, result.baselines
    best = next(expert for expert in result.experts if expert.name == result.best)
    opening = {
        "better": "So far, yes.",
        "worse": "No: combining lost.",
        "level": "It made no difference.",
    }
    first = (
        f"{opening[result.versus_average]} Its mean {result.loss} loss is {show(ours, 6)}, "
        f"{_against(ours, baselines['average'])} the plain average's."
    )
    if result.versus_average != "level":
        first += " That is beyond chance." if result.is_clear else " That could be chance."
    if result.series_lost:
        each = [
            f"{s.name} ({_against(s.mean_loss, s.average_loss)} the average's loss)"
            for s in result.series_lost
        ]
        link = "But" if result.versus_average == "better" else "And"
        first += f" {link} it clearly lost on {named(each, 3)}."
    has_gaps = best.rows < np.sum(~np.isnan(result.row_loss))
    own_rows = f" on the {counted(best.rows, 'row')} that it forecast" if has_gaps else ""
    mix = "the best fixed mix found" if _has_gaps(result) else "the best fixed mix"
    lines = [
        first,
        f"It is {_against(best.combined_loss or 0, baselines['best'])} that of the best expert, {best.name}"
        f"{own_rows}, and {_against(ours, baselines['best_mix'])} that of {mix}. Those two are "
        "known only in hindsight.",
    ]
    if result.lucky:
        lines.append(f"Ahead of it, but on too few rows to rule out luck: {named(result.lucky)}.")
    if result.regret_bound is not None:
        lines.append(
            "Whatever the outcomes, the sum of its mean losses on each date is at most "
            f"{show(result.regret_bound, 3)} above any expert's."
        )
    return lines


def _has_gaps(result: Combination) -> bool:
    return min(expert.rows for expert in result.experts) < np.sum(~np.isnan(result.row_loss))


def _baseline_table(result: Combination) -> list[list[str]]:
    means = {
        f"combined by {result.learner}": result.mean_loss,
        "plain average": result.baselines["average"],
        "best expert, in hindsight": result.baselines["best"],
        "best fixed mix, in hindsight": result.baselines["best_mix"],
    }
    table = [["forecast", f"mean {result.loss} loss", "its root"]]
    table += [[name, show(mean, 6), show(abs(mean) ** 0.5, 6)] for name, mean in means.items()]
    return table if result.loss == "square" else [row[:2] for row in table]


def _next_section(result: Combination) -> Section:
    has_outcome = ~np.isnan(result.outcome)
    rows = np.flatnonzero(~has_outcome & (result.step >= result.step[has_outcome].max()))
    rows = rows[np.argsort(result.step[rows], kind="stable")]
    columns = {
        name: [str(v[row]) if isinstance(v, list) else show(v[row], 6) for row in rows[:_PRINTED]]
        for name, v in result._forecast_columns().items()
        if isinstance(v, list) or name == "level" or name.startswith("forecast")
    }
    if not result.labels:
        columns = {"row": [str(row + 1) for row in rows[:_PRINTED]], **columns}
    levels = (
        ", averaged over the levels" if result.level is not None and np.ptp(result.level) else ""
    )
    lines = [f"The weights for the next forecast{levels}: {weight_list(result.next_weights)}."]
    if result.learner == "aggregating" and result.loss != "log":
        lines.append("This algorithm's forecast is no weighted average of the experts'.")
    if not len(rows):
        lines.append(
            "Add a row with the experts' forecasts and no outcome, and it gets a forecast."
        )
    elif len(rows) > _PRINTED:
        lines.append(
            f"forecasts.csv has {len(rows) - _PRINTED:,} more that wait for their outcomes."
        )
    table = [list(columns), *map(list, zip(*columns.values(), strict=True))] if len(rows) else []
    return Section("What should be forecast next?", lines, table, printed=True)


def _reading(result: Combination) -> list[str]:
    dates = counted(result.step.max() + 1, "date")
    order = f"{dates} in {result.time!r}" if result.time else f"{dates}, in the order of the rows"
    lines = [
        f"{result.source}: {counted(len(result.outcome), 'row')} on {order}. The experts are "
        f"{named([expert.name for expert in result.experts], 20)}.",
    ]
    if result.horizon:
        lines.append(
            f"Each forecast uses only outcomes at least {counted(result.horizon, 'date')} older."
        )
    if result.issued:
        lines.append(f"Each forecast uses only outcomes dated up to its {result.issued!r}.")
    if pending := np.isnan(result.outcome).sum():
        lines.append(f"Not scored, having no outcome: {counted(pending, 'row')}.")
    if empty := result.is_empty.sum():
        lines.append(f"Left empty, having no forecast from any expert: {counted(empty, 'row')}.")
    return [*lines, *result.notes]


def combination_figures(result: Combination) -> dict[str, Figure]:
    steps, xlabel = result.step.astype(int), "dates since the first"
    rows = np.bincount(steps, ~result.is_empty)
    shown = np.unique(np.linspace(0, len(rows) - 1, _MOST_POINTS).round().astype(int))
    leaders = np.argsort(-result.weights.sum(axis=0), kind="stable")[:_PLOTTED]
    by_date = [
        np.bincount(steps, result.weights[:, k]) / np.where(rows, rows, np.nan) for k in leaders
    ]
    series = [
        Series(shown, weights[shown], result.experts[k].name, "line", colour)
        for colour, (k, weights) in enumerate(zip(leaders, by_date, strict=True))
    ]
    caption = "The weights, averaged over each date's rows."
    if len(result.experts) > _PLOTTED:
        caption += f" The {_PLOTTED} heaviest of {len(result.experts):,} experts are shown."
    weights = Figure("weights", caption, [Panel(xlabel, "weight", series)], share_legend=True)
    with np.errstate(invalid="ignore"):
        gaps = np.nan_to_num(result.row_loss - result.average_loss, posinf=np.inf, neginf=-np.inf)
    total = Series(shown, np.cumsum(np.bincount(steps, gaps))[shown])
    panel = Panel(xlabel, "cumulative loss, less the average's", [total], marks=[("y", 0, "")])
    caption = "Below 0, the combination has done better than the plain average so far."
    return {"weights": weights, "loss": Figure("loss", caption, [panel])}


def combination_document(result: Combination) -> Document:
    figures, upcoming = combination_figures(result), _next_section(result)
    upcoming.figures = [figures["weights"]]
    experts = [
        [
            e.name,
            f"{e.rows:,}",
            show(e.mean_loss, 6),
            show(e.combined_loss, 6),
            f"{e.next_weight:.3f}",
        ]
        for e in result.experts
    ]
    header = ["expert", "rows", "its mean loss", "the combination's, on those rows", "next weight"]
    sections = [
        upcoming,
        Section(
            "Did combining help?",
            _verdict(result),
            _baseline_table(result),
            [figures["loss"]],
            printed=True,
        ),
        Section("How the table was read", _reading(result), printed=True),
        Section(
            "Every expert",
            ["forecasts.csv has each row's forecast and weights."],
            [header, *experts],
        ),
    ]
    return Document(f"Combined forecasts of {result.source}", sections, ["seed", "precision"])


def combination_overview(runs: Sequence[Combination]) -> Overview:
    table = [
        ["run", "mean loss", "average", "best expert", "best fixed mix", "against the average"]
    ]
    for label, run in zip(labels(runs), runs, strict=True):
        means = (show(mean, 6) for mean in (run.mean_loss, *run.baselines.values()))
        table.append([label or run.source, *means, run.versus_average])
    caution = "The best of several settings is known only in hindsight too."
    return Overview([Section("Combinations", [caution], table, printed=True)])
