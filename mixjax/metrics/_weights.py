"""Where an estimate puts its weight, on a finite class."""

from jax import Array

from mixjax._engine.types import AnyArray
from mixjax._problems.fit import Fit, Truth
from mixjax.metrics._metric import built_in


@built_in("KL divergence from the prior", finite_only=True)
def kl(fit: Fit, truth: Truth) -> Array | None:
    """``sum_f weight_f ln(weight_f / prior_f)``, which is the complexity in a PAC-Bayes bound."""
    return fit.kl


@built_in("weight on f*", finite_only=True)
def mass_on_best(fit: Fit, truth: Truth) -> AnyArray | None:
    """The weight of f*, which is the first of the predictors that have the least risk."""
    return truth._mass_on_best
