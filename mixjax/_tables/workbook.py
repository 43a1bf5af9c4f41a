"""A workbook's entries as text, with its errors kept in sight."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mixjax._engine.checks import require_size
from mixjax._errors import InputError
from mixjax._tables.entries import UNCOMPUTED

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet


def _opened(path: Path, values: bool) -> "contextlib.closing[Workbook]":
    import openpyxl

    return contextlib.closing(openpyxl.load_workbook(path, read_only=True, data_only=values))


def _entries(sheet: "ReadOnlyWorksheet") -> "Iterator[tuple[tuple[int, int], ReadOnlyCell]]":
    """Those that the file lists, by their place from 0."""
    sheet.reset_dimensions()  # some programs state them wrongly
    return (((c.row - 1, c.column - 1), c) for row in sheet.rows for c in row if hasattr(c, "row"))


def _text(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def read_sheet(path: Path, wanted: str | None) -> np.ndarray:
    """pandas would turn an error, or a formula that was never computed, into an empty entry."""
    sheets: dict[str, dict[tuple[int, int], str]] = {}
    blanks: dict[str, set[tuple[int, int]]] = {}
    with _opened(path, values=True) as book:
        titles = [sheet.title for sheet in book.worksheets]
        for sheet in (s for s in book.worksheets if wanted in (None, s.title)):
            texts, unknown = (
                sheets.setdefault(sheet.title, {}),
                blanks.setdefault(sheet.title, set()),
            )
            for place, entry in _entries(sheet):
                if entry.value is not None:
                    texts[place] = _text(entry.value)
                elif entry.data_type == "n":  # a formula that gave empty text has another type
                    unknown.add(place)
    if any(blanks.values()):
        with _opened(path, values=False) as book:
            for title, unknown in blanks.items():
                formulas = {place for place, c in _entries(book[title]) if c.data_type == "f"}
                sheets[title].update(dict.fromkeys(formulas & unknown, UNCOMPUTED))
    shapes = {title: np.max([*texts, (-1, -1)], axis=0) + 1 for title, texts in sheets.items()}
    # An empty sheet, or one column of remarks, is no rival to a table.
    filled = [title for title in sheets if min(shapes[title]) > 1] or list(sheets)
    if len(filled) != 1:
        raise InputError(
            f"The workbook has the sheets {filled or titles}. Name one with table.sheet."
        )
    require_size(*shapes[filled[0]])
    entries = np.full(shapes[filled[0]], "", object)
    for place, text in sheets[filled[0]].items():
        entries[place] = text
    return entries
