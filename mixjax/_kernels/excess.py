"""The best predictor f*, and each predictor's excess loss Z over it."""

from typing import NamedTuple

import numpy as np
from jax import Array

from mixjax._engine.backend import detached, library, loop
from mixjax._engine.numerics import TIE_ULPS, argmin, eps, exact_and_crumbs, fill
from mixjax._engine.sources import Source, held
from mixjax._engine.tuning import Tuning

_MAX_SWITCHES = 64


class Best(NamedTuple):
    """f* or the reference, with every predictor's ``E Z`` and ``E|Z|`` relative to it."""

    column: Array
    mean: Array
    size: Array


def excess(block: Array, base: Array, weights: Array) -> Array:
    """``Z`` for a column or a block, and 0 on outcomes of weight 0, whatever their losses."""
    if block.ndim == 2 and base.ndim == 1:
        base, weights = base[:, None], weights[:, None]
    return fill(weights > 0, block - base, 0)


def differentiable_excess(block: Array, base: Array, weights: Array) -> Array:
    """``Z``, kept on outcomes of weight 0 too, since the derivative in that weight needs it.

    Where f*'s own loss is infinite, any weight would change f*, and Z is taken as 0.
    """
    return fill((weights > 0) | (base < np.inf), block - base, 0)


def mean_and_tolerance(z: Source, weights: Array) -> tuple[Array, Array]:
    """Each held column's ``E Z``, accurately, and the distance from 0 within which that is a tie."""
    (size,) = z.column_sums(lambda z: (fill(abs(z) < np.inf, abs(z), 0),), weights)

    def parts(z: Array, w: Array) -> tuple[Array, Array]:
        finite = abs(z) < np.inf
        coarse, crumbs = exact_and_crumbs(w * fill(finite, z, 0), size[None])
        return coarse, library(z).where(finite, crumbs, z)

    coarse, crumbs = z.column_sums(parts, library(size).ones_like(weights), weights)
    return coarse + crumbs, TIE_ULPS * eps(size) * size


def column_mean(z: Array, weights: Array, tuning: Tuning) -> tuple[Array, Array]:
    """``mean_and_tolerance`` for one column."""
    mean, tolerance = mean_and_tolerance(held(z[:, None], tuning), weights)
    return mean[0], tolerance[0]


def risks(source: Source, weights: Array) -> tuple[Array, Array]:
    """Every predictor's risk in one read, and whether the matrix and weights are valid."""

    def terms(block: Array, w: Array) -> tuple[Array]:
        # Comparisons alone decide: XLA's minimum and maximum drop NaN in some fusions.
        return (fill((w > 0) | (block != np.inf), block, 0),)

    (risk,) = source.column_sums(terms, weights, weights)
    return risk, (risk > -np.inf).all() & (risk < np.inf).any()


def first_guess(source: Source, weights: Array, reference: Array | None) -> tuple[Array, ...]:
    """The reference or the smallest rounded risk, with all risks and the input's validity."""
    risk, valid = risks(source, weights)
    guess = argmin(risk) if reference is None else reference
    # Below this size, subtracting the guess's loss cannot make any finite loss infinite.
    size = abs(fill(weights > 0, source.column(guess), 0))
    valid &= ((size < np.finfo(size.dtype).max * (eps(size) / 4)) | (size == np.inf)).all()
    return guess, risk, valid & (guess >= 0) & (guess < source.shape[1])


def differences(source: Source, weights: Array, column: Array) -> Best:
    """Every predictor's excess over ``column``, summed from differences so that offsets cancel."""

    def terms(block: Array, base: Array, w: Array) -> tuple[Array, Array]:
        z = excess(block, base, w)
        return z, abs(z)

    return Best(column, *source.column_sums(terms, weights, source.column(column), weights))


def strongest_rival(source: Source, weights: Array, best: Best) -> tuple[Array, Array]:
    """The predictor most clearly ahead of ``best``, and whether its lead exceeds rounding."""
    rival = argmin(best.mean + TIE_ULPS * eps(weights) * best.size)
    z = excess(source.column(rival), source.column(best.column), weights)
    mean, tolerance = column_mean(z, weights, source.tuning)
    return rival, mean < -tolerance


def confirm_best(source: Source, weights: Array, guess: Array) -> Best:
    """Move from ``guess`` to a predictor that no other beats by more than rounding."""

    def step(carry: tuple) -> tuple:
        _, candidate, _, count = carry
        best = differences(source, weights, candidate)
        return best, *strongest_rival(source, weights, best), count + 1

    blank = source.xp.zeros(source.shape[1], source.dtype)
    start = (Best(guess, blank, blank), guess, np.True_, 0)
    return loop(source.xp, lambda c: c[2] & (c[3] < _MAX_SWITCHES), step, start)[0]


def locate(source: Source, weights: Array, reference: Array | None) -> tuple[Array, Array]:
    """The column that excess losses are taken from, and whether they are defined."""
    source, weights = detached((source, weights))
    guess, risk, valid = first_guess(source, weights, reference)
    if reference is not None:
        return guess, valid & source.xp.isfinite(risk[guess])
    return confirm_best(source, weights, guess).column, valid
