"""Each rival's eta_f: the positive root of ``psi_f(eta) - 1 = E expm1(-eta Z)``."""

from __future__ import annotations

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from mixjax._engine.backend import array_namespace, while_loop
from mixjax._engine.exponential import LOG2_E, exp2m1
from mixjax._engine.numerics import eps, integer_like, where_or
from mixjax._engine.sources import Source, block_as_source
from mixjax._engine.tuning import Tuning
from mixjax._engine.types import Array, Bool, Float, Int
from mixjax._kernels.excess import means_and_tie_tolerances

_SECANT_STEPS = 20
"""After these, every other step bisects, which ends any search within 126 more."""
_STEPS_PER_CHECK, _QUICK_ENTRIES = 8, 2**22
"""To check for the end, the host waits for an accelerator. On a block this small, that outlasts a step."""
_NEARLY_LINEAR = 2.0**-6
"""While every ``|eta Z|`` is below this, ``psi - 1`` is mostly its linear term ``-eta E Z``."""


class _Bracket(NamedTuple):
    """One search per column. psi is at most 1 at ``lower``, and above it at ``upper``."""

    eta: Float[Array, "column"]
    """The next point to try or, once a column is solved, its root."""
    previous_eta: Float[Array, "column"]
    previous_value: Float[Array, "column"]
    """``ln(psi) / eta`` at ``previous_eta``."""
    lower: Float[Array, "column"]
    upper: Float[Array, "column"]
    unsolved: Bool[Array, "column"]
    steps: Int[Array, ""] | int


class Rivals:
    """A block of excess losses Z, which is 0 on outcomes of weight 0."""

    def __init__(self, z: Source, weights: Float[Array, "outcome"]) -> None:
        self.xp, self.table, self.weights = z.xp, z, weights
        self.mean, tolerance = means_and_tie_tolerances(z, weights)
        lowest, highest = z.extremes()
        self.largest_win, self.largest_abs = -lowest, self.xp.maximum(-lowest, highest)
        self.ties_or_beats_best = (self.largest_win > 0) & (self.mean <= tolerance)
        """A copy of the best is not counted: it never wins."""

    def roots(self) -> Float[Array, "column"]:
        """Each eta_f: 0 at a tie, and infinite for a rival that never wins or past the largest float."""
        xp, info = self.xp, np.finfo(self.mean.dtype)
        largest_eta = info.max / 2
        # Here the largest win alone lifts psi above 1, however small its weight is.
        surely_above = (1 - math.log(info.tiny)) / self.largest_win
        start = xp.where(surely_above < largest_eta, self._first_guess(surely_above), largest_eta)
        zero, has_root = xp.zeros_like(start), (self.largest_win > 0) & ~self.ties_or_beats_best
        upper = xp.minimum(surely_above, largest_eta)
        first = _Bracket(start, zero, -self.mean, zero, upper, has_root, 0)
        eta = while_loop(xp, lambda state: state.unsolved.any(), self._steps, first).eta
        eta = where_or(has_root & (eta < largest_eta), eta, np.inf)
        return where_or(~self.ties_or_beats_best, eta, 0)

    def _first_guess(self, upper: Float[Array, "column"]) -> Float[Array, "column"]:
        """The root of psi's second-order expansion, if that lies in the bracket."""
        (mean_square,) = self.table.column_sums(lambda z: (z * z,), self.weights)
        guess = 2 * self.mean / mean_square
        return self.xp.where((guess > 0) & (guess < upper), guess, 1 / self.largest_win)

    def psi_exceeds_one(
        self, eta: Float[Array, "#column"]
    ) -> tuple[Bool[Array, "column"], Float[Array, "column"]]:
        """Whether it does at each column's ``eta``, and ``psi - 1``.

        Near a tie, rounding in the linear terms would swamp the rest. They are then left out of the
        sum, and their total is added from the accurate mean.
        """
        is_nearly_linear, base_2_rate = eta * self.largest_abs <= _NEARLY_LINEAR, eta * -LOG2_E
        (value,) = self.table.column_sums(
            lambda z: (exp2m1(z * base_2_rate[None], curvature_only=is_nearly_linear[None]),),
            self.weights,
        )
        value = value - where_or(is_nearly_linear, eta * self.mean, 0)
        underflow = len(self.weights) * np.finfo(eta.dtype).tiny  # the most that it can hide
        return value > underflow, value

    def _steps(self, state: _Bracket) -> _Bracket:
        if not self.table.tuning.is_fused or math.prod(self.table.shape) > _QUICK_ENTRIES:
            return self._step(state)
        return lax.scan(lambda last, _: (self._step(last), None), state, length=_STEPS_PER_CHECK)[0]

    def _step(self, state: _Bracket) -> _Bracket:
        """A secant step on ``ln(psi) / eta``, which is a straight line for normal losses."""
        xp, eta = self.xp, state.eta
        is_above, psi_minus_one = self.psi_exceeds_one(eta)
        lower, upper = xp.where(is_above, state.lower, eta), xp.where(is_above, eta, state.upper)
        value = xp.log1p(psi_minus_one) / eta
        # Both steps are relative to eta.
        last_step = 1 - state.previous_eta / eta
        step = last_step * (value / (state.previous_value - value))
        secant = eta + eta * step
        # The secant's error is about the product of the last two steps, once both are short.
        converged = (abs(last_step) < 2.0**-10) & (abs(step * last_step) <= eps(eta) / 16)
        converged &= xp.isfinite(state.previous_value)
        # Two points that are too close would give the next secant a slope of pure rounding.
        shortest = math.sqrt(eps(eta)) / 8 + 4 * eps(eta)
        nudged = xp.where(is_above, eta * (1 - shortest), eta * (1 + shortest))
        trial = xp.where(abs(step) < shortest, nudged, secant)

        is_early = state.steps < _SECANT_STEPS
        middle, floats_between = _bisect(lower, upper)
        # Halfway from 0 is near 1e-150, and most roots are within a few factors of the guess.
        middle = xp.where(is_early, xp.maximum(middle, upper / 16), middle)
        use_trial = (lower < trial) & (trial < upper) & (is_early | (state.steps % 2 == 0))

        unsolved = state.unsolved & ~converged & (floats_between > 1)
        root = xp.where(converged, xp.minimum(xp.maximum(secant, lower), upper), lower)
        next_eta = xp.where(unsolved, xp.where(use_trial, trial, middle), root)
        next_eta = xp.where(state.unsolved, next_eta, eta)
        return _Bracket(next_eta, eta, value, lower, upper, unsolved, state.steps + 1)


