"""The report on one table."""

import numpy as np

from mixjax._records.analysis import AnalysisRecord, Predictor
from mixjax._report import analysis_words as words
from mixjax._report.document import Document, Figure, Panel, Section, Series, show

_PLOTTED, _PRINTED, _LISTED = 30, 10, 5000
_HEADINGS = {
    "risk": "mean loss",
    "difference": "behind by",
    "low": "at least",
    "high": "at most",
    "plausible": "could be best",
    "examples_needed": "examples to separate",
    "eta": "own eta",
    "weight": "weight",
}


def _table(predictors: list[Predictor], keys: list[str]) -> list[list[str]]:
    def cell(predictor: Predictor, key: str) -> str:
        if key == "plausible":
            return "yes" if predictor.plausible else "no"
        if key == "examples_needed":
            return words.examples_needed(predictor) if predictor.plausible else ""
        return show(getattr(predictor, key))

    keys = [key for key in keys if getattr(predictors[0], key) is not None]
    rows = [[p.name, *(cell(p, key) for key in keys)] for p in predictors]
    return [["predictor", *(_HEADINGS[key] for key in keys)], *rows]


def _interval_figure(result: AnalysisRecord) -> Figure:
    ranked = words.ranked(result)
    shown, series = ranked[:_PLOTTED], []
    for plausible, label, colour in (
        (True, "could be best", 0),
        (False, "ruled out", 1),
        (None, "", 0),
    ):
        rows = [
            (p.difference, y, p.low, p.high)
            for y, p in enumerate(shown)
            if p.plausible is plausible
        ]
        if rows:
            x, y, low, high = np.array(rows, float).T
            series.append(Series(x, y, label, "points", colour, low, high))
    panel = Panel("mean loss above the best", "", series, marks=[("x", 0, "")])
    panel.rows = [p.name for p in shown]
    caption = "Each predictor's distance from the best."
    if result.compared:
        caption = (
            "Dots are observed differences from the leader. The bars hold every predictor's distance "
            f"from the true best, all at once, with {100 * (1 - result.alpha):g}% confidence. "
            "A ruled-out predictor's bar can reach 0: it is behind, but perhaps by very little."
        )
    if len(ranked) > len(shown):
        caption += f" The closest {len(shown)} of {len(ranked):,} are shown."
    return Figure("intervals", caption, [panel])


def _psi_figure(result: AnalysisRecord) -> Figure:
    psi, eta = result.psi, result.eta_star
    series = [
        Series(psi.eta, values, name, "thin" if colour else "line", colour)
        for colour, (name, values) in enumerate(psi.curves.items())
    ]
    panel = Panel("η", "ψ(η) = E exp(−η × excess loss)", series, marks=[("y", 1, "")])
    if eta < np.inf:
        values = np.array(series[0].y, float)
        depth = 1 - values.min()
        series.append(Series([eta], [1], f"η* = {show(eta)}", "star", 6))
        if eta > 0 and depth > 1e-12:
            lowest = min(np.array(s.y, float).min() for s in series)
            panel.ylim = (max(lowest - 0.2 * depth, 1 - 8 * depth), 1 + 3 * depth)
    caption = (
        "One curve for each of the closest rivals. A curve is below 1 while that rival is reliably "
        "worse than the best predictor at the scale 1/η. η* is where the first one crosses 1."
    )
    return Figure("psi", caption, [panel], share_legend=True)


def _gap_figure(result: AnalysisRecord) -> Figure:
    gap, eta = result.gap, result.eta_star
    x, y, error = np.array([(p.eta, p.value, p.error_bound) for p in result.gap_curve]).T
    series = [
        Series(x, y, "", "joined", 0, y, y + error),
        Series([gap.eta], [gap.value], f"reported, at η = {gap.eta:g}", "star", 1),
    ]
    marks = [("x", eta, f"η* = {show(eta)}")] if 0 < eta < np.inf else []
    panel = Panel("η", "gain of the best mixture", series, log="x", marks=marks)
    return Figure(
        "gap", "What mixing gains on these rows. It is 0 up to η* and grows beyond.", [panel]
    )


def analysis_figures(result: AnalysisRecord) -> list[Figure]:
    return [_interval_figure(result), _psi_figure(result), _gap_figure(result)]


def analysis_document(result: AnalysisRecord) -> Document:
    ranked = words.ranked(result)
    legend = (
        '"Behind by" is the mean loss minus the leader\'s. "At least" and "at most" bound the distance '
        'from the true best. "Own eta" is where a predictor\'s curve crosses 1, and "weight" is its '
        "share of the best mixture. predictors.csv has every predictor in full precision."
    )
    top = _table(
        ranked[:_PRINTED], ["risk", "difference", "low", "high", "plausible", "examples_needed"]
    )
    if len(ranked) > _PRINTED:
        top.append([f"({len(ranked) - _PRINTED:,} more)", *[""] * (len(top[0]) - 1)])
    sections = [
        Section("How the table was read", words.reading(result), printed=True),
        Section("Which predictor is best?", words.which(result), printed=True, terminal_table=top),
        Section("How sure is that?", words.how_sure(result), printed=True),
        Section("What temperature is safe?", words.temperature(result), printed=True),
        Section("Would mixing help?", words.mixing(result), printed=True),
        Section("Figures", figures=analysis_figures(result)),
        Section("Predictors", [legend], _table(ranked[:_LISTED], list(_HEADINGS))),
    ]
    return Document(f"Analysis of {result.reading.source}", sections)
