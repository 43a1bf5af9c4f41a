"""Writing tables, figures and pages into a folder where a user may keep files of the same names.

The folder has a record of the digest of everything that mixjax wrote there, and only such a file is replaced.
"""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from mixjax._errors import InputError
from mixjax._runs.files import MANIFEST, RESULT, write_atomically

RECORD = ".written"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _is_foreign(path: Path, known: set[str]) -> bool:
    return path.exists() and (not path.is_file() or _digest(path.read_bytes()) not in known)


def write_own(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """Write all the files, or refuse before any is written."""
    contents = {
        name: content.encode(errors="replace") if isinstance(content, str) else content
        for name, content in files.items()
    }
    record, fresh = folder / RECORD, {_digest(content) for content in contents.values()}
    if record.exists():
        known = set(record.read_text(errors="replace").split())
    elif (folder / RESULT).exists() or (folder / MANIFEST).exists():
        # Up to format 3 a run kept no record, and took these names for itself.
        taken = [folder / name for name in contents]
        known = {_digest(path.read_bytes()) for path in taken if path.is_file()}
    else:
        known = set()
    if foreign := [name for name in contents if _is_foreign(folder / name, known | fresh)]:
        raise InputError(
            f"mixjax would overwrite {', '.join(foreign)} in {folder}, which it did not write, or which "
            "has changed since. Move that away and repeat the command, or use another folder."
        )
    write_atomically(record, "".join(f"{digest}\n" for digest in sorted(known | fresh)))
    for name, content in contents.items():
        write_atomically(folder / name, content)
