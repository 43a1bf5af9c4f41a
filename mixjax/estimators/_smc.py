"""The Gibbs posterior of a loss with jumps, by BlackJAX's adaptive tempered SMC with Metropolis moves."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from mixjax._engine.numerics import matmul
from mixjax._engine.types import PyTree
from mixjax._problems.sample import Estimate
from mixjax.estimators._particles import (
    PARTICLES,
    TARGET_ESS,
    Normal,
    Progress,
    checked_particles,
    fit_normal,
)
from mixjax.estimators._posterior import Posterior, draws_with_finite_loss

_PARTICLES_PER_PARAMETER = 16
"""A normal that is fitted to fewer draws them together, however many moves they get."""


class _Round(NamedTuple):
    state: PyTree
    """BlackJAX's: the weighted particles, and how far the tempering has come."""
    resampled: Array
    """The particles before their last moves."""
    fit: Normal
    progress: Progress


def _move(
    key: Array, state: PyTree, log_density: Callable[[Array], Array], **normal: Array
) -> PyTree:
    """A Metropolis step that is reversible for the fitted normal, and so needs no gradient.

    Half of the proposals are independent draws, which suit a posterior that is nearly normal in any
    dimension. The others are shorter, down to a local random walk, for one that is not.
    """
    from blackjax.mcmc import random_walk

    fit = Normal(**normal)

    def propose(key: Array, x: Array) -> Array:
        noise = jax.random.normal(key, (len(x) + 1,), x.dtype)
        size = jnp.exp(-2 * jnp.abs(noise[0]) * (noise[0] > 0))
        return (
            fit.mean + jnp.sqrt(1 - size**2) * (x - fit.mean) + size * matmul(fit.factor, noise[1:])
        )

    def log_proposal(_: PyTree, to: PyTree) -> Array:
        return -jnp.sum(matmul(fit.whiten, to.position - fit.mean) ** 2) / 2

    return random_walk.build_rmh()(key, state, log_density, propose, log_proposal)


def without_gradients(
    posterior: Posterior, key: Array, count: int | None, steps: int | None
) -> Estimate:
    """``count`` particles, which get ``steps`` moves at each temperature."""
    import blackjax
    from blackjax.smc import adaptive_tempered, extend_params, resampling

    objective = posterior.objective
    kernel = adaptive_tempered.build_kernel(
        posterior.log_prior,
        posterior.log_likelihood,
        _move,
        blackjax.rmh.init,
        resampling.systematic,
        TARGET_ESS,
    )
    count = count or max(PARTICLES, _PARTICLES_PER_PARAMETER * objective.size)
    moves = steps or max(8, objective.size)

    def step(now: _Round) -> _Round:
        before, is_last = now.state, now.state.tempering_param >= 1
        # The last round only moves particles. It keeps the older fit, because a proposal that is
        # fitted to the very particles that it moves draws them together.
        fresh = fit_normal(before.particles, before.weights)
        fit = jax.tree.map(lambda old, new: jnp.where(is_last, old, new), now.fit, fresh)
        round_key = jax.random.fold_in(key, now.progress.rounds + 1)
        state, info = kernel(round_key, before, moves, extend_params(fit._asdict()))
        resampled, acceptance = (
            before.particles[info.ancestors],
            info.update_info.acceptance_rate.mean(),
        )
        travel = matmul(state.particles - resampled, fresh.whiten.T)
        return _Round(
            state,
            resampled,
            fit,
            now.progress.after(is_last, info.log_likelihood_increment, acceptance, travel),
        )

    draws, share = draws_with_finite_loss(objective, jax.random.fold_in(key, 0), count)
    first = adaptive_tempered.init(draws)._replace(tempering_param=jnp.zeros_like(share))
    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(fit_normal, draws, first.weights))
    end = lax.while_loop(
        lambda now: now.progress.goes_on, step, _Round(first, draws, blank, Progress.start(share))
    )
    early, late = (
        jax.vmap(posterior.log_likelihood)(x) for x in (end.resampled, end.state.particles)
    )
    return checked_particles(posterior, end.state.particles, end.progress, early, late)
