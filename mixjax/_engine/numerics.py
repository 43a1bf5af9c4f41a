"""Small numerical building blocks that keep the dtype of their input."""

import hashlib
import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._engine.backend import library
from mixjax._engine.types import AnyArray

TIE_ULPS = 8
"""A mean difference within this many ``eps * E|Z|`` of zero is a tie."""


_LONG = 4096


def eps(x: AnyArray) -> float:
    """Machine epsilon of ``x``'s dtype."""
    return float(np.finfo(x.dtype).eps)


def integer_like(x: Array) -> np.dtype:
    """The signed integer type as wide as ``x``'s floats."""
    return np.dtype(f"int{8 * x.dtype.itemsize}")


def fill(keep: AnyArray, x: AnyArray, value: float) -> Array:
    """``where(keep, x, value)``, without the float64 constant that ``jnp.where`` would emit."""
    return library(keep, x).where(keep, x, np.asarray(value, x.dtype))


def without_overflow(exponent: Array) -> Array:
    """0 in place of an exponent that would overflow, for a term whose weight is then 0 anyway."""
    return fill(exponent < math.log(jnp.finfo(exponent.dtype).max / 2), exponent, 0)


def argmin(x: Array, axis: int = 0) -> Array:
    """``argmin`` as int32 in every precision mode."""
    if library(x) is np:
        return x.argmin(axis).astype(np.int32)
    if x.ndim == 1 and len(x) > _LONG and x.dtype.kind == "f":  # two plain reductions are faster
        return fill(~(x > x.min()), jnp.arange(len(x), dtype=np.int32), len(x) - 1).min()
    return lax.argmin(x, axis, np.int32)


def matmul(a: AnyArray, b: AnyArray) -> Array:
    """A product in full precision; accelerators otherwise round float32 to fewer bits."""
    if library(a, b) is np:
        return library(a).matmul(a, b)
    return jnp.matmul(a, b, precision="highest")


def fingerprint(values: np.ndarray) -> bytes:
    """A key that is equal for equal host arrays, counting -0.0 as 0.0."""
    return hashlib.sha256(np.ascontiguousarray(values + 0.0).data).digest()


def exact_and_crumbs(x: Array, size: Array) -> tuple[Array, Array]:
    """Finite ``x`` in two parts. If ``size`` is ``sum|x|``, the first parts add without rounding."""
    xp, info = library(x), np.finfo(x.dtype)
    bits = xp.maximum(size * (2 * eps(x)), info.tiny).view(integer_like(x))
    unit = (bits >> info.nmant << info.nmant).view(x.dtype)
    coarse = xp.rint(x * (1 / unit)) * unit
    return coarse, x - coarse


def accurate_sum(x: Array) -> Array:
    """The sum of finite numbers over axis 0, with an error far below ``eps * sum|x|`` in any order."""
    coarse, crumbs = exact_and_crumbs(x, abs(x).sum(axis=0, keepdims=True))
    return coarse.sum(axis=0) + crumbs.sum(axis=0)
