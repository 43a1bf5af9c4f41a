"""Bayesian linear regression that gets worse with more data (Grünwald and van Ommen, 2017).

The regression function is in the model, but the noise is not what the model assumes: half of the
examples have none. Bayes explains them by choosing ever larger models. A lower learning rate cures
that, and SafeBayes finds one from the data.

The models are nested: order p has an intercept and the first p covariates. Its prior mass is
proportional to 1 / ((p + 2) ln(p + 2)**2), with Normal(0, variance) coefficients and an
InverseGamma(1, 1/40) variance. The tempered posterior is conjugate, so nothing is sampled.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import digamma

import mixjax

COVARIATES = 50
TRUTH = np.concatenate([[0.0], np.full(4, 0.1), np.zeros(COVARIATES - 4)])
RATES = 0.5 ** np.arange(5)


def family(n: int, *, easy: float = 0.5) -> list[mixjax.SampledProblem]:
    """A share ``easy`` of the examples has covariates 0 and y = 0. With none, the model is right."""
    if not 0 <= easy < 1:
        raise mixjax.InputError(f"problem.easy is {easy}. Give a share from 0 up to, but not, 1.")

    def draw(key: Array, n: int) -> tuple[Array, Array]:
        x_key, noise_key, easy_key = jax.random.split(key, 3)
        is_hard = jax.random.uniform(easy_key, (n,)) >= easy
        covariates = jax.random.normal(x_key, (n, COVARIATES)) * is_hard[:, None]
        x = jnp.hstack([jnp.ones((n, 1)), covariates])
        noise = jax.random.normal(noise_key, (n,)) * is_hard / (40 * (1 - easy)) ** 0.5
        return x, x @ TRUTH + noise

    def excess_risk(coefficients: Array) -> Array:
        error = (coefficients - TRUTH) ** 2
        return error[0] + (1 - easy) * error[1:].sum()

    label = "misspecified" if easy else "well specified"
    return [mixjax.SampledProblem(draw, excess_risk=excess_risk, best=TRUTH, label=label)]


class Posterior(NamedTuple):
    """Every order at once: order p has the first p + 1 rows and columns of the Cholesky factor."""

    factor: Array
    """Of the precision ``I + rate X'X``."""
    effects: Array
    """``inverse(factor) rate X'y``."""
    shape: Array
    scales: Array
    """With ``shape``: each order's inverse gamma law for the variance."""
    weights: Array
    """Each order's probability."""


def posterior(moments: Array, count: Array, rate: Array) -> Posterior:
    """``moments`` is ``Z'Z`` for ``count`` rows ``Z = [X, y]``."""
    factor = jnp.linalg.cholesky(jnp.eye(COVARIATES + 1) + rate * moments[:-1, :-1])
    effects = solve_triangular(factor, rate * moments[:-1, -1], lower=True)
    shape = 1 + rate * count / 2
    scales = 1 / 40 + (rate * moments[-1, -1] - jnp.cumsum(effects**2)) / 2
    orders = jnp.arange(COVARIATES + 1)
    log_prior = -jnp.log((orders + 2) * jnp.log(orders + 2) ** 2)
    log_evidence = -jnp.cumsum(jnp.log(jnp.diag(factor))) - shape * jnp.log(scales)
    return Posterior(factor, effects, shape, scales, jax.nn.softmax(log_prior + log_evidence))


def tempered(
    losses: None, sample: mixjax.Sample, *, key: Array, learning_rate: Array, prior: None
) -> mixjax.Estimate:
    """The posterior mean of the coefficients, when the likelihood has the power ``learning_rate``."""
    rows = jnp.column_stack(sample.data)
    fit = posterior(rows.T @ rows, jnp.asarray(len(rows)), learning_rate)
    included = jnp.cumsum(fit.weights[::-1])[::-1]
    mean = solve_triangular(fit.factor.T, included * fit.effects)
    info = {"learning_rate": learning_rate, "order": fit.weights @ jnp.arange(COVARIATES + 1)}
    return mixjax.Estimate(params=mean[None], info=info)


def expected_log_loss(fit: Posterior, row: Array) -> Array:
    """Of a draw from the posterior on one new example, less a constant."""
    whitened = solve_triangular(fit.factor, row[:-1], lower=True)
    residuals = row[-1] - jnp.cumsum(whitened * fit.effects)
    log_variance = jnp.log(fit.scales) - digamma(fit.shape)
    each = log_variance + fit.shape / fit.scales * residuals**2 + jnp.cumsum(whitened**2)
    return fit.weights @ each / 2


def _safe_bayes(
    losses: None, sample: mixjax.Sample, *, key: Array, learning_rate: Array, prior: None
) -> mixjax.Estimate:
    """The same, at the rate whose posteriors best predicted each next example."""
    rows = jnp.column_stack(sample.data)

    def observe(moments: Array, example: tuple[Array, Array]) -> tuple[Array, Array]:
        count, row = example
        # In turn, since a program with batched factorisations gets only one core.
        scores = jax.lax.map(
            lambda rate: expected_log_loss(posterior(moments, count, rate), row), RATES
        )
        return moments + jnp.outer(row, row), scores

    _, scores = jax.lax.scan(
        observe, jnp.zeros((COVARIATES + 2,) * 2), (jnp.arange(len(rows)), rows)
    )
    chosen = jnp.asarray(RATES)[scores.sum(axis=0).argmin()]
    return tempered(losses, sample, key=key, learning_rate=chosen, prior=prior)


safe_bayes = mixjax.estimators.Estimator(_safe_bayes, learning_rate=None)
