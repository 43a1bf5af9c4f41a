"""Learners that set their own rates from the regrets so far. They need finite losses."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.nn import logsumexp, softmax
from jax.tree_util import Partial

from mixjax._engine import checks
from mixjax._engine.backend import compute_if
from mixjax._engine.exponential import LOG2_E, exp, exp2m1
from mixjax._engine.numerics import eps
from mixjax.learners._learner import Learner, LearnerTraits, log_of

_ROUNDINGS, _STEEP = 32, 20
_SQUINT_RATES = [0.5**j for j in range(1, 17)]
"""The smallest is what four billion rounds need."""


class _Sums(NamedTuple):
    prior: Array
    regret: Array
    """R. For BOA, its second-order form S."""
    variance: Array
    """V."""
    scale: Array
    """AdaHedge's D. For MLpol and BOA, the largest ``|r|`` so far. They measure R and V in that unit, so
    that no square can overflow or vanish."""


def _init(prior: Array) -> _Sums:
    return _Sums(prior, jnp.zeros_like(prior), jnp.zeros_like(prior), jnp.zeros((), prior.dtype))


def _forget(state: "_Sums | _Evidence", factor: Array) -> "_Sums | _Evidence":
    return state._replace(regret=factor * state.regret, variance=factor * state.variance)


def _largest_regret(weights: Array, losses: Array) -> Array:
    return abs(jnp.sum(weights * losses) - losses).max()


def _regrets(weights: Array, losses: Array) -> Array:
    """This round's r. Rounding is set to 0, since these learners would take it for a signal."""
    r = jnp.sum(weights * losses) - losses
    return jnp.where(abs(r) <= _ROUNDINGS * eps(r) * _largest_regret(weights, losses), 0, r)


def _in_the_latest_unit(state: _Sums, weights: Array, losses: Array) -> tuple[_Sums, Array]:
    """The sums, and this round's r."""
    largest = jnp.maximum(state.scale, _largest_regret(weights, losses))
    unit = jnp.where(largest > 0, largest, 1)
    change = state.scale / unit
    sums = _Sums(state.prior, change * state.regret, change**2 * state.variance, largest)
    return sums, _regrets(weights, losses) / unit


def _traits(name: str, log_weights: Callable[[_Sums], Array] | None) -> LearnerTraits:
    return LearnerTraits(
        name, ignores_shifts=True, takes_infinity=False, log_weights=log_weights, forget=_forget
    )


def _adahedge_rate(state: _Sums) -> Array:
    """While D is 0 all experts are level, so any rate gives the weights of an infinite one."""
    return math.log(max(len(state.prior), 2)) / jnp.where(state.scale > 0, state.scale, 1)


def _adahedge_log_weights(state: _Sums) -> Array:
    return log_of(state.prior) + _adahedge_rate(state) * state.regret


def _adahedge_weights(state: _Sums) -> Array:
    return softmax(_adahedge_log_weights(state))


def _adahedge_update(state: _Sums, losses: Array) -> _Sums:
    rate, log_weights = _adahedge_rate(state), _adahedge_log_weights(state)
    p = softmax(log_weights)
    r = _regrets(p, losses)
    # The first form is free of cancellation, and the second of overflow.
    gap = jnp.log1p(jnp.sum(p * exp2m1(jnp.minimum(rate * r, _STEEP) * LOG2_E)))
    gap = compute_if(
        rate * r.max() > _STEEP,
        lambda: logsumexp(log_weights + rate * r) - logsumexp(log_weights),
        otherwise=gap,
    )
    gap = jnp.where(state.scale > 0, gap / rate, jnp.max(r, where=state.prior > 0, initial=0))
    regret = state.regret + r
    return state._replace(regret=regret - regret.max(), scale=state.scale + jnp.maximum(gap, 0))


def adahedge() -> Learner:
    """Hedge at the rate ``ln K / D``, where D adds up how far its loss has been above the mix loss.

    De Rooij, van Erven, Grünwald and Koolen (2014). Its regret is at most
    ``sqrt(n ln K) + (4/3) ln K + 2``, and it does not depend on the losses' units.
    """
    traits = _traits("adahedge", _adahedge_log_weights)._replace(forget=None)
    return Learner(_init, _adahedge_weights, _adahedge_update, _traits=traits)


