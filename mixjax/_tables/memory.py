"""Tables that are in memory already: data frames, and dicts of arrays."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mixjax._engine.checks import require_size
from mixjax._errors import InputError, listing
from mixjax._tables.frame import Cells, Column, Frame, columns_of, text_cells
from mixjax._tables.keys import Keys, folded


def written(value: object, decimal: str | None) -> str:
    """A cell of a column that mixes numbers with text. Bytes, such as a hash, are a label too."""
    if isinstance(value, float | np.floating):
        return repr(float(value)).removesuffix(".0").replace(".", decimal or ".")
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _cells(data: pd.Series, decimal: str | None) -> Cells:
    data = data.infer_objects() if data.dtype == object else data
    if data.dtype.kind in "biuf" and isinstance(data.dtype, np.dtype):
        return data.to_numpy()
    if isinstance(data.dtype, pd.PeriodDtype):
        data = data.dt.start_time
    if not (data.dtype == "str" or data.dtype.kind == "M"):
        texts = [written(value, decimal) for value in data.astype(object)]
        data = pd.Series(texts, data.index, "str").where(data.notna().to_numpy())
    return text_cells(data.astype("str").fillna(""))


def _index_columns(index: pd.Index, decimal: str | None) -> list[Column]:
    """An index that only counts the rows says nothing."""
    if index.name is None and index.equals(pd.RangeIndex(len(index))):
        return []
    columns = []
    for level, name in enumerate(index.names):
        unnamed = "(index)" if index.nlevels == 1 else f"(index {level})"
        cells = _cells(pd.Series(index.get_level_values(level)), decimal)
        header = unnamed if name is None else str(name).strip()
        columns.append(Column(header, cells, has_header=name is not None, is_index=True))
    return columns


def from_data_frame(data: pd.DataFrame, keys: Keys, lines: list[int] | None = None) -> Frame:
    """Rows count from 1, or by their ``lines``."""
    require_size(*data.shape)
    headers = [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in data.columns]
    cells = (_cells(column, keys.decimal) for _, column in data.items())
    columns = columns_of([header.strip() for header in headers], cells)
    index = {c.name: c for c in _index_columns(data.index, keys.decimal) if c.name not in columns}
    is_dated = isinstance(data.index, pd.DatetimeIndex | pd.PeriodIndex)
    return Frame(
        index | columns,
        pd.Index(lines or range(1, len(data) + 1), name="row"),
        keys.decimal,
        time_index=next(iter(index), None) if is_dated else None,
    )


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


def from_arrays(arrays: Mapping[str, object], keys: Keys) -> Frame:
    columns: dict[str, np.ndarray | pd.Series] = {}
    targets = [
        y for name, y in arrays.items() if keys.target and folded(name) == folded(keys.target)
    ]
    for name, given in arrays.items():
        values = np.asanyarray(given)
        if values.ndim > 0 and values.shape[1:] in ((), (1,)):
            columns[name] = given if isinstance(given, pd.Series) else values.reshape(-1)
        elif values.ndim == 2 and targets:
            columns |= _per_class(name, values, targets[0])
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
    return from_data_frame(pd.DataFrame(columns), keys)
