"""The built-in estimators. They use the same signature as a user's own."""

import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._core import posterior
from mixjax._core.call import enter
from mixjax._core.numerics import TIE_ULPS, argmin, eps, fill
from mixjax._core.sources import static


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Sample:
    """One replicate, as an estimator sees it."""

    counts: Array
    """How often each outcome was drawn, as integers."""
    rows: Array | None
    """The outcomes in the order drawn, if the estimator's attribute ``ordered`` is true."""
    loss_range: tuple[float, float] = static()


def erm(losses: Any, sample: Sample, *, key: Array, learning_rate: Array, prior: Array) -> Array:
    """Empirical risk minimisation, with ties shared by the prior."""
    return posterior.gibbs(losses, np.inf, counts=sample.counts, prior=prior)


def gibbs(losses: Any, sample: Sample, *, key: Array, learning_rate: Array, prior: Array) -> Array:
    """The Gibbs posterior."""
    return posterior.gibbs(losses, learning_rate, counts=sample.counts, prior=prior)


def two_part(
    losses: Any, sample: Sample, *, key: Array, learning_rate: Array, prior: Array
) -> Array:
    """The predictor with the shortest two-part code."""
    return posterior.two_part(losses, learning_rate, counts=sample.counts, prior=prior)


def ignore_data(
    losses: Any, sample: Sample, *, key: Array, learning_rate: Array, prior: Array
) -> Array:
    """The prior: a control that any experiment worth running must see fail."""
    return prior


def safe_bayes(
    losses: Any, sample: Sample, *, key: Array, learning_rate: Array, prior: Array
) -> Array:
    """Grünwald's SafeBayes: the Gibbs posterior at the rate that predicted the sample best.

    Each rate 1, 1/2, ..., about ``1 / (2 B sqrt(n))`` is scored by the loss of a draw from its
    posterior on every next observation. The largest rate wins a tie.
    """
    assert sample.rows is not None
    width = sample.loss_range[1] - sample.loss_range[0]
    if not math.isfinite(width):
        raise ValueError("SafeBayes needs bounded losses. Remove the infinite ones.")
    halvings = math.ceil(math.log2(max(1, 2 * width * math.sqrt(len(sample.rows)))))
    with enter(losses, prior) as call:
        table = call.source.map_blocks(lambda block: block)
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


safe_bayes.ordered = True  # type: ignore[attr-defined]

BUILT_IN = {f.__name__: f for f in (erm, gibbs, two_part, safe_bayes, ignore_data)}
