"""The finished points of a rate experiment, from which it resumes or grows."""

import contextlib
import json
import sys
from pathlib import Path

from mixjax._errors import InputError
from mixjax._rates.differences import decoded
from mixjax._rates.plan import Point
from mixjax._rates.rows import PointRows
from mixjax._runs import codec
from mixjax._runs.files import POINTS
from mixjax._runs.runtime import Runtime


def _path(folder: Path, point: Point) -> Path:
    return folder / POINTS / f"{point.family_number}_{point.n}.json"


def _decode(content: bytes, path: Path) -> PointRows | None:
    with contextlib.suppress(InputError, ValueError):
        rows = codec.decode(PointRows, json.loads(content), path)
        parts = rows.by_estimator.values()
        sizes = {len(values) for values in decoded(rows.values).values()}
        if parts and all(own.rates and sizes <= {own.rates[0]["replicates"]} for own in parts):
            return rows
    return None


def read_point(folder: Path, point: Point, runtime: Runtime) -> PointRows:
    """What the main process has of it. That is nothing if its file is damaged."""
    path = _path(folder, point)
    is_saved = runtime.is_main and path.exists()
    rows = _decode(runtime.broadcast(path.read_bytes() if is_saved else b""), path)
    if is_saved and rows is None:
        print(f"Warning: {path} is damaged, so that point is computed again.", file=sys.stderr)
    return rows or PointRows()


def write_point(folder: Path, point: Point, rows: PointRows) -> PointRows:
    """Returns the rows as they were stored, so that a resumed run has the same bits."""
    path = _path(folder, point)
    codec.write(path, rows, folder)
    return codec.read(PointRows, path)
