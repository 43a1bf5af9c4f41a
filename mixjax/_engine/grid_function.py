"""A ``Grid``'s function, checked and pinned as it is at the moment of a call."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mixjax._engine.compiling import is_traced
from mixjax._engine.grid import Grid
from mixjax._engine.pinning import Moment, Observed, Pinned
from mixjax._engine.precision import precision, wants_float64
from mixjax._engine.tracing import Trace, abstract
from mixjax._engine.types import PyTree
from mixjax._errors import InputError, naming


def column_arguments(grid: Grid) -> tuple[PyTree, PyTree]:
    """The shapes of one predictor's parameters, and of the data."""
    usable = jax.dtypes.canonicalize_dtype
    one = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], usable(x.dtype)), grid.params)
    return one, abstract(grid.data)


def observe_grid(grid: Grid, under_a_trace: bool = False) -> Observed:
    moment, float64 = Moment.of(grid.column_fn), not under_a_trace and wants_float64(grid)
    with precision(float64), naming("A Grid's column_fn"):
        return moment.observe(grid.column_fn, *column_arguments(grid), derivative=under_a_trace)


def _with_tracers_as_data(grid: Grid) -> Grid:
    """A function that has closed over a traced value gets it as data, where the kernels can see it."""
    trace = Trace(grid.column_fn, *column_arguments(grid))
    constants = trace.program.consts

    def column_fn(theta: PyTree, data: tuple[PyTree, dict[int, Array]]) -> Array:
        own, traced = data
        return trace.run([traced.get(k, x) for k, x in enumerate(constants)], theta, own)

    tracers = {k: x for k, x in enumerate(constants) if is_traced(x)}
    data = jax.tree.map(jnp.asarray, grid.data)
    return dataclasses.replace(grid, column_fn=column_fn, data=(data, tracers))


def pinned_grid(grid: Grid, under_a_trace: bool) -> Grid:
    moment, observed = Moment.of(grid.column_fn), observe_grid(grid, under_a_trace)
    if observed.reads_tracers:
        return pinned_grid(_with_tracers_as_data(grid), under_a_trace=True)
    return dataclasses.replace(grid, column_fn=Pinned(grid.column_fn, observed, moment))


def held_grid(grid: Grid, dtype: np.dtype | None, moment: Moment) -> Grid:
    """For the many calls of one experiment. Its losses come in ``dtype``, whatever its function returns."""
    column_fn = grid.column_fn
    held = dataclasses.replace(grid, column_fn=moment.hold(column_fn))
    column = column_shape(pinned_grid(held, under_a_trace=False))
    if dtype is not None and column.dtype != dtype:
        converted = moment.hold(lambda theta, data: column_fn(theta, data).astype(dtype))
        held = dataclasses.replace(grid, column_fn=converted)
    return pinned_grid(held, under_a_trace=False)


def column_shape(pinned: Grid) -> jax.ShapeDtypeStruct:
    assert isinstance(pinned.column_fn, Pinned)
    columns = jax.tree.leaves(pinned.column_fn._observed.shapes)
    shapes = [np.shape(column) for column in columns]
    if len(shapes) != 1 or len(shapes[0]) != 1 or not shapes[0][0]:
        raise InputError(
            f"A Grid's column_fn must return one loss per outcome as a 1-D array, not {shapes}."
        )
    return columns[0]
