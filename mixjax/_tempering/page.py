"""The report on a posterior's power."""

from __future__ import annotations

import math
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
)
from mixjax._runs.labels import labels

if TYPE_CHECKING:
    from mixjax._tempering.result import Parameter, Tempering

_PRINTED, _PLOTTED = 6, 30


def _narrowness(result: Tempering, eta: float) -> str:
    return f"{math.sqrt(result.power / eta):.1f}" if eta else "many"


def _widening(parameter: Parameter) -> float:
    return parameter.advised_sd / parameter.posterior_sd if parameter.posterior_sd else 1.0


def _by_widening(result: Tempering) -> list[Parameter]:
    return sorted(result.parameters, key=_widening, reverse=True)


def _verdict(result: Tempering) -> list[str]:
    sure = f"{100 * (1 - result.alpha):g}% confidence"
    if result.overconfident and result.has_latent:
        affected = named([p.name for p in _by_widening(result) if p.affected])
        return [
            f"Yes. Over new groups, the intervals of {affected} are too narrow: the worst by about "
            f"{_narrowness(result, result.eta)} times, and with {sure} at least "
            f"{_narrowness(result, result.upper)} times.",
            "Report the advised intervals below, or let the model say more of how groups differ. A power "
            "on the rows' likelihood would not cure this.",
        ]
    if result.overconfident:
        return [
            f"Yes. In the worst direction its intervals are about {_narrowness(result, result.eta)} times "
            f"too narrow, and with {sure} at least {_narrowness(result, result.upper)} times.",
            f"Refit with the likelihood raised to the power {show(result.advised_power, 2)}, in place of "
            f"{result.power:g}. Directions that were right will then be too wide, so a better model is "
            "better still.",
        ]
    missed = f"With {sure}, none of the intervals that were judged is too narrow."
    if result.lower < result.power:
        missed = (
            "That is no proof. These data could have missed intervals that are up to "
            f"{_narrowness(result, result.lower)} times too narrow."
        )
    units = "clusters" if result.n_clusters else "rows"
    scope = (
        "for the global parameters, over new groups"
        if result.has_latent
        else f"taking the {units} as independent given the parameters"
    )
    return [f"There is no evidence of that, {scope}. Keep the power {result.power:g}.", missed]


def _cautions(result: Tempering) -> list[str]:
    if not result.unjudged:
        return result.doubts
    return [
        f"The rows explain under half of the posterior sd of {named(result.unjudged)}. A prior or "
        "a latent layer may set that, and then this check cannot judge it. If the model has "
        "groups, give latent.",
        *result.doubts,
    ]


def _responsible(result: Tempering) -> str:
    shares = np.array(result.influence)
    order = np.argsort(-shares, kind="stable")
    half = int(np.searchsorted(np.cumsum(shares[order]), 0.5)) + 1
    leaders = named([f"{k} ({shares[k]:.1%})" for k in order[:5]])
    return (
        f"Half of the variance in the worst direction comes from {half:,} of the {result.n_observations:,} "
        f"observations. The largest, counted from 0: {leaders}."
    )


def _parameter_table(parameters: list[Parameter]) -> list[list[str]]:
    rows = [
        [
            p.name,
            show(p.mean),
            show(p.posterior_sd, 3),
            show(p.advised_sd, 3),
            "" if p.low is None else f"{show(p.low, 3)} to {show(p.high, 3)}",
            "yes" if p.affected else "no evidence",
        ]
        for p in parameters
    ]
    return [
        ["parameter", "mean", "posterior sd", "advised sd", "advised interval", "too narrow"],
        *rows,
    ]


def temper_figures(result: Tempering) -> dict[str, Figure]:
    count = result.n_observations
    series = [
        Series(np.arange(len(result.influence)), 100 * np.array(result.influence), "", "cloud")
    ]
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
            "advised sd / posterior sd",
            "",
            series,
            marks=[("x", 1, "")],
            rows=[p.name for p in shown],
        )
        figures["parameters"] = Figure(
            "parameters", "By how much each parameter's interval must widen.", [panel]
        )
    return figures


def temper_document(result: Tempering) -> Document:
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
    if result.has_latent:
        method = (
            "Each group's influence on a global parameter is measured, and their spread is compared with the "
            "posterior's. The method is asymptotic in the number of groups. It is about the width of "
            "intervals, not about bias, and says nothing of the groups' own effects."
        )
    sections = [
        Section(
            "Is the posterior overconfident?",
            _verdict(result) + _cautions(result),
            printed=True,
            details=[method],
        ),
        Section(
            "Which observations matter?",
            [_responsible(result)],
            figures=[figures["influence"]],
            printed=result.overconfident,
        ),
    ]
    if affected := [p for p in parameters if p.affected]:
        more = [f"The report has {len(affected) - _PRINTED:,} more."] * (len(affected) > _PRINTED)
        table = _parameter_table(affected[:_PRINTED])
        sections.append(Section("Which parameters are affected?", more, table, printed=True))
    sections.append(Section("How the draws were read", [reading, *result.notes], printed=True))
    if parameters:
        meaning = (
            "The advised sd is the posterior's or, if that is more, how much the posterior mean would vary "
            f"between data sets. The interval is the posterior's {100 * (1 - result.alpha):g}% one, "
            "stretched to match."
        )
        table = _parameter_table(parameters)
        sections.append(Section("Every parameter", [meaning], table, [figures["parameters"]]))
    return Document(f"What power should this likelihood have? ({result.source})", sections)


def temper_overview(runs: Sequence[Tempering]) -> Overview:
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
