"""The figures about one table."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from mixjax._analysis.measure import eta_star, least_distance, measure_of, ranked
from mixjax._analysis.words import confidence, has_error_rate
from mixjax._runs.document import Figure, Panel, Series

if TYPE_CHECKING:
    from mixjax._analysis.result import Analysis, Monitoring

_PLOTTED = 30


def _eta_label(result: Analysis) -> str:
    return f"η* {eta_star(result, 4)}{', which is noise' if result.eta_is_noise else ''}"


def _intervals(result: Analysis) -> Figure:
    measure, shown, series = measure_of(result.reading), ranked(result)[:_PLOTTED], []
    for plausible, label, colour in (
        (True, "could be best", 0),
        (False, "ruled out", 1),
        (None, "", 0),
    ):
        rows = [
            (y, p.difference, least_distance(p), p.high)
            for y, p in enumerate(shown)
            if p.plausible is plausible
        ]
        if rows:
            y, x, low, high = np.array(rows, float).T * np.array(
                [[1], *[[100 if measure.is_share else 1]] * 3]
            )
            series.append(Series(x, y, label, "points", colour, low, high))
    unit = " (percentage points)" if measure.is_share else ""
    panel = Panel(
        f"{measure.name}: distance behind the best{unit}", "", series, marks=[("x", 0, "")]
    )
    panel.rows = [p.name for p in shown]
    caption = "Each predictor's distance from the best."
    if result.compared and not result.doubt:
        level = (
            f", with {confidence(result)} confidence at each end" if has_error_rate(result) else ""
        )
        caption = (
            "Dots are observed distances from the leader. Each bar bounds a predictor's distance from "
            f"the true best{level}."
        )
    if result.n_predictors > len(shown):
        caption += f" The closest {len(shown)} of {result.n_predictors:,} are shown."
    return Figure("intervals", caption, [panel])


def _psi(result: Analysis) -> Figure:
    psi, eta = result.psi, result.eta_star
    series = [
        Series(psi.eta, values, name, "thin" if colour else "line", colour)
        for colour, (name, values) in enumerate(psi.curves.items())
    ]
    panel = Panel("η", "ψ(η) = E exp(−η × excess loss)", series, marks=[("y", 1, "")])
    if eta < np.inf:
        values = np.array(series[0].y, float)
        depth = 1 - values.min()
        series.append(
            Series([eta], [1], _eta_label(result), "star", None if result.eta_is_noise else 6)
        )
        if eta > 0 and depth > 1e-12:
            lowest = min(np.array(s.y, float).min() for s in series)
            panel.ylim = (max(lowest - 0.2 * depth, 1 - 8 * depth), 1 + 3 * depth)
    caption = (
        "One curve for each of the closest rivals. A curve is below 1 while that rival is reliably "
        "worse than the best predictor at the scale 1/η. η* is where the first one crosses 1."
    )
    return Figure("psi", caption, [panel], share_legend=True)


def _gap(result: Analysis) -> Figure:
    gap, eta = result.gap, result.eta_star
    x, y, error = np.array([(p.eta, p.value, p.error_bound) for p in result.gap_curve]).T
    series = [
        Series(x, y, "", "joined", 0, y, y + error),
        Series([gap.eta], [gap.value], f"reported, at η = {gap.eta:g}", "star", 1),
    ]
    marks = [("x", eta, _eta_label(result))] if 0 < eta < np.inf else []
    panel = Panel("η", "fall in mix loss", series, log="x", marks=marks)
    return Figure(
        "gap", "The convexity gap on these rows. It is 0 up to η* and grows beyond.", [panel]
    )


def _ensemble(weights: dict[str, float]) -> Figure:
    shown = sorted(weights.items(), key=lambda item: -item[1])[:_PLOTTED]
    x = np.array([weight for _, weight in shown])
    series = [Series(x, np.arange(len(x)), "", "points", 0, 0 * x, x)]
    panel = Panel(
        "weight in the average", "", series, marks=[("x", 0, "")], rows=[name for name, _ in shown]
    )
    return Figure("ensemble", "The best weights for averaging, fitted to all rows.", [panel])


def _evidence(monitoring: Monitoring, alpha: float) -> Figure:
    series = [
        Series(monitoring.looks, values, name, "line", colour)
        for colour, (name, values) in enumerate(monitoring.evidence.items())
    ]
    threshold = float(-np.log10(alpha))
    marks = [("y", threshold, "ruled out above this")]
    panel = Panel("dates so far", "log10 of the evidence against it", series, marks=marks)
    if max(map(max, monitoring.evidence.values())) > 5 * threshold:
        panel.ylim = (min(map(min, monitoring.evidence.values())) - 0.2, 5 * threshold)
    caption = "The evidence that each of the closest predictors is not the best, as it grew."
    return Figure("evidence", caption, [panel], share_legend=True)


def analysis_figures(result: Analysis) -> dict[str, Figure]:
    figures = [_intervals(result), _psi(result), _gap(result)]
    if result.ensemble and result.ensemble.weights:
        figures.append(_ensemble(result.ensemble.weights))
    if result.anytime and result.anytime.evidence and not result.anytime.is_autocorrelated:
        figures.append(_evidence(result.anytime, result.alpha))
    return {figure.name: figure for figure in figures}
