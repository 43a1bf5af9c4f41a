"""A table as named columns of numbers or of text, whatever its source was."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from mixjax._errors import InputError
from mixjax._tables import numbers
from mixjax._tables.numbers import Spelling

Cells: TypeAlias = np.ndarray | pa.ChunkedArray
"""Numbers, with NaN where one is missing; or else text, with "" there."""


def text_cells(texts: Sequence[str] | np.ndarray | pd.Series) -> pa.ChunkedArray:
    cells = pa.array(texts, pa.large_string())
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: Cells
    has_header: bool = True
    is_index: bool = False
    """Whether it is a data frame's index, or was saved from one. It then needs no key."""

    @cached_property
    def text(self) -> pd.Series:
        """Without outer spaces."""
        return pd.Series(self.cells).astype("str").fillna("").str.strip()

    @cached_property
    def distinct(self) -> list[str]:
        return self.text.unique().tolist()

    @property
    def values(self) -> np.ndarray:
        """Of a column that ``Frame.with_numbers`` has read."""
        assert isinstance(self.cells, np.ndarray)
        return self.cells

    def text_at(self, row: int | np.integer) -> str:
        """One cell, without the cost of ``text`` for all."""
        return self.take(np.array([row])).text.item()

    def take(self, rows: np.ndarray) -> "Column":
        return replace(self, cells=self.cells.take(rows))


