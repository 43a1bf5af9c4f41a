"""A table as named columns, whatever its source was. Each has its entries, their values and a role."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from mixjax._errors import InputError, quoted
from mixjax._tables.entries import as_text, parse, remedy_for
from mixjax._tables.options import ReadOptions

Kind: TypeAlias = Literal[
    "predictor", "outcome", "id", "time", "group", "model", "metric", "level", "statistic", "keyed"
]
"""``model`` and ``metric`` hold each row's predictor and metric. ``keyed`` is one that a key names."""
LABELS: tuple[Kind, ...] = ("id", "time", "group", "model", "metric")
INDEX = "the index"


class Role(NamedTuple):
    kind: Kind
    doubt: str = ""
    """What the column looks like, if only the user can say for sure that it is no predictor."""
    key: str = "id"
    """The key that would confirm that."""


PREDICTOR = Role("predictor")


@dataclass(eq=False)
class Column:
    name: str
    entries: pd.Series
    """As the source has them. The index numbers the rows as the user would, and names their unit."""
    values: np.ndarray
    """NaN where an entry is missing or is text."""
    is_text: np.ndarray
    has_header: bool = True
    role: Role = PREDICTOR

    @cached_property
    def text(self) -> pd.Series:
        return as_text(self.entries)

    @cached_property
    def distinct(self) -> list[str]:
        return self.text.unique().tolist()

    @property
    def has_repeats(self) -> bool:
        return len(self.distinct) < len(self.entries)

    def matches(self, wanted: object) -> np.ndarray:
        """A number matches however it is written, and text must match exactly."""
        found = (self.text == str(wanted)).to_numpy() | (self.values == wanted)
        if not found.any():
            held = quoted(self.distinct)
            raise InputError(f"table.where wants {wanted!r}, but {self.name!r} holds only {held}.")
        return found

    def take(self, keep: np.ndarray) -> "Column":
        entries = self.entries.iloc[keep]
        return replace(self, entries=entries, values=self.values[keep], is_text=self.is_text[keep])

    def address(self, row: int | np.integer) -> str:
        return f"{self.entries.index.name} {self.entries.index[row]}, column {self.name!r}"

    def refuse(self, is_bad: np.ndarray, remedy: str) -> None:
        """Raise for the first bad value."""
        if is_bad.any():
            value = self.values[is_bad.argmax()]
            shown = "missing" if np.isnan(value) else f"{value:g}"
            raise InputError(f"{self.address(is_bad.argmax())} is {shown}. {remedy}")

    def numbers(self, remedy: str = "") -> np.ndarray:
        """The values, which must include no text. ``remedy`` is for text that suggests none itself."""
        if not self.is_text.any():
            return self.values
        row = self.is_text.argmax()
        entry = self.text.iloc[row][:60]
        if entry == self.name[:60]:
            remedy = "That repeats the header, as when files are joined. Delete the row."
        else:
            remedy = remedy_for(entry) or remedy or "Correct it, or list the column in table.id."
        raise InputError(f"{self.address(row)}: {entry!r} is not a number. {remedy}")

    def labels(self) -> np.ndarray:
        """The text, which no row may lack. "NA" is a label like any other."""
        labels = self.text.str.normalize("NFC").to_numpy(object)
        self.refuse(labels == "", "Fill in its label, or delete the row if it is no example.")
        return labels


def column_of(name: str, entries: pd.Series, decimal: str | None = None) -> Column:
    return Column(name, entries, *parse(entries, decimal))


@dataclass
class Frame:
    columns: dict[str, Column]
    row_numbers: pd.Index
    options: ReadOptions
    """The user's keys, and those that the source implies."""
    notes: list[str] = field(default_factory=list)
    index: Column | None = None
    """A data frame's own row labels."""

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns.values())

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def require(self, named: dict[str, str]) -> None:
        """Raise unless these columns exist. Each comes with the key that names it."""
        for name, key in named.items():
            if name not in self.columns:
                known = quoted(self.columns, 12)
                raise InputError(f"table.{key} names {name!r}, but the columns are {known}.")

    def keyed(self, key: str) -> Column:
        """The column that ``table.key`` names."""
        return self[self.options.keyed[key]]

    def having(self, *kinds: Kind) -> list[Column]:
        return [column for column in self if column.role.kind in kinds]

    @property
    def free(self) -> list[Column]:
        """The columns that no key names."""
        named = self.options.named
        return [column for column in self if column.name not in named]

    @property
    def labels(self) -> list[Column]:
        """The columns that say which example a row is, or when, or in which group."""
        options, index = self.options, self.index
        named = {*options.id, options.cluster, options.time}
        found = [c for c in self if c.role.kind in LABELS or c.name in named]
        if index is None or index.name in self.columns:
            return found
        only_counts = index.name == INDEX and np.array_equal(
            index.values, np.arange(len(index.values))
        )
        return found if only_counts else [*found, index]

    def take(self, keep: np.ndarray) -> "Frame":
        """With only some rows."""
        columns = {column.name: column.take(keep) for column in self}
        index = self.index and self.index.take(keep)
        return replace(self, columns=columns, row_numbers=self.row_numbers[keep], index=index)

    def wanted_rows(self) -> "Frame":
        """With only the rows that ``table.where`` keeps."""
        if not self.options.where:
            return self
        self.require(dict.fromkeys(self.options.where, "where"))
        keep = np.ones(len(self.row_numbers), bool)
        for name, choices in self.options.where.items():
            keep &= np.any([self[name].matches(wanted) for wanted in choices], axis=0)
        if not keep.any():
            raise InputError(f"No row has all of table.where={self.options.where}. Ask for less.")
        self.notes.append(f"Kept the {keep.sum():,} of {len(keep):,} rows that match table.where.")
        return self.take(keep)

    def without(self, columns: Iterable[Column]) -> "Frame":
        unwanted = set(columns)
        return replace(self, columns={c.name: c for c in self if c not in unwanted})


def frame_of(data: pd.DataFrame, options: ReadOptions, notes: Iterable[str] = ()) -> Frame:
    """``data`` is indexed as ``Column.entries`` is. A column with no header is named by position."""
    if data.empty:
        raise InputError("The table has a header but no rows. Export it again with its rows.")
    columns, named = {}, options.named
    for position, (header, entries) in enumerate(data.items()):
        has_header = header in named or not re.fullmatch(r"(Unnamed: \d+)?", header)
        name = header if has_header else f"column_{position}"
        if name in columns:
            raise InputError(f"The header {name!r} is repeated. Give each column its own.")
        columns[name] = column_of(name, entries, options.decimal)
        columns[name].has_header = has_header
    return Frame(columns, data.index, options, list(notes))


def names_of(columns: Iterable[Column]) -> list[str]:
    return [column.name for column in columns]


def codes_of(*labels: np.ndarray | pd.Series) -> np.ndarray:
    """A number for each distinct combination of ``labels``, in order of first appearance."""
    rows = pd.DataFrame({k: pd.factorize(label)[0] for k, label in enumerate(labels)})
    return rows.groupby(list(rows), sort=False).ngroup().to_numpy()
