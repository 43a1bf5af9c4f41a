"""Finding the header in a sheet of text cells."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mixjax._errors import InputError
from mixjax._tables.frame import Frame, columns_of
from mixjax._tables.keys import Keys, folded
from mixjax._tables.numbers import MISSING, is_decorated, is_number

PEEK = 50
_PEEK_COLUMNS = 500


class Sheet(NamedTuple):
    """Every cell of a file as text, with short rows filled up."""

    cells: pa.Table
    lengths: np.ndarray
    """How many cells each row had."""


def _filled(row: list[str]) -> int:
    return sum(cell.lower() not in MISSING for cell in row)


def _fullness(row: list[str]) -> float:
    """A header that leaves only its index unnamed beats a full row with repeats, such as units."""
    lacks_only_index = row[0] == "" and all(row[1:])
    has_repeats = all(row) and len(set(row)) < len(row)
    return _filled(row) + 0.5 * lacks_only_index - 0.75 * has_repeats


def _is_header(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row that holds numbers is a header all the same."""
    numeric = [any(map(is_number, column)) for column in zip(*below, strict=True)]
    if any(n and not is_number(c) and _filled([c]) for c, n in zip(row, numeric, strict=False)):
        return True
    # pandas numbers unnamed columns from 0. Only "0,1" above 0/1 losses could be data as well.
    numbers = [cell for cell in row if is_number(cell)]
    is_binary = len(numbers) <= 2 and all(c in ("0", "1") for r in below for c in r)
    counts_up = numbers == [str(k) for k in range(len(numbers))] and not is_binary
    return counts_up or (row[0] == "" and all(row[1:]) and all(r[0] for r in below))


def _find_header(rows: list[list[str]], row_numbers: np.ndarray, keys: Keys) -> int | None:
    """Its position among ``rows``, or None if they all hold nothing but numbers."""
    named = set(map(folded, [*keys.named, *(() if keys.predictor else keys.columns)]))
    has_a_name = [not named.isdisjoint(map(folded, row)) for row in rows]
    widest = max(map(_filled, rows))
    is_data = [2 * _filled(row) > widest and any(map(is_number, row)) for row in rows]
    # Under a header, a row of errors or of cells like 71(1.2) is data too, to be refused as such.
    for k, (above, row) in enumerate(itertools.pairwise(rows), 1):
        is_under_header = _filled(above) >= max(_filled(row) - 1, min(2, widest))
        is_data[k] |= is_under_header and is_decorated(row[-1])
    first = is_data.index(True) if any(is_data) else len(rows)
    if first < len(rows) and has_a_name[first] and not any(has_a_name[:first]):
        return first
    fullest = max(range(first), key=lambda k: (has_a_name[k], _fullness(rows[k])), default=None)
    if fullest is not None:
        row = rows[fullest]
        if 2 * _filled(row) > widest or not row[0] or has_a_name[fullest] or first == len(rows):
            return fullest
    if _is_header(rows[first], rows[first + 1 :]):
        return first
    if fullest is None:
        return None
    raise InputError(
        f"Row {row_numbers[fullest]} could be a title, or a header with blank names. Set "
        f"table.header_row={row_numbers[fullest]} if it is the header, or else to the header's row."
    )


class NoHeader(InputError):
    """The first row holds numbers, which could be names or data."""


def _is_blank(cells: pa.ChunkedArray) -> np.ndarray:
    return pc.equal(pc.utf8_trim_whitespace(cells), "").to_numpy()


def _filled_rows(cells: pa.Table) -> np.ndarray:
    blank = np.arange(len(cells))
    for column in cells.itercolumns():
        blank = blank[_is_blank(column if len(blank) == len(cells) else column.take(blank))]
        if not len(blank):
            break
    return np.delete(np.arange(len(cells)), blank)


def _header_row(cells: pa.Table, filled: np.ndarray, keys: Keys) -> int:
    """Counted from 1."""
    columns = itertools.islice(cells.itercolumns(), _PEEK_COLUMNS)
    first = (
        [cell.strip() for cell in column.take(filled[:PEEK]).to_pylist()] for column in columns
    )
    rows = [list(row) for row in zip(*filter(any, first), strict=True)]
    if (position := _find_header(rows, filled + 1, keys)) is None:
        raise NoHeader(
            f"Row {filled[0] + 1} holds numbers, so it could be a header or data. Set "
            f"table.header_row={filled[0] + 1} if it names the columns, or table.header_row=0."
        )
    return int(filled[position]) + 1


def _headers(sheet: Sheet, header: int, body: np.ndarray) -> list[str]:
    """R writes row names with no header above them, which leaves the header one cell short."""
    names = [column[header - 1].as_py().strip() for column in sheet.cells.itercolumns()]
    if np.any(sheet.lengths[body] != sheet.lengths[header - 1] + 1):
        return names
    first_column = sheet.cells.column(0).take(body[:PEEK]).to_pylist()
    has_measurements = any(is_number(cell) and not cell.isdigit() for cell in first_column)
    is_last_empty = _is_blank(sheet.cells.column(len(names) - 1)).all()
    return names if has_measurements or is_last_empty else ["", *names[:-1]]


def frame_from_sheet(sheet: Sheet, keys: Keys, sep: str | None = None) -> Frame:
    """Split a sheet into header and body. ``sep`` is that of a text file."""
    if not len(filled := _filled_rows(sheet.cells)):
        raise InputError("The table is empty. Give a row per example and a column per predictor.")
    header = _header_row(sheet.cells, filled, keys) if keys.header_row is None else keys.header_row
    if header > len(sheet.cells):
        raise InputError(
            f"table.header_row is {header}, but the table has {len(sheet.cells)} rows."
        )
    body = filled[filled >= header]
    names = _headers(sheet, header, body) if header else [""] * sheet.cells.num_columns
    is_unbroken = len(body) and body[-1] - body[0] + 1 == len(body)
    cells = (
        sheet.cells.slice(body[0], len(body)) if is_unbroken else sheet.cells.take(body)
    ).columns
    # A title can reach into a column that the table does not use.
    used = [k for k, name in enumerate(names) if name or not _is_blank(cells[k]).all()]
    columns = columns_of([names[k] for k in used], [cells[k] for k in used])
    is_longest = sheet.lengths[body] > used[-1]
    if not names[used[-1]] and is_longest.mean() <= 1 / 2:
        raise InputError(
            f"Row {body[is_longest.argmax()] + 1} has more cells than the others. Quote any cell that "
            f"holds {sep!r}, or set table.sep."
        )
    notes = [f"Skipped what stands above the header, which is row {header}."] * int(
        filled[0] + 1 < header
    )
    rows = pd.Index(body + 1, name="row")
    return Frame(columns, rows, keys.decimal, points_may_group=sep not in (",", None), notes=notes)
