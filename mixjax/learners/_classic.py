"""Learners that look only at each expert's total loss. All of them take infinite losses."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.nn import softmax
from jax.tree_util import Partial

from mixjax._engine import checks
from mixjax._engine.compiling import is_traced
from mixjax._engine.numerics import eps
from mixjax.learners._learner import Learner, LearnerTraits, log_of

_TIE_ROUNDINGS = 256


def _parameter(name: str, value: float | Array, high: float, *, closed: bool) -> float | Array:
    """A bad traced value becomes NaN."""
    if is_traced(value):
        is_good = (value >= 0) & (value <= high) if closed else (value > 0) & (value < high)
        return jnp.where(is_good, value, jnp.nan)
    return checks.between(name, np.asarray(value)[()], 0, high, closed=closed)


class _Standings(NamedTuple):
    prior: Array
    behind: Array
    """Each expert's total loss, less the leader's."""
    step: Array
    """The most that the least total has grown in one round. It says how far rounding can blur a tie."""


def _leader_init(prior: Array) -> _Standings:
    return _Standings(prior, jnp.where(prior > 0, 0 * prior, jnp.inf), jnp.zeros((), prior.dtype))


def _leader_weights(state: _Standings) -> Array:
    leaders = state.prior * (state.behind <= _TIE_ROUNDINGS * eps(state.prior) * state.step)
    return leaders / leaders.sum()


def _leader_update(state: _Standings, losses: Array) -> _Standings:
    totals = state.behind + losses
    return _Standings(
        state.prior, totals - totals.min(), jnp.maximum(state.step, abs(totals.min()))
    )


def follow_the_leader() -> Learner:
    """All weight on the experts whose total loss is least, shared by the prior.

    It is ERM, and as fast as ERM on independent rounds. On some sequences its regret is n/2.
    """
    traits = LearnerTraits("follow_the_leader", ignores_shifts=True, gibbs_rate=math.inf)
    return Learner(_leader_init, _leader_weights, _leader_update, _traits=traits)


def _itself(log_weights: Array) -> Array:
    return log_weights


def _hedge_update(rate: Array, log_weights: Array, losses: Array) -> Array:
    is_infinite = losses == jnp.inf
    after = jnp.where(is_infinite, -jnp.inf, log_weights - rate * jnp.where(is_infinite, 0, losses))
    return after - after.max()


def hedge(learning_rate: float | Array) -> Learner:
    """Weights in proportion to ``prior * exp(-learning_rate * total loss)``: the Gibbs posterior.

    Freund and Schapire (1997). At the rate eta its regret is at most ``ln K / eta + eta n / 8``.
    """
    rate = _parameter("learning_rate", learning_rate, math.inf, closed=False)
    known = rate if isinstance(rate, float) else None
    traits = LearnerTraits("hedge", ignores_shifts=True, log_weights=_itself, gibbs_rate=known)
    return Learner(log_of, softmax, Partial(_hedge_update, rate), _traits=traits)


class _Shared(NamedTuple):
    prior: Array
    weights: Array


def _share_init(prior: Array) -> _Shared:
    return _Shared(prior, prior)


def _share_weights(state: _Shared) -> Array:
    return state.weights


def _share_update(rate: Array, share: Array, state: _Shared, losses: Array) -> _Shared:
    hedged = softmax(_hedge_update(rate, log_of(state.weights), losses))
    return _Shared(state.prior, (1 - share) * hedged + share * state.prior)


def fixed_share(learning_rate: float | Array, share: float | Array) -> Learner:
    """Hedge's step, after which ``share`` of the weight returns to the prior.

    Herbster and Warmuth (1998). Against any sequence of experts with m switches, its regret at the
    rate eta is at most ``((m + 1) ln K - m ln(share) - (n - m - 1) ln(1 - share)) / eta + eta n / 8``.
    """
    rate = _parameter("learning_rate", learning_rate, math.inf, closed=False)
    update = Partial(_share_update, rate, _parameter("share", share, 1, closed=True))
    traits = LearnerTraits("fixed_share", ignores_shifts=True)
    return Learner(_share_init, _share_weights, update, _traits=traits)
