"""The slope that a family declares for an estimator, and the learning rates for which that holds."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from mixjax._rates.curves.prediction import abscissa, column, log_slope
from mixjax._rates.rows import Expectation, RateRow

if TYPE_CHECKING:
    from mixjax._problems.base import AnyProblem
    from mixjax._rates.measuring.specs import EstimatorSpec


def _declared_slope(problem: "AnyProblem", spec: "EstimatorSpec") -> float | None:
    slope = problem.theory_slope
    if isinstance(slope, Mapping):
        names = (spec.name, spec.group, spec.estimator._traits.name or "")
        slope = next((slope[name] for name in names if name in slope), None)
    return None if slope is None else float(slope)


def expectation(family: str, first: "AnyProblem", spec: "EstimatorSpec") -> Expectation:
    """From the family's ``first`` member. A user's theory is taken as given, at any rate."""
    expected: Expectation = {
        "family": family,
        "estimator": spec.name,
        "form": first._form,
        "has_theory": first.theory_slope is not None,
        "theory": _declared_slope(first, spec),
        "theory_axis": first.theory_axis,
        "covers": "any_rate",
        "highest_rate": math.inf,
    }
    form, built_in = spec.closed_form, first._built_in
    rate_is_idle = form is not None and form.takes_mode and spec.prior is None
    if built_in is None or spec.schedule is None or rate_is_idle:
        return expected
    if spec.estimator._traits.averages:
        expected["highest_rate"] = built_in.highest_rate_for_averaging
    if not spec.schedule.oracle:
        expected["covers"] = "lasting_rates"
    elif spec.schedule.oracle == "eta_star" and not built_in.covers_eta_star:
        expected["covers"] = "no_rate"
    return expected


def theory_covers(expected: Expectation, rows: Sequence[RateRow], theory: float) -> bool:
    """Whether it holds at the learning rates of these rows."""
    rates, axis = column(rows, "learning_rate"), expected["theory_axis"]
    if expected["covers"] == "no_rate" or (rates > expected["highest_rate"]).any():
        return False
    if expected["covers"] == "any_rate" or np.ptp(column(rows, "n")) == 0:
        return True
    # Gibbs stays about ln|F| / (n rate) above the best, which must fall as fast as theory says.
    slope = log_slope(rows, axis, 1 / (abscissa(rows, axis) * rates))
    return slope is None or slope <= theory + 1e-9
