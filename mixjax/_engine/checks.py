"""Checks on concrete input. Each error names the argument, the entry and the remedy."""

from typing import TypeGuard

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mixjax._engine.compiling import kernel
from mixjax._engine.numerics import argmin, where_or
from mixjax._engine.sources import Source
from mixjax._engine.types import AnyArray, Numbers
from mixjax._errors import InputError

MAX_ENTRIES = 2**28
"""Of a loss matrix that is stored whole."""

_LOSS_REMEDY = "A loss must be a number or +inf. Correct the entry, or remove its row or column."


def real_array(name: str, value: Numbers) -> AnyArray:
    """``value`` as an array of real numbers. JAX arrays stay on their device."""
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked cells. Fill them, or remove their rows or columns.")
    if not isinstance(value, jax.Array):
        try:
            nested = any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(value))
            value = jnp.asarray(value) if nested else np.asarray(value)
        except ValueError as error:
            raise InputError(f"{name} is ragged. Give every row the same length.") from error
    if not any(jnp.issubdtype(value.dtype, kind) for kind in (jnp.floating, jnp.integer, bool)):
        raise InputError(
            f"{name} must hold real numbers, but its dtype is {value.dtype}. "
            "Remove labels and missing values, or convert it with astype(float)."
        )
    return value


def require(name: str, values: np.ndarray, good: np.ndarray, remedy: str) -> None:
    """Raise for the first entry of ``values`` that is not ``good``."""
    if not good.all():
        index = np.unravel_index(np.argmin(good), values.shape)
        where = f"[{', '.join(map(str, index))}]" if index else ""
        raise InputError(f"{name}{where} is {str(values[index]).replace('nan', 'NaN')}. {remedy}")


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)


def count(name: str, value: object, low: int, high: int) -> int:
    """``value`` as an integer within limits. A whole float such as 1e6 is accepted."""
    if not (_is_number(value) and low <= value <= high and value == int(value)):
        raise InputError(f"{name} is {value!r}. Give a whole number from {low:,} to {high:,}.")
    return int(value)


def between(name: str, value: object, low: float, high: float, *, closed: bool = False) -> float:
    """``value`` as a float inside an open or closed interval."""
    if not (_is_number(value) and (low <= value <= high if closed else low < value < high)):
        ends = "" if closed else ", ends excluded"
        raise InputError(f"{name} is {value!r}. Give a number from {low:g} to {high:g}{ends}.")
    return float(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} is {value!r}. Give True or False.")
    return bool(value)


def seed(value: object) -> int:
    """``value`` as a seed."""
    return count("seed", value, 0, 2**63 - 1)


def generator(value: int) -> np.random.Generator:
    """A generator for any seed that NumPy takes."""
    try:
        return np.random.default_rng(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"seed is {value!r}. Give a whole number, at least 0.") from error


def alpha(value: object) -> float:
    """``value`` as an error rate."""
    return between("alpha", value, 1e-12, 0.5, closed=True)


def loss_range(given: object, losses: np.ndarray | None = None) -> tuple[float, float]:
    """``(low, high)`` as floats, which must contain ``losses``."""
    try:
        low, high = np.array(given, float).tolist()
    except (TypeError, ValueError):
        low = high = np.nan
    if not (np.ndim(low) == 0 and -np.inf < low < high < np.inf):
        raise InputError(f"loss_range is {given!r}. Give two finite numbers, low < high.")
    if losses is not None and not low <= losses.min() <= losses.max() <= high:
        remedy = f"That is outside loss_range=({low:g}, {high:g}). Give the loss's true range."
        require("losses", losses, (losses >= low) & (losses <= high), remedy)
    return low, high


def require_length(name: str, values: AnyArray, length: int, per: str) -> None:
    """Raise unless ``values`` is a vector with one entry per outcome or predictor."""
    if values.shape != (length,):
        raise InputError(
            f"{name} has shape {values.shape}, but needs one entry per {per}: ({length},). "
            "Rows of losses are outcomes and columns are predictors; transpose it if need be."
        )


def require_matrix(values: AnyArray) -> None:
    """Raise unless ``values`` is a loss matrix with at least one entry."""
    if values.ndim != 2 or 0 in values.shape:
        raise InputError(
            f"losses has shape {values.shape}, but must be a 2-D array [outcome, predictor] with "
            "at least one of each. Use losses[:, None] for one predictor, and jax.vmap for a batch."
        )


def require_size(rows: int, columns: int) -> None:
    """Refuse a table past the limit, before it is built or copied."""
    if rows * columns > MAX_ENTRIES:
        raise InputError(
            f"The table has {rows:,} x {columns:,} entries, and the limit is {MAX_ENTRIES:,}. Use fewer "
            "rows or predictors, or pass an array or a Grid to mixjax.critical_eta."
        )


