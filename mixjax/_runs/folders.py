"""Who may write into a run's or a sweep's folder."""

import contextlib
import secrets
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import mixjax
from mixjax._errors import InputError
from mixjax._runs.codec import read
from mixjax._runs.files import CLAIM, MANIFEST, POINTS, RESULT, write_json
from mixjax._runs.locks import locked
from mixjax._runs.own_files import RECORD
from mixjax._runs.settings import flattened, plain_dict


def fresh_name(command: str) -> str:
    """A folder name that differs even between runs started in the same second."""
    return f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{command}_{secrets.token_hex(3)}"


def _require_same(path: Path, identity: Mapping[str, object]) -> None:
    """Refuse a folder that holds results of anything else. One with no results may be reused."""
    folder, remedy = path.parent, "Nothing was changed. Use a new folder"
    other = folder / ({CLAIM, MANIFEST} - {path.name}).pop()
    if other.exists() or (not path.exists() and (folder / RESULT).exists()):
        raise InputError(f"{folder} holds another kind of run. {remedy}.")
    if path.exists() and (any(folder.rglob(RESULT)) or any(folder.rglob(f"{POINTS}/*.json"))):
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
        for key in {**new, **old}:
            if old.get(key) != new.get(key):
                change = f"{key.removeprefix('config.')} was {old.get(key)!r} and is now {new.get(key)!r}"
                raise InputError(
                    f"{folder} holds a run with a different config: {change[:300]}. {remedy}, or "
                    "repeat the first command to resume it."
                )


@contextlib.contextmanager
def claim(path: Path, identity: Mapping[str, object]) -> Iterator[None]:
    """Hold the folder of ``path`` for this process, and record there what it is for."""
    identity = plain_dict({"mixjax": mixjax.__version__, **identity})
    _require_same(path, identity)
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path.parent):
        _require_same(path, identity)  # another process may have come and gone since
        (path.parent / RECORD).touch()  # so that no file here is taken for an older release's
        write_json(path, identity)
        yield
