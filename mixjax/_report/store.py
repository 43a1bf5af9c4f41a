"""The files of a run folder. Each is written whole or not at all."""

import csv
import importlib.metadata
import io
import json
import math
import os
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import mixjax

FORMAT = 1
RESULT = "result.json"

Row = dict[str, Any]


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace ``path``, so that a kill or a full disk leaves the old file or the new one."""
    draft = path.with_name(f".{path.name}.partial")
    try:
        with draft.open("wb") as file:
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from error


def plain(value: Any) -> Any:
    """``value`` in the types of strict JSON: infinity is "inf", and NaN is null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def number(value: Any) -> float:
    """A stored number as a float, with NaN for null."""
    return math.nan if value is None else float(value)


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(plain(value), indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(
            f"{path} is damaged ({error}). Restore it, or run the job again."
        ) from error


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: Any) -> Any:
        return (
            f"'{cell}"
            if isinstance(cell, str) and cell.lstrip(" ")[:1] in set("=+-@\t\r")
            else cell
        )

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows(
        [[inert(cell) for cell in row] for row in [rows[0], *(r.values() for r in rows)]]
    )
    write_atomically(path, text.getvalue())


def write_result(folder: Path, result: Row, tables: Mapping[str, Sequence[Row]]) -> None:
    """Write the CSV tables and then ``result.json``, whose presence means that the run finished."""
    for name, rows in tables.items():
        if rows:
            write_csv(folder / f"{name}.csv", rows)
    versions = {name: importlib.metadata.version(name) for name in ("jax", "jaxlib", "numpy")}
    versions = {"mixjax": mixjax.__version__, "python": platform.python_version(), **versions}
    write_json(folder / RESULT, {"format": FORMAT, **result, "versions": versions})


def read_result(folder: Path) -> Row:
    """A stored result. Migrations from older formats belong here."""
    result = read_json(folder / RESULT)
    found = result.get("format") if isinstance(result, dict) else None
    if found != FORMAT or "command" not in result:
        raise ValueError(
            f"{folder / RESULT} is not a mixjax result of format {FORMAT} (its format is {found!r}). "
            "If a newer mixjax wrote it, upgrade."
        )
    return result
