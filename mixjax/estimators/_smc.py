"""The Gibbs posterior by adaptive tempered SMC, from BlackJAX's parts.

Each round raises the likelihood's power, resamples the particles, and moves them until they have forgotten
where they were. The last rounds have no rise in the power.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from mixjax._engine.numerics import matmul
from mixjax.estimators._moves import Moves, Particle
from mixjax.estimators._posterior import Draws, Posterior, Start

PARTICLES, MAX_PARTICLES = 128, 2**14
_TARGET_ESS, _MAX_TEMPERATURES = 0.5, 300
_LAST_ROUNDS, _ROUNDS_TO_SPREAD = 2, 40
"""Particles lag behind a rising power. They catch up in one round, and the next shows whether they have.
Those that all start at one point need many more."""

_MIXED, _STUCK = 0.5, 0.7
"""The mean correlation between particles before and after a round's moves."""
_MOST_EXTRA = 8
"""As a multiple of the moves that every round makes."""
_MORE_AT_THE_END = 2


class _Moving(NamedTuple):
    particles: Particle
    moves: Moves
    made: Array
    acceptance: Array
    memory: Array


class _Round(NamedTuple):
    moved: _Moving
    earlier_log_likelihoods: Array
    power: Array
    number: Array
    left: Array
    """How many rounds at the full power are still to come."""
    log_evidence: Array
    total_memory: Array


def _next_power(log_likelihoods: Array, power: Array) -> Array:
    """As far as leaves half of the particles effective."""
    from blackjax.smc import ess, solver

    def spare(rise: Array) -> Array:
        return ess.log_ess(rise * log_likelihoods) - math.log(_TARGET_ESS * len(log_likelihoods))

    rise = solver.dichotomy(spare, jnp.zeros_like(power), 1 - power, eps=0.01)
    return jnp.where(rise >= 1 - power, 1, power + rise)


def _mixed(
    posterior: Posterior, before: Particle, moves: Moves, power: Array, key: Array, fewest: Array
) -> _Moving:
    def move_all(now: _Moving) -> _Moving:
        keys = jax.random.split(jax.random.fold_in(key, now.made), len(before.x))
        moved = jax.vmap(lambda *own: now.moves.move(posterior, power, *own))(keys, now.particles)
        travel = matmul(moved.particle.x - before.x, moves.whiten.T)
        is_unmoved = jnp.all(travel == 0, axis=1)
        memory = jnp.maximum(1 - jnp.mean(travel**2) / 2, is_unmoved.mean(dtype=travel.dtype))
        return _Moving(
            moved.particle, now.moves.after(moved), now.made + 1, moved.chance.mean(), memory
        )

    def goes_on(now: _Moving) -> Array:
        return (now.made < fewest) | (now.memory > _MIXED) & (now.made < _MOST_EXTRA * fewest)

    return lax.while_loop(goes_on, move_all, _Moving(before, moves, jnp.int32(0), power, power))


def tempered_smc(
    posterior: Posterior, key: Array, start: Start, *, kind: type[Moves], count: int, fewest: Array
) -> Draws:
    """``count`` particles, which get at least ``fewest`` moves of this kind at each temperature."""
    from blackjax.smc import resampling

    def step(now: _Round) -> _Round:
        particles, number = now.moved.particles, now.number + 1
        is_last, left = (now.power >= 1) & (now.left <= _LAST_ROUNDS), now.left - (now.power >= 1)
        power = _next_power(particles.log_likelihood, now.power)
        log_weights = (power - now.power) * particles.log_likelihood
        weights = jax.nn.softmax(log_weights)
        # Moves that are fitted to the very particles that they move would draw those together.
        fresh = now.moved.moves.fitted(posterior, particles, weights, power)
        moves = jax.tree.map(lambda old, new: jnp.where(is_last, old, new), now.moved.moves, fresh)
        choice_key, move_key = jax.random.split(jax.random.fold_in(key, number))
        chosen = resampling.systematic(choice_key, weights, count)
        before = jax.tree.map(lambda values: values[chosen], particles)
        made = jnp.where(is_last, fewest + _MORE_AT_THE_END, fewest)
        moved = _mixed(posterior, before, moves, power, move_key, made)
        log_evidence = now.log_evidence + jax.nn.logsumexp(log_weights) - math.log(count)
        memory = now.total_memory + moved.memory
        return _Round(moved, before.log_likelihood, power, number, left, log_evidence, memory)

    draws, share = start.draws(posterior, jax.random.fold_in(key, 0), count)
    particles, zero = jax.vmap(lambda x: kind.particle(posterior, x))(draws), jnp.zeros_like(share)
    first = _Round(
        _Moving(particles, kind.untuned(draws[0]), jnp.int32(0), zero, zero),
        particles.log_likelihood,
        power=start.is_at_best.astype(share.dtype),
        number=jnp.int32(0),
        left=jnp.where(start.is_at_best, _ROUNDS_TO_SPREAD, _LAST_ROUNDS).astype(jnp.int32),
        log_evidence=jnp.log(share),
        total_memory=zero,
    )
    is_number = ~jnp.isnan(particles.log_likelihood).any()
    end = lax.while_loop(
        lambda now: is_number & (now.left > 0) & (now.number < _MAX_TEMPERATURES), step, first
    )
    return _checked(end)


def _checked(end: _Round) -> Draws:
    x, log_likelihoods, _ = end.moved.particles
    count, size = x.shape
    distinct = 1 + jnp.count_nonzero(jnp.diff(jnp.sort(x[:, 0])))
    memory = end.total_memory / end.number.astype(x.dtype)
    checks = {
        "converged": end.left == 0,
        "collapsed": (distinct < max(count / 2, 6 * size + 2)) | (memory > _STUCK),
        "temperatures": end.number - _LAST_ROUNDS,
        "acceptance": end.moved.acceptance,
        "distinct": distinct / count,
        "memory": memory,
        "drift": log_likelihoods.mean() - end.earlier_log_likelihoods.mean(),
    }
    weights = jnp.full(count, 1 / count, x.dtype)
    return Draws(x, weights, log_likelihoods, end.log_evidence, checks)
