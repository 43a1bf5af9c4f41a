"""The figures of a rate experiment, from ``rates.csv`` as a data frame."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from mixjax._errors import InputError
from mixjax._records.frames import as_frame
from mixjax._records.rates import EstimatorRow, RatesRecord, SlopeRow
from mixjax._report.document import Figure, Panel, Series

_Z95 = 1.96
_BAND = "The bands are 95% intervals; a point whose interval reaches 0 is not drawn."
_X_LABELS = {"n": "sample size n", "log_size": "ln |F|"}


def _x_key(rows: pd.DataFrame) -> str:
    """``n``, unless the class grows at one fixed n."""
    return "log_size" if rows.n.nunique() == 1 < rows.log_size.nunique() else "n"


def _measured(rows: pd.DataFrame, x: pd.Series, label: str, colour: int) -> Series:
    width = _Z95 * rows.stderr
    # A mean that rests on a few replicates can be 1e-140, which would flatten the figure.
    y = rows.excess.mask(rows.excess <= width)
    return Series(x, y, label, "joined", colour, y - width, y + width)


def _with_theory(rows: pd.DataFrame, x: pd.Series, label: str, colour: int) -> list[Series]:
    """The simulation, with the exact curve through it and the bound above it."""
    measured = _measured(rows, x, label, colour)
    if rows.exact.notna().all():
        measured.style = "points"
    return [
        measured,
        Series(x, rows.exact, "", "thin", colour),
        Series(x, rows.bound, "", "dotted", colour),
    ]


def _key(rows: pd.DataFrame) -> list[Series]:
    styles = {"exact": "thin", "bound": "dotted"}
    return [
        Series([], [], key, style, None) for key, style in styles.items() if rows[key].notna().any()
    ]


def excess_figure(rates: pd.DataFrame, slopes: Sequence[SlopeRow]) -> Figure:
    fitted = {(s["family"], s["estimator"]): s for s in reversed(slopes)}
    panels = []
    for family, rows in rates.groupby("family", sort=False):
        series, x = [], _x_key(rows)
        for colour, (name, curve) in enumerate(rows.groupby("estimator", sort=False)):
            if fit := fitted.get((family, name)):
                against = " in n/ln|F|" if fit["axis"] == "n/log_size" else ""
                name += f", slope {fit['slope']:.3f}{against}"
            series += _with_theory(curve, curve[x], name, colour)
        panels.append(Panel(_X_LABELS[x], "mean excess risk", series, family, "xy"))
    panels[-1].series += _key(rates)
    caption = (
        "Mean excess risk of each family's worst member. Thin lines are exact values and dotted "
        f"lines are upper bounds, where they exist. {_BAND}"
    )
    return Figure("excess_risk", caption, panels, share_y=True)


def _by_estimator(
    rates: pd.DataFrame, ylabel: str, draw: Callable[[pd.DataFrame, pd.Series, str, int], Series]
) -> list[Panel]:
    """One panel per estimator, with the families overlaid."""
    families, panels = list(rates.family.unique()), []
    for name, rows in rates.groupby("estimator", sort=False):
        curves = list(rows.groupby("family", sort=False))
        x = _x_key(curves[0][1])
        series = [draw(curve, curve[x], family, families.index(family)) for family, curve in curves]
        panels.append(Panel(_X_LABELS[x], ylabel, series, name, "xy"))
    return panels


def overlay_figure(rates: pd.DataFrame) -> Figure:
    panels = _by_estimator(rates, "mean excess risk", _measured)
    return Figure("excess_risk", f"Mean excess risk. {_BAND}", panels, True, True)


def ratio_figure(rates: pd.DataFrame) -> Figure:
    scale = rates.n / rates.log_size
    ratios = rates.assign(excess=scale * rates.excess, stderr=scale * rates.stderr)
    caption = (
        "The ratio of Example 3. It stays bounded where the rate is ln|F|/n, and grows without "
        f"bound where it is not. {_BAND}"
    )
    panels = _by_estimator(ratios, "n × excess risk / ln |F|", _measured)
    return Figure("ratio", caption, panels, True, True)


def eta_figure(rates: pd.DataFrame) -> Figure:
    def eta(rows: pd.DataFrame, x: pd.Series, label: str, colour: int) -> Series:
        return Series(x, rows.eta_star, label, "joined", colour)

    caption = (
        "The critical η* of the member that is worst for each estimator. Fast rates need it to stay "
        "away from 0. Values of 0 and infinity cannot be drawn."
    )
    return Figure("eta_star", caption, _by_estimator(rates, "η*", eta), True, True)


def learning_rate_figure(rates: pd.DataFrame, estimators: Sequence[EstimatorRow]) -> Figure:
    """For estimators that were given a list of rates, at the largest n."""
    largest = rates.n.max()
    rates = rates[rates.n == largest]
    rates = rates.assign(list=rates.estimator.map({e["name"]: e["group"] for e in estimators}))
    panels = []
    for family, rows in rates.groupby("family", sort=False):
        relative = rows.eta_star.between(0, np.inf, inclusive="neither").all()
        rows = rows.assign(x=rows.learning_rate / (rows.eta_star if relative else 1))
        swept, single = rows[rows.list != rows.estimator], rows[rows.list == rows.estimator]
        series = []
        for colour, (name, curve) in enumerate(swept.groupby("list", sort=False)):
            curve = curve.sort_values("x")
            series += _with_theory(curve, curve.x, name, colour)
        ends = [swept.x.min(), swept.x.max()]
        for colour, row in enumerate(single.itertuples(), swept.list.nunique()):
            series.append(Series(ends, [row.excess] * 2, row.estimator, "dashed", colour))
        panel = Panel("learning rate", "mean excess risk", series + _key(rows), log="xy")
        panel.title = f"{family}, n={largest}"
        if relative:
            panel.xlabel, panel.marks = "learning rate / η*", [("x", 1.0, "η*: the bound ends")]
        panels.append(panel)
    caption = (
        "Excess risk against the learning rate. Dashed lines are estimators at a single setting. "
        + _BAND
    )
    return Figure("learning_rate", caption, panels, share_legend=True)


def sweeps_learning_rate(result: RatesRecord) -> bool:
    return any(e["name"] != e["group"] for e in result.estimators)


def single_panels(result: RatesRecord, family: str | None) -> dict[str, Panel]:
    """Each figure on one pair of axes, for one family or for all at once."""
    rates = as_frame(result.rates)
    families = list(rates.family.unique())
    if family not in (None, *families):
        raise InputError(f"family is {family!r}. Give one of {families}.")
    rates = rates if family is None else rates[rates.family == family]
    is_one = rates.family.nunique() == 1
    names = rates.estimator if is_one else rates.estimator + " on " + rates.family
    together = rates.assign(family=names, estimator=rates.family.iloc[0] if is_one else "")
    figures = [
        excess_figure(rates, result.slopes) if is_one else overlay_figure(together),
        ratio_figure(together),
        eta_figure(together),
    ]
    if is_one and sweeps_learning_rate(result):
        figures.append(learning_rate_figure(rates, result.estimators))
    return {figure.name: figure.panels[0] for figure in figures}
