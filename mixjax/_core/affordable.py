"""The learning rate that a sample can afford: ``eta_n = sup {eta: ln psi_f(eta) <= ln|F| / n}``.

Unlike eta* it is positive at a tie. ``ln max_f psi_f`` is convex in eta, so Newton's method falls
to the root from any point above it.
"""

import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array

from mixjax._core.backend import library, loop
from mixjax._core.call import enter
from mixjax._core.cells import Cells, cells_of
from mixjax._core.compiling import kernel
from mixjax._core.excess import excess
from mixjax._core.inputs import Losses
from mixjax._core.numerics import argmin, eps, fill
from mixjax._core.posterior import shifted_totals
from mixjax._core.sources import Source
from mixjax._core.types import Numbers

_MAX_STEPS = 200
_LARGEST_LOG_PSI = 10


def _terms(z: Array, eta: Array, shift: Array) -> tuple[Array, Array]:
    """Their means are ``psi exp(-shift) - 1`` and its derivative."""
    value = library(z).expm1(-eta * z - shift)
    return value, -fill(z < np.inf, z, 0) * (value + 1)


def _ceiling(z: Array, weights: Array, allowance: Array) -> Array:
    """The smallest eta at which a single outcome uses up the whole allowance."""
    return fill(z < 0, (allowance - library(weights).log(weights)) / -z, np.inf).min()


def _at_the_top(value: Array, slope: Array) -> tuple[Array, Array]:
    """For the predictor with the largest value in each cell, both summed over the cells."""
    top = value == value.max(axis=-1, keepdims=True)
    return value.max(axis=-1).sum(), fill(top, slope, -np.inf).max(axis=-1).sum()


def _descend(
    curve: Callable[[Array, Array], tuple[Array, Array]], top: Array, allowance: Array
) -> Array:
    xp = library(top)
    shift = xp.maximum(allowance - _LARGEST_LOG_PSI, 0)  # a huge class would overflow psi

    def step(carry: tuple[Array, Array, int]) -> tuple[Array, Array, int]:
        eta, _, count = carry
        value, slope = curve(eta, shift)
        move = (xp.log1p(value) + (shift - allowance)) * (1 + value) / slope
        return eta - move, move > math.sqrt(eps(eta)) * eta, count + 1

    start = (top, top < np.inf, 0)
    eta, moving, _ = loop(xp, lambda c: c[1] & (c[2] < _MAX_STEPS), step, start)
    return fill(~moving, eta, np.nan)


@kernel
def _of_matrix(source: Source, counts: Array) -> tuple[Array, Array]:
    weights, (totals, lowest) = counts / counts.sum(), shifted_totals(source, counts)
    base = source.column(argmin(totals))
    allowance = math.log(source.shape[1]) / counts.sum()

    def ceiling(block: Array) -> Array:
        top = _ceiling(excess(block, base, weights), weights[:, None], allowance)
        return source.xp.full(block.shape[1], top)

    def curve(eta: Array, shift: Array) -> tuple[Array, Array]:
        def terms(block: Array, base: Array, w: Array) -> tuple[Array, Array]:
            return _terms(excess(block, base, w), eta, shift)

        return _at_the_top(*source.column_sums(terms, weights, base, weights))

    # Any one rival's root lies above eta_n. The runner-up's is near, which saves most of the passes.
    runner_up = argmin(fill(totals > totals.min(), totals, np.inf))
    z = excess(source.column(runner_up), base, weights)

    def own_curve(eta: Array, shift: Array) -> tuple[Array, Array]:
        value, slope = _terms(z, eta, shift)
        return (weights * value).sum(), (weights * slope).sum()

    near = _descend(own_curve, _ceiling(z, weights, allowance), allowance)
    start = source.xp.fmin(near, source.map_blocks(ceiling).min())
    valid = (lowest > -np.inf).all() & (totals.min() < np.inf)
    return fill(valid, _descend(curve, start, allowance), np.nan), valid


def _of_product(cells: Cells, counts: Array) -> Array:
    """``psi_f - 1`` adds over cells, so the worst predictor takes the worst action in each."""
    count, actions = cells.product._choices
    allowance, groups = count * math.log(actions) / counts.sum(), []
    for table, mass in zip(cells.tables(), cells.gathered(counts / counts.sum()), strict=True):
        weights = jnp.asarray(mass)[..., None]
        seen = fill(weights > 0, table, 0)
        risks = jnp.sum(weights * (seen - seen.min(axis=2, keepdims=True)), axis=1)
        base = jnp.take_along_axis(seen, argmin(risks, axis=1)[:, None, None], axis=2)
        groups.append((seen - base, weights))

    def curve(eta: Array, shift: Array) -> tuple[Array, Array]:
        parts = [
            _at_the_top(*(jnp.sum(w * term, axis=1) for term in _terms(z, eta, shift)))
            for z, w in groups
        ]
        value, slope = jnp.array(parts).sum(axis=0)
        return value, slope

    top = jnp.array([_ceiling(z, w, allowance) for z, w in groups]).min()
    return _descend(curve, top, allowance)


def affordable_rate(losses: Losses, counts: Numbers | None) -> Array:
    """eta_n of a sample's empirical distribution; inf if no rival ever beats its best predictor."""
    with enter(losses, counts, products=True) as call:
        seen = call.masses("counts", counts, normalise=False)
        if cells := cells_of(call):
            return call.deliver(_of_product(cells, jnp.asarray(seen)))
        return call.run(_of_matrix, seen)
