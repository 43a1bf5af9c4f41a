"""Upper bounds on the mean excess risk of Zhang's estimators.

With ``a_f(lam) = -ln(psi_f(lam)) / lam`` and ``K = max d_f / a_f(lam)``, the bound for
``lam < eta*`` is ``K * complexity / (lam n)``. The complexity is ``-ln prior(f*)`` for the two-part
estimator and ``-ln sum_f prior_f exp(-lam n d_f)`` for Gibbs. ERM is two-part under a uniform prior
at every rate, so it gets the best of them.

On a product the complexity adds over cells. K is attained by a change in one cell, because
``1 - sum x <= prod (1 - x)``.
"""

import numpy as np
from scipy.special import logsumexp

from mixjax._kernels.psi import log_psi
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
    d = population.excess_risk.astype(float)
    best, limit = population.best, float(population.critical.lower)
    prior_of_best = np.take_along_axis(prior, best[..., None], axis=-1)
    if not (limit > 0 and prior_of_best.all()):
        return None
    if not np.isfinite(d).all():
        return None
    if not d.any():
        return 0.0
    if learning_rate == np.inf:
        rates = _FRACTIONS * (limit if limit < np.inf else 16 / d.max())
        complexity = population.log_size
    elif learning_rate < limit:
        rates = np.array([learning_rate])
        spread = -logsumexp(-learning_rate * n * d, b=prior, axis=-1)
        complexity = np.sum(-np.log(prior_of_best) if form.takes_mode else spread)
    else:
        return None
    logs = log_psi(population.losses, rates, weights=population.weights, reference=best)
    decay = -np.array(logs, float)[:, d > 0]
    usable = (decay > 0).all(axis=1)
    if not usable.any():
        return None
    return float(complexity / n * (d[d > 0] / decay[usable]).max(axis=1).min())
