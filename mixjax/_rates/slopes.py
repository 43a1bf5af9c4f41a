"""The slopes of a family's rate curves on log-log axes, and the reasons where there are none."""

import math
from collections.abc import Sequence

import jax
import numpy as np

from mixjax._core.inputs import HoldsLosses
from mixjax._rates.point import Point
from mixjax._records.rates import Axis, RateRow, SlopeRow

LAST_IS_WORST = "the last member is the worst, so the true worst case may be larger"
_FEW_ERRORS = "few replicates erred, if any, so the mean may be far too low; raise replicates"
_Z95 = 1.959963984540054


def _abscissa(rows: Sequence[RateRow], axis: Axis) -> np.ndarray:
    n, log_size = np.array([(row["n"], row["log_size"]) for row in rows], float).T
    return n / log_size if axis == "n/log_size" else {"n": n, "log_size": log_size}[axis]


def fit_slope(rows: Sequence[RateRow], axis: Axis, theory: float | None) -> SlopeRow:
    """Least squares, with a 95% interval for the Monte Carlo error of independent points."""
    x = np.log(_abscissa(rows, axis))
    excess, stderr = np.array([(row["excess"], row["stderr"]) for row in rows]).T
    lever = (x - x.mean()) / np.sum((x - x.mean()) ** 2)
    slope = float(np.sum(lever * np.log(excess)))
    width = _Z95 * float(np.sqrt(np.sum((lever * stderr / excess) ** 2)))
    return {
        "family": rows[0]["family"],
        "estimator": rows[0]["estimator"],
        "axis": axis,
        "slope": slope,
        "low": slope - width,
        "high": slope + width,
        "theory": theory,
    }


def _is_fixed(points: Sequence[Point]) -> bool:
    """Whether one and the same finite problem is used at every n."""
    problems = [p for point in points for p in point.problems if isinstance(p, HoldsLosses)]
    contents = [jax.tree.leaves(problem._contents()[:2]) for problem in problems]
    return len(problems) == len(points) and all(
        len(other) == len(contents[0]) and all(map(np.array_equal, contents[0], other))
        for other in contents[1:]
    )


def _axes(points: Sequence[Point], rows: Sequence[RateRow]) -> dict[Axis, float | None]:
    """The axes to fit a curve against, each with the slope that theory gives."""
    first = points[0].problems[0]
    if len({point.n for point in points}) == 1:
        return {"log_size": None if first.theory_slope is None else -first.theory_slope}
    if first.theory_slope is not None:
        return {first.theory_axis: float(first.theory_slope)}
    sizes = _abscissa(rows, "log_size")
    return {"n": None, "n/log_size": None} if 0 < sizes.min() < sizes.max() else {"n": None}


def _cautions(points: Sequence[Point], rows: Sequence[RateRow], curve: str) -> list[str]:
    """What could make one curve too low."""
    pairs = zip(points, rows, strict=True)
    affected = {
        LAST_IS_WORST: {p.n for p, row in pairs if p.problems[row["member"]]._ends_ladder},
        _FEW_ERRORS: {r["n"] for r in rows if 3 * r["stderr"] >= r["excess"] and r["eta_star"] > 0},
    }
    return [
        f"{curve}, n={', '.join(map(str, sorted(sizes)))}: {caution}."
        for caution, sizes in affected.items()
        if sizes
    ]


def fit_family(
    points: Sequence[Point], curves: Sequence[Sequence[RateRow]]
) -> tuple[list[SlopeRow], list[str]]:
    """Slopes and notes for one family. Each of ``curves`` has one estimator's row for every point."""
    family, slopes, notes = points[0].family, [], []
    if len(points) == 1:
        notes.append(f"{family}: one sample size gives no slope.")
    elif _is_fixed(points):
        notes.append(
            f"{family}: this is one fixed finite problem. Its excess risk decays exponentially in "
            "n, not as a power, so no slope is reported."
        )
    sloped = not notes
    for rows in curves:
        curve = f"{family}, {rows[0]['estimator']}"
        notes += _cautions(points, rows, curve)
        if not sloped:
            continue
        if odd := [row for row in rows if not 0 < row["excess"] < math.inf]:
            notes.append(
                f"{curve}: no slope, because the mean excess risk is {odd[0]['excess']:g} at "
                f"n={odd[0]['n']}."
            )
            continue
        for axis, theory in _axes(points, rows).items():
            if axis == "log_size" and len({row["log_size"] for row in rows} - {0.0}) < len(rows):
                notes.append(f"{curve}: no slope, as the class does not grow.")
            else:
                slopes.append(fit_slope(rows, axis, theory))
    return slopes, notes
