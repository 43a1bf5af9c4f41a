"""The Gibbs posterior on a continuous class, as its samplers see it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._engine.numerics import argmin, matmul, where_or
from mixjax._engine.types import PyTree
from mixjax._problems.objective import Objective
from mixjax._problems.priors import draws_of, towards
from mixjax._problems.sample import Estimate

_MAX_REDRAWS, _PROBES = 300, 4


@jax.custom_vjp
def _with_finite_gradient(x: Array) -> Array:
    """``x`` itself. A Hamiltonian move stays exact under any force, so NaN may count as none."""
    return x


_with_finite_gradient.defvjp(lambda x: (x, None), lambda _, g: (where_or(jnp.isfinite(g), g, 0),))


class Posterior(NamedTuple):
    """An infinite loss rules a predictor out at every temperature, so it counts as part of the prior."""

    objective: Objective
    learning_rate: Array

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

    def estimate(self, draws: "Draws") -> Estimate:
        """With the sampler's checks, and what its draws say of the loss, as ``info``."""
        scale = self.learning_rate * len(jax.tree.leaves(self.objective.data)[0])
        mean = matmul(draws.weights, draws.log_likelihoods)
        info = {
            **draws.checks,
            "complexity": -draws.log_evidence / scale,
            "training_loss": -mean / scale,
            "loss_variance": matmul(draws.weights, (draws.log_likelihoods - mean) ** 2),
        }
        return Estimate(draws.weights, jax.vmap(self.objective.params_at)(draws.x), info=info)


class Draws(NamedTuple):
    """What a sampler gives."""

    x: Array
    weights: Array
    log_likelihoods: Array
    log_evidence: Array
    checks: dict[str, Array]


class _Redraws(NamedTuple):
    x: Array
    risks: Array
    tries: Array
    rounds: Array


class Start(NamedTuple):
    """Where a sampler begins: at draws of the prior, or at the posterior's own power, close to f*."""

    is_at_best: Array
    best: PyTree = None

    def _closeness(self, posterior: Posterior, key: Array) -> Array:
        """The share of the way from f* to a draw of the prior over which the likelihood hardly changes."""
        objective = posterior.objective
        ends = draws_of(objective.prior, key, _PROBES)
        shares = np.geomspace(np.finfo(objective.coordinates.dtype).eps ** 0.85, 0.01, 12)

        def total(share: Array, end: PyTree) -> Array:
            return (
                objective.loss(towards(self.best, end, share), objective.data).astype(float).sum()
            )

        totals = lax.map(lambda share: jax.vmap(total, (None, 0))(share, ends), shares)
        has_changed = jnp.any(posterior.learning_rate * abs(totals - totals[:1]) > 1, axis=1)
        return jnp.asarray(shares)[argmin(~jnp.append(has_changed, True)) - 1]

    def _fresh(
        self, objective: Objective, key: Array, count: int, closeness: Array | None
    ) -> Array:
        def locate(theta: PyTree) -> Array:
            if closeness is not None:
                close = towards(self.best, theta, closeness)
                theta = jax.tree.map(lambda a, b: jnp.where(self.is_at_best, a, b), close, theta)
            return objective.locate(theta)

        return jax.vmap(locate)(draws_of(objective.prior, key, count))

    def draws(self, posterior: Posterior, key: Array, count: int) -> tuple[Array, Array]:
        """Places at which the loss is finite, and the prior's mass there.

        Each is drawn again until it lands there. Any that never do become copies of the others, and all
        are NaN if none does. If the loss is NaN at one, only such are kept, for the scorer to report.
        """

        objective = posterior.objective
        closeness = None if self.best is None else self._closeness(posterior, key)

        def risk(x: Array) -> Array:
            return where_or(objective.log_prior(x) > -np.inf, objective.risk(x), np.inf)

        def redraw(last: _Redraws) -> _Redraws:
            fresh = self._fresh(objective, jax.random.fold_in(key, last.rounds), count, closeness)
            is_open = last.risks == np.inf
            return _Redraws(
                jnp.where(is_open[:, None], fresh, last.x),
                jnp.where(is_open, jax.vmap(risk)(fresh), last.risks),
                last.tries + jnp.sum(is_open, dtype=np.int32),
                last.rounds + 1,
            )

        blank = jnp.full((count, objective.size), np.inf, objective.dtype)
        end = lax.while_loop(
            lambda last: jnp.any(last.risks == np.inf) & (last.rounds < _MAX_REDRAWS),
            redraw,
            _Redraws(blank, blank[:, 0], jnp.int32(0), jnp.int32(0)),
        )
        is_nan = jnp.isnan(end.risks)
        is_kept = jnp.where(is_nan.any(), is_nan, end.risks < np.inf)
        found = jnp.sum(is_kept, dtype=np.int32)
        (kept,) = jnp.nonzero(is_kept, size=count)
        x = end.x[kept[jnp.arange(count) % jnp.maximum(found, 1)]]
        return where_or(found > 0, x, np.nan), (found / end.tries).astype(objective.dtype)
