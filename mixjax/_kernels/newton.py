"""Where the highest of the curves ``ln psi_f(eta)`` crosses a level, which is called the allowance.

A maximum of convex curves is convex, so Newton's method falls to the crossing from any point above it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jax import lax

from mixjax._engine.backend import array_namespace, while_loop
from mixjax._engine.exponential import LOG2_E, exp2m1
from mixjax._engine.numerics import eps, where_or
from mixjax._engine.types import Array, Bool, Float, Int

_MAX_STEPS = 200
_LARGEST_LOG_PSI = 10

ValueAndSlope = tuple[Array, Array]


def psi_terms(
    z: Float[Array, "..."],
    eta: Float[Array, "..."],
    shift: Float[Array, "..."],
    stored: bool = False,
) -> ValueAndSlope:
    """Their means are ``psi exp(-shift) - 1`` and its derivative.

    Unless the exponentials are ``stored``, XLA computes them again for each of the two.
    """
    value = exp2m1(-(eta * z + shift) * LOG2_E)
    value = lax.optimization_barrier(value) if stored else value
    return value, -where_or(z < np.inf, z, 0) * (value + 1)


def upper_limits(
    z: Float[Array, "..."], weights: Float[Array, "..."], allowance: Float[Array, "..."] | float
) -> Float[Array, "..."]:
    """The eta at which each outcome alone uses up the whole allowance."""
    return where_or(z < 0, (allowance - array_namespace(weights).log(weights)) / -z, np.inf)


def highest_curve(
    value: Float[Array, "predictor ..."], slope: Float[Array, "predictor ..."]
) -> ValueAndSlope:
    """Both, for the predictor on the first axis that has the largest value."""
    top = value.max(axis=0)
    return top, where_or(value == top[None], slope, -np.inf).max(axis=0)


class _Descent(NamedTuple):
    eta: Float[Array, "*batch"]
    moving: Bool[Array, "*batch"]
    steps: Int[Array, ""] | int


def newton_from_above(
    curve: Callable[[Array, Array], ValueAndSlope],
    start: Float[Array, "*batch"],
    allowance: Float[Array, "*batch"],
) -> Float[Array, "*batch"]:
    """Where ln psi falls to ``allowance``, or NaN. ``curve(eta, shift)`` gives the means of ``psi_terms``."""
    xp = array_namespace(start)
    shift = xp.maximum(allowance - _LARGEST_LOG_PSI, 0)  # a huge class would overflow psi

    def step(last: _Descent) -> _Descent:
        value, slope = curve(last.eta, shift)
        above = xp.log1p(value) + (shift - allowance)
        # A tiny allowance is lost in rounding. The highest curve can then be f*'s own, which is flat.
        has_arrived = (above <= 0) | (slope <= 0)
        move = where_or(~has_arrived, above * (1 + value) / where_or(~has_arrived, slope, 1), 0)
        # The error after a step is about its square.
        moving = last.moving & (move > math.sqrt(eps(start)) * last.eta)
        return _Descent(last.eta - where_or(last.moving, move, 0), moving, last.steps + 1)

    def is_unfinished(last: _Descent) -> Bool[Array, ""]:
        return last.moving.any() & (last.steps < _MAX_STEPS)

    last = while_loop(xp, is_unfinished, step, _Descent(start, start < np.inf, 0))
    return where_or(~last.moving, last.eta, np.nan)
