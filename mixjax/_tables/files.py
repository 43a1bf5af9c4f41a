"""Opening each file format."""

import contextlib
import csv
import itertools
import json
import math
import re
import threading
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow.dataset

from mixjax._errors import InputError
from mixjax._tables.entries import Frame, require_size
from mixjax._tables.header import PEEK, frame_from_entries
from mixjax._tables.options import ReadOptions
from mixjax._tables.shapes import refuse_statistics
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


@_entries_of_any_length()
def _delimited(path: Path, options: ReadOptions) -> Frame:
    # The csv module keeps each row's length, which pandas hides, and is twice as fast on wide text.
    with path.open(encoding=options.encoding or "utf-8-sig", newline="") as file:
        if "\0" in file.read(4096):
            raise UnicodeError
        sep = options.sep or _separator(file, PEEK + (options.header_row or 0))
        file.seek(0)
        if options.finds_predictors:  # Stan's comments are no rows of a table
            refuse_statistics(next((line for line in file if line[0] != "#"), "").split(",")[:1])
            file.seek(0)
        # Without strict, an unclosed quote would swallow every later row in silence.
        rows = list(csv.reader(file, delimiter=sep, skipinitialspace=True, strict=True))
    lengths = [len(row) for row in rows]
    require_size(len(rows), width := max(lengths, default=0))
    entries = np.full((len(rows), width), "", object, order="F")
    for index, row in enumerate(rows):
        entries[index, : len(row)] = row
    frame = frame_from_entries(entries, options, lengths)
    widths = [lengths[number - 1] for number in frame.row_numbers]
    if widths and frame.names[-1] == "" and widths.count(width) <= len(widths) / 2:
        raise InputError(
            f"Row {frame.row_numbers[np.argmax(widths)]} has more cells than the others. Quote any "
            f"cell that holds {sep!r}, or set table.sep."
        )
    return frame


def _workbook(path: Path, options: ReadOptions) -> Frame:
    return frame_from_entries(read_sheet(path, options.sheet), options)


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
        shape = np.lib.format.open_memmap(path, mode="r").shape
    except ValueError as error:
        raise OSError(f"it is not a whole array of numbers: {error}") from error
    require_size(math.prod(shape[:1]), math.prod(shape[1:]))
    return np.load(path)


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
    except (OSError, EOFError, zipfile.BadZipFile, pyarrow.ArrowException) as error:
        raise InputError(f"{path.name} cannot be read ({error}). Save it again.") from error
