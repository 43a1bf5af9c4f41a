"""The Gibbs posterior of many parameters, by two independent chains of BlackJAX's Hamiltonian Monte Carlo.

Each starts from a draw of the prior, and is cooled to the posterior while it tunes itself. It then goes on
unchanged, and only those draws are kept. Last, it is heated again, for the normalising constant.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._engine.numerics import where_or
from mixjax.estimators._posterior import Draws, Posterior, Start

_CHAINS, _PRIOR_DRAWS = 2, 16
_LARGE = 128
"""More parameters than this get more effort."""
_ACCEPTANCE, _LEAST_ACCEPTANCE = 0.8, 0.3
_FIRST_STEP, _LARGEST_STEP = 0.2, 1.0
_FIRST_STEP_AT_BEST = 1e-3
"""A long one could leave a narrow mode before the chain has felt its walls."""
_TUNING_PER_PHASE = 25.6
"""The most that the gains of the cooling, or of the heating, add up to. A chain that tunes itself is
slightly biased, and so a longer run must tune more gently to come nearer the truth."""
_MOST_R_HAT, _FEWEST_DRAWS = 1.2, 16


class _Chain(NamedTuple):
    x: Array
    step_size: Array
    stiffness: Array
    """The mean square of each parameter's gradient, which is its precision given the others."""


class _Stage(NamedTuple):
    """One trajectory's part in the run."""

    key: Array
    power: Array
    gain: Array
    """How much it may change the tuning."""


class _Trace(NamedTuple):
    x: Array
    log_likelihood: Array
    acceptance: Array


def _schedule(first_power: Array, draws: int) -> tuple[Array, Array]:
    """Each trajectory's power and gain. Cooling takes ``draws``, and tuning and heating half as many."""
    half = draws // 2
    heat = np.concatenate(
        [1 - np.arange(draws) / draws, np.zeros(half + draws), np.arange(1, half + 1) / half]
    )
    gain = min(0.2, _TUNING_PER_PHASE / draws)
    gains = np.concatenate(
        [np.full(draws, gain), 2 / (10 + np.arange(half)), np.zeros(draws), np.full(half, 2 * gain)]
    )
    return first_power ** heat.astype(first_power.dtype), jnp.asarray(gains, first_power.dtype)


def _run(posterior: Posterior, start: _Chain, stages: _Stage, steps: int, moves: Array) -> _Trace:
    from blackjax.mcmc import hmc

    of_prior = start.stiffness

    def trajectory(chain: _Chain, stage: _Stage) -> tuple[_Chain, _Trace]:
        def log_density(x: Array) -> Array:
            return posterior.log_density(x, stage.power)

        def move(number: Array, last: tuple[hmc.HMCState, Array]) -> tuple[hmc.HMCState, Array]:
            size_key, move_key = jax.random.split(jax.random.fold_in(stage.key, number))
            # One fixed length could be a whole period of some direction, which would then never move.
            size = chain.step_size * jax.random.uniform(size_key, (), chain.x.dtype, 0.4, 1.3)
            state, info = hmc.build_kernel()(
                move_key, last[0], log_density, size, 1 / chain.stiffness, steps
            )
            return state, info.acceptance_rate

        first = hmc.init(chain.x, log_density), jnp.zeros_like(chain.step_size)
        state, acceptance = lax.fori_loop(0, moves, move, first)
        felt = jnp.maximum(state.logdensity_grad**2, of_prior)
        step_size = chain.step_size * jnp.exp(2 * stage.gain * (acceptance - _ACCEPTANCE))
        stiffness = chain.stiffness + stage.gain / 2 * (felt - chain.stiffness)
        x = state.position
        trace = _Trace(x, posterior.log_likelihood(x), acceptance)
        return _Chain(x, jnp.minimum(step_size, _LARGEST_STEP), stiffness), trace

    return lax.scan(trajectory, start, stages)[1]


def _log_evidence(powers: Array, log_likelihoods: Array, settled: Array, draws: int) -> Array:
    """The mean log-likelihood, integrated over the power. ``settled`` is its value at the power 1.

    A chain lags behind when it is cooled, and twice as far the other way when it is heated twice as fast.
    """

    def integral(way: slice) -> Array:
        """From the first power up to 1. Times the power, the integrand is smooth in its logarithm."""
        heights = powers[way] * (log_likelihoods[way] - settled)
        return settled + heights[0] + jnp.trapezoid(heights, jnp.log(powers[way]))

    return (2 * integral(slice(draws + 1)) + integral(slice(None, -draws // 2 - 2, -1))) / 3


def _r_hat(runs: Array) -> Array:
    """For ``[run, draw]``. Infinite if no run moves."""
    from blackjax.diagnostics import potential_scale_reduction

    return where_or(jnp.ptp(runs, axis=1).max() > 0, potential_scale_reduction(runs), np.inf)


def default_effort(size: int) -> tuple[int, int]:
    """The draws, and the gradients between them, for this many parameters."""
    return (384, 64) if size > _LARGE else (256, 32)


def cooled_chains(
    posterior: Posterior, key: Array, start: Start, *, count: int, steps: int, moves: Array
) -> Draws:
    """``count`` draws, which are ``moves`` trajectories of ``steps`` gradients apart."""
    objective, (start_key, *keys) = posterior.objective, jax.random.split(key, 1 + _CHAINS)
    draws = 2 * max(2, count // (2 * _CHAINS))
    places, share = start.draws(posterior, start_key, _PRIOR_DRAWS)
    # At this power the data hardly count yet.
    first_power = jnp.minimum(0.3 / jax.vmap(posterior.log_likelihood)(places).std(), 1)
    powers, gains = _schedule(where_or(~start.is_at_best, first_power, 1), draws)
    of_prior = places if start.best is None else objective.draws(start_key, _PRIOR_DRAWS)
    spread = jnp.where(start.is_at_best, of_prior, places).var(axis=0)
    stiffness = 1 / jnp.maximum(spread, jnp.finfo(objective.dtype).tiny ** 0.5)
    step_size = jnp.where(start.is_at_best, _FIRST_STEP_AT_BEST, _FIRST_STEP).astype(
        objective.dtype
    )

    def chain(x: Array, key: Array) -> _Trace:
        stages = _Stage(jax.random.split(key, len(powers)), powers, gains)
        return _run(posterior, _Chain(x, step_size, stiffness), stages, steps, moves)

    trace = jax.vmap(chain)(places[:_CHAINS], jnp.stack(keys))
    kept = jax.tree.map(lambda values: values[:, 3 * draws // 2 : -draws // 2], trace)
    halves = kept.log_likelihood.reshape(_CHAINS, 2, -1)
    r_hat, acceptance = _r_hat(halves.reshape(2 * _CHAINS, -1)), kept.acceptance.mean(axis=1).min()
    log_evidence = jnp.log(share) + _log_evidence(
        powers, trace.log_likelihood.mean(axis=0), halves.mean(), draws
    )
    checks = {
        "converged": (r_hat < _MOST_R_HAT)
        & (acceptance > _LEAST_ACCEPTANCE)
        & (draws >= _FEWEST_DRAWS),
        "r_hat": r_hat,
        "acceptance": acceptance,
        "drift": halves[:, 1].mean() - halves[:, 0].mean(),
    }
    # In order of time, so that each half of the draws has some from both chains.
    x, log_likelihoods = kept.x.swapaxes(0, 1), kept.log_likelihood.T.ravel()
    weights = jnp.full_like(log_likelihoods, 1 / len(log_likelihoods))
    return Draws(x.reshape(-1, objective.size), weights, log_likelihoods, log_evidence, checks)
