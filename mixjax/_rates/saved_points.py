"""The finished points of a rate experiment, from which it resumes."""

import contextlib
import sys
from pathlib import Path

from mixjax._errors import InputError
from mixjax._rates.rows import PointRows
from mixjax._runs import codec
from mixjax._runs.files import POINTS


def _path(folder: Path, index: int) -> Path:
    return folder / POINTS / f"{index}.json"


def read_point(folder: Path, index: int) -> PointRows | None:
    """None if it must be computed: it has not been, or its file is damaged."""
    path = _path(folder, index)
    if not path.exists():
        return None
    with contextlib.suppress(InputError):
        rows = codec.read(PointRows, path)
        if rows.rates and rows.members:
            return rows
    print(f"Warning: {path} is damaged, so that point is computed again.", file=sys.stderr)
    return None


def write_point(folder: Path, index: int, rows: PointRows) -> PointRows:
    """Returns the rows as they were stored, so that a resumed run has the same bits."""
    path = _path(folder, index)
    path.parent.mkdir(exist_ok=True)
    codec.write(path, rows)
    return codec.read(PointRows, path)
