"""Zhang's information risk minimisation: the Gibbs posterior and the two-part estimator."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._core.call import enter
from mixjax._core.excess import detached
from mixjax._core.numerics import TIE_ULPS, eps, fill, matmul
from mixjax._core.sources import Source


def _total_losses(source: Source, counts: Array) -> tuple[Array, Array]:
    """Each predictor's total loss above the row minima, and whether the losses are valid.

    The shift cancels any offset of a row and leaves only non-negative terms, so a total is accurate
    relative to its own size. Under ``vmap`` over counts this is one matrix product.
    """
    lowest = detached(source).row_minimum()[0]
    floor = fill(jnp.isfinite(lowest), lax.stop_gradient(lowest), 0)[:, None]

    def totals(block: Array) -> Array:
        def as_it_is() -> Array:
            return matmul(counts, block)

        def shifted() -> Array:
            return matmul(counts, fill(block < np.inf, block - floor, 0))

        def with_infinities() -> Array:
            hits = matmul((counts > 0).astype(block.dtype), (block == np.inf).astype(block.dtype))
            return fill(hits == 0, shifted(), np.inf)

        case = jnp.where(block.max() < np.inf, floor.any().astype(np.int32), np.int32(2))
        return lax.switch(case, [as_it_is, shifted, with_infinities])

    return source.map_blocks(totals), jnp.all(lowest > -np.inf)


def _share(cost: Array, lowest: Array, prior: Array) -> Array:
    """The prior, kept only where the non-negative ``cost`` is smallest up to rounding."""
    return fill(cost <= lowest * (1 + TIE_ULPS * eps(cost)), prior, 0)


@functools.partial(jax.jit, static_argnames="kind")
def posterior_kernel(
    source: Source, counts: Array, rate: Array, prior: Array, kind: str
) -> tuple[Array, Array]:
    """Probabilities of ``kind`` "erm", "gibbs" or "two_part", and the input's validity."""
    totals, valid = _total_losses(source, counts)
    barred = fill(prior > 0, jnp.zeros_like(prior), np.inf)
    lowest = lax.stop_gradient(jnp.min(totals + barred))
    valid &= (lowest < np.inf) & (rate >= 0) & jnp.all(counts >= 0)

    mass = _share(totals, lowest, prior)
    if kind != "erm":
        finite, scale = totals < np.inf, fill(rate < np.inf, rate, 1)
        alive = (prior > 0) & (finite | (rate == 0))  # at rate 0 the data count for nothing
        if kind == "gibbs":
            # The leader's mass is its prior, so the sum can neither overflow nor vanish.
            behind = fill(finite & alive, totals - lowest, 0)
            tempered = fill(alive, prior * jnp.exp(-scale * behind), 0)
        else:
            # Both parts start from 0, so that neither is lost in the other's rounding.
            surprise = jnp.log(prior.max() / fill(prior > 0, prior, 1)) / jnp.maximum(scale, 1)
            cost = fill(alive, jnp.minimum(scale, 1) * fill(finite, totals, 0) + surprise, np.inf)
            tempered = _share(cost, cost.min(), prior)
        mass = jnp.where(rate == np.inf, mass, tempered)
    return mass * fill(valid, 1 / mass.sum(), np.nan), valid


def _estimate(kind: str, losses: Any, learning_rate: Any, counts: Any, prior: Any) -> Array:
    with enter(losses, learning_rate, counts, prior) as call:
        rate = call.number("learning_rate", learning_rate, finite=False)
        is_erm = isinstance(rate, np.ndarray) and rate == np.inf
        return call.run(
            functools.partial(posterior_kernel, kind="erm" if is_erm else kind),
            call.masses("counts", counts, normalise=False),
            rate=rate,
            prior=call.masses("prior", prior, axis=1),
        )


def gibbs(losses: Any, learning_rate: Any, *, counts: Any = None, prior: Any = None) -> Array:
    """The Gibbs posterior ``softmax(ln prior - learning_rate * S)``, S being total sample losses.

    It minimises ``rho . S + KL(rho || prior) / learning_rate`` over all distributions rho, and is
    the estimator behind the paper's equation 9. Works under ``jit``, ``vmap`` and ``grad``.

    Args:
        losses: a 2-D array ``[outcome, predictor]`` or a ``Grid``.
        learning_rate: at least 0. ``inf`` is ERM, with ties shared in proportion to the prior.
        counts: how often each outcome was seen. One each by default.
        prior: one mass per predictor, normalised here. Uniform by default.

    Returns:
        Probabilities over predictors. Bad input under a trace gives NaN.

    Example:
        >>> import mixjax
        >>> mixjax.gibbs([[0, 1], [1, 0]], 1.0, counts=[3, 1]).round(4).tolist()
        [0.8808, 0.1192]
    """
    return _estimate("gibbs", losses, learning_rate, counts, prior)


def two_part(losses: Any, learning_rate: Any, *, counts: Any = None, prior: Any = None) -> Array:
    """All mass on ``argmin S_f - ln(prior_f) / learning_rate``, with ties shared by the prior.

    This is Zhang's estimator restricted to point masses. Under a uniform prior it is ERM at every
    positive rate. Arguments as for ``gibbs``.

    Example:
        >>> import mixjax
        >>> mixjax.two_part([[0, 1], [1, 0]], 1.0, counts=[2, 1], prior=[1, 9]).tolist()
        [0.0, 1.0]
    """
    return _estimate("two_part", losses, learning_rate, counts, prior)
