"""The Gibbs posterior on a continuous class, by BlackJAX's adaptive tempered SMC."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from mixjax._engine.numerics import eps, matmul, where_or
from mixjax._engine.types import PyTree
from mixjax._problems.objective import Objective
from mixjax._problems.sample import Estimate

PARTICLES, MAX_PARTICLES = 128, 2**14
FACTORISATIONS = 2
"""In ``_fit``: Cholesky's, and then a solve with it."""

_TARGET_ESS = 0.5
_MAX_TEMPERATURES = 300
_MAX_REDRAWS = 300
_MOST_MEMORY = 0.7
"""The mean correlation between particles before and after a round's moves, beyond which they are stuck."""


class _Normal(NamedTuple):
    mean: Array
    factor: Array
    """Cholesky's, of the covariance."""
    whiten: Array
    """Its inverse."""


class _Round(NamedTuple):
    state: PyTree
    """BlackJAX's: the weighted particles, and how far the tempering has come."""
    fit: _Normal
    number: Array
    log_evidence: Array
    is_last: Array
    acceptance: Array
    memory: Array
    """Summed over the rounds so far."""


def _fit(particles: Array, weights: Array) -> _Normal:
    mean = matmul(weights, particles)
    centred = particles - mean[None]
    covariance = matmul(centred.T * weights[None], centred)
    # Enough to factorise a cloud that has collapsed, which the diagnostics then report.
    ridge = eps(mean) * (1024 * jnp.diag(covariance) + eps(mean) * mean**2)
    factor = jnp.linalg.cholesky(covariance + jnp.diag(ridge + jnp.finfo(mean.dtype).tiny))
    identity = jnp.eye(len(mean), dtype=mean.dtype)
    return _Normal(mean, factor, solve_triangular(factor, identity, lower=True))


def _move(
    key: Array, state: PyTree, log_density: Callable[[Array], Array], **normal: Array
) -> PyTree:
    """A Metropolis step that is reversible for the fitted normal, and so needs no gradient.

    Half of the proposals are independent draws, which suit a posterior that is nearly normal in any
    dimension. The others are shorter, down to a local random walk, for one that is not.
    """
    from blackjax.mcmc import random_walk

    fit = _Normal(**normal)

    def propose(key: Array, x: Array) -> Array:
        noise = jax.random.normal(key, (len(x) + 1,), x.dtype)
        size = jnp.exp(-2 * jnp.abs(noise[0]) * (noise[0] > 0))
        return (
            fit.mean + jnp.sqrt(1 - size**2) * (x - fit.mean) + size * matmul(fit.factor, noise[1:])
        )

    def log_proposal(_: PyTree, to: PyTree) -> Array:
        return -jnp.sum(matmul(fit.whiten, to.position - fit.mean) ** 2) / 2

    return random_walk.build_rmh()(key, state, log_density, propose, log_proposal)


class _Redraws(NamedTuple):
    particles: Array
    is_finite: Array
    tries: Array
    rounds: Array


def _draws_with_finite_loss(objective: Objective, key: Array, count: int) -> tuple[Array, Array]:
    """Draws from the prior where the loss is finite, and the prior's mass there.

    Each particle is drawn again until it lands there. Any that never do become copies of the others,
    and all are NaN if none does.
    """

    def redraw(last: _Redraws) -> _Redraws:
        fresh = objective.draws(jax.random.fold_in(key, last.rounds), count)
        return _Redraws(
            jnp.where(last.is_finite[:, None], last.particles, fresh),
            last.is_finite | (jax.vmap(objective.risk)(fresh) != np.inf),
            last.tries + jnp.sum(~last.is_finite, dtype=np.int32),
            last.rounds + 1,
        )

    blank = jnp.zeros((count, objective.size), objective.dtype)
    end = lax.while_loop(
        lambda last: ~last.is_finite.all() & (last.rounds < _MAX_REDRAWS),
        redraw,
        _Redraws(blank, jnp.zeros(count, bool), jnp.int32(0), jnp.int32(0)),
    )
    found = jnp.sum(end.is_finite, dtype=np.int32)
    (finite,) = jnp.nonzero(end.is_finite, size=count)
    particles = end.particles[finite[jnp.arange(count) % jnp.maximum(found, 1)]]
    return where_or(found > 0, particles, np.nan), (found / end.tries).astype(objective.dtype)


def gibbs_particles(
    objective: Objective, learning_rate: Array, key: Array, count: int, moves: int | None
) -> Estimate:
    """Particles from the posterior, with the diagnostics as their ``info``."""
    import blackjax
    from blackjax.smc import adaptive_tempered, extend_params, resampling

    # An infinite loss rules a predictor out at every temperature, so it counts as part of the prior.
    def log_prior(x: Array) -> Array:
        return where_or(objective.losses(x).sum() != np.inf, objective.log_prior(x), -np.inf)

    def log_likelihood(x: Array) -> Array:
        total = objective.losses(x).sum()
        return -learning_rate * where_or(total != np.inf, total, 0)

    kernel = adaptive_tempered.build_kernel(
        log_prior,
        log_likelihood,
        _move,
        blackjax.rmh.init,
        resampling.systematic,
        _TARGET_ESS,
    )
    moves = moves or max(8, objective.size)

    def step(now: _Round) -> _Round:
        before, is_last = now.state, now.state.tempering_param >= 1
        # The last round only moves particles. It keeps the older fit, because a proposal that is
        # fitted to the very particles that it moves draws them together.
        fresh = _fit(before.particles, before.weights)
        fit = jax.tree.map(lambda old, new: jnp.where(is_last, old, new), now.fit, fresh)
        round_key = jax.random.fold_in(key, now.number + 1)
        state, info = kernel(round_key, before, moves, extend_params(fit._asdict()))
        travel = matmul(state.particles - before.particles[info.ancestors], fresh.whiten.T)
        return _Round(
            state,
            fit,
            now.number + 1,
            now.log_evidence + info.log_likelihood_increment,
            is_last,
            info.update_info.acceptance_rate.mean(),
            now.memory + 1 - jnp.mean(travel**2) / 2,
        )

    zero = jnp.zeros((), objective.dtype)
    draws, share = _draws_with_finite_loss(objective, jax.random.fold_in(key, 0), count)
    first = adaptive_tempered.init(draws)._replace(tempering_param=zero)
    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(_fit, draws, first.weights))
    start = _Round(first, blank, jnp.int32(0), jnp.log(share), jnp.array(False), zero, zero)
    end = lax.while_loop(lambda now: ~now.is_last & (now.number < _MAX_TEMPERATURES), step, start)
    particles = end.state.particles
    distinct = 1 + jnp.count_nonzero(jnp.diff(jnp.sort(particles[:, 0])))
    examples = len(jax.tree.leaves(objective.data)[0])
    memory = end.memory / end.number.astype(zero.dtype)
    info = {
        "converged": end.is_last,
        "collapsed": (distinct < max(count / 2, 4 * objective.size + 4)) | (memory > _MOST_MEMORY),
        "temperatures": end.number - 1,
        "acceptance": end.acceptance,
        "distinct": distinct / count,
        "memory": memory,
        "complexity": -end.log_evidence / (learning_rate * examples),
    }
    return Estimate(end.state.weights, jax.vmap(objective.unravel)(particles), info=info)
