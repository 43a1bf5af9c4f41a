"""A file's entries as numbers or labels, strictly: what is not clearly one or the other is an error."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from mixjax._engine.checks import MAX_ENTRIES
from mixjax._errors import InputError

NUMBER = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)"
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-", "?")
UNCOMPUTED = "#FORMULA?"
"""Stands for a workbook's formula that has no stored value."""
SUMMARY = re.compile(
    r"(grand |sub-?)?(totals?|sum|mean|average|avg|overall|median|all"
    r"|std\.? ?(dev|err|error)?|stdev|standard (deviation|error)|variance)\W*",
    re.I,
)
_ERROR = re.compile(r"#[A-Z/0_]+[!?]|#N/A")
# A number with a unit, separators or an error bar, or a spreadsheet's error value.
_DECORATED = re.compile(
    r"[-+(<>$€£]*[\d ,']*\.?[\d ,']*\d\s*([%$€£)*]+|(±|\+/?-|\\pm).*)?|[\d.]+,\d+|#.*[!?]"
    r"|[-+]?\d*[.,]\d+%?\s*[(\[][^a-zA-Z]*[)\]]\**"
)
_TRUTH = {"true": "1", "false": "0"}
_COMMA = r"[-+]?[0-9]*,[0-9]+(?:[eE][-+]?[0-9]+)?"
_THOUSANDS = r"[-+]?[1-9][0-9]{0,2},[0-9]{3}"


def require_size(rows: int, columns: int) -> None:
    """Refuse a table past the limit, before it is built."""
    if rows * columns > MAX_ENTRIES:
        raise InputError(
            f"The table has {rows:,} x {columns:,} cells, and the limit is {MAX_ENTRIES:,}. Use fewer "
            "rows or predictors, or pass an array or a Grid to mixjax.critical_eta."
        )


def listing(items: Sequence[str], most: int = 8) -> str:
    """The first few items, for a message."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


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


def is_error(entry: str) -> bool:
    return bool(_ERROR.fullmatch(entry))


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

    def position(self, key: str, name: str) -> int:
        """Where the column is that ``table.key`` names."""
        if name.strip() not in self.names:
            known = listing([repr(n) for n in self.names], 12)
            raise InputError(f"table.{key} names {name!r}, but the columns are {known}.")
        return self.names.index(name.strip())

    def where(self, row: int, position: int) -> str:
        """An entry's address."""
        return f"{self.unit} {self.row_numbers[row]}, column {self.names[position]!r}"

    def take(self, keep: np.ndarray) -> "Frame":
        """The frame with only some rows."""
        columns = [column[keep] for column in self.columns]
        index = None if self.index is None else self.index[keep]
        return Frame(self.names, columns, self.row_numbers[keep], self.decimal, index, self.notes)

    def parse(self, position: int) -> Parsed:
        column = self.columns[position]
        if pd.api.types.is_numeric_dtype(column) and column.dtype.kind != "c":
            return Parsed(column.to_numpy(float, na_value=np.nan), np.zeros(len(column), bool))
        if self.decimal == "." and column.dtype == "str":
            try:  # the common case, at a tenth of the cost
                return Parsed(_cast(column), np.zeros(len(column), bool))
            except pa.ArrowInvalid:
                pass
        entries = as_text(column).str.lower().str.replace("\N{MINUS SIGN}", "-").replace(_TRUTH)
        if self.decimal == ",":
            entries = entries.str.replace(".", "!").str.replace(",", ".")
        numeric = entries.str.fullmatch(NUMBER)
        text = ~(numeric | entries.isin(MISSING)).to_numpy()
        return Parsed(_cast(entries.where(numeric)), text)

    def numbers(self, position: int, parsed: Parsed | None = None) -> np.ndarray:
        """A column that must hold only numbers and missing entries."""
        values, text = parsed or self.parse(position)
        if not text.any():
            return values
        row = int(np.argmax(text))
        entry = as_text(self.columns[position]).iloc[row]
        if entry == self.names[position]:
            remedy = "That repeats the header, as when files are joined. Delete the row."
        elif entry == UNCOMPUTED:
            raise InputError(
                f"{self.where(row, position)} is a formula with no stored value. Open the workbook in "
                "a spreadsheet and save it, or write the values themselves."
            )
        elif is_error(entry):
            remedy = "That is a spreadsheet's error. Correct its formula, or delete the row."
        elif re.fullmatch(r"[-+]?[0-9.,]*[0-9]", entry):
            remedy = "Set table.decimal=comma or point, and remove any thousands separators."
        elif is_decorated(entry):
            remedy = "Keep the number alone, with no unit or error bar."
        elif SUMMARY.fullmatch(entry):
            remedy = "That row looks like a summary of the others. Delete it."
        elif row == 0 and not text[1:].any() and not self._has_number(0):
            remedy = (
                "The row has none, so it looks like units or a second header. Delete it, or if it is "
                "the header, set table.header_row."
            )
        else:
            remedy = "Correct it, or list the column in table.id if it holds labels."
            if row < 3:
                remedy += " If this row is the header, set table.header_row."
        raise InputError(f"{self.where(row, position)}: {entry[:60]!r} is not a number. {remedy}")

    def _has_number(self, row: int) -> bool:
        """Beyond the first column, where an index may be."""
        return any(is_number(str(column.iloc[row]).strip()) for column in self.columns[1:])

    def labels(self, position: int) -> np.ndarray:
        """A column that must have a label in every row. "NA" is a label like any other."""
        entries = as_text(self.columns[position]).str.normalize("NFC").to_numpy(object)
        if (entries == "").any():
            where = self.where(int(np.argmax(entries == "")), position)
            raise InputError(f"{where} is empty, but every row needs a label there. Fill it in.")
        return entries


def _cast(entries: pd.Series) -> np.ndarray:
    return np.asarray(pa.array(entries).cast(pa.float64()))


def decimal_mark(entries: np.ndarray) -> str:
    """A comma if some entry can only be read that way, and none has a decimal point."""
    text = pd.Series(entries.reshape(-1), dtype="str").str.strip()
    commas = text.str.fullmatch(_COMMA) & ~text.str.fullmatch(_THOUSANDS)
    return "," if commas.any() and not text.str.fullmatch(r"[-+]?[0-9]*\.[0-9]+").any() else "."


@dataclass
class ParsedTable:
    """Values by example and predictor, before they become losses. NaN is a missing entry."""

    values: np.ndarray
    names: list[str]
    row_numbers: np.ndarray
    """For each example, the first row of the source that holds it."""
    extras: dict[str, np.ndarray]
    """Per example: ``weight``, ``count``, ``cluster``, ``target`` and ``time``, where there are any."""
    notes: list[str]
    unplaced: int = 0
    """Rows of a long table that have neither a predictor nor a value."""
    predictions: np.ndarray | None = None
    """What the loss was applied to, ``[example, predictor]`` or ``[example, predictor, class]``."""
    kind: str = "loss"
    ids: list[np.ndarray] = field(default_factory=list)
    """In a long table, the labels of each example."""
