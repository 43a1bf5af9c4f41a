"""Opening each file format."""

import contextlib
import csv
import io
import itertools
import json
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.dataset

from mixjax._engine.checks import require_size
from mixjax._errors import InputError
from mixjax._tables.entries import Frame
from mixjax._tables.header import PEEK, frame_from_sheet
from mixjax._tables.hints import refuse_other_tools
from mixjax._tables.options import ReadOptions
from mixjax._tables.workbook import read_sheet

MAX_TEXT_BYTES = 2**30
MAX_XLSX_BYTES = 2**26

_PART = re.compile(r"part[-.]\d.*\.parquet")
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
        file.seek(0)
        rows = [row for row in itertools.islice(csv.reader(file, delimiter=sep), count) if row]
        lengths = Counter(len(row) for row in rows if len(row) > 1)
        return max(lengths.values(), default=0) / max(len(rows), 1)

    return max("\t;|,", key=agreement)


def _rows(lines: Iterable[str], sep: str) -> Iterator[list[str]]:
    # Without strict, an unclosed quote would swallow every later row in silence.
    return csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=True)


def _even_rows(text: str, sep: str, width: int) -> pd.DataFrame | None:
    """``text`` by pyarrow, if each of its lines is one row of this width."""
    names, data = [str(k) for k in range(width)], text.encode()
    try:
        table = pyarrow.csv.read_csv(
            pyarrow.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**22),
            pyarrow.csv.ParseOptions(delimiter=sep, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pyarrow.large_string()), check_utf8=False
            ),
        )
    except ValueError:
        return None
    is_plain = b'"' not in data or (
        table.num_rows == data.count(b"\n", 0, -1) + 1 and b' "' not in data
    )
    return table.to_pandas().set_axis(range(width), axis=1) if is_plain else None


@_entries_of_any_length()
def _delimited(path: Path, options: ReadOptions) -> Frame:
    """The first rows may hold titles, and are split one by one. So is the rest, if it is uneven."""
    with path.open(encoding=options.encoding or "utf-8-sig") as file:
        if "\0" in file.read(4096):
            raise UnicodeError
        sep = options.sep or _separator(file, PEEK + (options.header_row or 0))
        file.seek(0)
        if options.finds_predictors:  # Stan's comments are no rows of a table
            refuse_other_tools(next((line for line in file if line[0] != "#"), "").split(",")[:1])
            file.seek(0)
        rows, text = list(itertools.islice(_rows(file, sep), PEEK)), file.read()
    rest = _even_rows(text, sep, max(map(len, rows[-2:]))) if text else None
    if rest is None:
        rows, rest = rows + list(_rows(io.StringIO(text), sep)), pd.DataFrame()
    lengths = np.array([len(row) for row in rows] + [rest.shape[1]] * len(rest), int)
    require_size(len(lengths), width := lengths.max(initial=0))
    head = pd.DataFrame([row + [""] * (width - len(row)) for row in rows], dtype="str")
    if len(rest):
        head = pd.concat(
            [head, rest.reindex(columns=head.columns, fill_value="")], ignore_index=True
        )
    frame = frame_from_sheet(head, options, lengths)
    widths = lengths[frame.row_numbers - 1]
    if len(widths) and frame.names[-1] == "" and np.mean(widths == width) <= 1 / 2:
        raise InputError(
            f"Row {frame.row_numbers[np.argmax(widths)]} has more cells than the others. Quote any "
            f"cell that holds {sep!r}, or set table.sep."
        )
    return frame


def _workbook(path: Path, options: ReadOptions) -> Frame:
    try:
        entries = read_sheet(path, options.sheet)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(
            f"{path.name} is no workbook, or is damaged. Save it again as .xlsx."
        ) from error
    return frame_from_sheet(pd.DataFrame(entries, dtype="str"), options)


def _readable(column: pd.Series) -> pd.Series:
    """Bytes, such as a hash or a picture, are a label like any other."""
    if pd.api.types.infer_dtype(column) == "bytes":
        column = column.map(
            lambda entry: entry.decode(errors="backslashreplace"), na_action="ignore"
        )
    return column.reset_index(drop=True)


