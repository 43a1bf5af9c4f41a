"""The figures of a rate experiment, from the rows of ``rates.csv``."""

from collections.abc import Callable, Sequence

import numpy as np

from mixjax._report.document import Figure, Panel, Series
from mixjax._report.store import Row

_Z95 = 1.96
_BAND = "The bands are 95% intervals; a point whose interval reaches 0 is not drawn."


def grouped(rows: Sequence[Row], key: str) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[key], []).append(row)
    return groups


def column(rows: Sequence[Row], key: str) -> np.ndarray:
    return np.array([row[key] for row in rows], float)


def x_key(rows: Sequence[Row]) -> str:
    """``n``, unless the class grows at one fixed n."""
    fixed = len(set(column(rows, "n"))) == 1 < len(set(column(rows, "log_size")))
    return "log_size" if fixed else "n"


def _x_label(rows: Sequence[Row]) -> str:
    return {"n": "sample size n", "log_size": "ln |F|"}[x_key(rows)]


def _measured(
    rows: Sequence[Row],
    x: np.ndarray,
    label: str,
    colour: int,
    style: str = "joined",
    scale: float | np.ndarray = 1.0,
) -> Series:
    with np.errstate(invalid="ignore"):
        y, width = scale * column(rows, "excess"), scale * _Z95 * column(rows, "stderr")
        # A mean that rests on a few replicates can be 1e-140, which would flatten the figure.
        y = np.where(y <= width, np.nan, y)
        return Series(x, y, label, style, colour, y - width, y + width)


def _with_theory(rows: Sequence[Row], x: np.ndarray, label: str, colour: int) -> list[Series]:
    """The simulation, with the exact curve through it and the bound above it."""
    exact = column(rows, "exact")
    return [
        _measured(rows, x, label, colour, "joined" if np.isnan(exact).any() else "points"),
        Series(x, exact, "", "thin", colour),
        Series(x, column(rows, "bound"), "", "dotted", colour),
    ]


def _key(rows: Sequence[Row]) -> list[Series]:
    styles = {"exact": "thin", "bound": "dotted"}
    return [
        Series([], [], k, s, None) for k, s in styles.items() if any(r[k] is not None for r in rows)
    ]


def excess_figure(rates: Sequence[Row], slopes: Sequence[Row]) -> Figure:
    fitted = {(s["family"], s["estimator"]): s for s in reversed(slopes)}
    families = grouped(rates, "family")
    panels, last = [], list(families)[-1]
    for family, rows in families.items():
        series = []
        for colour, (name, curve) in enumerate(grouped(rows, "estimator").items()):
            if fit := fitted.get((family, name)):
                name += f", slope {fit['slope']:.3f}" + " in n/ln|F|" * (
                    fit["axis"] == "n/log_size"
                )
            series += _with_theory(curve, column(curve, x_key(rows)), name, colour)
        key = _key(rates) if family == last else []
        panels.append(Panel(_x_label(rows), "mean excess risk", series + key, family, "xy"))
    caption = (
        "Mean excess risk of each family's worst member. Thin lines are exact values and dotted "
        f"lines are upper bounds, where they exist. {_BAND}"
    )
    return Figure("excess_risk", caption, panels, share_y=True)


def _by_estimator(
    rates: Sequence[Row], ylabel: str, draw: Callable[[list[Row], np.ndarray, str, int], Series]
) -> list[Panel]:
    """One panel per estimator, with the families overlaid."""
    colours = {family: k for k, family in enumerate(grouped(rates, "family"))}
    panels = []
    for name, rows in grouped(rates, "estimator").items():
        curves = grouped(rows, "family")
        first = next(iter(curves.values()))
        series = [draw(c, column(c, x_key(first)), f, colours[f]) for f, c in curves.items()]
        panels.append(Panel(_x_label(first), ylabel, series, name, "xy"))
    return panels


def overlay_figure(rates: Sequence[Row]) -> Figure:
    panels = _by_estimator(rates, "mean excess risk", _measured)
    return Figure("excess_risk", f"Mean excess risk. {_BAND}", panels, True, True)


def ratio_figure(rates: Sequence[Row]) -> Figure:
    def ratio(rows: list[Row], x: np.ndarray, label: str, colour: int) -> Series:
        with np.errstate(divide="ignore"):
            scale = column(rows, "n") / column(rows, "log_size")
        return _measured(rows, x, label, colour, "joined", scale)

    caption = (
        "The ratio of Example 3. It stays bounded where the rate is ln|F|/n, and grows without "
        f"bound where it is not. {_BAND}"
    )
    panels = _by_estimator(rates, "n × excess risk / ln |F|", ratio)
    return Figure("ratio", caption, panels, True, True)


def eta_figure(rates: Sequence[Row]) -> Figure:
    def eta(rows: list[Row], x: np.ndarray, label: str, colour: int) -> Series:
        return Series(x, column(rows, "eta_star"), label, "joined", colour)

    caption = (
        "The critical η* of the member that is worst for each estimator. Fast rates need it to stay "
        "away from 0. Values of 0 and infinity cannot be drawn."
    )
    return Figure("eta_star", caption, _by_estimator(rates, "η*", eta), True, True)


def learning_rate_figure(rates: Sequence[Row], estimators: Sequence[Row]) -> Figure:
    """For estimators that were given a list of rates, at the largest n."""
    rates = [row for row in rates if row["n"] == max(column(rates, "n"))]
    group = {e["name"]: e["group"] for e in estimators}
    panels = []
    for family, rows in grouped(rates, "family").items():
        relative = all(0 < eta < np.inf for eta in column(rows, "eta_star"))
        curves = grouped([{**row, "group": group[row["estimator"]]} for row in rows], "group")
        swept = {name: curve for name, curve in curves.items() if curve[0]["estimator"] != name}
        series = []
        for colour, (name, curve) in enumerate(swept.items()):
            x = column(curve, "learning_rate") / (column(curve, "eta_star") if relative else 1)
            series += _with_theory([curve[k] for k in np.argsort(x)], np.sort(x), name, colour)
        ends = [min(s.x[0] for s in series), max(s.x[-1] for s in series)]
        for colour, name in enumerate([name for name in curves if name not in swept], len(swept)):
            series.append(Series(ends, [curves[name][0]["excess"]] * 2, name, "dashed", colour))
        marks = [("x", 1.0, "η*: the bound ends")] if relative else []
        xlabel, title = "learning rate" + " / η*" * relative, f"{family}, n={rows[0]['n']}"
        panels.append(Panel(xlabel, "mean excess risk", series + _key(rows), title, "xy", marks))
    caption = (
        "Excess risk against the learning rate. Dashed lines are estimators at a single setting. "
        + _BAND
    )
    return Figure("learning_rate", caption, panels, share_legend=True)
