"""The Gibbs posterior on a continuous class, as its samplers see it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._engine.numerics import where_or
from mixjax._problems.objective import Objective

_MAX_REDRAWS = 300


@jax.custom_vjp
def _with_finite_gradient(x: Array) -> Array:
    """``x`` itself. A Hamiltonian move stays exact under any force, so NaN may count as none."""
    return x


_with_finite_gradient.defvjp(lambda x: (x, None), lambda _, g: (where_or(jnp.isfinite(g), g, 0),))


class Posterior(NamedTuple):
    """An infinite loss rules a predictor out at every temperature, so it counts as part of the prior."""

    objective: Objective
    learning_rate: Array

    def log_prior(self, x: Array) -> Array:
        return where_or(
            self.objective.losses(x).sum() != np.inf, self.objective.log_prior(x), -np.inf
        )

    def log_likelihood(self, x: Array) -> Array:
        total = self.objective.losses(_with_finite_gradient(x)).sum()
        return -self.learning_rate * where_or(total != np.inf, total, 0)

    def log_density(self, x: Array, power: Array) -> Array:
        """For a positive power."""
        x = _with_finite_gradient(x)
        return (
            self.objective.log_prior(x)
            - power * self.learning_rate * self.objective.losses(x).sum()
        )

    def prior_and_gradient(self, x: Array) -> tuple[Array, Array]:
        """Where the loss is known to be finite."""
        return jax.value_and_grad(lambda x: self.objective.log_prior(_with_finite_gradient(x)))(x)

    def summary(
        self, log_evidence: Array, early: Array, late: Array, kept: Array
    ) -> dict[str, Array]:
        """From the log-likelihoods of earlier draws, of later ones, and of those that are returned."""
        scale = self.learning_rate * len(jax.tree.leaves(self.objective.data)[0])
        return {
            "complexity": -log_evidence / scale,
            "training_loss": -kept.mean() / scale,
            "drift": late.mean() - early.mean(),
            "loss_variance": kept.var(),
        }


class _Redraws(NamedTuple):
    particles: Array
    is_finite: Array
    tries: Array
    rounds: Array


def draws_with_finite_loss(objective: Objective, key: Array, count: int) -> tuple[Array, Array]:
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
