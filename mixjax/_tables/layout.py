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

from mixjax._engine.checks import real_array
from mixjax._errors import InputError
from mixjax._tables.classes import class_columns, read_classes
from mixjax._tables.entries import Frame, ParsedTable, require_size
from mixjax._tables.files import from_data_frame, open_file
from mixjax._tables.long import read_long
from mixjax._tables.missing import settle_missing
from mixjax._tables.options import ReadOptions
from mixjax._tables.selection import keep_rows
from mixjax._tables.several import files_of, stack
from mixjax._tables.shapes import refuse_statistics
from mixjax._tables.tools import from_mapping, from_search, is_search
from mixjax._tables.wide import positional_name, read_array, read_wide, transposed

_NO_ROWS = "The table has a header but no rows of data. Export it again with its rows."


def _from_array(values: np.ndarray, options: ReadOptions) -> ParsedTable:
    if values.dtype.names:
        return _from_frame(from_data_frame(pd.DataFrame(values), options), options)
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise InputError(
            f"The array has shape {values.shape} and dtype {values.dtype}. Save real numbers with "
            "one row per example and one column per predictor."
        )
    require_size(*values.shape)
    dtype = np.float32 if values.dtype == np.float32 and options.kind != "likelihood" else float
    values = np.ascontiguousarray(values.T if options.transpose else values, dtype)
    if not (options.named or options.columns):
        return read_array(values, options)
    frame = from_data_frame(pd.DataFrame(values), options)
    frame.names, frame.row_numbers = [""] * values.shape[1], np.arange(len(values))
    return _from_frame(frame, dataclasses.replace(options, transpose=False))


def _from_frame(frame: Frame, options: ReadOptions) -> ParsedTable:
    if not len(frame.row_numbers) or not frame.names:
        raise InputError(_NO_ROWS)
    if options.finds_predictors:
        refuse_statistics([name for name in frame.names if name not in options.named])
    if options.transpose:
        frame = transposed(keep_rows(frame, options), options)
        options = dataclasses.replace(
            options, transpose=False, where={}, id=None if options.id else options.id
        )
        return _from_frame(frame, options)
    blank = {k for k, name in enumerate(frame.names) if re.fullmatch(r"(Unnamed: \d+)?", name)}
    frame.names = [
        positional_name(k) if k in blank and name not in options.named else name
        for k, name in enumerate(frame.names)
    ]
    name, times = Counter(frame.names).most_common(1)[0]
    if times > 1:
        raise InputError(
            f"The header {name!r} is repeated {times} times. Give each column its own."
        )
    frame = keep_rows(frame, options)
    if options.predictor is not None:
        return read_long(frame, options)
    if models := class_columns(frame, options):
        return read_classes(frame, options, models)
    return read_wide(frame, options, blank)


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
        return np.ma.filled(source.astype(float), np.nan) if np.ma.is_masked(
            source
        ) else source.copy(), options
    if isinstance(source, list | tuple | jax.Array):
        return np.array(real_array("The table", source)), options
    if isinstance(source, pd.DataFrame) or hasattr(source, "to_pandas"):
        return from_data_frame(
            source if isinstance(source, pd.DataFrame) else source.to_pandas(), options
        ), options
    raise InputError(
        f"read_table needs paths, a data frame, a dict or an array, not {type(source)}."
    )


def read_matrix(source: object, options: ReadOptions) -> ParsedTable:
    """Losses with no missing entry, in which some predictor is finite on every row that counts."""
    loaded, options = _open(source, options)
    if isinstance(loaded, Frame) and is_search(loaded.names):
        loaded, options = from_search(keep_rows(loaded, options), options)
    options.require_a_layout()
    matrix = (
        _from_frame(loaded, options) if isinstance(loaded, Frame) else _from_array(loaded, options)
    )
    matrix = settle_missing(matrix, options.missing)
    matrix.kind = options.loss or options.kind or "loss"
    masses = matrix.extras.get("weight", matrix.extras.get("count", np.ones(1)))
    if not masses.any():
        raise InputError(f"Column {options.weight or options.count!r} is all zero. Correct it.")
    hopeless = (matrix.values.min(axis=1) == np.inf) & (masses > 0)
    if hopeless.any():
        raise InputError(
            f"Row {matrix.row_numbers[np.argmax(hopeless)]} has an infinite loss for every "
            "predictor, so none has a finite risk. Remove the row, or add a predictor that covers it."
        )
    return matrix
