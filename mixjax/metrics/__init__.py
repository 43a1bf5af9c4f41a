"""Quantities that ``measure_rates`` can measure beside the excess risk, on the same samples.

A metric is a function ``metric(fit, truth)`` that JAX can trace, and that returns one number. ``mixjax.Fit``
and ``mixjax.Truth`` say what it is given. Name these in ``metrics=``, or write your own.
"""

from mixjax.metrics._risks import empirical_risk, generalization_gap, risk
from mixjax.metrics._weights import kl, mass_on_best

__all__ = ["empirical_risk", "generalization_gap", "kl", "mass_on_best", "risk"]
