"""From any source to a matrix, by way of the layout that the options describe."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from mixjax._engine.checks import real_array, require, require_size
from mixjax._errors import InputError
from mixjax._tables.classes import class_columns, number_the_classes, read_classes
from mixjax._tables.convert import from_kind
from mixjax._tables.files import open_file
from mixjax._tables.frame import Frame, frame_of, names_of
from mixjax._tables.hints import refuse_misreadings, refuse_other_tools
from mixjax._tables.long import placed_rows, read_long
from mixjax._tables.memory import from_arrays, from_data_frame
from mixjax._tables.options import ReadOptions
from mixjax._tables.parsed import ParsedTable
from mixjax._tables.roles import assign_roles
from mixjax._tables.several import files_of, stack
from mixjax._tables.times import read_times
from mixjax._tables.tools import from_arviz, from_search, is_elpd, is_search
from mixjax._tables.wide import by_position, read_wide, transposed


def _open(source: object, options: ReadOptions) -> Frame | np.ndarray:
    sources = source if isinstance(source, list | tuple) and source else [source]
    given = [Path(path).expanduser() for path in sources if isinstance(path, str | os.PathLike)]
    if len(given) == len(sources):
        paths = files_of(given)
        return open_file(paths[0], options) if paths == given[:1] else stack(paths, options)
    if isinstance(source, Mapping):
        read = from_arviz if any(map(is_elpd, source.values())) else from_arrays
        return read({str(name): value for name, value in source.items()}, options)
    if isinstance(source, np.ndarray):
        return source
    if isinstance(source, list | tuple | jax.Array):
        return np.asarray(real_array("The table", source))
    data = source.to_pandas() if hasattr(source, "to_pandas") else source
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"Give paths, a data frame, a dict or an array, not {type(source)}.")
    return from_data_frame(data, options)


def _from_array(values: np.ndarray, options: ReadOptions) -> ParsedTable:
    """No row or column of a bare array gets a role, unless a key gives it one."""
    if values.dtype.names:
        return _from_frame(from_data_frame(pd.DataFrame(values), options))
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise InputError(
            f"The array has shape {values.shape} and dtype {values.dtype}. Save real numbers with "
            "one row per example and one column per predictor."
        )
    require_size(*values.shape)
    options.check()
    dtype = np.float32 if values.dtype == np.float32 and options.kind != "likelihood" else float
    values = values.T if options.transpose else values
    values = np.asarray(np.ma.filled(values.astype(dtype, order="C"), np.nan))
    names, rows = [f"column_{k}" for k in range(values.shape[1])], pd.RangeIndex(len(values))
    options = replace(options, transpose=False, guess=False, may_have_totals=False)
    if options.named or options.columns:
        return _from_frame(frame_of(pd.DataFrame(values, rows.rename("Row"), names), options))
    losses = from_kind(values, options.kind, lambda bad, why: require("losses", values, ~bad, why))
    return ParsedTable(losses, names, Frame({}, rows, options, [by_position(names)]))


def _upright(frame: Frame) -> Frame:
    """The wanted rows, turned so that no row is a predictor, and with keys that fit its columns."""
    frame = frame.wanted_rows()
    if is_search(frame):
        frame = from_search(frame)
    frame.options.check()
    if frame.options.finds_predictors:
        refuse_other_tools(names_of(frame.free))
    if frame.options.transpose:
        return _upright(transposed(frame))
    frame.require(frame.options.named)
    return frame


def _from_frame(frame: Frame) -> ParsedTable:
    frame, unplaced = _upright(frame), 0
    if frame.options.predictor is not None:
        frame, unplaced = placed_rows(frame)
    number_the_classes(frame)
    if models := class_columns(frame):
        table = read_classes(frame, models)
    else:
        frame.notes += assign_roles(frame)
        refuse_misreadings(frame)
        table = read_wide(frame) if frame.options.predictor is None else read_long(frame)
    return replace(table, times=read_times(table.frame), unplaced=unplaced)


def parse_table(source: object, options: ReadOptions) -> ParsedTable:
    """The table with its gaps."""
    opened = _open(source, options)
    return _from_frame(opened) if isinstance(opened, Frame) else _from_array(opened, options)
