"""The slopes of a family's rate curves on log-log axes, and the reasons where there are none."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mixjax._rates.plan import Point
from mixjax._rates.prediction import (
    abscissa,
    declared_slope,
    eta_trend,
    predicted_slope,
    theory_covers,
)
from mixjax._rates.rows import Axis, Fit, RateRow, SlopeRow, curve_name
from mixjax._rates.specs import EstimatorSpec
from mixjax._rates.statistics import Z95
from mixjax._rates.verdicts import TOLERANCE, judge

_LAST_IS_WORST = "the last member is the worst, so the true worst case may be larger"
_FEW_ERRORS = "few replicates erred, if any, so the mean may be far too low; raise replicates"
_FEW_BEYOND = "too few replicates lie beyond this quantile to give it an error; raise replicates"

_LARGEST_BEND = 0.4
"""By how much the local slope may change from one end of a curve to the other."""


def _leading_coefficient(
    rows: Sequence[RateRow], x: np.ndarray, degree: int
) -> tuple[float, float]:
    """Of a polynomial in ``x`` fitted to ln(excess), with its Monte Carlo standard error."""
    excess, stderr = np.array([(row["excess"], row["stderr"]) for row in rows]).T
    centred = x - x.mean()
    lever = (
        centred / np.sum(centred**2) if degree == 1 else np.linalg.pinv(np.vander(centred, 3))[0]
    )
    spread = math.inf if np.isinf(stderr).any() else np.sqrt(np.sum((lever * stderr / excess) ** 2))
    return float(np.sum(lever * np.log(excess))), float(spread)


def fit_slope(
    rows: Sequence[RateRow], axis: Axis, theory: float | None, learning_rate: float | None = None
) -> SlopeRow:
    """Least squares, with a 95% interval for the Monte Carlo error of independent points."""
    slope, stderr = _leading_coefficient(rows, np.log(abscissa(rows, axis)), 1)
    fit: Fit = {
        "family": rows[0]["family"],
        "estimator": rows[0]["estimator"],
        "statistic": rows[0]["statistic"],
        "axis": axis,
        "slope": slope,
        "stderr": stderr,
        "low": slope - Z95 * stderr,
        "high": slope + Z95 * stderr,
        "theory": theory,
        "predicted": predicted_slope(rows, axis),
        "learning_rate": learning_rate,
        "eta_trend": eta_trend(rows, axis),
        "doubt": next((row["doubt"] for row in rows if row["doubt"]), None),
    }
    return judge(fit)


def _bend(rows: Sequence[RateRow]) -> float:
    """How much the local slope changes along the curve; 0 unless that is clearly large."""
    if len(rows) < 3:
        return 0.0
    x = np.log(abscissa(rows, "n"))
    change, stderr = (2 * np.ptp(x) * value for value in _leading_coefficient(rows, x, 2))
    return float(change) if abs(change) > max(_LARGEST_BEND, 1.5 * Z95 * stderr) else 0.0


def _is_rare(row: RateRow) -> bool:
    return (
        row["statistic"] == "mean"
        and 3 * row["stderr"] >= row["excess"] >= 0
        and bool(row["eta_star"])
    )


def _axes(
    points: Sequence[Point], rows: Sequence[RateRow], theory: float | None
) -> dict[Axis, float | None]:
    """The axes to fit a curve against, each with the slope that theory gives."""
    first = points[0].problems[0]
    if len({point.n for point in points}) == 1:
        return {"log_size": None if theory is None else -theory}
    if first.theory_slope is not None:
        return {first.theory_axis: theory}
    sizes = abscissa(rows, "log_size")
    return {"n": None, "n/log_size": None} if 0 < sizes.min() < sizes.max() else {"n": None}


def _why_no_slope(points: Sequence[Point], rows: Sequence[RateRow], is_learner: bool) -> str | None:
    first, *others = (problem for point in points for problem in point.problems)
    is_fixed = len(others) < len(points) and all(map(first._is_same_as, others))
    is_fixed &= not is_learner  # its first rounds always cost something, so it cannot beat 1/n
    statistic = "mean" if rows[0]["statistic"] == "mean" else "quantile of the"
    if below := [row for row in rows if row["excess"] < 0]:
        reason = (
            f"the {statistic} excess risk is negative at n={below[0]['n']}, and so has no logarithm"
        )
        # Where the predictions are kept, f* is exact, and only an average of them can beat it.
        if first._form == "predictions" and any(r["excess"] < -Z95 * r["stderr"] for r in below):
            reason += ". That is a result: an average can beat the best predictor in the class"
        return reason
    vanishes = any(row["excess"] == 0 or _is_rare(row) for row in rows)
    if is_fixed and len(rows) == 2 and not vanishes:
        return (
            "on one fixed finite problem the excess risk ends by decaying exponentially, and two "
            "sample sizes cannot show whether that has begun. Give three or more"
        )
    if is_fixed and (
        vanishes or (np.isfinite([r["excess"] for r in rows]).all() and _bend(rows) < 0)
    ):
        return (
            "the curve bends: on one fixed finite problem the excess risk ends by decaying "
            "exponentially in n, not as a power"
        )
    if odd := [row for row in rows if not 0 < row["excess"] < math.inf]:
        return f"the {statistic} excess risk is {odd[0]['excess']:g} at n={odd[0]['n']}"
    if len({point.n for point in points}) == 1:
        sizes = {row["log_size"] for row in rows} - {0.0, None}
        return "the class does not grow" if len(sizes) < len(rows) else None
    may_be_any_shape = first._form == "sampled" or points[0].is_searched
    if may_be_any_shape and first.theory_slope is None and (change := _bend(rows)):
        return f"the curve bends: its slope changes by about {change:+.1f} from the first n to the last"
    if first.theory_axis == "n/log_size" and not all(row["log_size"] for row in rows):
        return "a class of one predictor has ln|F| = 0"
    return None


class FittedCurve(NamedTuple):
    slopes: list[SlopeRow]
    notes: list[str]
    warnings: list[str]
    """Those of the notes that a Python caller is also warned of."""


def _caution(curve: str, sizes: set[int], caution: str) -> list[str]:
    return [f"{curve}, n={', '.join(map(str, sorted(sizes)))}: {caution}."] if sizes else []


def fit_curve(points: Sequence[Point], spec: EstimatorSpec, rows: Sequence[RateRow]) -> FittedCurve:
    """For one family, estimator and statistic, which has a row for every point."""
    family, pairs = points[0].family, zip(points, rows, strict=True)
    curve = f"{family}, {curve_name(spec.name, rows[0]['statistic'])}"
    # Each of these could make the curve too low.
    at_the_end = {point.n for point, row in pairs if point.problems[row["member"]]._ends_ladder}
    unbounded = {r["n"] for r in rows if r["statistic"] != "mean" and r["stderr"] == math.inf}
    warnings = _caution(curve, at_the_end, _LAST_IS_WORST)
    cautions = [
        *warnings,
        *_caution(curve, {row["n"] for row in rows if _is_rare(row)}, _FEW_ERRORS),
        *_caution(curve, unbounded, _FEW_BEYOND),
    ]
    if len(points) == 1:
        return FittedCurve([], [f"{family}: one sample size gives no slope.", *cautions], warnings)
    if reason := _why_no_slope(points, rows, spec.estimator._traits.is_learner):
        return FittedCurve([], [f"{curve}: no slope, because {reason}.", *cautions], warnings)
    theory = declared_slope(points[0], spec, rows[0])
    is_covered = theory is None or theory_covers(points[0], spec, rows, theory)
    axes = _axes(points, rows, theory if is_covered else None)
    fits = [
        fit_slope(rows, axis, slope, _constant_rate(spec, rows)) for axis, slope in axes.items()
    ]
    if theory is not None and not is_covered:
        note = f"{curve}: the family's theory does not cover this learning rate."
        if fits[0]["axis"] != "log_size" and fits[0]["low"] > theory + TOLERANCE:
            note += f" It is slower than the family's best rate, whose slope is {theory:.3g}."
        cautions.append(note)
    return FittedCurve(fits, cautions, warnings)


def _constant_rate(spec: EstimatorSpec, rows: Sequence[RateRow]) -> float | None:
    is_given = spec.schedule is not None and not spec.schedule.oracle
    rates = {row["learning_rate"] for row in rows}
    return rates.pop() if is_given and len(rates) == 1 else None
