"""What a rate experiment needs to know of a wide class, in passes that keep no number per predictor.

One pass serves eta_n, the bound, and the choice of predictors that can matter. Gibbs at the rate lam gives f
a mean weight of at most ``(prior_f / prior_f*)**(eta / lam) * psi_f(eta)**n``, for any eta up to lam. The
same bounds the chance that ERM or the two-part estimator chooses f, at any eta at all.
"""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from mixjax._engine.compiling import host_jit
from mixjax._engine.exponential import LOG2_E, exp, exp2m1
from mixjax._engine.numerics import TIE_ULPS, argmin, eps, where_or
from mixjax._engine.sources import Source, block_as_source, in_blocks_of
from mixjax._engine.tuning import Tuning
from mixjax._engine.types import AnyArray, Array, Bool, Float, Int
from mixjax._kernels.excess import excess

_RUNGS = (1 / 4, 1 / 2, 1, 2, 4)
"""Multiples of one eta. Each doubles the last, so that one exponential serves them all."""


class Extent(NamedTuple):
    floor: AnyArray
    """Each outcome's least loss."""
    ceiling: AnyArray
    largest_risk: AnyArray
    """The largest excess risk."""


class Question(NamedTuple):
    """What one pass is asked."""

    eta: AnyArray
    n: AnyArray
    allowance: AnyArray
    highest_eta: AnyArray
    """At which the estimator's weights may be bounded."""
    rate: AnyArray
    log_least_weight: AnyArray
    """A predictor whose bound is below this is left out."""


class Findings(NamedTuple):
    """For each block."""

    is_kept: AnyArray
    """``[block, column]``. False too for the columns that the last block shares with its neighbour."""
    first_column: AnyArray
    left_out: AnyArray
    """The sum of the bounds of those that are not kept."""
    is_above: AnyArray
    """``[block, column]``: whether ``ln psi(eta)`` exceeds the allowance."""
    ratio: AnyArray
    hardest: AnyArray
    """The largest excess risk over ``-ln psi(eta)``, and its column."""
    mass_near_best: AnyArray
    """The sum of ``prior_f / prior_f* * exp(-rate n d_f)``."""


def excess_risks(
    z: Float[Array, "outcome column"], weights: Float[Array, "outcome"], tuning: Tuning
) -> Float[Array, "column"]:
    """Exactly 0 at a tie."""
    mean, mean_abs = block_as_source(z, tuning).column_sums(lambda z: (z, abs(z)), weights)
    return where_or(mean > TIE_ULPS * eps(mean) * mean_abs, mean, 0)


def _in_cached_blocks(source: Source) -> Source:
    return in_blocks_of(
        source, max(1, (source.tuning.tile or source.tuning.block) // source.shape[0])
    )


@host_jit
def extent_kernel(source: Source, weights: Float[Array, "outcome"], best: Int[Array, ""]) -> Extent:
    source = _in_cached_blocks(source)
    best_losses = source.column(best)

    def widen(so_far: Extent, block: Array, columns: Array, is_new: Array) -> tuple[Extent, None]:
        z = block_as_source(excess(block, best_losses, weights), source.tuning)
        return Extent(
            jnp.minimum(so_far.floor, block.min(axis=1)),
            jnp.maximum(so_far.ceiling, block.max(axis=1)),
            jnp.maximum(so_far.largest_risk, z.column_sums(lambda z: (z,), weights)[0].max()),
        ), None

    of_best = Extent(best_losses, best_losses, jnp.zeros_like(weights[0]))
    return source.scan_blocks(widen, of_best)[0]


def _log_psi_on_the_rungs(z: Source, weights: Array, eta: AnyArray) -> list[Array]:
    def terms(z: Array) -> tuple[Array, ...]:
        rungs = [exp2m1(z * (eta * -_RUNGS[0] * LOG2_E))]
        for _ in _RUNGS[1:]:
            rungs.append(rungs[-1] * (rungs[-1] + 2))
        return tuple(rungs)

    # Where psi is lost in the rounding of psi - 1, this errs upwards.
    least = len(weights) * eps(weights) - 1
    return [jnp.log1p(jnp.maximum(mean, least)) for mean in z.column_sums(terms, weights)]


@host_jit
def survey_kernel(
    source: Source,
    weights: Float[Array, "outcome"],
    best: Int[Array, ""],
    log_odds: Float[Array, "predictor"] | None,
    question: Question,
) -> Findings:
    """For finite losses. ``log_odds`` is ``ln(prior_f / prior_f*)``, or None if that is 0."""
    source = _in_cached_blocks(source)
    best_losses = source.column(best)
    eta, n, allowance, highest_eta, rate, log_least_weight = question

    def look(
        _: None, block: Array, columns: Array, is_new: Bool[Array, "column"]
    ) -> tuple[None, Findings]:
        z = excess(block, best_losses, weights)
        risks = excess_risks(z, weights, source.tuning)
        log_psis = _log_psi_on_the_rungs(block_as_source(z, source.tuning), weights, eta)
        odds = jnp.zeros_like(risks) if log_odds is None else log_odds[columns]
        log_bound = where_or(odds > -np.inf, jnp.zeros_like(risks), -np.inf)
        for rung, log_psi in zip(_RUNGS, log_psis, strict=True):
            bound = n * log_psi + rung * eta / rate * where_or(odds > -np.inf, odds, 0)
            log_bound = jnp.where(
                (rung * eta <= highest_eta) & (bound < log_bound), bound, log_bound
            )
        is_kept, at_eta = log_bound >= log_least_weight, log_psis[_RUNGS.index(1)]
        ratio = where_or(risks > 0, where_or(at_eta < 0, risks / -at_eta, np.inf), 0)
        hardest = argmin(-ratio)
        return None, Findings(
            is_kept & is_new,
            columns[0],
            where_or(is_new & ~is_kept, exp(log_bound), 0).sum(),
            is_new & (at_eta > allowance),
            ratio[hardest],
            columns[hardest],
            where_or(is_new, exp(odds - where_or(risks > 0, rate * n * risks, 0)), 0).sum(),
        )

    return source.scan_blocks(look, None)[1]
