"""Scoring Gibbs, ERM or the two-part estimator on a wide class, as its blocks go by.

A replicate keeps three numbers, and never its weights. So hundreds of replicates share each block, in one
matrix product that stays in cache.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mixjax._engine.backend import compute_if
from mixjax._engine.call import prepare_call
from mixjax._engine.inputs import LossMatrix
from mixjax._engine.numerics import TIE_ULPS, eps, matmul, where_or
from mixjax._engine.sources import in_blocks_of, static_field
from mixjax._engine.types import AnyArray, PyTree
from mixjax._kernels.excess import excess
from mixjax._kernels.posterior import SAFE_TERMS, Rule, compensated_sum
from mixjax._kernels.survey import excess_risks
from mixjax._problems.sample import Sample
from mixjax._problems.scoring import Fault, Score


class _SoFar(NamedTuple):
    least: Array
    """The lowest cost. The masses are relative to a predictor that has it."""
    mass: Array
    risk: Array
    """The sum of mass times excess risk."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class StreamScorer:
    """A ``Scorer`` that is the estimator too. The losses are finite."""

    table: LossMatrix
    weights: AnyArray
    floor: AnyArray
    """Each outcome's least loss in the whole class."""
    best: AnyArray
    width: AnyArray
    """Columns from here on only fill the table to a size that has been compiled."""
    prior: AnyArray | None
    """Over its largest mass. None is uniform."""
    rule: Rule = static_field()

    @property
    def losses(self) -> "StreamScorer":
        return self

    def sample(self, drawn: PyTree) -> Sample:
        return Sample(drawn.counts.astype(self.weights.dtype), None, (-np.inf, np.inf))

    def score(self, output: Array, sample: Sample) -> Score:
        return Score(output, {Fault.WEIGHTS_NOT_FINITE: jnp.isnan(output)})

    def users_score(self, output: Array) -> None:
        return None

    def _relative_mass(self, cost: Array, least: Array) -> Array:
        if self.rule is Rule.TEMPERED:
            return jnp.exp(least - cost)
        return (cost <= least * (1 + TIE_ULPS * eps(cost))).astype(cost.dtype)

    def _cost(self, counts: Array, terms: Array, prior: Array, rate: Array, least: Array) -> Array:
        """As the kernels have it. It is infinite where the prior is 0."""
        if self.rule is Rule.TEMPERED:
            return matmul(rate * counts, terms) + (-jnp.log(prior))
        scale, surprise = jnp.ones_like(rate), where_or(prior > 0, jnp.zeros_like(prior), np.inf)
        if self.rule is Rule.SHORTEST_CODE:
            scale, surprise = jnp.minimum(rate, 1), -jnp.log(prior) / jnp.maximum(rate, 1)
        rough = scale * matmul(counts, terms) + surprise
        if len(counts) <= SAFE_TERMS:
            return rough
        # A long sum rounds by the order of its terms, so a block that may hold the leader is summed again.
        may_lead = rough.min() <= least * (1 + 2 * len(counts) * eps(rough))
        is_exact = (terms == terms.round()).all() & (counts.sum() * terms.max() * eps(rough) < 1)
        return compute_if(
            may_lead & ~is_exact,
            lambda: scale * compensated_sum(counts, terms) + surprise,
            otherwise=rough,
        )

    def excess(self, counts: Array, rate: Array) -> Array:
        with prepare_call(self.table, counts) as call:
            source = in_blocks_of(call.source, call.source.tuning.stream)
        best_losses, weights = source.column(jnp.asarray(self.best)), jnp.asarray(self.weights)

        def add(so_far: _SoFar, block: Array, columns: Array, is_new: Array) -> tuple[_SoFar, None]:
            z = excess(block, best_losses, weights)
            prior = (is_new & (columns < self.width)).astype(z.dtype)
            prior *= 1 if self.prior is None else jnp.asarray(self.prior)[columns]
            # Ties are judged relative to sums of non-negative terms. Gibbs has none, and Z is smaller.
            terms = z if self.rule is Rule.TEMPERED else block - self.floor[:, None]
            cost = self._cost(counts, terms, prior, rate, so_far.least)
            least = jnp.minimum(so_far.least, cost.min())
            mass, earlier = (
                self._relative_mass(cost, least),
                self._relative_mass(so_far.least, least),
            )
            mass *= 1 if self.rule is Rule.TEMPERED else prior
            risk = jnp.sum(mass * excess_risks(z, weights, source.tuning))
            return _SoFar(
                least, earlier * so_far.mass + mass.sum(), earlier * so_far.risk + risk
            ), None

        zero = jnp.zeros_like(rate)
        last, _ = source.scan_blocks(add, _SoFar(zero + np.finfo(zero.dtype).max / 2, zero, zero))
        return last.risk / last.mass


def streamed(
    scorer: StreamScorer, sample: Sample, *, key: Array, learning_rate: Array, prior: PyTree
) -> Array:
    """In place of the estimator: the excess risk that its output would have."""
    assert sample.counts is not None
    return scorer.excess(sample.counts, learning_rate)
