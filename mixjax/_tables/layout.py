"""From any source to a matrix, by way of the layout that the options describe."""

import dataclasses
import os
import re
from collections import Counter
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from mixjax._core.checks import real_array
from mixjax._errors import InputError
from mixjax._tables.cells import Frame, Matrix, require_size
from mixjax._tables.files import from_data_frame, open_file
from mixjax._tables.long import read_long
from mixjax._tables.missing import settle_missing
from mixjax._tables.options import Options
from mixjax._tables.wide import positional_name, read_array, read_wide, transposed

_NO_ROWS = "The table has a header but no rows of data. Export it again with its rows."


def _from_array(values: np.ndarray, options: Options) -> Matrix:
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
    if not options.named:
        return read_array(values, options)
    frame = from_data_frame(pd.DataFrame(values), options)
    frame.names, frame.row_numbers = [""] * values.shape[1], np.arange(len(values))
    return _from_frame(frame, dataclasses.replace(options, transpose=False))


def _from_frame(frame: Frame, options: Options) -> Matrix:
    if not len(frame.row_numbers) or not frame.names:
        raise InputError(_NO_ROWS)
    if options.transpose:
        frame = transposed(frame, options)
        options = dataclasses.replace(
            options, transpose=False, id=None if options.id else options.id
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
    return (
        read_wide(frame, options, blank) if options.predictor is None else read_long(frame, options)
    )


def read_matrix(source: object, options: Options) -> Matrix:
    """Losses with no missing cell, in which some predictor is finite on every row that counts."""
    if isinstance(source, str | os.PathLike):
        loaded = open_file(Path(source).expanduser(), options)
    elif isinstance(source, np.ndarray):
        loaded = (
            np.ma.filled(source.astype(float), np.nan) if np.ma.is_masked(source) else source.copy()
        )
    elif isinstance(source, list | tuple | jax.Array):
        loaded = np.array(real_array("The table", source))
    elif isinstance(source, pd.DataFrame) or hasattr(source, "to_pandas"):
        data = source if isinstance(source, pd.DataFrame) else source.to_pandas()
        loaded = from_data_frame(data, options)
    else:
        raise InputError(f"read_table needs a path, a data frame or an array, not {type(source)}.")
    matrix = (
        _from_frame(loaded, options) if isinstance(loaded, Frame) else _from_array(loaded, options)
    )
    matrix = settle_missing(matrix, options.missing)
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
