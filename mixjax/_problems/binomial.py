"""Exact binomial draws on a device, in float64.

JAX's own will not do. In float32 its variance is a third too large at n = 1e8, and in any precision its
correction to Stirling's formula stops changing at 9, which bends the chances near a mean of 10.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import gammaln

_SMALL_MEAN = 10
_LARGE = 1000
"""From here on, two terms of Stirling's series are exact to 1e-11, and subtracting logarithms is not."""


def _by_inversion(key: Array, count: Array, chance: Array) -> Array:
    """Subtracts the chances of 0, 1, ... from one uniform number, until it is used up."""

    def goes_on(state: tuple[Array, Array, Array]) -> Array:
        k, left, mass = state
        return (left > mass) & (k < count) & (mass > 1e-20)

    def step(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        (k, left, mass), moves = state, goes_on(state)
        following = mass * (count - k) / (k + 1) * chance / (1 - chance)
        return k + moves, left - moves * mass, jnp.where(moves, following, mass)

    start = (
        jnp.zeros_like(count),
        jax.random.uniform(key, count.shape),
        jnp.exp(count * jnp.log1p(-chance)),
    )
    return lax.while_loop(lambda state: goes_on(state).any(), step, start)[0]


def log_factorial_ratio(x: Array, y: Array) -> Array:
    """``ln(x! / y!)``."""
    series = (y + 0.5) * jnp.log1p((x - y) / y) + (x - y) * (jnp.log(x) - 1) + (1 / x - 1 / y) / 12
    return jnp.where(jnp.minimum(x, y) >= _LARGE, series, gammaln(x + 1) - gammaln(y + 1))


def _by_rejection(key: Array, count: Array, chance: Array, is_wanted: Array) -> Array:
    """The transformed rejection of Hörmann (1993), for a mean of at least 10. The constants are his."""
    spread, mode = jnp.sqrt(count * chance * (1 - chance)), jnp.floor((count + 1) * chance)
    b = 1.15 + 2.53 * spread
    a, height = -0.0873 + 0.0248 * b + 0.01 * chance, (2.83 + 5.1 / b) * spread

    def attempt(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        key, drawn, is_open = state
        key, own = jax.random.split(key)
        u, v = jax.random.uniform(own, (2, *count.shape))
        edge = 0.5 - abs(u - 0.5)
        k = jnp.floor((2 * a / edge + b) * (u - 0.5) + count * chance + 0.5)
        against_mode = log_factorial_ratio(mode, k) + log_factorial_ratio(count - mode, count - k)
        against_mode += (k - mode) * jnp.log(chance / (1 - chance))
        is_accepted = (
            (k >= 0) & (k <= count) & (jnp.log(v * height / (a / edge**2 + b)) <= against_mode)
        )
        return key, jnp.where(is_open, k, drawn), is_open & ~is_accepted

    return lax.while_loop(lambda state: state[2].any(), attempt, (key, count, is_wanted))[1]


def binomial(key: Array, count: Array, chance: Array) -> Array:
    """For arrays of one shape, and chances of at most 1/2."""
    is_small = count * chance < _SMALL_MEAN
    small = _by_inversion(jax.random.fold_in(key, 0), jnp.where(is_small, count, 0), chance)
    return jnp.where(
        is_small, small, _by_rejection(jax.random.fold_in(key, 1), count, chance, ~is_small)
    )
