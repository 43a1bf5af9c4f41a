"""The slopes that a curve should have: by psi alone, and by its family's declared theory."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from mixjax._problems.base import Population
from mixjax._rates.plan import Point
from mixjax._rates.rows import NO_PREDICTION, Axis, Predicted, RateRow
from mixjax._rates.specs import EstimatorSpec
from mixjax._rates.verdicts import TOLERANCE

_ETA_STAR_SHARE = 1 / 4
"""eta* accounts for the guarantee while it is at least this share of eta_n."""


def predict(members: Sequence[Population]) -> Predicted:
    """A family's guarantee is that of its weakest member. It has none if any member lacks one."""
    guarantees = [found for member in members if (found := member.guarantee())]
    stars = [eta for member in members if (eta := member.eta_star) is not None]
    least = min(stars) if len(stars) == len(members) else None
    if len(guarantees) < len(members):
        return {**NO_PREDICTION, "least_eta_star": least}
    weakest = max(guarantees, key=lambda found: (found.excess, -found.eta_n))
    return {"eta_n": weakest.eta_n, "guarantee": weakest.excess, "least_eta_star": least}


def column(rows: Sequence[RateRow], key: str) -> np.ndarray:
    """NaN where a row has no value."""
    return np.array([row.get(key) for row in rows], float)


def abscissa(rows: Sequence[RateRow], axis: Axis) -> np.ndarray:
    return (
        column(rows, "n") / column(rows, "log_size") if axis == "n/log_size" else column(rows, axis)
    )


def _slope(rows: Sequence[RateRow], axis: Axis, values: np.ndarray) -> float | None:
    """Of ``values`` on log-log axes, if they can be drawn there."""
    if not ((values > 0) & (values < math.inf)).all():
        return None
    x = np.log(abscissa(rows, axis))
    return float(np.sum((x - x.mean()) * np.log(values)) / np.sum((x - x.mean()) ** 2))


def predicted_slope(rows: Sequence[RateRow], axis: Axis) -> float | None:
    """The guarantee is of a mean, and says nothing of a quantile."""
    is_mean = rows[0]["statistic"] == "mean"
    return _slope(rows, axis, column(rows, "guarantee")) if is_mean else None


def eta_trend(rows: Sequence[RateRow], axis: Axis) -> Literal["steady", "falling"] | None:
    """What explains the guarantee's slope: an eta* that stays away from 0, or an eta_n that falls."""
    eta_n, eta_star = column(rows, "eta_n"), column(rows, "least_eta_star")
    if axis == "log_size" or predicted_slope(rows, axis) is None:
        return None
    if (_slope(rows, axis, eta_n) or 0) < -TOLERANCE:
        class_grows_too = axis == "n" and np.ptp(column(rows, "log_size")) > 0
        return None if class_grows_too else "falling"
    accounts_for_it = (eta_star >= _ETA_STAR_SHARE * eta_n).all()
    return (
        "steady" if accounts_for_it and (_slope(rows, axis, eta_star) or 0) >= -TOLERANCE else None
    )


def declared_slope(point: Point, spec: EstimatorSpec, row: RateRow) -> float | None:
    slope = point.problems[0].theory_slope
    if isinstance(slope, Mapping):
        names = (spec.name, spec.group, spec.estimator._traits.name or "")
        slope = next((slope[name] for name in names if name in slope), None)
    return None if slope is None or row["statistic"] != "mean" else float(slope)


def theory_covers(
    point: Point, spec: EstimatorSpec, rows: Sequence[RateRow], theory: float
) -> bool:
    """Whether a built-in family's theory holds at this learning rate. A user's is taken as given."""
    first, form = point.problems[0], spec.closed_form
    rate_is_idle = form is not None and form.takes_mode and spec.prior is None
    if first._built_in is None or spec.schedule is None or rate_is_idle:
        return True
    rates = column(rows, "learning_rate")
    if spec.estimator._traits.averages and rates.max() > first._built_in.highest_rate_for_averaging:
        return False
    if spec.schedule.oracle:
        return first._built_in.covers_oracle
    if np.ptp(column(rows, "n")) == 0:
        return True
    # Gibbs stays about ln|F| / (n rate) above the best, which must fall as fast as theory says.
    spread = 1 / (abscissa(rows, first.theory_axis) * rates)
    slope = _slope(rows, first.theory_axis, spread)
    return slope is None or slope <= theory + 1e-9