def from_data_frame(data: pd.DataFrame, options: ReadOptions) -> Frame:
    """Columns keep their types. An index level that a key names is used like a column."""
    require_size(*data.shape)
    levels = [n for n in data.index.names if str(n) in options.named and n not in data.columns]
    data = data.reset_index(levels) if levels else data
    names = [
        " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name).strip()
        for name in data.columns
    ]
    columns = [_readable(column) for _, column in data.items()]
    index = _readable(pd.Series(data.index.to_flat_index(), name=data.index.name))
    return Frame(names, columns, np.arange(1, len(data) + 1), index=index)


def _parquet(path: Path, options: ReadOptions) -> Frame:
    dataset = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
    require_size(dataset.count_rows(), len(dataset.schema))
    return from_data_frame(pd.read_parquet(path), options)


def _json_lines(path: Path, options: ReadOptions) -> Frame:
    records = []
    with path.open(encoding=options.encoding or "utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                records.append((number, _json_record(number, line)))
    frame = from_data_frame(pd.DataFrame([record for _, record in records], dtype=object), options)
    frame.row_numbers = np.array([number for number, _ in records])
    return frame


def _json_record(number: int, line: str) -> dict[str, object]:
    # pandas' own JSON reader rounds some floats, and its errors do not say which line is wrong.
    try:
        pairs = json.loads(line, object_pairs_hook=tuple)
    except json.JSONDecodeError as error:
        raise InputError(f"Row {number} is not valid JSON ({error.msg}). Correct it.") from error
    if not isinstance(pairs, tuple) or len(dict(pairs)) < len(pairs):
        raise InputError(f"Row {number} must be one JSON object with no repeated key. Correct it.")
    return dict(pairs)


def _npy(path: Path, options: ReadOptions) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise OSError(f"it is not a whole array of numbers: {error}") from error


FORMATS: dict[str, tuple[Callable[[Path, ReadOptions], Frame | np.ndarray], int | None]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), (_delimited, MAX_TEXT_BYTES)),
    **dict.fromkeys((".jsonl", ".ndjson"), (_json_lines, MAX_TEXT_BYTES)),
    **dict.fromkeys((".parquet", ".pq"), (_parquet, None)),
    ".xlsx": (_workbook, MAX_XLSX_BYTES),
    ".npy": (_npy, None),
}


def is_table_folder(path: Path) -> bool:
    """Spark and Dask write one Parquet table as a folder of parts."""
    if not path.is_dir():
        return False
    names = [entry.name for entry in path.iterdir() if not entry.name.startswith(("_", "."))]
    return path.suffix.lower() in (".parquet", ".pq") or bool(
        names and all(map(_PART.fullmatch, names))
    )


def open_file(path: Path, options: ReadOptions) -> Frame | np.ndarray:
    """A ``Frame``, or the array of a ``.npy`` file."""
    if not (path.is_file() or is_table_folder(path)):
        raise InputError(f"There is no file at {path}. Check the path.")
    suffix = ".parquet" if path.is_dir() else path.suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"{path.name} has an unknown format. Save it as {', '.join(FORMATS)}.")
    reader, limit = FORMATS[suffix]
    if limit and path.stat().st_size > limit:
        raise InputError(
            f"{path.name} is over the limit of {limit // 2**20:,} MiB for its format. "
            "Save it as Parquet or .npy."
        )
    try:
        return reader(path, options)
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path.name} is not {options.encoding or 'UTF-8'} text. Set table.encoding: cp1252 for "
            "Excel's CSV on Windows, or utf-16 for its Unicode text."
        ) from error
    except csv.Error as error:
        raise InputError(
            f"{path.name} does not split into cells ({error}). Look for an unclosed quote, or set table.sep."
        ) from error
    except (OSError, EOFError, pyarrow.ArrowException) as error:
        raise InputError(f"{path.name} cannot be read ({error}). Save it again.") from error
