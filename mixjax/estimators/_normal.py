"""A normal distribution that is fitted to a sampler's draws."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular

from mixjax._engine.numerics import eps, matmul


class Normal(NamedTuple):
    mean: Array
    factor: Array
    """Cholesky's, of the covariance."""
    whiten: Array
    """Its inverse."""

    @classmethod
    def standard(cls, like: Array) -> "Normal":
        identity = jnp.eye(len(like), dtype=like.dtype)
        return cls(jnp.zeros_like(like), identity, identity)

    def from_noise(self, noise: Array) -> Array:
        return self.mean + matmul(self.factor, noise)

    def log_density(self, x: Array) -> Array:
        """Less a constant that depends only on the dimension."""
        distance = jnp.sum(matmul(self.whiten, x - self.mean) ** 2)
        return -distance / 2 - jnp.log(jnp.diag(self.factor)).sum()


class IndependentNormal(NamedTuple):
    """For more coordinates than the draws could give the correlations of."""

    mean: Array
    sd: Array

    def from_noise(self, noise: Array) -> Array:
        return self.mean + self.sd * noise

    def log_density(self, x: Array) -> Array:
        return -jnp.sum(((x - self.mean) / self.sd) ** 2) / 2 - jnp.log(self.sd).sum()


def _ridge(mean: Array, variance: Array) -> Array:
    """Enough to fit a cloud that has collapsed, which the diagnostics then report."""
    return eps(mean) * (1024 * variance + eps(mean) * mean**2) + jnp.finfo(mean.dtype).tiny


def fit_normal(draws: Array, weights: Array) -> Normal:
    mean = matmul(weights, draws)
    centred = draws - mean[None]
    covariance = matmul(centred.T * weights[None], centred)
    factor = jnp.linalg.cholesky(covariance + jnp.diag(_ridge(mean, jnp.diag(covariance))))
    identity = jnp.eye(len(mean), dtype=mean.dtype)
    return Normal(mean, factor, solve_triangular(factor, identity, lower=True))


def fit_independent_normal(draws: Array, weights: Array) -> IndependentNormal:
    mean = matmul(weights, draws)
    variance = matmul(weights, (draws - mean[None]) ** 2)
    return IndependentNormal(mean, jnp.sqrt(variance + _ridge(mean, variance)))
