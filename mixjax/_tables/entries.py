"""A file's entries as numbers or labels, strictly: what is not clearly one or the other is an error."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from mixjax._errors import InputError
from mixjax._tables.vocabulary import SUMMARY

NUMBER = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)"
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-", "?")
UNCOMPUTED = "#FORMULA?"
"""Stands for a workbook's formula that has no stored value."""
_ERROR = re.compile(r"#[A-Z/0_]+[!?]|#N/A")
# A number with a unit, separators or an error bar, or a spreadsheet's error value.
_DECORATED = re.compile(
    r"[-+(<>$€£]*[\d ,']*\.?[\d ,']*\d\s*([%$€£)*]+|(±|\+/?-|\\pm).*)?|[\d.]+,\d+|#.*[!?]"
    r"|[-+]?\d*[.,]\d+%?\s*[(\[][^a-zA-Z]*[)\]]\**"
)
_TRUTH = {"true": "1", "false": "0"}
_COMMA = r"[-+]?[0-9]*,[0-9]+(?:[eE][-+]?[0-9]+)?"
_THOUSANDS = r"[-+]?[1-9][0-9]{0,2},[0-9]{3}"


def listing(items: Sequence[str], most: int = 8) -> str:
    """The first few items, for a message."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def quoted(names: Iterable[str], most: int = 8) -> str:
    return listing([repr(name) for name in names], most)


def key_text(value: str | list[str]) -> str:
    """A column's name, or a list of them, as a key's value on the command line."""
    if isinstance(value, list):
        return f"[{','.join(map(key_text, value))}]"
    return (
        value if re.fullmatch(r"[\w./-]+", value, re.A) else "'" + value.replace("'", "\\'") + "'"
    )


def is_whole(values: np.ndarray) -> bool:
    return bool(np.all(np.isfinite(values) & (values == np.round(values))))


def is_number(entry: str) -> bool:
    """Whether an entry of text is a number, with either decimal mark."""
    entry = entry.lower().replace("\N{MINUS SIGN}", "-")
    return entry in _TRUTH or bool(re.fullmatch(NUMBER, entry.replace(",", ".")))


def is_decorated(entry: str) -> bool:
    """Whether an entry that is no number was meant as one."""
    return len(entry) < 100 and bool(_DECORATED.fullmatch(entry))


def without_point_zero(label: str) -> str:
    """A whole number as it was before a column of floats held it."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label)


def as_text(column: pd.Series) -> pd.Series:
    """A file's entries as stripped text, with "" for an empty one."""
    return column.astype("str").fillna("").str.strip()


class Parsed(NamedTuple):
    """A column's numbers, NaN where an entry is missing or is text; and which entries are text."""

    values: np.ndarray
    text: np.ndarray


