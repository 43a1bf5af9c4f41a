"""The Gibbs posterior on a continuous class: which sampler draws from it, and with how much effort."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._engine import checks
from mixjax._problems.objective import FEW_PARAMETERS, LossFunction, Objective
from mixjax._problems.priors import Prior
from mixjax._problems.sample import Aid, Estimate, Sample
from mixjax.estimators._chains import cooled_chains, default_effort
from mixjax.estimators._modes import with_mode_at_best
from mixjax.estimators._moves import HamiltonianMoves, MetropolisMoves
from mixjax.estimators._posterior import Draws, Posterior, Start
from mixjax.estimators._smc import MAX_PARTICLES, PARTICLES, tempered_smc

_STEPS_PER_MOVE = 8
"""A Hamiltonian move costs about as much as this many without a gradient."""
_PARTICLES_PER_PARAMETER = 16
"""Without a gradient, a normal that is fitted to fewer draws them together, however many moves they get."""


def _sampler(
    objective: Objective, sample: Sample, particles: int | None, steps: int | None
) -> Callable[[Posterior, Array, Start], Draws]:
    size, effort = objective.size, jnp.asarray((sample._aid or Aid()).effort, np.int32)
    if sample._smoothness == "discontinuous":
        objective.require_few("A loss that jumps or has no gradient")
        count = particles or max(PARTICLES, _PARTICLES_PER_PARAMETER * size)
        fewest = effort * (steps or max(_STEPS_PER_MOVE, size))
        return functools.partial(tempered_smc, kind=MetropolisMoves, count=count, fewest=fewest)
    if size <= FEW_PARAMETERS:
        count, fewest = particles or PARTICLES, effort * -(-(steps or 1) // _STEPS_PER_MOVE)
        return functools.partial(tempered_smc, kind=HamiltonianMoves, count=count, fewest=fewest)
    count, between = default_effort(size)
    return functools.partial(
        cooled_chains, count=particles or count, steps=steps or between, moves=effort
    )


def sampled_gibbs(
    loss: LossFunction,
    sample: Sample,
    key: Array,
    learning_rate: Array,
    prior: Prior,
    particles: int | None,
    steps: int | None,
) -> Estimate:
    if particles is not None:
        particles = checks.count("particles", particles, 2, MAX_PARTICLES)
    if steps is not None:
        steps = checks.count("steps", steps, 1, 10**4)
    objective = Objective.for_sampling(loss, prior, sample.data)
    posterior = Posterior(objective, jnp.asarray(learning_rate, objective.dtype))
    sampler, best = _sampler(objective, sample, particles, steps), (sample._aid or Aid()).best
    if best is None:
        return posterior.estimate(sampler(posterior, key, Start(jnp.array(False))))
    local_key, weighing_key = jax.random.split(jax.random.fold_in(key, 2**30))
    both = lax.map(
        lambda run: sampler(posterior, run[0], Start(run[1], best)),
        (jnp.stack([key, local_key]), np.array([False, True])),
    )
    tempered, local = (jax.tree.map(lambda values, k=k: values[k], both) for k in (0, 1))
    return posterior.estimate(with_mode_at_best(posterior, tempered, local, weighing_key))
