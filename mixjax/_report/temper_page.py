"""The report on a posterior's power."""

import math
from collections.abc import Sequence

import numpy as np

from mixjax._records.run import labels
from mixjax._records.temper import Parameter, TemperRecord
from mixjax._report.document import (
    Document,
    Figure,
    Overview,
    Panel,
    Section,
    Series,
    counted,
    named,
    show,
)

_PRINTED, _PLOTTED = 6, 30


def _narrowness(result: TemperRecord, eta: float) -> str:
    return f"{math.sqrt(result.power / eta):.1f}" if eta else "many"


def _widening(parameter: Parameter) -> float:
    return parameter.corrected_sd / parameter.posterior_sd if parameter.posterior_sd else 0.0


def _by_widening(result: TemperRecord) -> list[Parameter]:
    return sorted(result.parameters, key=_widening, reverse=True)


def _verdict(result: TemperRecord) -> list[str]:
    sure = f"{100 * (1 - result.alpha):g}% confidence"
    if result.overconfident:
        return [
            f"Yes. In the worst direction its intervals are about {_narrowness(result, result.eta)} times "
            f"too narrow, and with {sure} at least {_narrowness(result, result.upper)} times.",
            f"Refit with the likelihood raised to the power {show(result.advised_power, 2)}, in place of "
            f"{result.power:g}. Directions that were right will then be too wide, so a better model is "
            "better still.",
        ]
    missed = f"With {sure}, its intervals are not too narrow in any direction."
    if result.lower < result.power:
        missed = (
            "That is no proof. These data could have missed intervals that are up to "
            f"{_narrowness(result, result.lower)} times too narrow, or a power as low as "
            f"{show(result.lower, 2)}."
        )
    return [f"There is no evidence of that. Keep the power {result.power:g}.", missed]


def _responsible(result: TemperRecord) -> str:
    shares = np.array(result.influence)
    order = np.argsort(-shares, kind="stable")
    half = int(np.searchsorted(np.cumsum(shares[order]), 0.5)) + 1
    leaders = named([f"{k} ({shares[k]:.1%})" for k in order[:5]])
    return (
        f"Half of the variance in the worst direction comes from {half:,} of the {len(shares):,} "
        f"observations. The largest, counted from 0: {leaders}."
    )


def _parameter_table(parameters: list[Parameter]) -> list[list[str]]:
    rows = [
        [
            p.name,
            show(p.mean),
            show(p.posterior_sd, 3),
            show(p.corrected_sd, 3),
            "yes" if p.affected else "no evidence",
        ]
        for p in parameters
    ]
    return [["parameter", "mean", "posterior sd", "corrected sd", "too narrow"], *rows]


def temper_figures(result: TemperRecord) -> dict[str, Figure]:
    count = result.n_observations
    series = [Series(np.arange(count), 100 * np.array(result.influence), "", "cloud")]
    panel = Panel(
        "observation", "influence (%)", series, marks=[("y", 100 / count, "an equal share")]
    )
    caption = "Each observation's share of the variance in the worst direction."
    figures = {"influence": Figure("influence", caption, [panel])}
    if shown := _by_widening(result)[:_PLOTTED]:
        series = []
        for affected, label, colour in ((True, "too narrow", 1), (False, "no evidence", 0)):
            if rows := [(_widening(p), y) for y, p in enumerate(shown) if p.affected == affected]:
                x, y = np.transpose(rows)
                series.append(Series(x, y, label, "points", colour, np.ones_like(x), x))
        panel = Panel(
            "corrected sd / posterior sd",
            "",
            series,
            marks=[("x", 1, "")],
            rows=[p.name for p in shown],
        )
        figures["parameters"] = Figure(
            "parameters", "By how much each parameter's interval must widen.", [panel]
        )
    return figures


def temper_document(result: TemperRecord) -> Document:
    figures, parameters = temper_figures(result), _by_widening(result)
    clusters = (
        f" in {counted(result.n_clusters, 'cluster')}"
        if result.n_clusters
        else ", taken as independent"
    )
    reading = (
        f"{result.source}: {counted(result.n_draws, 'draw')} at power {result.power:g}, about "
        f"{result.effective_draws:,.0f} of them effective, for {result.n_observations:,} "
        f"observations{clusters}."
    )
    method = (
        f"The highest safe power is estimated at {show(result.eta, 2)}, between {show(result.lower, 2)} and "
        f"{show(result.upper, 2)}. The estimate tends to be too low, so only the upper bound counts as "
        "evidence. The method is asymptotic and local: it is about the width of intervals, not about "
        "bias, and the eta* of the whole class may be lower."
    )
    sections = [
        Section(
            "Is the posterior overconfident?", _verdict(result), printed=True, details=[method]
        ),
        Section(
            "Which observations matter?",
            [_responsible(result)],
            figures=[figures["influence"]],
            printed=result.overconfident,
        ),
    ]
    if parameters:
        meaning = "The corrected sd is how much the posterior mean would vary from one data set to another."
        table = _parameter_table(parameters[:_PRINTED])
        sections.append(
            Section(
                "Which parameters are affected?",
                [],
                table,
                [figures["parameters"]],
                printed=True,
                details=[meaning],
            )
        )
    sections.append(Section("How the draws were read", [reading, *result.notes], printed=True))
    if len(parameters) > _PRINTED:
        sections.append(Section("Every parameter", table=_parameter_table(parameters)))
    return Document(f"What power should this likelihood have? ({result.source})", sections)


def temper_overview(runs: Sequence[TemperRecord]) -> Overview:
    table = [["run", "power", "eta", "at most", "overconfident", "advised power"]]
    for label, run in zip(labels(runs), runs, strict=True):
        numbers = [show(value, 2) for value in (run.power, run.eta, run.upper)]
        table.append(
            [
                label or run.source,
                *numbers,
                "yes" if run.overconfident else "no evidence",
                show(run.advised_power, 2),
            ]
        )
    return Overview([Section("Likelihoods' powers", table=table, printed=True)])
