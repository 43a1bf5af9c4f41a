"""Tables that are in memory already: data frames, and dicts of arrays."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mixjax._engine.checks import require_size
from mixjax._errors import InputError, listing
from mixjax._tables.frame import INDEX, Frame, column_of, frame_of
from mixjax._tables.options import ReadOptions


def from_data_frame(
    data: pd.DataFrame, options: ReadOptions, lines: list[int] | None = None
) -> Frame:
    """Rows count from 1, or by their ``lines``. An index level that a key names is a column."""
    require_size(*data.shape)
    levels = [n for n in data.index.names if str(n) in options.named and n not in data.columns]
    data = data.reset_index(levels) if levels else data
    names = [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in data.columns]
    rows = pd.Index(lines or range(1, len(data) + 1), name="Row")
    frame = frame_of(data.set_axis([n.strip() for n in names], axis=1).set_axis(rows), options)
    labels = pd.Series(data.index.to_flat_index(), rows)
    frame.index = column_of(str(data.index.name or INDEX), labels)
    return frame


def _per_class(name: str, values: np.ndarray, target: object) -> dict[str, np.ndarray]:
    """One model's probabilities, in the order of the sorted classes, as columns ``MODEL CLASS``."""
    seen, width = np.unique(np.asarray(target)), values.shape[1]
    classes = seen if len(seen) == width else np.arange(width)
    if not np.isin(seen, classes).all():
        raise InputError(
            f"{name!r} has {width} columns, but the target has {len(seen)} classes. "
            "Number the target's classes from 0, in the order of the columns."
        )
    return {f"{name} {label}": values[:, k] for k, label in enumerate(classes)}


def from_arrays(arrays: Mapping[str, object], options: ReadOptions) -> Frame:
    columns: dict[str, np.ndarray | pd.Series] = {}
    for name, given in arrays.items():
        values = np.asanyarray(given)
        if values.ndim > 0 and values.shape[1:] in ((), (1,)):
            columns[name] = given if isinstance(given, pd.Series) else values.reshape(-1)
        elif values.ndim == 2 and options.target and options.target in arrays:
            columns |= _per_class(name, values, arrays[options.target])
        else:
            raise InputError(
                f"{name!r} has shape {values.shape}. Give one value per example, or class "
                "probabilities [example, class] with table.target naming another key."
            )
    lengths = {len(column) for column in columns.values()}
    if len(lengths) != 1:
        found = listing(f"{name!r}: {len(column):,}" for name, column in columns.items())
        raise InputError(f"Give arrays of one length, with the examples in one order, not {found}.")
    require_size(max(lengths), len(columns))
    return from_data_frame(pd.DataFrame(columns), options)
