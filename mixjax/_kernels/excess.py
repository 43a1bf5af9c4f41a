"""The best predictor f*, and each predictor's excess loss Z over it.

Two predictors tie if the mean of their difference Z is within ``TIE_ULPS`` roundings of ``E|Z|``
from 0. f* is the first of the predictors that tie for the least risk. Plain sums round by the order
of their terms, which differs between back ends, so they only nominate: accurate sums decide.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mixjax._engine.backend import array_namespace, stop_gradient, while_loop
from mixjax._engine.numerics import TIE_ULPS, argmin, eps, high_and_low_parts, where_or
from mixjax._engine.parts import Part, fold_parts, needs_parts
from mixjax._engine.sources import Source, block_as_source
from mixjax._engine.tuning import Tuning
from mixjax._engine.types import Array, Bool, Float, Int

SUM_ULPS = 1024
"""How far a plain sum of Z may be from the exact one, in units of ``eps * E|Z|``."""

_COPY_ULPS = 64
"""How far apart the plain risks of two copies of a column may be, in units of ``eps * E|loss|``."""
_MAX_SWITCHES = 64


class Guess(NamedTuple):
    """What one read of the matrix says."""

    best: Int[Array, ""]
    """The reference, or else the column with the least plain risk."""
    risk: Float[Array, "predictor"]
    may_have_earlier_copy: Bool[Array, ""]
    valid: Bool[Array, ""]
    """False for NaN or -inf, for no finite risk, and for losses too large to subtract."""


class ExcessMoments(NamedTuple):
    """Every predictor's ``E Z`` and ``E|Z|`` by plain sums, where Z is its excess over ``best``."""

    best: Int[Array, ""]
    mean: Float[Array, "predictor"]
    mean_abs: Float[Array, "predictor"]


def find_best(
    source: Source, weights: Float[Array, "outcome"], reference: Int[Array, ""] | None
) -> tuple[Int[Array, ""], Bool[Array, ""]]:
    """The column of f*, or the reference; and whether excess losses over it are defined."""
    source, weights = stop_gradient((source, weights))
    leader_of = _leader_of_parts if needs_parts(source) else _leader
    found = leader_of(source, weights, reference)
    return found.best, found.is_usable & found.has_valid_entries


class _Leader(NamedTuple):
    best: Int[Array, ""]
    is_usable: Bool[Array, ""]
    has_valid_entries: Bool[Array, ""]


def _leader(
    source: Source, weights: Float[Array, "outcome"], reference: Int[Array, ""] | None
) -> _Leader:
    guess = guess_best(source, weights, reference)
    best = confirm_best(source, weights, guess.best).best if reference is None else reference
    is_usable = guess.valid & source.xp.isfinite(guess.risk[guess.best])
    return _Leader(best, is_usable, (guess.risk > -np.inf).all())


def _leader_of_parts(
    source: Source, weights: Float[Array, "outcome"], reference: Int[Array, ""] | None
) -> _Leader:
    """The leader so far comes first in each part, and so keeps its place in a tie."""
    xp = source.xp
    zero, yes = xp.zeros((), np.int32), xp.asarray(True)

    def challenge(leader: _Leader, part: Part) -> _Leader:
        found = _leader(part.source, weights, None if reference is None else zero)
        has_valid_entries = leader.has_valid_entries & found.has_valid_entries
        return _Leader(part.columns[found.best], found.is_usable, has_valid_entries)

    first = zero if reference is None else xp.asarray(reference)
    start = _Leader(first, yes, (first >= 0) & (first < source.shape[1]))
    return fold_parts(source, challenge, start, chosen=lambda leader: leader.best)


def risks(
    source: Source, weights: Float[Array, "outcome"]
) -> tuple[Float[Array, "predictor"], Bool[Array, ""]]:
    """Every predictor's risk in one read, and whether the matrix and weights are valid."""

    def terms(
        losses: Float[Array, "*tile"], w: Float[Array, "*#tile"]
    ) -> tuple[Float[Array, "*tile"]]:
        # Comparisons alone decide: XLA's minimum and maximum drop NaN in some fusions.
        return (where_or((w > 0) | (losses != np.inf), losses, 0),)

    (risk,) = source.column_sums(terms, weights, weights)
    return risk, (risk > -np.inf).all() & (risk < np.inf).any()


def guess_best(
    source: Source, weights: Float[Array, "outcome"], reference: Int[Array, ""] | None
) -> Guess:
    risk, valid = risks(source, weights)
    best = argmin(risk) if reference is None else reference
    valid &= (best >= 0) & (best < source.shape[1])
    # Below this size, subtracting the best's loss cannot make any finite loss infinite.
    size = abs(where_or(weights > 0, source.column(best), 0))
    valid &= ((size < np.finfo(size.dtype).max * (eps(size) / 4)) | (size == np.inf)).all()
    is_close = risk <= risk[best] + _COPY_ULPS * eps(risk) * (weights * size).sum()
    return Guess(best, risk, (is_close & _is_before(best, source)).any(), valid)


def _is_before(column: Int[Array, ""], source: Source) -> Bool[Array, "predictor"]:
    return source.xp.arange(source.shape[1], dtype=np.int32) < column


def confirm_best(
    source: Source, weights: Float[Array, "outcome"], guess: Int[Array, ""]
) -> ExcessMoments:
    """f*, found from ``guess`` by differences, with moments that are good to ``SUM_ULPS``."""
    unbeaten = _unbeaten(source, weights, guess)
    best = _first_tie(source, weights, unbeaten)
    # Z over f* is Z over the unbeaten one, less that of f* itself. That is 0 unless they differ.
    mean, mean_abs = unbeaten.mean, unbeaten.mean_abs
    return ExcessMoments(best, mean - mean[best], mean_abs + mean_abs[best])


