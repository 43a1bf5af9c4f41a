"""A workbook's cells as text. pandas would turn errors and uncomputed formulas into empty ones."""

import contextlib
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from mixjax._engine.checks import require_size
from mixjax._errors import InputError
from mixjax._tables.frame import Frame, text_cells
from mixjax._tables.header import Sheet, frame_from_sheet
from mixjax._tables.keys import Keys
from mixjax._tables.memory import written
from mixjax._tables.numbers import UNCOMPUTED

_Listed: TypeAlias = dict[tuple[int, int], object]
"""The cells that the file lists, by row and column. One with no stored value is None."""


def _sheets(path: Path, wanted: str | None, show_formulas: bool) -> dict[str, _Listed]:
    import openpyxl

    book = openpyxl.load_workbook(path, read_only=True, data_only=not show_formulas)
    sheets: dict[str, _Listed] = {sheet.title: {} for sheet in book.worksheets}
    with contextlib.closing(book):
        for title in [title for title in sheets if wanted in (None, title)]:
            book[title].reset_dimensions()  # some programs state them wrongly
            for cell in (e for row in book[title].rows for e in row if hasattr(e, "row")):
                if cell.data_type == "f":
                    sheets[title][cell.row, cell.column] = UNCOMPUTED
                elif cell.value is not None or cell.data_type == "n":  # not a computed ""
                    sheets[title][cell.row, cell.column] = cell.value
    return sheets


def _shape(sheet: _Listed) -> np.ndarray:
    return np.max([(0, 0), *(place for place in sheet if sheet[place] is not None)], axis=0)


def read_workbook(path: Path, keys: Keys) -> Frame:
    try:
        sheets = _sheets(path, keys.sheet, show_formulas=False)
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(f"{path.name} is no workbook, or is damaged. Save it again.") from error
    if any(None in sheet.values() for sheet in sheets.values()):
        for title, formulas in _sheets(path, keys.sheet, show_formulas=True).items():
            sheets[title] |= {at: formulas.get(at) for at, v in sheets[title].items() if v is None}
    titles = [title for title in sheets if keys.sheet in (None, title)]
    # An empty sheet, or one column of remarks, is no rival to a table.
    titles = [title for title in titles if min(_shape(sheets[title])) > 1] or titles
    if len(titles) != 1:
        raise InputError(f"The workbook has the sheets {list(sheets)}. Name one with table.sheet.")
    require_size(*(shape := _shape(sheets[titles[0]])))
    text = np.full(shape, "", object)
    for (row, column), value in sheets[titles[0]].items():
        if value is not None:
            text[row - 1, column - 1] = written(value, keys.decimal)
    cells = pa.table({str(k): text_cells(column) for k, column in enumerate(text.T)})
    return frame_from_sheet(Sheet(cells, np.full(len(text), shape[1])), keys)
