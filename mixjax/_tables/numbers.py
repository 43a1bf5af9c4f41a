"""Cells of text as numbers, strictly: what is not clearly a number, or missing, is text."""

import contextlib
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mixjax._engine.cores import map_on_cores

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-", "?")
UNCOMPUTED = "#FORMULA?"
"""Stands for a workbook's formula that has no stored value."""

_SAMPLE = 1000
_CELLS_PER_TASK = 2**17
_SPACES = " '\u00a0\u202f\u2009\u2019"
"""Spaces and apostrophes, which can only be there to group thousands."""
_TRUTH = {"true": "1", "false": "0"}
# A number with a unit, separators or an error bar, or a spreadsheet's error value.
_DECORATED = (
    r"[-+(<>$]*[\d ,']*\.?[\d ,']*\d\s*([%$)*]+|(±|\+/?-|\\pm).*)?|[\d.]+,\d+|#.*[!?]"
    r"|[-+]?\d*[.,]\d+%?\s*[(\[][^a-zA-Z]*[)\]]\**"
)
_PLAIN_MARKS = str.maketrans("\u00a0\u202f\u2009\u2019\u2212€£¥₹", "   '-$$$$")
_REMEDIES = {
    re.escape(UNCOMPUTED): "That formula has no stored value. Save the file in a spreadsheet.",
    r"#[A-Z/0_]+[!?]": "That is a spreadsheet's error. Correct its formula, or delete the row.",
    r"[-+]?[\d, ']*(\.[\d, ']*)?\d|[-+]?\d{1,3}(\.\d{3})+(,\d+)?": (
        "Use one decimal mark throughout, and name it with table.decimal=comma or point. The other "
        "mark may then group thousands."
    ),
    _DECORATED: "Keep the number alone, with no unit or error bar.",
}


class Spelling(NamedTuple):
    """How numbers are written."""

    decimal: str = "."
    groups_thousands: bool = False
    """Whether the other mark may stand between groups of three digits."""

    @property
    def groupers(self) -> str:
        return _SPACES + ",.".replace(self.decimal, "") * self.groups_thousands

    @property
    def pattern(self) -> str:
        whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{self.groupers}][0-9]{{3}})+)"
        digits = f"(?:{whole}(?:[{self.decimal}][0-9]*)?|[{self.decimal}][0-9]+)"
        return f"[-+\u2212]?(?:{digits}(?:e[-+\u2212]?[0-9]+)?|inf|infinity)"


_POINT, _COMMA = Spelling(".", True), Spelling(",", True)
_ANY_NUMBER = re.compile(f"{_POINT.pattern}|{_COMMA.pattern}|true|false", re.I)


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return bool(_ANY_NUMBER.fullmatch(cell))


def is_decorated(cell: str) -> bool:
    """Whether a cell that is no number was meant as one."""
    return len(cell) < 100 and bool(re.fullmatch(_DECORATED, cell.translate(_PLAIN_MARKS)))


def remedy_for(cell: str) -> str | None:
    """For text that stands where a number must, if its form shows the cause."""
    cell = cell.translate(_PLAIN_MARKS)
    return next((text for form, text in _REMEDIES.items() if re.fullmatch(form, cell)), None)


def is_whole(values: np.ndarray) -> bool:
    return bool(np.all(np.isfinite(values) & (values == np.round(values))))


def without_point_zero(label: str) -> str:
    """A whole number as it was before a column of floats held it."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", label)


def _tidy(cells: pa.ChunkedArray) -> pd.Series:
    return pd.Series(cells, dtype="str").str.strip().str.lower()


def plain_numbers(cells: pa.ChunkedArray) -> np.ndarray | None:
    """If every cell is a number as Python writes it. That common case takes a tenth of the time."""
    values = np.empty(len(cells))

    def convert(start: int) -> None:
        part = slice(start, start + _CELLS_PER_TASK)
        values[part] = cells[part].cast(pa.float64()).to_numpy()

    with contextlib.suppress(pa.ArrowInvalid):
        cells[:_SAMPLE].cast(pa.float64())  # a cast is slow to fail
        list(map_on_cores(convert, range(0, len(cells), _CELLS_PER_TASK), pa.cpu_count()))
        return values
    return None


def parse(cells: pa.ChunkedArray, spelling: Spelling) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, with NaN where a cell is missing or is text; and which cells are text."""
    text = _tidy(cells)
    is_true, is_false = (text == word for word in _TRUTH)
    are_numbers = text.str.fullmatch(spelling.pattern)
    digits = text.where(are_numbers).str.replace(f"[{spelling.groupers}]", "", regex=True)
    digits = digits.str.replace(",", ".").str.replace("\u2212", "-")
    values = pc.cast(pa.array(digits), pa.float64()).to_numpy(zero_copy_only=False)
    is_text = ~(are_numbers | is_true | is_false | text.isin(MISSING))
    return np.select([is_true, is_false], [1.0, 0.0], values), is_text.to_numpy()


def spelling_of(cells: pa.ChunkedArray, points_may_group: bool) -> Spelling | int:
    """The one spelling that the cells allow, or else the position of a cell that has two readings.

    ``0,5`` settles it, but ``1,234`` does not. Nor does ``1.234``, if ``points_may_group``.
    """
    for part in (cells[:_SAMPLE], cells):
        text = _tidy(part)
        by_point, by_comma = (text.str.fullmatch(each.pattern) for each in (_POINT, _COMMA))
        for mark, other, settles in (
            (".", ",", by_point & ~by_comma),
            (",", ".", by_comma & ~by_point),
        ):
            if settles.any():
                return Spelling(mark, bool(text[settles].str.contains(other, regex=False).any()))
    is_open = by_point & text.str.contains("[,.]" if points_may_group else ",")
    return int(is_open.argmax()) if is_open.any() else Spelling()
