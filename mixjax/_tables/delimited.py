"""CSV and its kin, split into cells by pyarrow."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from mixjax._errors import InputError
from mixjax._tables.frame import Frame
from mixjax._tables.header import PEEK, Sheet, frame_from_sheet
from mixjax._tables.keys import Keys

_LARGEST_BLOCK = 2**31 - 1
_ROW = r'(?:[^"\n]++|"[^"]*+"|")*+\n'
"""A line break inside quotes ends no row."""
_ONE_COLUMN_OF_DECIMAL_COMMAS = re.compile(r"[^,\n]*\n(?:[-+]?\d+(?:,\d+)?\n+)+")


def read_text(path: Path, keys: Keys) -> str:
    text = path.read_bytes().decode(keys.encoding or "utf-8-sig")
    if "\0" in text[:4096]:  # as UTF-16 has
        raise UnicodeError
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _rows_of_width(
    data: bytes, sep: str, width: int, others: list[pyarrow.csv.InvalidRow] | None = None
) -> pa.Table:
    """Rows of another width go to ``others``, which takes one thread. Without it they are an error."""

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        assert others is not None
        others.append(row)
        return "skip"

    is_even, types = others is None, {str(k): pa.large_string() for k in range(width)}
    # Few blocks, since each has a cost for every column.
    block_size = min(2**22 + len(data) // (4 if is_even else 1), _LARGEST_BLOCK)
    return pyarrow.csv.read_csv(
        pa.py_buffer(data),
        pyarrow.csv.ReadOptions(use_threads=is_even, block_size=block_size, column_names=[*types]),
        pyarrow.csv.ParseOptions(
            delimiter=sep,
            newlines_in_values=b'"' in data,
            ignore_empty_lines=False,
            invalid_row_handler=None if is_even else set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=types, check_utf8=False),
    )


def _widths(head: str, sep: str) -> Counter[int]:
    """How many rows there are of each width above 1."""
    wider: list[pyarrow.csv.InvalidRow] = []
    if sep in head:
        _rows_of_width(head.encode(), sep, 1, wider)
    return Counter(row.actual_columns for row in wider)


def _separator(head: str) -> str:
    """The character that splits the first rows most alike. A comma comes last, as it may be decimal."""
    if "," in head and _ONE_COLUMN_OF_DECIMAL_COMMAS.fullmatch(head):
        return ";"
    agreeing = {sep: max(_widths(head, sep).values(), default=0) for sep in "\t;|,"}
    return max(agreeing, key=agreeing.__getitem__) if any(agreeing.values()) else ","


def _split(data: bytes, sep: str, width: int) -> Sheet:
    """``width`` is that of most rows. The others, such as titles, are split apart and put back."""
    try:
        even = _rows_of_width(data, sep, width)
        return Sheet(even, np.full(len(even), width))
    except pa.ArrowInvalid:
        others: list[pyarrow.csv.InvalidRow] = []
        even = _rows_of_width(data, sep, width, others)
    lengths = np.full(len(even) + len(others), width)
    lines: dict[int, list[str]] = {}
    for row in others:
        lengths[row.number - 1] = row.actual_columns
        lines.setdefault(row.actual_columns, []).append(row.text + "\n")
    parts = {own: _rows_of_width("".join(lines[own]).encode(), sep, own, []) for own in lines}
    parts[width] = even
    joined = pa.concat_tables([parts[own] for own in sorted(parts)], promote_options="default")
    in_order = joined.take(np.argsort(np.argsort(lengths, kind="stable")))
    filled = [cells.fill_null("") if cells.null_count else cells for cells in in_order.columns]
    return Sheet(pa.table(filled, names=in_order.column_names), lengths)


def _require_closed_quotes(text: str, sep: str) -> None:
    """An unclosed quote would swallow later rows in silence."""
    edge = re.escape(sep)
    for cell in re.finditer(rf'(?m)(?:^|{edge})"(?:[^"]++|"")*+(" *(?={edge}|$))?', text):
        if cell[1] is None:
            line = text.count("\n", 0, cell.start()) + 1
            raise InputError(f"Line {line} has an unclosed quote. Close it, or set table.sep.")


def frame_from_text(text: str, keys: Keys) -> Frame:
    text = text if text.endswith("\n") else text + "\n"
    if keys.sep == " ":  # columns that are lined up have several spaces between them
        text = re.sub(r"(?m)^ +| +(?= |$)", "", text)
    first_rows = re.match(rf"(?:\n*+{_ROW}){{0,{PEEK + (keys.header_row or 0)}}}", text)
    head = re.sub(r'"[^"]*"', "quoted", first_rows[0] if first_rows else "")
    sep = keys.sep or _separator(head)
    if '"' in text:  # typed by hand, a quote may follow a space
        text = re.sub(rf'{re.escape(sep)} +"(?!")', lambda _: f'{sep}"', text)
    widths = _widths(head, sep)
    sheet = _split(text.encode(), sep, max(widths, key=widths.__getitem__, default=1))
    if '"' in text and len(sheet.lengths) != text.count("\n"):
        _require_closed_quotes(text, sep)
    return frame_from_sheet(sheet, keys, sep)


def read_delimited(path: Path, keys: Keys) -> Frame:
    return frame_from_text(read_text(path, keys), keys)
