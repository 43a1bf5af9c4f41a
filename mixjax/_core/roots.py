"""One predictor's eta_f: the positive root of ``E expm1(-eta Z)``."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._core.excess import mean_and_tolerance
from mixjax._core.numerics import fill, integer_like


def psi_minus_one(eta: Array, z: Array, weights: Array) -> Array:
    """``E expm1(-eta Z)`` for ``eta > 0``, with finite derivatives where ``Z`` is infinite."""
    finite = z < np.inf
    return jnp.sum(weights * fill(finite, jnp.expm1(-eta * fill(finite, z, 0)), -1))


def bisect(z: Array, weights: Array, upper: Array, active: Array, probes: int) -> Array:
    """The largest float below ``upper`` at which psi is at most 1; 0 unless ``active``.

    Positive floats are ordered like their bit patterns. Halving the range of patterns needs no
    bracket, and reaches adjacent floats in 63 steps (float32: 31) at any scale.
    """
    integer = integer_like(z)
    ranks = np.arange(1, probes + 1, dtype=integer)
    underflow = len(z) * jnp.finfo(z.dtype).tiny  # the most that terms flushed to 0 can hide

    def step(bracket: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bracket
        points = jnp.minimum(low + ranks * jnp.maximum((high - low) // (probes + 1), 1), high - 1)
        etas = lax.bitcast_convert_type(points, z.dtype)
        above = jax.vmap(psi_minus_one, (0, None, None))(etas, z, weights) > underflow
        high = jnp.min(jnp.where(above, points, high))
        return jnp.max(jnp.where(points < high, points, low)), high

    low = jnp.zeros((), integer)
    high = jnp.where(active, lax.bitcast_convert_type(upper, integer), low)
    low, _ = lax.while_loop(lambda b: b[1] - b[0] > 1, step, (low, high))
    return lax.bitcast_convert_type(low, z.dtype)


def column_eta(z: Array, weights: Array, ceiling: Array, probes: int) -> Array:
    """``min(eta_f, ceiling)``. A root beyond the largest float rounds to infinity."""
    largest = jnp.finfo(z.dtype).max
    mean, tolerance = mean_and_tolerance(z, weights)
    wins = jnp.any(z < 0)
    level = wins & (mean <= tolerance)
    top = jnp.minimum(ceiling, largest)
    crosses = wins & ~level & (psi_minus_one(top, z, weights) > 0)
    return jnp.where(crosses | level, bisect(z, weights, top, crosses, probes), ceiling)


@jax.custom_jvp
def implicit(eta: Array, z: Array, weights: Array) -> Array:
    """The root ``eta``, with the implicit function theorem's derivatives in ``z`` and ``weights``.

    The rule calls this function again, so derivatives of every order are right. They are 0 where
    ``eta`` is 0, infinite or NaN.
    """
    return eta


@implicit.defjvp
def _implicit_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    eta, z, weights = primals
    _, dz, dweights = tangents
    root = implicit(eta, z, weights)
    # Harmless stand-ins come first: a NaN made here would reach every member of a batch.
    smooth = (eta > 0) & (eta < np.inf)
    # A weightless outcome matters only to the derivative in its own weight, if that is finite.
    overflow = float(np.log(jnp.finfo(z.dtype).max))
    defined = smooth & ((weights > 0) | (-eta * z < overflow))
    finite = defined & (z < np.inf)
    at, z, weights = fill(smooth, root, 1), fill(finite, z, 0), fill(smooth, weights, 0)
    tilted = fill(finite, weights * jnp.exp(-at * z), 0)
    slope = fill(smooth, -jnp.sum(tilted * z), 1)
    by_weights = fill(defined, fill(finite, jnp.expm1(-at * z), -1), 0)
    change = jnp.sum(at * tilted * fill(finite, dz, 0) - by_weights * fill(smooth, dweights, 0))
    return root, change / slope