class _Evidence(NamedTuple):
    prior: Array
    regret: Array
    variance: Array
    masses: Array
    """The weights, up to a constant. They are kept because they cost an exponential for each rate."""


def _squint_init(prior: Array) -> _Evidence:
    return _Evidence(prior, jnp.zeros_like(prior), jnp.zeros_like(prior), prior)


def _squint_weights(state: _Evidence) -> Array:
    return state.masses / state.masses.sum()


def _squint_update(width: Array, state: _Evidence, losses: Array) -> _Evidence:
    """Nothing overflows, since Squint keeps the prior mean of these exponentials at 1 or less."""
    r = _regrets(_squint_weights(state), losses) / width
    regret = jnp.where(state.prior > 0, state.regret + r, 0)
    variance = state.variance + r**2
    evidence = sum(rate * exp(rate * regret - rate**2 * variance) for rate in _SQUINT_RATES)
    return _Evidence(state.prior, regret, variance, state.prior * evidence)


def squint(loss_range: tuple[float, float]) -> Learner:
    """Weights in proportion to ``prior * sum of eta exp(eta R - eta**2 V)``, for eta = 1/2, ..., 2**-16.

    Koolen and van Erven (2015). Every loss must lie in ``loss_range``, whose width is the unit. For each
    of those eta, its regret against expert k is at most ``eta V_k + ln(16 K) / eta``.
    """
    low, high = checks.loss_range(loss_range)
    traits = _traits("squint", None)._replace(loss_range=(low, high))
    return Learner(
        _squint_init, _squint_weights, Partial(_squint_update, high - low), _traits=traits
    )


def _mlpol_weights(state: _Sums) -> Array:
    masses = state.prior * jnp.maximum(state.regret, 0) / (1 + state.variance)
    total = masses.sum()
    return jnp.where(total == 0, state.prior, masses / jnp.where(total == 0, 1, total))


def _mlpol_update(state: _Sums, losses: Array) -> _Sums:
    state, r = _in_the_latest_unit(state, _mlpol_weights(state), losses)
    return state._replace(regret=state.regret + r, variance=state.variance + r**2)


def mlpol() -> Learner:
    """Weights in proportion to ``prior * max(R, 0) / (B + V)``, where B is the largest ``r**2`` so far.

    Gaillard, Stoltz and van Erven (2014), as R's opera computes it. Its regret against expert k is of
    order ``sqrt(K (1 + ln(1 + n)) (1 + V_k))``, and it does not depend on the losses' units.
    """
    return Learner(_init, _mlpol_weights, _mlpol_update, _traits=_traits("mlpol", None))


def _boa_rates(variance: Array) -> Array:
    return 1 / jnp.sqrt(2.2 * jnp.where(variance > 0, variance, 1))


def _boa_log_weights(state: _Sums) -> Array:
    """An expert keeps its prior mass until its V is positive. The others share the rest."""
    rates, has_moved = _boa_rates(state.variance), (state.variance > 0) & (state.prior > 0)
    shares = has_moved | ~has_moved.any()
    scores = log_of(state.prior) + jnp.log(rates) + rates * state.regret
    scores += jnp.log(jnp.sum(state.prior * shares)) - logsumexp(scores, where=shares)
    return jnp.where(has_moved, scores, log_of(state.prior))


def _boa_weights(state: _Sums) -> Array:
    return softmax(_boa_log_weights(state))


def _boa_update(state: _Sums, losses: Array) -> _Sums:
    state, r = _in_the_latest_unit(state, _boa_weights(state), losses)
    variance = state.variance + r**2
    return state._replace(regret=state.regret + r - _boa_rates(variance) * r**2, variance=variance)


def boa() -> Learner:
    """Weights in proportion to ``prior * eta exp(eta S)``, where S adds up ``r - eta r**2``.

    Wintenberger (2017), as R's opera computes it: each expert's eta is ``1 / sqrt(2.2 V)``. Its regret
    against expert k is of order ``sqrt(V_k) ln K``, and it does not depend on the losses' units.
    """
    return Learner(_init, _boa_weights, _boa_update, _traits=_traits("boa", _boa_log_weights))
