"""Each predictor's eta_f: the positive root of ``E expm1(-eta Z)``."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mixjax._engine.backend import library, loop
from mixjax._engine.exponential import LOG2_E, exp2m1
from mixjax._engine.numerics import eps, fill, integer_like
from mixjax._engine.sources import held
from mixjax._engine.tuning import Tuning
from mixjax._kernels.excess import mean_and_tolerance

_SECANT_STEPS = 20
"""After these, every other step bisects, which ends any search within 126 more."""
_NEARLY_LINEAR = 2.0**-6


class _Bracket(NamedTuple):
    """One search per column. psi is at most 1 at ``low``, and above it at ``high``."""

    eta: Array
    previous: Array
    height: Array
    """``ln(psi) / eta`` at ``previous``."""
    low: Array
    high: Array
    going: Array
    steps: int


class Rivals:
    """A block ``z[outcome, column]`` of excess losses, which is 0 on outcomes of weight 0."""

    def __init__(self, z: Array, weights: Array, tuning: Tuning) -> None:
        self.xp, self.table, self.weights = library(z), held(z, tuning), weights
        self.mean, tolerance = mean_and_tolerance(self.table, weights)
        self.lead = -z.min(axis=0)
        self.largest = self.xp.maximum(self.lead, z.max(axis=0))
        self.level = (self.lead > 0) & (self.mean <= tolerance)
        """Whether it ties or beats the predictor that Z is taken from."""

    def above_one(self, eta: Array) -> tuple[Array, Array]:
        """Whether psi exceeds 1 at each column's ``eta``, and ``psi - 1``.

        Near a tie, rounding in the linear terms would swamp the rest. Their sum is known exactly.
        """
        split, rate = eta * self.largest <= _NEARLY_LINEAR, eta * -LOG2_E
        (value,) = self.table.column_sums(
            lambda z: (exp2m1(z * rate[None], split[None]),), self.weights
        )
        value = value - fill(split, eta * self.mean, 0)
        underflow = len(self.weights) * np.finfo(eta.dtype).tiny  # the most that it can hide
        return value > underflow, value

    def _step(self, state: _Bracket) -> _Bracket:
        """A secant step on ``ln(psi) / eta``, which is a straight line for normal losses."""
        xp, eta, integer = self.xp, state.eta, integer_like(state.eta)
        above, value = self.above_one(eta)
        low, high = xp.where(above, state.low, eta), xp.where(above, eta, state.high)
        height, stride = xp.log1p(value) / eta, 1 - state.previous / eta
        move = stride * (height / (state.height - height))
        # The secant's error is about the product of the last two steps, once both are short.
        settled = (abs(stride) < 2.0**-10) & (abs(move * stride) <= eps(eta) / 16)
        settled &= xp.isfinite(state.height)
        least = math.sqrt(eps(eta)) / 8 + 4 * eps(eta)
        nudge = xp.where(above, eta * (1 - least), eta * (1 + least))
        secant = eta + eta * move
        trial = xp.where(abs(move) < least, nudge, secant)
        # Positive floats are ordered like their bit patterns, so those can be halved at any scale.
        width = high.view(integer) - low.view(integer)
        middle = (low.view(integer) + (width >> 1)).view(eta.dtype)
        early = state.steps < _SECANT_STEPS
        middle = xp.where(early, xp.maximum(middle, high / 16), middle)
        inside = (low < trial) & (trial < high) & (early | (state.steps % 2 == 0))
        going = state.going & ~settled & (width > 1)
        root = xp.where(settled, xp.minimum(xp.maximum(secant, low), high), low)
        following = xp.where(going, xp.where(inside, trial, middle), root)
        following = xp.where(state.going, following, eta)
        return _Bracket(following, eta, height, low, high, going, state.steps + 1)

    def roots(self) -> Array:
        """Each eta_f. A root near the largest float rounds to infinity."""
        xp, info = self.xp, np.finfo(self.lead.dtype)
        top = info.max / 2
        certain = (1 - math.log(info.tiny)) / self.lead  # there one outcome of any weight will do
        (square,) = self.table.column_sums(lambda z: (z * z,), self.weights)
        normal = 2 * self.mean / square
        start = xp.where((normal > 0) & (normal < certain), normal, 1 / self.lead)
        start, high = xp.where(certain < top, start, top), xp.minimum(certain, top)
        zero, crosses = xp.zeros_like(start), (self.lead > 0) & ~self.level
        first = _Bracket(start, zero, -self.mean, zero, high, crosses, 0)
        eta = loop(xp, lambda state: state.going.any(), self._step, first).eta
        return fill(~self.level, fill(crosses & (eta < top), eta, np.inf), 0)


def column_eta(z: Array, weights: Array, tuning: Tuning) -> Array:
    """``Rivals.roots`` for one column."""
    return Rivals(z[:, None], weights, tuning).roots()[0]


def implicit(eta: Array, z: Array, weights: Array) -> Array:
    """``eta``, one root or one for each column of ``z``, made differentiable."""
    if library(z) is np:
        return eta
    return (jax.vmap(_implicit, (0, 1, None)) if eta.ndim else _implicit)(eta, z, weights)


@jax.custom_jvp
def _implicit(eta: Array, z: Array, weights: Array) -> Array:
    """The root ``eta``, with the implicit function theorem's derivatives in ``z`` and ``weights``.

    The rule calls this function again, so derivatives of every order are right. They are 0 where
    ``eta`` is 0, infinite or NaN.
    """
    return eta


@_implicit.defjvp
def _implicit_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    eta, z, weights = primals
    _, dz, dweights = tangents
    root = _implicit(eta, z, weights)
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
