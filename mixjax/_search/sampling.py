"""Samples for the search, drawn on the device.

They only steer it: whatever is reported is measured afterwards, on exact draws. So a large count may come
from a corrected normal distribution, which is many times faster than ``jax.random.binomial``.
Distributions that are given one key get similar samples, which makes them easier to rank.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import ndtri

from mixjax._engine.types import AnyArray

_SMALL_MEAN, _MOST_OF_SMALL = 4, 13
"""Below this mean a count is exact, but for the 1 in 10,000 that would exceed 13."""


def _binomial(trials: Array, chance: Array, uniform: Array, normal: Array) -> Array:
    """The quantile at ``uniform``, of which ``normal`` is the standard normal one."""
    p = jnp.minimum(chance, 1 - chance)
    mean, odds = trials * p, p / (1 - p)
    mass = jnp.exp(trials * jnp.log1p(-p))
    below, small = mass, jnp.zeros_like(mean)
    for k in range(_MOST_OF_SMALL):
        small += below < uniform
        mass *= (trials - k) * odds * (1 / (k + 1))
        below += mass
    spread = jnp.sqrt(jnp.maximum(mean * (1 - p) - 1 / 12, 0))  # rounding adds the 1/12
    large = jnp.round(mean + spread * normal + (1 - 2 * p) * (normal**2 - 1) / 6)
    count = jnp.clip(jnp.where(mean < _SMALL_MEAN, small, large), 0, trials)
    return jnp.where(chance > 0.5, trials - count, count)


def draw_counts(key: Array, n: AnyArray, weights: Array, shape: tuple[int, int]) -> Array:
    """``[distribution, replicate, outcome]``, for ``weights[distribution, outcome]``.

    ``shape`` is ``(1, replicates)`` to share the randomness, or else ``(distributions, replicates)``.
    """
    outcomes = weights.shape[1]
    uniform = jax.random.uniform(key, (outcomes, *shape), jnp.float32, 1e-6, 1 - 1e-6)
    rest = jnp.cumsum(weights[:, ::-1], axis=1)[:, ::-1]
    chances = (weights / jnp.maximum(rest, 1e-300)).T[..., None].astype(jnp.float32)

    def next_outcome(left: Array, given: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        count = _binomial(left, *given)
        return left - count, count

    everyone = jnp.full((len(weights), shape[1]), n, jnp.float32)  # exact up to 2**24
    _, counts = lax.scan(next_outcome, everyone, (chances, uniform, ndtri(uniform)))
    return jnp.moveaxis(counts, 0, -1)


def draw_rows(key: Array, n: int, weights: Array, replicates: int) -> Array:
    """``[replicate, example]``: the outcomes in the order drawn, from one distribution."""
    uniform = jax.random.uniform(key, (replicates, n), jnp.float32)
    return jnp.searchsorted(jnp.cumsum(weights)[:-1], uniform, side="right", method="compare_all")
