"""A sampled problem's loss and prior, as functions of one flat vector of parameters."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeAlias, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from mixjax._engine.numerics import where_or
from mixjax._engine.tracing import any_key, output_shapes
from mixjax._engine.types import PyTree
from mixjax._errors import InputError
from mixjax._problems.terms import MAX_SEARCHED

MAX_PARAMETERS = 10_000
FEW_PARAMETERS = 12
"""Up to here, many particles cost Gibbs less than long chains, and weigh separate modes rightly."""

LossFunction: TypeAlias = Callable[[PyTree, PyTree], Array]


class Prior(Protocol):
    """A distribution over parameters, as NumPyro's are."""

    def sample(self, key: Array) -> PyTree: ...

    def log_prob(self, theta: PyTree) -> Array: ...


def is_prior(value: object) -> TypeGuard[Prior]:
    return all(callable(getattr(value, method, None)) for method in ("sample", "log_prob"))


def density_and_support(prior: Prior, theta: PyTree) -> tuple[Array, Array]:
    """NumPyro's densities carry on past their support, unless they are told to validate."""
    support = getattr(prior, "support", None)
    inside = jnp.all(support(theta)) if callable(support) else jnp.array(True)
    return jnp.sum(prior.log_prob(theta)), inside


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


class Objective:
    """The empirical risk on ``data``, over the class on which ``prior`` has mass."""

    def __init__(
        self, loss: LossFunction, prior: Prior, data: PyTree, dtype: np.dtype | None = None
    ) -> None:
        """``dtype`` is that of the flat vector, and by default that of the prior's draws."""
        self.loss, self.prior, self.data = loss, prior, data
        shapes = output_shapes(prior.sample, any_key())
        if not all(jnp.issubdtype(x.dtype, jnp.floating) for x in jax.tree.leaves(shapes)):
            raise InputError(
                "The prior draws integers, but this needs real parameters. Make a finite problem of it "
                "with SampledProblem.listed."
            )
        flat, unravel = ravel_pytree(jax.tree.map(jnp.zeros_like, shapes))
        self.size, self.dtype = flat.size, np.dtype(dtype or flat.dtype)
        self.unravel: Callable[[Array], PyTree] = lambda x: unravel(x.astype(flat.dtype))
        if not 0 < self.size <= MAX_PARAMETERS:
            raise InputError(
                f"The class has {self.size:,} parameters, and the built-in estimators take 1 to "
                f"{MAX_PARAMETERS:,}. Write an estimator of your own, and give the problem its best."
            )

    def require_few(self, who: str) -> None:
        if self.size > MAX_SEARCHED:
            raise InputError(
                f"The class has {self.size:,} parameters. {who} is limited to {MAX_SEARCHED}. Gibbs takes "
                f"{MAX_PARAMETERS:,}, on a continuous loss whose gradient is a number."
            )

    def draws(self, key: Array, count: int) -> Array:
        """``[draw, parameter]`` from the prior."""
        return jax.vmap(lambda k: ravel_pytree(self.prior.sample(k))[0].astype(self.dtype))(
            jax.random.split(key, count)
        )

    def log_prior(self, x: Array) -> Array:
        value, inside = density_and_support(self.prior, self.unravel(x))
        return where_or(inside & ~jnp.isnan(value), value.astype(x.dtype), -np.inf)

    def losses(self, x: Array) -> Array:
        return self.loss(self.unravel(x), self.data).astype(x.dtype)

    def risk(self, x: Array) -> Array:
        return self.losses(x).mean()

    def risk_in_class(self, x: Array) -> Array:
        """Infinite outside the class, where the loss need not be defined."""
        return where_or(self.log_prior(x) > -np.inf, self.risk(x), np.inf)
