"""Who may write into a run's or a sweep's folder, and the work saved there."""

import contextlib
import secrets
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock

import mixjax
from mixjax._report.document import flattened
from mixjax._report.store import RESULT, Row, plain, read_json, write_json
from mixjax._report.sweeps import CLAIM, MANIFEST

_POINTS = "points"
_TEXT = ("estimator", "family")


def fresh_name(command: str) -> str:
    """A folder name that differs even between runs started in the same second."""
    return f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{command}_{secrets.token_hex(3)}"


def _require_same(path: Path, identity: Row) -> None:
    """Refuse a folder that holds results of anything else. One with no results may be reused."""
    folder, remedy = path.parent, "Nothing was changed. Use a new folder"
    other = folder / ({CLAIM, MANIFEST} - {path.name}).pop()
    if other.exists() or (not path.exists() and (folder / RESULT).exists()):
        raise ValueError(f"{folder} holds another kind of run. {remedy}.")
    if path.exists() and (any(folder.rglob(RESULT)) or any(folder.rglob(f"{_POINTS}/*.json"))):
        old, new = flattened(read_json(path)), flattened(identity)
        for key in {**new, **old}:
            if old.get(key) != new.get(key):
                change = f"{key.removeprefix('config.')} was {old.get(key)!r} and is now {new.get(key)!r}"
                raise ValueError(
                    f"{folder} holds a run with a different config: {change[:300]}. {remedy}, or "
                    "repeat the first command to resume it."
                )


@contextlib.contextmanager
def claim(path: Path, identity: Row) -> Iterator[None]:
    """Hold the folder of ``path`` for this process, and record there what it is for.

    The operating system drops the lock when a process dies, so a killed run blocks nobody.
    """
    identity = plain({"mixjax": mixjax.__version__, **identity})
    _require_same(path, identity)
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path.with_name(".lock"))
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(
            f"{path.parent} is in use by another live process. Wait for it, or use a new folder."
        ) from None
    try:
        _require_same(path, identity)  # another process may have come and gone since
        write_json(path, identity)
        yield
    finally:
        lock.release()


def point_path(folder: Path, index: int) -> Path:
    return folder / _POINTS / f"{index}.json"


def remembered(path: Path, compute: Callable[[], Any]) -> dict[str, list[Row]]:
    """A point's rows, computed only if they are not saved. Both ways return what the file holds."""
    if not path.exists():
        measured = compute()
        path.parent.mkdir(exist_ok=True)
        write_json(path, measured)
    return {
        table: [
            {k: float(v) if v == "inf" and k not in _TEXT else v for k, v in r.items()}
            for r in rows
        ]
        for table, rows in read_json(path).items()
    }
