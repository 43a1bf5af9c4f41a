"""The estimate's mean loss, on the distribution and on its own sample."""

import numpy as np
from jax import Array

from mixjax._engine.numerics import where_or
from mixjax._engine.types import AnyArray
from mixjax._problems.fit import Fit, Truth
from mixjax.metrics._metric import built_in


@built_in("risk")
def risk(fit: Fit, truth: Truth) -> AnyArray | None:
    """The expected loss on a new example: the excess risk, plus the risk of f*."""
    return truth.risk


@built_in("empirical risk")
def empirical_risk(fit: Fit, truth: Truth) -> Array | None:
    """The mean loss on the sample that the estimator saw."""
    return fit.empirical_risk


@built_in("generalisation gap")
def generalization_gap(fit: Fit, truth: Truth) -> Array:
    """The risk less the empirical risk. It is infinite wherever the risk is."""
    assert truth.risk is not None
    assert fit.empirical_risk is not None
    return where_or(truth.risk < np.inf, truth.risk - fit.empirical_risk, np.inf)
