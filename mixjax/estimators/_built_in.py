"""The built-in estimators. They use the same signature as a user's own."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._core import posterior
from mixjax._core.call import enter
from mixjax._core.inputs import Matrix
from mixjax._core.numerics import TIE_ULPS, argmin, eps, fill
from mixjax._errors import InputError
from mixjax._problems.base import Sample
from mixjax.estimators._estimator import built_in, name_of


@built_in(learning_rate=None)
def erm(losses: Matrix, sample: Sample, *, key: Array, learning_rate: Array, prior: Array) -> Array:
    """Empirical risk minimisation, with ties shared by the prior."""
    return posterior.gibbs(losses, np.inf, counts=sample.counts, prior=prior)


@built_in(learning_rate="eta_star/2")
def gibbs(
    losses: Matrix, sample: Sample, *, key: Array, learning_rate: Array, prior: Array
) -> Array:
    """The Gibbs posterior."""
    return posterior.gibbs(losses, learning_rate, counts=sample.counts, prior=prior)


@built_in(learning_rate="eta_star/2")
def two_part(
    losses: Matrix, sample: Sample, *, key: Array, learning_rate: Array, prior: Array
) -> Array:
    """The predictor with the shortest two-part code."""
    return posterior.two_part(losses, learning_rate, counts=sample.counts, prior=prior)


@built_in(learning_rate=None)
def ignore_data(
    losses: Matrix, sample: Sample, *, key: Array, learning_rate: Array, prior: Array
) -> Array:
    """The prior: a control that any experiment worth running must see fail."""
    return prior


@built_in(learning_rate=None, ordered=True)
def safe_bayes(
    losses: Matrix, sample: Sample, *, key: Array, learning_rate: Array, prior: Array
) -> Array:
    """Grünwald's SafeBayes: the Gibbs posterior at the rate that predicted the sample best.

    Each rate 1, 1/2, ..., about ``1 / (2 B sqrt(n))`` is scored by the loss of a draw from its
    posterior on every next observation. The largest rate wins a tie.
    """
    if sample.rows is None:
        raise InputError(
            "SafeBayes needs sample.rows. Give its caller the attribute ordered = True."
        )
    width = sample.loss_range[1] - sample.loss_range[0]
    if not math.isfinite(width):
        raise InputError("SafeBayes needs bounded losses. Remove the infinite ones.")
    halvings = math.ceil(math.log2(max(1, 2 * width * math.sqrt(len(sample.rows)))))
    with enter(losses, prior) as call:
        table = jnp.asarray(call.matrix())
    table = table - table.min(axis=1, keepdims=True)
    rates = (0.5 ** np.arange(halvings + 1)).astype(table.dtype)

    def observe(carry: tuple[Array, Array], row: Array) -> tuple[tuple[Array, Array], None]:
        totals, scores = carry
        mass = prior[None] * jnp.exp(-rates[:, None] * (totals - totals.min())[None])
        expected = jnp.sum(mass * table[row][None], axis=1) / mass.sum(axis=1)
        return (totals + table[row], scores + expected), None

    start = (fill(prior > 0, jnp.zeros_like(prior), np.inf), jnp.zeros_like(rates))
    (_, scores), _ = lax.scan(observe, start, sample.rows)
    choice = argmin(scores > scores.min() * (1 + TIE_ULPS * eps(scores)))
    return posterior.gibbs(table, jnp.asarray(rates)[choice], counts=sample.counts, prior=prior)


BUILT_IN = {name_of(e): e for e in (erm, gibbs, two_part, safe_bayes, ignore_data)}
