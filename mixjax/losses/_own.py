"""A user's own loss, ``loss(y, prediction)`` of two numbers."""

from collections.abc import Callable
from typing import TypeAlias

import jax
import numpy as np

from mixjax._engine.precision import precision
from mixjax._engine.types import AnyArray
from mixjax._errors import InputError

OwnLoss: TypeAlias = Callable[..., AnyArray]

_CHECKED_ROWS, _POINTS = 200, 33


def entry_by_entry(loss: OwnLoss, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """The loss of each pair of two vectors, in float64. A function that JAX cannot trace is looped over."""
    with precision(True):
        try:
            values = np.asarray(jax.vmap(loss)(y, predictions), float)
        except jax.errors.JAXTypeError:
            values = np.array(list(map(loss, y, predictions)), float)
    if values.shape != y.shape:
        raise InputError(
            f"The loss returned shape {values.shape[1:]} for one prediction. Return one number."
        )
    return values


def is_convex(loss: OwnLoss, y: np.ndarray, predictions: np.ndarray) -> bool:
    """Whether, on a sample of rows, the loss never bends down between the least and greatest prediction."""
    rows = np.flatnonzero(~np.isnan(y) & ~np.isnan(predictions).all(axis=1))
    rows = rows[:: len(rows) // _CHECKED_ROWS + 1]
    low, high = np.nanmin(predictions[rows], axis=1), np.nanmax(predictions[rows], axis=1)
    points = np.linspace(low, high, _POINTS)
    values = entry_by_entry(loss, np.tile(y[rows], _POINTS), points.reshape(-1)).reshape(
        points.shape
    )
    with np.errstate(invalid="ignore"):
        return not np.any(np.diff(values, 2, axis=0) < -1e-9 * np.abs(values).max(axis=0))
