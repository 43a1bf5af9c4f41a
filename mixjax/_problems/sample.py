"""What an estimator is given, and what it may give back."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mixjax._engine.display import Readable
from mixjax._engine.inputs import LossMatrix
from mixjax._engine.pinning import HoldsUsersCode, Moment, Observed, Pinned
from mixjax._engine.precision import precision
from mixjax._engine.sources import static_field
from mixjax._engine.types import AnyArray, Numbers, PyTree
from mixjax._errors import InputError, naming
from mixjax._kernels.posterior import total_losses
from mixjax.losses._functions import Loss

Combine: TypeAlias = Literal["draw", "average"]
Smoothness: TypeAlias = Literal["smooth", "kinked", "discontinuous"]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Predictions(Readable, HoldsUsersCode):
    """What lies behind a loss matrix: ``losses[:, f] = loss(y, values[:, f])``."""

    y: AnyArray
    values: AnyArray
    loss: Callable[[AnyArray, AnyArray], AnyArray] = static_field()

    def observe_loss(self, dtype: np.dtype, moment: Moment) -> Observed:
        """A loss in plain NumPy cannot be traced, but serves every estimator that does not call it."""
        y = jax.ShapeDtypeStruct(self.y.shape, dtype) if self.y.dtype.kind == "f" else self.y
        average = jax.ShapeDtypeStruct(self.values.shape[:1] + self.values.shape[2:], dtype)
        with precision(dtype == np.float64), naming("The problem's loss"):
            return moment.observe_if_possible(self.loss, y, average, derivative=True)

    def in_precision(self, dtype: np.dtype) -> "Predictions":
        y, values = (
            x.astype(dtype, copy=False) if x.dtype.kind == "f" else x for x in (self.y, self.values)
        )
        return Predictions(y, values, self.loss)

    def pinned(self, dtype: np.dtype, moment: Moment) -> "Predictions":
        """A built-in loss cannot change, and stays the object that an estimator may test for."""
        if isinstance(self.loss, Loss) and self.loss.level is None:
            return self.in_precision(dtype)
        pinned = Pinned(self.loss, self.observe_loss(dtype, moment), moment)
        return replace(self.in_precision(dtype), loss=pinned)

    def losses_of_average(self, weights: Array) -> Array:
        """Each outcome's loss when the predictions are averaged with ``weights``."""
        average = jnp.tensordot(weights, self.values, (0, 1), precision="highest")
        return jnp.asarray(self.loss(self.y, average))


class Aid(NamedTuple):
    """What helps a built-in search or sampler to compute its answer. It changes no estimator's definition."""

    best: PyTree = None
    """f*, as one more place to start from."""
    effort: AnyArray | int = 1
    """A multiple of a sampler's steps."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Sample(Readable):
    """One replicate, as an estimator sees it. What a kind of problem does not have is None."""

    counts: Array | None
    """On a finite problem, how often each outcome was drawn, as integers."""
    rows: Array | None
    """The outcomes in the order drawn, if the estimator is ``ordered``."""
    loss_range: tuple[float, float] = static_field()
    data: PyTree = None
    """On a sampled problem, the examples."""
    predictions: Predictions | None = None
    """On a problem made by ``from_predictions``: its ``loss``, ``y`` and ``values``."""
    _losses: LossMatrix | None = field(default=None, repr=False)
    _smoothness: Smoothness = field(default="smooth", repr=False, metadata={"static": True})
    _log_size: AnyArray | None = field(default=None, repr=False)
    """ln|F|, which a padded product does not show."""
    _aid: Aid | None = field(default=None, repr=False)

    @property
    def totals(self) -> Array | None:
        """On a finite problem, each predictor's total loss; ``[cell, action]`` for a ``Product``."""
        if self._losses is None or self.counts is None:
            return None
        return total_losses(self._losses, self.counts)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class Estimate(Readable):
    """What an estimator may return, in place of bare probabilities or one bare predictor.

    Args:
        weights: probabilities over a finite problem's predictors, or over ``params``.
        params: on a sampled problem, particles with a leading axis. Equally weighted by default.
        combine: ``"draw"`` is scored as one predictor drawn by the weights. ``"average"`` is scored
            by the loss of the averaged prediction, and needs ``Problem.from_predictions``.
        info: scalars by name, whose means and quantiles are stored and logged. The result warns if
            one named ``converged`` is ever false, or one named ``collapsed`` is ever true. If that
            happens often enough to matter, the curve gets no verdict.
    """

    weights: Array | None = None
    params: PyTree = None
    _: KW_ONLY
    combine: Combine = field(default="draw", metadata={"static": True})
    info: Mapping[str, Numbers] | None = None

    def __post_init__(self) -> None:
        if self.combine not in ("draw", "average"):
            raise InputError(f"combine is {self.combine!r}. Give 'draw' or 'average'.")
