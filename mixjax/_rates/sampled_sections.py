"""The parts of a report that only sampled problems have: limits and learning coefficients."""

import math

import numpy as np
import pandas as pd

from mixjax._rates.statistics import Z95, reach_95
from mixjax._runs.document import Figure, Panel, Section, Series, show


def _with_reach(value: float, reach: float) -> str:
    """Older results have no error."""
    return show(value, 3) + ("" if math.isnan(reach) else f" ± {show(reach, 2)}")


def _limit_sections(rates: pd.DataFrame) -> list[Section]:
    rows = [
        [
            *(row.family, row.estimator, str(row.n)),
            _with_reach(row.n * row.excess, row.n * reach_95(row.stderr, row.replicates)),
            _with_reach(row.limit, Z95 * row.limit_stderr),
        ]
        for row in rates.dropna(subset="limit").itertuples()
    ]
    header = ["family", "estimator", "n", "n x excess", "limit"]
    method = (
        "The limit follows from the loss's gradient and curvature at f*, on a large sample. Each ± is the "
        "reach of a 95% interval."
    )
    section = Section(
        "n x excess and its limit", table=[header, *rows], printed=True, details=[method]
    )
    return [section] if rows else []


def coefficient_figure(rates: pd.DataFrame) -> Figure | None:
    """Against dim/2 where the families differ in that, and otherwise against n."""
    rates = rates.dropna(subset="learning_coefficient")
    if rates.empty:
        return None
    is_by_size = rates.half_dim.nunique() > 1
    x, series = "half_dim" if is_by_size else "n", []
    for colour, ((name, other), curve) in enumerate(
        rates.sort_values(x, kind="stable").groupby(
            ["estimator", "n" if is_by_size else "family"], sort=False
        )
    ):
        y = curve.learning_coefficient
        reach = reach_95(curve.learning_coefficient_stderr, curve.replicates)
        label = f"{name}, n={other}" if is_by_size else f"{name} on {other}"
        series.append(Series(curve[x], y, label, "joined", colour, y - reach, y + reach))
    ends = np.array([rates[x].min(), rates[x].max()], float)
    ends *= [1, 1] if ends[0] < ends[1] else [0.5, 2]
    regular = ends if is_by_size else [rates.half_dim.iloc[0]] * 2
    series.append(Series(ends, regular, "a regular model: dim/2", "dashed", None))
    panel = Panel(
        "dim/2: half the number of parameters" if is_by_size else "sample size n",
        "learning coefficient",
        series,
        log="" if is_by_size else "x",
        ylim=(0, 1.1 * max(rates.half_dim.max(), rates.learning_coefficient.max())),
    )
    caption = "The learning coefficient, with its 95% interval. It takes the place of ln|F|."
    return Figure("learning_coefficient", caption, [panel])


def _coefficient_sections(rates: pd.DataFrame) -> list[Section]:
    if (figure := coefficient_figure(rates)) is None:
        return []
    rows = [
        [
            *(row.family, row.estimator, str(row.n)),
            _with_reach(
                row.learning_coefficient, reach_95(row.learning_coefficient_stderr, row.replicates)
            ),
            show(row.half_dim),
        ]
        for row in rates.dropna(subset="learning_coefficient").itertuples()
    ]
    table = [["family", "estimator", "n", "learning coefficient", "dim/2"], *rows]
    method = (
        "It is the learning rate x n x (excess risk + excess loss on the sample) / 2, for a draw from the "
        "posterior. Each ± is the reach of a 95% interval for the value at that n, which nears its limit "
        "only like 1 / ln n."
    )
    return [Section("Learning coefficients", [], table, [figure], printed=True, details=[method])]


def sampled_sections(rates: pd.DataFrame) -> list[Section]:
    return [*_limit_sections(rates), *_coefficient_sections(rates)]
