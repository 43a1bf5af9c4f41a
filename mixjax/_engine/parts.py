"""A ``Grid`` too wide to keep a number for each predictor, as a series of narrower ones."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from mixjax._engine.shared import take_rows
from mixjax._engine.sources import GridSource, Source
from mixjax._engine.types import Array, Int, Tree


class Part(NamedTuple):
    """One chosen predictor, followed by a run of adjacent ones."""

    source: Source
    columns: Int[Array, "column"]
    """Where each of them is in the whole."""


def needs_parts(source: Source) -> bool:
    return isinstance(source, GridSource) and source.shape[1] > source.tuning.part


def fold_parts(
    source: Source,
    step: Callable[[Tree, Part], Tree],
    state: Tree,
    chosen: Callable[[Tree], Int[Array, ""]],
) -> Tree:
    """``state = step(state, part)`` for each part in order. It begins with ``chosen(state)``."""
    assert isinstance(source, GridSource)
    grid, predictors, run = source.grid, source.shape[1], source.tuning.part - 1

    def next_part(state: Tree, start: Array) -> tuple[Tree, None]:
        columns = jnp.concatenate([chosen(state)[None], start + jnp.arange(run, dtype=np.int32)])
        params = take_rows(grid.params, columns)
        narrower = dataclasses.replace(source, grid=dataclasses.replace(grid, params=params))
        return step(state, Part(narrower, columns)), None

    # The last part overlaps its neighbour, so that every part has one shape.
    starts = np.minimum(np.arange(0, predictors, run), predictors - run).astype(np.int32)
    return lax.scan(next_part, state, jnp.asarray(starts))[0]
