"""Who may write into a run's or a sweep's folder."""

import contextlib
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

import mixjax
from mixjax._errors import InputError
from mixjax._runs.codec import read
from mixjax._runs.files import CLAIM, MANIFEST, POINTS, RESULT, as_json
from mixjax._runs.locks import locked
from mixjax._runs.own_files import require_writable, write_own
from mixjax._runs.settings import flattened, plain_dict

MayDiffer: TypeAlias = Callable[[str, Mapping[str, object], Mapping[str, object]], bool]
"""Whether a dotted key may change, given the old claim and the new one."""


def fresh_name(command: str) -> str:
    """A folder name that differs even between runs started in the same second."""
    return f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{command}_{secrets.token_hex(3)}"


def first_change(
    old: Mapping[str, object], new: Mapping[str, object], may_differ: MayDiffer
) -> str | None:
    """In words, the first that is not allowed."""
    for key in {**new, **old}:
        if old.get(key) != new.get(key) and not may_differ(key, old, new):
            name = key.removeprefix("config.")
            return f"{name} was {old.get(key)!r} and is now {new.get(key)!r}"[:300]
    return None


def changed_config(folder: Path, change: str) -> InputError:
    return InputError(
        f"{folder} holds a run with a different config: {change}. Nothing was changed. Use a new folder, or "
        "repeat the last command to resume it. To add jobs, or for rates n, estimators or metrics, list "
        "the earlier ones too."
    )


def holds_results(folder: Path) -> bool:
    return any(folder.rglob(RESULT)) or any(folder.rglob(f"{POINTS}/*.json"))


def _require_same(path: Path, identity: Mapping[str, object], may_differ: MayDiffer) -> None:
    """Refuse a folder that holds results of anything else. One with no results may be reused."""
    folder, remedy = path.parent, "Nothing was changed. Use a new folder"
    other = folder / ({CLAIM, MANIFEST} - {path.name}).pop()
    if other.exists() or (not path.exists() and (folder / RESULT).exists()):
        name = other.name if other.exists() else RESULT
        raise InputError(f"{folder} holds another kind of run: it has a {name} file. {remedy}.")
    if not path.exists() and (point := next(folder.glob(f"{POINTS}/[0-9]*_[0-9]*.json"), None)):
        raise InputError(
            f"{folder} has no {path.name} to say what {point.relative_to(folder)} belongs to. "
            f"{remedy}, or move that file away."
        )
    if path.exists() and holds_results(folder):
        old, new = {}, flattened(identity)
        with contextlib.suppress(InputError):
            old = flattened(read(dict, path))
        if "mixjax" not in old:
            raise InputError(
                f"{path} is damaged, so nothing says what the results beside it belong to. {remedy}, "
                "or restore that file."
            )
        if old.get("mixjax") != new["mixjax"]:
            raise InputError(
                f"{folder} holds a run of mixjax {old.get('mixjax')}, which only that release can resume. "
                f"{remedy}. `mixjax report` and mixjax.load still open what finished there."
            )
        if change := first_change(old, new, may_differ):
            raise changed_config(folder, change)


@contextlib.contextmanager
def claim(
    path: Path,
    identity: Mapping[str, object],
    may_differ: MayDiffer,
    beside: Mapping[str, str] = {},
    check_folder: Callable[[Path], None] | None = None,
) -> Iterator[None]:
    """Hold the folder of ``path`` for this process, and record there what it is for.

    ``beside`` has further files that describe the run, by name. ``check_folder`` may refuse what is there.
    """
    identity = plain_dict({"mixjax": mixjax.__version__, **identity})
    files = {path.name: as_json(identity), **beside}
    _require_same(path, identity, may_differ)
    require_writable(path.parent, files)
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path.parent):
        _require_same(path, identity, may_differ)  # another process may have come and gone since
        if check_folder:
            check_folder(path.parent)
        write_own(path.parent, files)
        yield
