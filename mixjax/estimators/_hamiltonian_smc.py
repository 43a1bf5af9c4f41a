"""The Gibbs posterior of a few parameters, by tempered SMC with BlackJAX's Hamiltonian moves.

Each particle keeps its log-likelihood and that gradient. BlackJAX's own loop would compute them again at
every temperature, which costs as much as the moves.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from mixjax._engine.numerics import matmul
from mixjax._problems.sample import Estimate
from mixjax.estimators._particles import (
    PARTICLES,
    TARGET_ESS,
    Progress,
    checked_particles,
    fit_normal,
)
from mixjax.estimators._posterior import Posterior, draws_with_finite_loss

_STEPS_PER_MOVE = 8
"""A Hamiltonian move costs about as much as this many without a gradient."""
_LONGEST = 24
_LARGEST_STEP, _ACCEPTANCE = 0.85, 0.75


class _Particle(NamedTuple):
    x: Array
    log_likelihood: Array
    gradient: Array


class _Leaps(NamedTuple):
    factor: Array
    inverse: Array
    """From and to coordinates in which the posterior is locally about standard normal."""
    step_size: Array
    steps: Array


class _Round(NamedTuple):
    particles: _Particle
    earlier_log_likelihoods: Array
    power: Array
    leaps: _Leaps
    progress: Progress


def _planned(
    posterior: Posterior, particles: _Particle, weights: Array, power: Array, step_size: Array
) -> _Leaps:
    """The particles' spread says how far to go, and their gradients how finely.

    For a normal posterior both say the same. One that is thin, curved or in pieces needs more steps.
    """
    fit = fit_normal(particles.x, weights)
    gradients = jax.vmap(posterior.prior_and_gradient)(particles.x)[1] + power * particles.gradient
    stiffness = jnp.sqrt((1 + matmul(weights, matmul(gradients, fit.factor) ** 2)) / 2)
    steps = jnp.clip(jnp.round(1.5 * stiffness.mean() / step_size), 2, _LONGEST).astype(jnp.int32)
    return _Leaps(fit.factor / stiffness[None], fit.whiten * stiffness[:, None], step_size, steps)


def _moved(
    posterior: Posterior, leaps: _Leaps, power: Array, key: Array, old: _Particle
) -> tuple[_Particle, Array]:
    """With the chance that the move had of being accepted."""
    from blackjax.mcmc import hmc

    size_key, move_key = jax.random.split(key)
    log_prior, pull = posterior.prior_and_gradient(old.x)
    gradient = matmul(pull + power * old.gradient, leaps.factor)
    state, info = hmc.build_kernel()(
        move_key,
        hmc.HMCState(jnp.zeros_like(old.x), log_prior + power * old.log_likelihood, gradient),
        lambda y: posterior.log_density(old.x + matmul(leaps.factor, y), power),
        leaps.step_size * jax.random.uniform(size_key, (), old.x.dtype, 0.6, 1.2),
        jnp.ones_like(old.x),
        leaps.steps,
    )
    x = old.x + matmul(leaps.factor, state.position)
    log_prior, pull = posterior.prior_and_gradient(x)
    new = _Particle(
        x,
        (state.logdensity - log_prior) / power,
        (matmul(state.logdensity_grad, leaps.inverse) - pull) / power,
    )
    return jax.tree.map(
        lambda a, b: jnp.where(info.is_accepted, a, b), new, old
    ), info.acceptance_rate


def _next_power(log_likelihoods: Array, power: Array) -> Array:
    """As far as leaves half of the particles effective."""
    from blackjax.smc import ess, solver

    def spare(rise: Array) -> Array:
        return ess.log_ess(rise * log_likelihoods) - math.log(TARGET_ESS * len(log_likelihoods))

    rise = solver.dichotomy(spare, jnp.zeros_like(power), 1 - power, eps=0.01)
    return jnp.where(rise >= 1 - power, 1, power + rise)


def with_hamiltonian_moves(
    posterior: Posterior, key: Array, count: int | None, steps: int | None
) -> Estimate:
    """``count`` particles. The last round has no rise in the power, and only moves them."""
    from blackjax.smc import resampling

    count, moves = count or PARTICLES, -(-(steps or _STEPS_PER_MOVE) // _STEPS_PER_MOVE)

    def step(now: _Round) -> _Round:
        is_last, power = now.power >= 1, _next_power(now.particles.log_likelihood, now.power)
        log_weights = (power - now.power) * now.particles.log_likelihood
        weights = jax.nn.softmax(log_weights)
        # Moves that are fitted to the very particles that they move would draw those together.
        fresh = _planned(posterior, now.particles, weights, power, now.leaps.step_size)
        leaps = jax.tree.map(lambda old, new: jnp.where(is_last, old, new), now.leaps, fresh)
        keys = jax.random.split(jax.random.fold_in(key, now.progress.rounds + 1), 1 + moves)
        chosen = resampling.systematic(keys[0], weights, count)
        before = jax.tree.map(lambda values: values[chosen], now.particles)

        def move_all(particles: _Particle, key: Array) -> tuple[_Particle, Array]:
            own_keys = jax.random.split(key, count)
            return jax.vmap(lambda *own: _moved(posterior, leaps, power, *own))(own_keys, particles)

        particles, chances = lax.scan(move_all, before, keys[1:])
        step_size = jnp.minimum(
            leaps.step_size * jnp.exp(2 * (chances.mean() - _ACCEPTANCE)), _LARGEST_STEP
        )
        increment = jax.nn.logsumexp(log_weights) - math.log(count)
        progress = now.progress.after(
            is_last, increment, chances.mean(), matmul(particles.x - before.x, leaps.inverse.T)
        )
        return _Round(
            particles, before.log_likelihood, power, leaps._replace(step_size=step_size), progress
        )

    draws, share = draws_with_finite_loss(posterior.objective, jax.random.fold_in(key, 0), count)
    first = _Particle(draws, *jax.vmap(jax.value_and_grad(posterior.log_likelihood))(draws))
    identity = jnp.eye(draws.shape[1], dtype=draws.dtype)
    leaps = _Leaps(identity, identity, jnp.full_like(share, _LARGEST_STEP), jnp.int32(0))
    start = _Round(first, first.log_likelihood, jnp.zeros_like(share), leaps, Progress.start(share))
    end = lax.while_loop(lambda now: now.progress.goes_on, step, start)
    late = end.particles.log_likelihood
    return checked_particles(
        posterior, end.particles.x, end.progress, end.earlier_log_likelihoods, late
    )
