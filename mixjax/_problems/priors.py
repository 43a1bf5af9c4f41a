"""What a prior on a continuous class is, and the two that the built-in families use."""

import math
from dataclasses import dataclass
from typing import Protocol, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from mixjax._engine.fingerprint import fingerprint
from mixjax._engine.numerics import where_or
from mixjax._engine.pinning import Moment, Observed
from mixjax._engine.tracing import AsIs, any_key
from mixjax._engine.types import PyTree


class Prior(Protocol):
    """A distribution over parameters, as NumPyro's are."""

    def sample(self, key: Array) -> PyTree: ...

    def log_prob(self, theta: PyTree) -> Array: ...


def is_prior(value: object) -> TypeGuard[Prior]:
    return all(callable(getattr(value, method, None)) for method in ("sample", "log_prob"))


def draw_of(prior: Prior, key: Array) -> PyTree:
    return prior.sample(key)


def draws_of(prior: Prior, key: Array, count: int) -> PyTree:
    return jax.vmap(prior.sample)(jax.random.split(key, count))


def log_density(prior: Prior, theta: PyTree) -> Array:
    """-inf outside the class. NumPyro's densities carry on past their support, unless they validate."""
    support = getattr(prior, "support", None)
    inside = jnp.all(support(theta)) if callable(support) else jnp.array(True)
    value = jnp.sum(prior.log_prob(theta)).astype(float)
    return where_or(inside & ~jnp.isnan(value), value, -np.inf)


def towards(start: PyTree, end: PyTree, share: float | Array) -> PyTree:
    """The parameters that lie this share of the way from ``start`` to ``end``."""
    return jax.tree.map(lambda a, b: (a + share * (b - a)).astype(b.dtype), start, end)


def observe_prior(prior: Prior, moment: Moment) -> Observed:
    """Its draws and its density together, with the shape of a draw."""
    drawn = moment.observe_if_possible(draw_of, AsIs(prior), any_key())
    density = moment.observe_if_possible(log_density, AsIs(prior), drawn.shapes, derivative=True)
    both = fingerprint(drawn.fingerprint, density.fingerprint)
    reads_tracers = drawn.reads_tracers or density.reads_tracers
    return Observed(both, (drawn.key, density.key), drawn.shapes, reads_tracers)


@dataclass(frozen=True, eq=False)
class NormalPrior:
    """Independent normals of mean 0, shaped like the parameters ``like``."""

    like: PyTree
    sd: float = 1.0

    def sample(self, key: Array) -> PyTree:
        flat, unravel = ravel_pytree(self.like)
        return unravel(self.sd * jax.random.normal(key, flat.shape, flat.dtype))

    def log_prob(self, theta: PyTree) -> Array:
        return (
            -((ravel_pytree(theta)[0] / self.sd) ** 2 + math.log(2 * math.pi * self.sd**2)).sum()
            / 2
        )


@dataclass(frozen=True)
class UniformPrior:
    """On an interval, for one parameter."""

    low: float
    high: float

    def sample(self, key: Array) -> Array:
        return jax.random.uniform(key, minval=self.low, maxval=self.high)

    def log_prob(self, theta: Array) -> Array:
        density = jnp.full_like(theta, -math.log(self.high - self.low))
        return where_or((theta >= self.low) & (theta <= self.high), density, -np.inf)