def require_losses(values: np.ndarray) -> None:
    """Raise for NaN or -inf in a table on the host."""
    if not values.min() > -np.inf:
        require("losses", values, values > -np.inf, _LOSS_REMEDY)


def require_masses(name: str, values: np.ndarray, *, allow_empty: bool = False) -> None:
    """Raise unless ``values`` are finite, non-negative and, unless allowed, not all zero."""
    good = np.isfinite(values) & (values >= 0)
    require(name, values, good, f"Every entry of {name} must be finite and at least 0.")
    if not allow_empty and not values.any():
        raise InputError(f"{name} is all zero. Make at least one entry positive.")


def require_prior_shape(name: str, values: AnyArray, shape: tuple[int, ...]) -> None:
    if len(shape) == 1:
        require_length(name, values, shape[0], "predictor")
    elif values.shape != shape:
        raise InputError(
            f"{name} has shape {values.shape}, but a Product needs one mass per cell and action: "
            f"{shape}. A prior that is not independent across cells does not factorise."
        )


def prior(name: str, given: Numbers | None, shape: tuple[int, ...]) -> np.ndarray:
    """Probabilities on the last axis of ``shape``. None is uniform."""
    masses = np.ones(shape) if given is None else np.asarray(real_array(name, given), float)
    require_prior_shape(name, masses, shape)
    require_masses(name, masses)
    totals = masses.sum(axis=-1, keepdims=True)
    require(f"the sum of {name}", totals[..., 0], totals[..., 0] > 0, "Give every cell some mass.")
    return masses / totals


def representable(
    name: str, masses: np.ndarray, dtype: np.dtype, given: np.ndarray | None = None
) -> np.ndarray:
    """``masses`` in ``dtype``, if none vanishes there. ``given`` has them before they were normalised."""
    given = masses if given is None else given
    remedy = f"That vanishes in {dtype}. Use float64 losses, or set it to 0 if it does not matter."
    require(name, given, (given == 0) | (masses >= np.finfo(dtype).tiny), remedy)
    return masses.astype(dtype, copy=False)


def traced_masses(given: Numbers | None, dtype: np.dtype) -> tuple[Array, Array]:
    """In ``dtype``, and whether they are all finite, at least 0, and kept by that conversion."""
    wide = jnp.asarray(given)
    masses = wide.astype(dtype)
    return masses, (((wide == 0) | (masses > 0)) & (masses < np.inf)).all()


@kernel
def _faults(source: Source, weights: Array) -> tuple[Array, ...]:
    def first(mask: Array) -> Array:
        return source.xp.where(mask.any(axis=0), argmin(~mask), -1)

    def scan(block: Array) -> tuple[Array, Array]:
        live = where_or(weights[:, None] > 0, block, 0)
        return first(~(block > -np.inf)), first(live == np.inf)

    return *source.map_blocks(scan), source.row_minimum()[0]


_column = kernel(lambda source, index: source.column(index))


def explain_losses(
    source: Source, weights: AnyArray, reference: AnyArray | None = None
) -> InputError:
    """The error for a matrix that a kernel found invalid. Only this path pays for the search."""
    bad, infinite, lowest = jax.device_get(_faults(source, weights))
    if (bad >= 0).any():
        column = int(np.argmax(bad >= 0))
        value = jax.device_get(_column(source, np.int32(column)))[bad[column]]
        shown = "NaN" if np.isnan(value) else value
        return InputError(f"losses[{bad[column]}, {column}] is {shown}. {_LOSS_REMEDY}")
    hopeless = (lowest == np.inf) & (jax.device_get(weights) > 0)
    if hopeless.any():
        return InputError(
            f"losses row {np.argmax(hopeless)} is infinite for every predictor, so none has a "
            "finite risk. Remove the row, give it weight 0, or add a predictor that covers it."
        )
    if (infinite >= 0).all():
        return InputError(
            f"No predictor has a finite risk: losses[{infinite[0]}, 0] is inf, and every other "
            "column has an infinite loss too. Add a predictor whose losses are all finite."
        )
    if reference is not None and infinite[int(reference)] >= 0:
        return InputError(
            f"losses[{infinite[int(reference)]}, {int(reference)}] is inf, so the excess over "
            f"reference={int(reference)} is undefined. Choose a reference with finite losses."
        )
    return InputError(
        f"losses are too large or too small to compute with in {source.dtype}: rescale them. If "
        "you gave a prior, check too that it has mass on a predictor whose losses are finite."
    )
