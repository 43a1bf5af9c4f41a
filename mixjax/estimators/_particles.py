"""What both kinds of tempered SMC share: a normal fitted to the particles, and the checks at the end."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular

from mixjax._engine.numerics import eps, matmul
from mixjax._problems.sample import Estimate
from mixjax.estimators._posterior import Posterior

PARTICLES, MAX_PARTICLES = 128, 2**14
TARGET_ESS, MAX_TEMPERATURES = 0.5, 300

_MOST_MEMORY = 0.7
"""The mean correlation between particles before and after a round's moves, beyond which they are stuck."""


class Normal(NamedTuple):
    mean: Array
    factor: Array
    """Cholesky's, of the covariance."""
    whiten: Array
    """Its inverse."""


def fit_normal(particles: Array, weights: Array) -> Normal:
    mean = matmul(weights, particles)
    centred = particles - mean[None]
    covariance = matmul(centred.T * weights[None], centred)
    # Enough to factorise a cloud that has collapsed, which the diagnostics then report.
    ridge = eps(mean) * (1024 * jnp.diag(covariance) + eps(mean) * mean**2)
    factor = jnp.linalg.cholesky(covariance + jnp.diag(ridge + jnp.finfo(mean.dtype).tiny))
    identity = jnp.eye(len(mean), dtype=mean.dtype)
    return Normal(mean, factor, solve_triangular(factor, identity, lower=True))


class Progress(NamedTuple):
    """Of the rounds so far."""

    rounds: Array
    is_finished: Array
    log_evidence: Array
    acceptance: Array
    memory: Array
    """Summed over them."""

    @classmethod
    def start(cls, share: Array) -> "Progress":
        """``share`` is the prior's mass where the loss is finite."""
        zero = jnp.zeros_like(share)
        return cls(jnp.int32(0), jnp.array(False), jnp.log(share), zero, zero)

    @property
    def goes_on(self) -> Array:
        return ~self.is_finished & (self.rounds < MAX_TEMPERATURES)

    def after(
        self, is_last: Array, log_increment: Array, acceptance: Array, travel: Array
    ) -> "Progress":
        """``travel`` is each particle's move, in the posterior's standard deviations."""
        memory = self.memory + jnp.maximum(1 - jnp.mean(travel**2) / 2, 0)
        return Progress(
            self.rounds + 1, is_last, self.log_evidence + log_increment, acceptance, memory
        )


def checked_particles(
    posterior: Posterior, particles: Array, progress: Progress, early: Array, late: Array
) -> Estimate:
    """With the diagnostics as their ``info``, from the log-likelihoods before and after the last round."""
    count, size = particles.shape
    distinct = 1 + jnp.count_nonzero(jnp.diff(jnp.sort(particles[:, 0])))
    memory = progress.memory / progress.rounds.astype(particles.dtype)
    info = {
        "converged": progress.is_finished,
        "collapsed": (distinct < max(count / 2, 6 * size + 2)) | (memory > _MOST_MEMORY),
        "temperatures": progress.rounds - 1,
        "acceptance": progress.acceptance,
        "distinct": distinct / count,
        "memory": memory,
        **posterior.summary(progress.log_evidence, early, late, late),
    }
    return Estimate(params=jax.vmap(posterior.objective.unravel)(particles), info=info)
