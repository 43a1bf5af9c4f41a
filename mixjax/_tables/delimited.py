"""CSV and its kin."""

import contextlib
import csv
import io
import itertools
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow.csv

from mixjax._engine.checks import require_size
from mixjax._errors import InputError
from mixjax._tables.frame import Frame
from mixjax._tables.header import PEEK, frame_from_sheet
from mixjax._tables.hints import refuse_other_tools
from mixjax._tables.options import ReadOptions

MAX_TEXT_BYTES = 2**30
_CSV_LIMIT_IN_USE = threading.RLock()
"""The limit is global. Two overlapping threads would each restore the other's."""


@contextlib.contextmanager
def _entries_of_any_length() -> Iterator[None]:
    with _CSV_LIMIT_IN_USE:
        limit = csv.field_size_limit(MAX_TEXT_BYTES)
        try:
            yield
        finally:
            csv.field_size_limit(limit)


def _separator(file: TextIO, count: int) -> str:
    """The character that splits the first rows most alike. A comma comes last, as it may be decimal."""

    def agreement(sep: str) -> float:
        rows = [row for row in itertools.islice(csv.reader(file, delimiter=sep), count) if row]
        file.seek(0)
        lengths = Counter(len(row) for row in rows if len(row) > 1)
        return max(lengths.values(), default=0) / max(len(rows), 1)

    return max("\t;|,", key=agreement)


def _rows(file: TextIO, sep: str) -> Iterator[list[str]]:
    # Without strict, an unclosed quote would swallow every later row in silence.
    return csv.reader(file, delimiter=sep, skipinitialspace=True, strict=True)


def _even_rows(data: bytes, sep: str, width: int) -> pd.DataFrame:
    """``data`` by pyarrow. Empty unless each of its lines is plainly one row of this width."""
    types = {str(k): pyarrow.large_string() for k in range(width)}
    block_size = 2**22 + len(data) // 4  # few blocks, since each has a cost for every column
    with contextlib.suppress(ValueError):
        table = pyarrow.csv.read_csv(
            pyarrow.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=list(types), block_size=block_size),
            pyarrow.csv.ParseOptions(delimiter=sep, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=types, check_utf8=False),
        )
        if b'"' not in data or (len(table) == data.count(b"\n", 0, -1) + 1 and b' "' not in data):
            return table.to_pandas().set_axis(range(width), axis=1)
    return pd.DataFrame()


@_entries_of_any_length()
def read_delimited(path: Path, options: ReadOptions) -> Frame:
    """The first rows may hold titles, and are split one by one. So is the rest, if it is uneven."""
    with path.open(encoding=options.encoding or "utf-8-sig") as file:
        if "\0" in file.read(4096):  # as UTF-16 has
            raise UnicodeError
        file.seek(0)
        if options.finds_predictors:  # before Stan's comments are taken for rows
            refuse_other_tools(next((line for line in file if line[0] != "#"), "").split(",")[:1])
            file.seek(0)
        sep = options.sep or _separator(file, PEEK + (options.header_row or 0))
        rows, text = list(itertools.islice(_rows(file, sep), PEEK)), file.read()
    rest = _even_rows(text.encode(), sep, max(map(len, rows[-2:]), default=0))
    if rest.empty:
        rows += _rows(io.StringIO(text), sep)
    lengths = np.array([len(row) for row in rows] + [rest.shape[1]] * len(rest), int)
    require_size(len(lengths), width := lengths.max(initial=0))
    sheet = pd.DataFrame([row + [""] * (width - len(row)) for row in rows], dtype="str")
    if not rest.empty:
        sheet = pd.concat([sheet, rest.reindex(columns=sheet.columns, fill_value="")])
    frame = frame_from_sheet(sheet, options, lengths)
    is_longest = lengths[frame.row_numbers - 1] == width
    if not list(frame)[-1].has_header and is_longest.mean() <= 1 / 2:
        raise InputError(
            f"Row {frame.row_numbers[is_longest.argmax()]} has more cells than the others. Quote any "
            f"cell that holds {sep!r}, or set table.sep."
        )
    return frame
