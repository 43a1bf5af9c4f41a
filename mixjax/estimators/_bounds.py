"""Upper bounds on the mean excess risk of Zhang's estimators.

With ``a_f(lam) = -ln(psi_f(lam)) / lam`` and ``K = max d_f / a_f(lam)``, the bound for
``lam < eta*`` is ``K * complexity / (lam n)``. The complexity is ``-ln prior(f*)`` for the two-part
estimator and ``-ln sum_f prior_f exp(-lam n d_f)`` for Gibbs. ERM is two-part under a uniform prior
at every rate, so it gets the best of them.

On a product the complexity adds over cells. K is attained by a change in one cell, because
``1 - sum x <= prod (1 - x)``.
"""

import numpy as np

from mixjax._problems.base import ClosedForm, Population
from mixjax._problems.finite import FinitePopulation

_FRACTIONS = np.array(
    [1 / 256, 1 / 64, 1 / 16, 0.125, 0.2, 0.3, 0.4, 0.45, 0.5, 0.55, 0.6, 0.7, 0.8, 0.9]
)


def excess_bound(
    form: ClosedForm, population: Population, learning_rate: float, prior: np.ndarray, n: int
) -> float | None:
    """None where no bound holds."""
    learning_rate = form.rate(learning_rate)
    if learning_rate == 0 or not isinstance(population, FinitePopulation):
        return None
    largest, limit = population.largest_risk, float(population.critical.lower)
    prior_of_best = np.take_along_axis(prior, population.best[..., None], axis=-1)
    if not (limit > 0 and prior_of_best.all() and largest < np.inf):
        return None
    if not largest:
        return 0.0
    if learning_rate == np.inf:
        rates = _FRACTIONS * (limit if limit < np.inf else 16 / largest)
        complexity = population.log_size
    elif learning_rate >= limit:
        return None
    elif form.takes_mode:
        rates, complexity = np.array([learning_rate]), -np.log(prior_of_best).sum()
    else:
        rates = np.array([learning_rate])
        complexity = -population.log_mass_near_best(learning_rate, prior)
    ratio = population.least_risk_over_decay(rates)
    return float(complexity / n * ratio) if ratio < np.inf else None
