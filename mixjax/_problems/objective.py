"""A sampled problem's loss and prior, as functions of one flat vector of coordinates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import jax
import numpy as np
from jax import Array

from mixjax._engine.numerics import where_or
from mixjax._engine.types import PyTree
from mixjax._errors import InputError
from mixjax._problems.coordinates import MAX_PARAMETERS, Coordinates, coordinates_of
from mixjax._problems.priors import Prior, draws_of, log_density
from mixjax._problems.terms import MAX_SEARCHED

FEW_PARAMETERS = 12
"""Up to here, many particles cost Gibbs less than long chains, and weigh separate modes rightly."""

LossFunction: TypeAlias = Callable[[PyTree, PyTree], Array]


@dataclass(frozen=True, eq=False)
class Objective:
    """The empirical risk on ``data``, over the class on which ``prior`` has mass."""

    loss: LossFunction
    prior: Prior
    data: PyTree
    coordinates: Coordinates
    dtype: np.dtype
    """Of the coordinates."""

    @classmethod
    def for_search(cls, loss: LossFunction, prior: Prior, data: PyTree) -> "Objective":
        coordinates = coordinates_of(prior)
        return cls(loss, prior, data, coordinates, coordinates.dtype)

    @classmethod
    def for_sampling(cls, loss: LossFunction, prior: Prior, data: PyTree) -> "Objective":
        """BlackJAX needs the default precision."""
        dtype = jax.dtypes.canonicalize_dtype(float)
        return cls(loss, prior, data, coordinates_of(prior, unbounded=True), dtype)

    @property
    def size(self) -> int:
        return self.coordinates.size

    def require_few(self, who: str) -> None:
        if self.size > MAX_SEARCHED:
            raise InputError(
                f"The class has {self.size:,} parameters. {who} is limited to {MAX_SEARCHED}. Gibbs takes "
                f"{MAX_PARAMETERS:,}, on a continuous loss whose gradient is a number."
            )

    def params_at(self, x: Array) -> PyTree:
        return self.coordinates.params_at(x)

    def locate(self, theta: PyTree) -> Array:
        return self.coordinates.locate(theta).astype(self.dtype)

    def draws(self, key: Array, count: int) -> Array:
        """``[draw, coordinate]`` from the prior."""
        return jax.vmap(self.locate)(draws_of(self.prior, key, count))

    def log_prior(self, x: Array) -> Array:
        value = log_density(self.prior, self.params_at(x)) + self.coordinates.log_jacobian(x)
        # A density that is infinite at the edge is met there only by rounding.
        return where_or(value < np.inf, value, -np.inf).astype(x.dtype)

    def is_in_class(self, x: Array) -> Array:
        return log_density(self.prior, self.params_at(x)) > -np.inf

    def losses(self, x: Array) -> Array:
        return self.loss(self.params_at(x), self.data).astype(x.dtype)

    def risk(self, x: Array) -> Array:
        return self.losses(x).mean()

    def risk_in_class(self, x: Array) -> Array:
        """Infinite outside the class, where the loss need not be defined."""
        return where_or(self.is_in_class(x), self.risk(x), np.inf)