def _bisect(
    lower: Float[Array, "column"], upper: Float[Array, "column"]
) -> tuple[Float[Array, "column"], Int[Array, "column"]]:
    """The float halfway between by count, and how many floats apart the ends are.

    Positive floats are ordered like their bit patterns, so 64 halvings suffice at any scale.
    """
    integer = integer_like(lower)
    distance = upper.view(integer) - lower.view(integer)
    return (lower.view(integer) + (distance >> 1)).view(lower.dtype), distance


def column_eta(
    z: Float[Array, "outcome"], weights: Float[Array, "outcome"], tuning: Tuning
) -> Float[Array, ""]:
    """``Rivals.roots`` for one column."""
    return Rivals(block_as_source(z[:, None], tuning), weights).roots()[0]


def with_implicit_derivatives(
    eta: Float[Array, "*column"],
    z: Float[Array, "outcome *column"],
    weights: Float[Array, "outcome"],
) -> Float[Array, "*column"]:
    """``eta``, one root or one for each column of ``z``, made differentiable in z and the weights."""
    if array_namespace(z) is np:
        return eta
    return (jax.vmap(_root, (0, 1, None)) if eta.ndim else _root)(eta, z, weights)


@jax.custom_jvp
def _root(
    eta: Float[Array, ""], z: Float[Array, "outcome"], weights: Float[Array, "outcome"]
) -> Float[Array, ""]:
    """The root ``eta``, with the implicit function theorem's derivatives.

    The rule calls this function again, so derivatives of every order are right. They are 0 where
    ``eta`` is 0, infinite or NaN.
    """
    return eta


@_root.defjvp
def _root_jvp(
    primals: tuple[Array, Array, Array], tangents: tuple[Array, Array, Array]
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    eta, z, weights = primals
    _, dz, dweights = tangents
    root = _root(eta, z, weights)
    # Harmless stand-ins come first: a NaN made here would reach every member of a batch.
    smooth = (eta > 0) & (eta < np.inf)
    # A weightless outcome matters only to the derivative in its own weight, if that is finite.
    overflow = float(np.log(jnp.finfo(z.dtype).max))
    defined = smooth & ((weights > 0) | (-eta * z < overflow))
    finite = defined & (z < np.inf)
    at, z, weights = where_or(smooth, root, 1), where_or(finite, z, 0), where_or(smooth, weights, 0)
    tilted = where_or(finite, weights * jnp.exp(-at * z), 0)
    slope = where_or(smooth, -jnp.sum(tilted * z), 1)
    by_weights = where_or(defined, where_or(finite, jnp.expm1(-at * z), -1), 0)
    change = at * tilted * where_or(finite, dz, 0) - by_weights * where_or(smooth, dweights, 0)
    return root, jnp.sum(change) / slope
