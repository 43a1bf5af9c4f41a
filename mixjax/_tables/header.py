"""Finding the header in a sheet of text entries."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd

from mixjax._errors import InputError
from mixjax._tables.entries import MISSING, has_decimal_commas, is_decorated, is_number
from mixjax._tables.frame import Frame, frame_of
from mixjax._tables.options import ReadOptions
from mixjax._tables.vocabulary import ID, MODEL

PEEK = 50


def _filled(row: list[str]) -> int:
    return sum(entry.lower() not in MISSING for entry in row)


def _fullness(row: list[str]) -> float:
    """A header that leaves only its index unnamed beats a full row with repeats, such as units."""
    lacks_only_index = row[0] == "" and all(row[1:])
    has_repeats = all(row) and len(set(row)) < len(row)
    return _filled(row) + 0.5 * lacks_only_index - 0.75 * has_repeats


def _is_header(row: list[str], below: list[list[str]], named: set[str]) -> bool:
    """Whether a row that holds numbers is a header all the same."""
    numeric = [any(map(is_number, column)) for column in zip(*below, strict=True)]
    if any(n and not is_number(c) and _filled([c]) for c, n in zip(row, numeric, strict=False)):
        return True
    if named & set(row) or ID.plain.match(row[0]) or MODEL.match(row[0]):
        return True
    # pandas numbers unnamed columns from 0. Only "0,1" above 0/1 losses could be data as well.
    numbers = [entry for entry in row if is_number(entry)]
    binary = len(numbers) <= 2 and all(c in ("0", "1") for r in below for c in r)
    counted = numbers == [str(k) for k in range(len(numbers))] and not binary
    return counted or (row[0] == "" and all(row[1:]) and all(r[0] for r in below))


def _find_header(rows: list[list[str]], numbers: pd.Index, named: set[str]) -> int:
    widest = max(map(_filled, rows))
    dense = [2 * _filled(row) > widest and any(map(is_number, row)) for row in rows]
    # Under a header, a row of errors or of entries like 71(1.2) is data too, to be refused as such.
    for k, (above, row) in enumerate(itertools.pairwise(rows), 1):
        is_under_header = _filled(above) >= max(_filled(row) - 1, min(2, widest))
        dense[k] |= is_under_header and is_decorated(row[-1])
    first = dense.index(True) if any(dense) else len(rows)
    fullest = max(range(first), key=lambda k: _fullness(rows[k]), default=None)
    if fullest is not None:
        row = rows[fullest]
        if 2 * _filled(row) > widest or not row[0] or named & set(row) or first == len(rows):
            return fullest
    if _is_header(rows[first], rows[first + 1 :], named):
        return first
    if fullest is not None:
        raise InputError(
            f"Row {numbers[fullest]} could be a title, or a header with blank names. Set "
            f"table.header_row={numbers[fullest]} if it is the header, or else to the header's row."
        )
    raise InputError(
        f"Row {numbers[first]} holds numbers, so it could be a header or data. Set "
        f"table.header_row={numbers[first]} if it names the predictors, or table.header_row=0."
    )


def _names(sheet: pd.DataFrame, header: int, lengths: np.ndarray | None) -> list[str]:
    """R writes row names with no header above them, which leaves the header one field short."""
    names = [entry.strip() for entry in sheet.iloc[header - 1]]
    if lengths is None or set(np.unique(lengths[header:])) - {0} != {lengths[header - 1] + 1}:
        return names
    first_column = sheet.iloc[header : header + PEEK, 0]
    has_measurements = any(is_number(entry) and not entry.isdigit() for entry in first_column)
    return names if has_measurements else ["", *names[:-1]]


def _without_blank_rows(sheet: pd.DataFrame) -> pd.DataFrame:
    blank = np.arange(len(sheet))
    for _, column in sheet.items():
        if len(blank):
            blank = blank[(column.iloc[blank].str.strip() == "").to_numpy()]
    return sheet.drop(sheet.index[blank]) if len(blank) else sheet


def frame_from_sheet(
    sheet: pd.DataFrame, options: ReadOptions, lengths: np.ndarray | None = None
) -> Frame:
    """Split a sheet of text into header and body. ``lengths`` are those of a text file's rows."""
    filled = _without_blank_rows(sheet.set_axis(pd.RangeIndex(1, len(sheet) + 1, name="Row")))
    if filled.empty:
        raise InputError("The table is empty. Give a row per example and a column per predictor.")
    header, notes = options.header_row, []
    if header is None:
        head = np.strings.strip(filled.iloc[:PEEK].to_numpy(np.dtypes.StringDType()))
        rows = head[:, (head != "").any(axis=0)].tolist()
        header = int(filled.index[_find_header(rows, filled.index, set(options.named))])
    if header > len(sheet):
        raise InputError(f"table.header_row is {header}, but the table has {len(sheet)} rows.")
    if filled.index[0] < header:
        notes.append(f"Skipped what stands above the header, which is row {header}.")
    names = _names(sheet, header, lengths) if header else [""] * sheet.shape[1]
    body = filled.loc[header + 1 :]
    if not options.decimal and has_decimal_commas(body.iloc[:PEEK].to_numpy(object)):
        options = replace(options, decimal=",")
        notes.append("Read commas as decimal marks.")
    # A title can reach into a column that the table does not use.
    is_used = [bool(name or (body[k].str.strip() != "").any()) for k, name in enumerate(names)]
    return frame_of(body.set_axis(names, axis=1).loc[:, is_used], options, notes)