@dataclass(frozen=True)
class Frame:
    columns: dict[str, Column]
    rows: pd.Index
    """The rows' numbers as the user would count them. Its name is their unit, such as "row"."""
    decimal: str | None = None
    """The decimal mark, if the user gave it."""
    points_may_group: bool = False
    """Whether ``1.001`` could be a thousand and one, as it could where commas separate no cells."""
    time_index: str | None = None
    """The column that was a data frame's ``DatetimeIndex``."""
    notes: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns.values())

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def place(self, row: int | np.integer) -> str:
        return f"{self.rows.name} {self.rows[row]}"

    def address(self, name: str, row: int | np.integer) -> str:
        """To start a sentence with. In a transposed table, the names are those of the file's rows."""
        unit = str(self.rows.name)
        return (
            f"{unit.title()} {self.rows[row]}, {'row' if unit == 'column' else 'column'} {name!r}"
        )

    def refuse(self, name: str, is_bad: np.ndarray, remedy: str) -> None:
        """Raise for the first bad cell of a column."""
        if is_bad.any():
            row = is_bad.argmax()
            shown = numbers.without_point_zero(self[name].text.iloc[row]) or "missing"
            raise InputError(f"{self.address(name, row)} is {shown}. {remedy}")

    def labels(self, name: str) -> pd.Series:
        """A column's text, which no row may lack. "NA" is a label like any other."""
        labels = self[name].text.str.normalize("NFC")
        self.refuse(
            name, (labels == "").to_numpy(), "Fill it in, or delete the row if it is no example."
        )
        return labels

    def parsed(self, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Columns of text as numbers ``[column, row]``, all by one decimal mark; and which are text."""
        chunks = [chunk for name in names for chunk in pa.chunked_array(self[name].cells).chunks]
        cells, shape = pa.chunked_array(chunks, pa.large_string()), (len(names), len(self.rows))
        plain = None if self.decimal == "," else numbers.plain_numbers(cells)
        if self.decimal:
            spelling = Spelling(self.decimal, groups_thousands=True)
        elif plain is not None and not self.points_may_group:
            spelling = Spelling()
        elif isinstance(found := numbers.spelling_of(cells, self.points_may_group), Spelling):
            spelling = found
        else:
            column, row = divmod(found, len(self.rows))
            cell = cells[found].as_py().strip()
            own, other = ("comma", "point") if "," in cell else ("point", "comma")
            raise InputError(
                f"{self.address(names[column], row)}: {cell!r} has two readings. Set table.decimal to "
                f"{other} if it is {re.sub('[.,]', '', cell)}, or to {own} if it has three decimals."
            )
        if plain is not None and spelling.decimal == ".":
            return plain.reshape(shape), np.zeros(shape, bool)
        values, is_text = numbers.parse(cells, spelling)
        return values.reshape(shape), is_text.reshape(shape)

    def numbers_in(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A column as numbers, with NaN for any text; and which of its cells are text."""
        if isinstance(cells := self[name].cells, np.ndarray):
            return cells.astype(float), np.zeros(len(cells), bool)
        values, is_text = self.parsed([name])
        return values[0], is_text[0]

    def with_numbers(self, names: Iterable[str], remedy: str) -> "Frame":
        """With these columns as floats. ``remedy`` is for text whose form suggests none."""
        found = {name: self[name].cells for name in names}
        written = [name for name, cells in found.items() if not isinstance(cells, np.ndarray)]
        values, is_text = self.parsed(written)
        if is_text.any():
            column, row = np.unravel_index(is_text.argmax(), is_text.shape)
            cell = self[written[column]].text.iloc[row][:60]
            if cell == written[column][:60]:
                remedy = "That repeats the header, as when files are joined. Delete the row."
            elif is_text[:, 0].sum() == is_text.sum() > 1 and len(self.rows) > 1:
                remedy = "That row looks like units or a second header. Delete it."
            raise InputError(
                f"{self.address(written[column], row)}: {cell!r} is not a number. "
                f"{numbers.remedy_for(cell) or remedy}"
            )
        found |= dict(zip(written, values, strict=True))
        return self.with_columns(
            replace(self[name], cells=np.asarray(cells, float)) for name, cells in found.items()
        )

    def matrix(self, names: Sequence[str]) -> np.ndarray:
        """``[row, column]``, of columns that ``with_numbers`` has read."""
        return np.ascontiguousarray(np.array([self[name].values for name in names]).T)

    def with_columns(self, columns: Iterable[Column]) -> "Frame":
        """With these added, or in place of those that have their names."""
        return replace(self, columns=self.columns | {column.name: column for column in columns})

    def without(self, names: Iterable[str]) -> "Frame":
        unwanted = set(names)
        return replace(self, columns={c.name: c for c in self if c.name not in unwanted})

    def take(self, keep: np.ndarray) -> "Frame":
        """With only some rows, given by a mask or by their positions."""
        rows = np.flatnonzero(keep) if keep.dtype == bool else keep
        columns = {column.name: column.take(rows) for column in self}
        return replace(self, columns=columns, rows=self.rows[rows])


def columns_of(headers: Sequence[str], cells: Iterable[Cells]) -> dict[str, Column]:
    """A column with no header is named by its position. pandas heads such a one "Unnamed: 0"."""
    columns: dict[str, Column] = {}
    starts_with_index = len(headers) > 1 and not headers[0] and bool(headers[1])
    for position, (header, own) in enumerate(zip(headers, cells, strict=True)):
        name, has_header = (
            header or f"column_{position}",
            not re.fullmatch(r"(Unnamed: .*)?", header),
        )
        if name in columns:
            raise InputError(f"The header {name!r} is repeated. Give each column its own.")
        if not len(own):
            raise InputError("The table has a header but no rows. Export it again with its rows.")
        is_index = header.startswith("Unnamed: 0") or (position == 0 and starts_with_index)
        columns[name] = Column(name, own, has_header, is_index)
    if not columns:
        raise InputError("The table is empty. Give a row per example and a column per predictor.")
    return columns


def codes_of(*labels: np.ndarray | pd.Series) -> np.ndarray:
    """A number for each distinct combination of ``labels``, in order of first appearance."""
    codes = np.zeros(len(labels[0]), np.int64)
    for label in labels:
        own, distinct = pd.factorize(label, use_na_sentinel=False)
        codes = pd.factorize(codes * len(distinct) + own)[0]
    return codes