class _Climb(NamedTuple):
    moments: ExcessMoments
    challenger: Int[Array, ""]
    challenger_wins: Bool[Array, ""] | np.bool_
    switches: Int[Array, ""] | int


def _unbeaten(
    source: Source, weights: Float[Array, "outcome"], guess: Int[Array, ""]
) -> ExcessMoments:
    """Move from ``guess`` to a predictor that no other beats by more than a tie."""

    def switch(climb: _Climb) -> _Climb:
        moments = excess_moments(source, weights, climb.challenger)
        return _Climb(moments, *strongest_rival(source, weights, moments), climb.switches + 1)

    def is_beaten(climb: _Climb) -> Bool[Array, ""] | np.bool_:
        return climb.challenger_wins & (climb.switches < _MAX_SWITCHES)

    unknown = source.xp.zeros(source.shape[1], source.dtype)
    start = _Climb(ExcessMoments(guess, unknown, unknown), guess, np.True_, 0)
    return while_loop(source.xp, is_beaten, switch, start).moments


class _TieSearch(NamedTuple):
    first: Int[Array, ""]
    untested: Bool[Array, "predictor"]


def _first_tie(
    source: Source, weights: Float[Array, "outcome"], moments: ExcessMoments
) -> Int[Array, ""]:
    """The first column that ties ``moments.best``. Earlier ones that are close are tested in order."""
    xp = source.xp

    def test_next(search: _TieSearch) -> _TieSearch:
        column = argmin(~search.untested)
        mean, tolerance = _accurate_lead(source, weights, column, moments.best)
        ties = mean <= tolerance
        untested = search.untested & ~_is_before(column + np.int32(1), source) & ~ties
        return _TieSearch(xp.where(ties, column, search.first), untested)

    is_close = moments.mean <= SUM_ULPS * eps(weights) * moments.mean_abs
    is_close &= moments.mean < np.inf
    start = _TieSearch(moments.best, is_close & _is_before(moments.best, source))
    return while_loop(xp, lambda search: search.untested.any(), test_next, start).first


def strongest_rival(
    source: Source, weights: Float[Array, "outcome"], moments: ExcessMoments
) -> tuple[Int[Array, ""], Bool[Array, ""]]:
    """The predictor most clearly ahead of ``moments.best``, and whether by more than a tie."""
    rival = argmin(moments.mean + TIE_ULPS * eps(weights) * moments.mean_abs)
    mean, tolerance = _accurate_lead(source, weights, rival, moments.best)
    return rival, mean < -tolerance


def _accurate_lead(
    source: Source, weights: Float[Array, "outcome"], rival: Int[Array, ""], best: Int[Array, ""]
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """By how much ``best`` is ahead of ``rival``, and the tolerance of a tie between them."""
    z = excess(source.column(rival), source.column(best), weights)
    return mean_and_tie_tolerance(z, weights, source.tuning)


def excess_moments(
    source: Source, weights: Float[Array, "outcome"], best: Int[Array, ""]
) -> ExcessMoments:
    """One read, which sums differences so that an offset common to an outcome cancels."""

    def terms(
        losses: Float[Array, "*tile"],
        best_losses: Float[Array, "*#tile"],
        w: Float[Array, "*#tile"],
    ) -> tuple[Float[Array, "*tile"], Float[Array, "*tile"]]:
        z = excess(losses, best_losses, w)
        return z, abs(z)

    return ExcessMoments(best, *source.column_sums(terms, weights, source.column(best), weights))


def excess(
    losses: Float[Array, "*tile"], best_losses: Float[Array, "..."], weights: Float[Array, "..."]
) -> Float[Array, "*tile"]:
    """Z for a column, a block or a tile. It is 0 on outcomes of weight 0, whatever their losses."""
    if losses.ndim == 2 and best_losses.ndim == 1:
        best_losses, weights = best_losses[:, None], weights[:, None]
    return where_or(weights > 0, losses - best_losses, 0)


def differentiable_excess(
    losses: Float[Array, "*tile"],
    best_losses: Float[Array, "*#tile"],
    weights: Float[Array, "*#tile"],
) -> Float[Array, "*tile"]:
    """Z, kept on outcomes of weight 0 too, since the derivative in that weight needs it.

    Where f*'s own loss is infinite, any weight would change f*, and Z is taken as 0.
    """
    return where_or((weights > 0) | (best_losses < np.inf), losses - best_losses, 0)


def means_and_tie_tolerances(
    z: Source, weights: Float[Array, "outcome"]
) -> tuple[Float[Array, "column"], Float[Array, "column"]]:
    """Each column's ``E Z``, accurately, and the distance from 0 within which that is a tie.

    ``z`` is one block, from ``block_as_source``.
    """
    (mean_abs,) = z.column_sums(lambda z: (where_or(abs(z) < np.inf, abs(z), 0),), weights)

    def parts(
        z: Float[Array, "*tile"], w: Float[Array, "*#tile"]
    ) -> tuple[Float[Array, "*tile"], Float[Array, "*tile"]]:
        is_finite = abs(z) < np.inf
        high, low = high_and_low_parts(w * where_or(is_finite, z, 0), mean_abs[None])
        return high, array_namespace(z).where(is_finite, low, z)

    high, low = z.column_sums(parts, array_namespace(mean_abs).ones_like(weights), weights)
    return high + low, TIE_ULPS * eps(mean_abs) * mean_abs


def mean_and_tie_tolerance(
    z: Float[Array, "outcome"], weights: Float[Array, "outcome"], tuning: Tuning
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """``means_and_tie_tolerances`` for one column."""
    mean, tolerance = means_and_tie_tolerances(block_as_source(z[:, None], tuning), weights)
    return mean[0], tolerance[0]