@dataclass
class Frame:
    """Named columns, with each row's number as the user would count it."""

    names: list[str]
    columns: list[pd.Series]
    row_numbers: np.ndarray
    decimal: str = "."
    index: pd.Series | None = None
    """A data frame's own row labels."""
    notes: list[str] = field(default_factory=list)
    unit: str = "Row"
    may_have_totals: bool = True
    unnamed: list[str] = field(default_factory=list)
    """The columns that had no header, and are named by position."""
    parsed: dict[int, Parsed] = field(default_factory=dict)

    def position(self, key: str, name: str) -> int:
        """Where the column is that ``table.key`` names."""
        if name.strip() not in self.names:
            raise InputError(
                f"table.{key} names {name!r}, but the columns are {quoted(self.names, 12)}."
            )
        return self.names.index(name.strip())

    def where(self, row: int, position: int) -> str:
        """An entry's address."""
        return f"{self.unit} {self.row_numbers[row]}, column {self.names[position]!r}"

    def take(self, keep: np.ndarray) -> "Frame":
        """The frame with only some rows."""
        columns = [column[keep] for column in self.columns]
        index = None if self.index is None else self.index[keep]
        return replace(
            self, columns=columns, row_numbers=self.row_numbers[keep], index=index, parsed={}
        )

    def text(self, column: int | str) -> pd.Series:
        return as_text(
            self.columns[column if isinstance(column, int) else self.names.index(column)]
        )

    def parse(self, column: int | str) -> Parsed:
        position = column if isinstance(column, int) else self.names.index(column)
        if position not in self.parsed:
            self.parsed[position] = _parse(self.columns[position], self.decimal)
        return self.parsed[position]

    def numbers(self, position: int) -> np.ndarray:
        """A column that must hold only numbers and missing entries."""
        values, text = self.parse(position)
        if not text.any():
            return values
        row = int(np.argmax(text))
        entry = self.text(position).iloc[row]
        if entry == self.names[position]:
            remedy = "That repeats the header, as when files are joined. Delete the row."
        elif entry == UNCOMPUTED:
            raise InputError(
                f"{self.where(row, position)} is a formula with no stored value. Open the workbook in "
                "a spreadsheet and save it, or write the values themselves."
            )
        elif _ERROR.fullmatch(entry):
            remedy = "That is a spreadsheet's error. Correct its formula, or delete the row."
        elif re.fullmatch(r"[-+]?[0-9.,]*[0-9]", entry):
            remedy = "Set table.decimal=comma or point, and remove any thousands separators."
        elif is_decorated(entry):
            remedy = "Keep the number alone, with no unit or error bar."
        elif SUMMARY.fullmatch(entry):
            remedy = "That row looks like a summary of the others. Delete it."
        elif row == 0 and self._starts_with_text() > 1:
            remedy = (
                "That row looks like units or a second header. Delete it, or set table.header_row."
            )
        else:
            remedy = "Correct it, or list the column in table.id if it holds labels."
        raise InputError(f"{self.where(row, position)}: {entry[:60]!r} is not a number. {remedy}")

    def _starts_with_text(self) -> int:
        """How many columns are numbers in all rows but the first."""
        parsed = map(self.parse, range(len(self.names)))
        return sum(text[0] and not text[1:].any() for _, text in parsed)

    def labels(self, position: int) -> np.ndarray:
        """A column that must have a label in every row. "NA" is a label like any other."""
        entries = self.text(position).str.normalize("NFC").to_numpy(object)
        if (entries == "").any():
            where = self.where(int(np.argmax(entries == "")), position)
            raise InputError(f"{where} is empty, but every row needs a label there. Fill it in.")
        return entries


def _parse(column: pd.Series, decimal: str) -> Parsed:
    no_text = np.zeros(len(column), bool)
    if pd.api.types.is_numeric_dtype(column) and column.dtype.kind != "c":
        return Parsed(column.to_numpy(float, na_value=np.nan), no_text)
    if decimal == "." and column.dtype == "str":
        with contextlib.suppress(pa.ArrowInvalid):  # the common case, at a tenth of the cost
            return Parsed(_cast(column), no_text)
    codes, distinct = pd.factorize(as_text(column))
    entries = pd.Series(distinct).str.lower().str.replace("\N{MINUS SIGN}", "-").replace(_TRUTH)
    if decimal == ",":
        entries = entries.str.replace(".", "!").str.replace(",", ".")
    numeric = entries.str.fullmatch(NUMBER)
    text = ~(numeric | entries.isin(MISSING)).to_numpy()
    return Parsed(_cast(entries.where(numeric))[codes], text[codes])


def _cast(entries: pd.Series) -> np.ndarray:
    return np.asarray(pa.array(entries).cast(pa.float64()))


def decimal_mark(entries: np.ndarray) -> str:
    """A comma if some entry can only be read that way, and none has a decimal point."""
    text = pd.Series(entries.reshape(-1), dtype="str").str.strip()
    commas = text.str.fullmatch(_COMMA) & ~text.str.fullmatch(_THOUSANDS)
    return "," if commas.any() and not text.str.fullmatch(r"[-+]?[0-9]*\.[0-9]+").any() else "."
