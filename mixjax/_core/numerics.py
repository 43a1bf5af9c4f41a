"""Small numerical building blocks that keep the dtype of their input."""

import functools
import hashlib
import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import custom_vmap

from mixjax._core.types import AnyArray, Tree

TIE_ULPS = 8
"""A mean difference within this many ``eps * E|Z|`` of zero is a tie."""

LOG2_E = 1 / math.log(2)


def eps(x: AnyArray) -> float:
    """Machine epsilon of ``x``'s dtype."""
    return float(jnp.finfo(x.dtype).eps)


def integer_like(x: Array) -> np.dtype:
    """The signed integer type as wide as ``x``'s floats."""
    return np.dtype(f"int{8 * x.dtype.itemsize}")


def fill(keep: AnyArray, x: AnyArray, value: float) -> Array:
    """``where(keep, x, value)``, without the float64 constant that ``jnp.where`` would emit."""
    return jnp.where(keep, x, np.asarray(value, x.dtype))


def without_overflow(exponent: Array) -> Array:
    """0 in place of an exponent that would overflow, for a term whose weight is then 0 anyway."""
    return fill(exponent < math.log(jnp.finfo(exponent.dtype).max / 2), exponent, 0)


def argmin(x: Array, axis: int = 0) -> Array:
    """``argmin`` as int32 in every precision mode."""
    return lax.argmin(x, axis, np.int32)


def matmul(a: AnyArray, b: AnyArray) -> Array:
    """A product in full precision; accelerators otherwise round float32 to fewer bits."""
    return jnp.matmul(a, b, precision="highest")


def fingerprint(values: np.ndarray) -> bytes:
    """A key that is equal for equal host arrays, counting -0.0 as 0.0."""
    return hashlib.sha256(np.ascontiguousarray(values + 0.0).data).digest()


def when(condition: Array, update: Callable[[Tree], Tree], state: Tree) -> Tree:
    """``update(state)`` if ``condition``, else ``state``.

    Under ``vmap``, ``lax.cond`` always runs its branch and copies shared tables per member.
    A loop of zero or one rounds does neither.
    """
    return lax.while_loop(
        lambda carry: carry[0],
        lambda carry: (jnp.zeros_like(condition), update(carry[1])),
        (condition, state),
    )[1]


@custom_vmap
def _in_any_member(condition: Array) -> Array:
    """Under ``vmap``, one answer for the whole batch."""
    return condition.any()


_in_any_member.def_vmap(lambda size, batched, condition: (_in_any_member(condition), False))


def rarely(condition: Array, compute: Callable[[], Array], otherwise: Array) -> Array:
    """``compute()`` if ``condition``. It is free when no member of a ``vmap`` needs it.

    ``when`` would not be: XLA moves work that ignores the state out of a loop, and always runs it.
    """
    return lax.cond(
        _in_any_member(condition),
        lambda: jnp.where(condition, compute(), otherwise),
        lambda: otherwise,
    )


def accurate_sum(x: Array) -> Array:
    """The sum of a finite vector, with an error far below ``eps * sum|x|`` in any order.

    The parts that are multiples of one power of two add exactly; only the crumbs are rounded.
    """
    size = jnp.maximum(jnp.sum(jnp.abs(x)) * (2 * eps(x)), jnp.finfo(x.dtype).tiny)
    mantissa = jnp.finfo(x.dtype).nmant
    exponent = lax.bitcast_convert_type(size, integer_like(x)) >> mantissa
    unit = lax.bitcast_convert_type(exponent << mantissa, x.dtype)
    coarse = jnp.round(x / unit) * unit
    return jnp.sum(coarse) + jnp.sum(x - coarse)


@functools.cache
def _curvature_polynomial(degree: int) -> list[float]:
    """Near-minimax coefficients of ``(2**r - 1 - r ln 2) / r**2`` on [-1/2, 1/2]."""
    series = np.polynomial.Polynomial([math.log(2) ** k / math.factorial(k) for k in range(2, 20)])
    fit = np.polynomial.Chebyshev.interpolate(series, degree, domain=[-0.5, 0.5])
    return np.array(fit.convert(kind=np.polynomial.Polynomial).coef, float).tolist()


def rough_exp2m1(t: Array) -> Array:
    """``2**t - 1`` at half the cost of ``expm1``, for passes that only select columns.

    The linear term is exact to rounding and the rest to 2e-12 (float32: 1e-6), relatively, so near
    ties keep their sign. It saturates at the largest power of two, which outweighs any weight.
    """
    info = jnp.finfo(t.dtype)
    bias = info.maxexp - 1
    t = jnp.minimum(jnp.maximum(t, -64), bias)
    whole = lax.round(t, lax.RoundingMethod.TO_NEAREST_EVEN)
    r = t - whole
    *lower, top = _curvature_polynomial(7 if info.bits == 64 else 4)
    series = jnp.full_like(r, top)
    for coefficient in [*reversed(lower), math.log(2)]:
        series = series * r + coefficient
    # Adding 2**nmant leaves the biased exponent in the low bits; the shift makes it 2**whole.
    bits = lax.bitcast_convert_type(whole + float(2**info.nmant + bias), integer_like(t))
    scale = lax.bitcast_convert_type(bits << info.nmant, t.dtype)
    return scale * (series * r) + (scale - 1)
