"""From any source to a matrix, by way of the layout that the options describe."""

import dataclasses
import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from mixjax._engine.checks import real_array, require_size
from mixjax._errors import InputError
from mixjax._tables.classes import class_columns, read_classes
from mixjax._tables.convert import from_kind, number_the_classes
from mixjax._tables.entries import Frame
from mixjax._tables.files import from_data_frame, open_file
from mixjax._tables.hints import refuse_misreadings, refuse_other_tools
from mixjax._tables.long import placed_rows, read_long
from mixjax._tables.options import ReadOptions
from mixjax._tables.parsed import ParsedTable
from mixjax._tables.roles import assign_roles
from mixjax._tables.selection import keep_rows
from mixjax._tables.several import files_of, stack
from mixjax._tables.tools import from_mapping, from_search, is_search
from mixjax._tables.wide import by_position, read_wide, transposed


def _from_array(values: np.ndarray, options: ReadOptions) -> ParsedTable:
    """No row or column of a bare array gets a role, unless a key gives it one."""
    if values.dtype.names:
        return _from_frame(from_data_frame(pd.DataFrame(values), options), options)
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise InputError(
            f"The array has shape {values.shape} and dtype {values.dtype}. Save real numbers with "
            "one row per example and one column per predictor."
        )
    require_size(*values.shape)
    dtype = np.float32 if values.dtype == np.float32 and options.kind != "likelihood" else float
    values = np.ma.filled(
        (values.T if options.transpose else values).astype(dtype, order="C"), np.nan
    )
    names, numbers = [f"column_{k}" for k in range(values.shape[1])], np.arange(len(values))
    if options.named or options.columns:
        frame = Frame(
            names, [pd.Series(column) for column in values.T], numbers, may_have_totals=False
        )
        return _from_frame(frame, dataclasses.replace(options, transpose=False, guess=False))
    losses = from_kind(
        np.asarray(values), options.kind, lambda r, c: f"Row {r}, column {names[c]!r}"
    )
    return ParsedTable(losses, names, numbers, [by_position(names)])


def _name_columns(frame: Frame, options: ReadOptions) -> None:
    for k, name in enumerate(frame.names):
        if re.fullmatch(r"(Unnamed: \d+)?", name) and name not in options.named:
            frame.names[k] = f"column_{k}"
            frame.unnamed.append(frame.names[k])
    name, times = Counter(frame.names).most_common(1)[0]
    if times > 1:
        raise InputError(
            f"The header {name!r} is repeated {times} times. Give each column its own."
        )


def _from_frame(frame: Frame, options: ReadOptions) -> ParsedTable:
    if not len(frame.row_numbers) or not frame.names:
        raise InputError(
            "The table has a header but no rows of data. Export it again with its rows."
        )
    if options.finds_predictors:
        refuse_other_tools([name for name in frame.names if name not in options.named])
    _name_columns(frame, options)
    frame, unplaced = keep_rows(frame, options), 0
    if options.transpose:
        unturned = ReadOptions(id=options.id, where=options.where, guess=options.guess)
        frame = transposed(
            frame, assign_roles(dataclasses.replace(frame, notes=[]), unturned), options
        )
        return _from_frame(frame, dataclasses.replace(options, transpose=False, where={}, id=None))
    if options.predictor is not None:
        frame, unplaced = placed_rows(frame, options)
    if options.target is not None and options.loss == "zero_one":
        number_the_classes(frame, options.target)
    if options.predictor is None and (models := class_columns(frame, options)):
        roles = assign_roles(dataclasses.replace(frame, notes=[]), options)
        return read_classes(frame, roles, options, models)
    roles = assign_roles(frame, options)
    refuse_misreadings(frame, roles, options)
    read = read_wide if options.predictor is None else read_long
    return dataclasses.replace(read(frame, roles, options), unplaced=unplaced)


def _open(source: object, options: ReadOptions) -> tuple[Frame | np.ndarray, ReadOptions]:
    """The source's entries, and the options that its form implies."""
    sources = source if isinstance(source, list | tuple) and source else [source]
    given = [Path(path).expanduser() for path in sources if isinstance(path, str | os.PathLike)]
    if len(given) == len(sources):
        paths = files_of(given)
        is_one_table = len(given) == 1 and paths == given
        return (open_file(paths[0], options), options) if is_one_table else stack(paths, options)
    if isinstance(source, Mapping):
        return from_mapping(source, options)
    if isinstance(source, np.ndarray):
        return source, options
    if isinstance(source, list | tuple | jax.Array):
        return np.asarray(real_array("The table", source)), options
    if isinstance(source, pd.DataFrame):
        return from_data_frame(source, options), options
    if hasattr(source, "to_pandas"):
        return from_data_frame(source.to_pandas(), options), options
    raise InputError(
        f"read_table needs paths, a data frame, a dict or an array, not {type(source)}."
    )


def parse_table(source: object, options: ReadOptions) -> tuple[ParsedTable, ReadOptions]:
    """The table with its gaps, and the options that its form implied."""
    loaded, options = _open(source, options)
    if isinstance(loaded, Frame) and is_search(loaded.names):
        loaded, options = from_search(keep_rows(loaded, options), options)
    options.require_a_layout()
    if isinstance(loaded, Frame):
        return _from_frame(loaded, options), options
    return _from_array(loaded, options), options
