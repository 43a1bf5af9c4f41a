"""Who wrote a file in an output folder, by the folder's record of what mixjax wrote there."""

import contextlib
import enum
import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mixjax._runs.files import CLAIM, MANIFEST, RESULT

RECORD = "mixjax-files.txt"
"""It is not hidden, so that it stays with the files when they are copied."""

_HEADING = "# The SHA-256 of each file that mixjax has written here. It replaces no others."
_INCOMPLETE = "# This folder is older than its record."

_FORMER_RECORD = ".written"
"""Release 0.3 kept the digests of some kinds of file there, without their names."""
_FORMERLY_RECORDED = (".csv", ".tex", ".png", ".pdf", ".html")


class Author(enum.Enum):
    NOBODY = enum.auto()
    """There is no such file."""
    MIXJAX = enum.auto()
    USER = enum.auto()
    BOTH = enum.auto()
    """mixjax wrote it, and it has changed since."""
    UNKNOWN = enum.auto()
    """It may have been written when the folder had no record."""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def _describes_a_run(path: Path) -> bool:
    """Other programs use these names too."""
    with contextlib.suppress(ValueError):
        keys = json.loads(_text(path))
        return isinstance(keys, dict) and "command" in keys and bool({"mixjax", "format"} & {*keys})
    return False


@dataclass(frozen=True)
class Record:
    folder: Path
    digests: dict[str, set[str]]
    """Of every content that each name has been given."""
    is_complete: bool
    is_ours: bool = True
    """False if a user's file has the record's own name."""

    @classmethod
    def of(cls, folder: Path) -> "Record":
        if not os.path.lexists(folder / RECORD):
            is_older = any(_describes_a_run(folder / name) for name in (CLAIM, MANIFEST, RESULT))
            return cls(folder, {}, is_complete=not is_older)
        lines = _text(folder / RECORD).splitlines()
        digests: dict[str, set[str]] = {}
        for line in lines:
            content, _, name = line.partition("  ")
            digests.setdefault(name, set()).add(content)
        return cls(folder, digests, _INCOMPLETE not in lines, is_ours=lines[:1] == [_HEADING])

    def author(self, name: str) -> Author:
        path, former = self.folder / name, self.folder / _FORMER_RECORD
        if not os.path.lexists(path):
            return Author.NOBODY
        if path.is_symlink() or not path.is_file():
            return Author.USER
        content = digest(path.read_bytes())
        if content in self.digests.get(name, ()) or content in _text(former).split():
            return Author.MIXJAX
        if name in self.digests:
            return Author.BOTH
        if self.is_complete or (former.exists() and path.suffix in _FORMERLY_RECORDED):
            return Author.USER
        # A paper may include a LaTeX file from where it lies, so a copy elsewhere would not do.
        return Author.USER if path.suffix == ".tex" else Author.UNKNOWN

    def heading(self) -> bytes:
        """What a new record starts with."""
        return (_HEADING if self.is_complete else f"{_HEADING}\n{_INCOMPLETE}").encode()

    def new_lines(self, contents: Mapping[str, bytes]) -> bytes:
        """Each starts with its line break, so that one which a full disk cut short spoils no other."""
        pairs = ((digest(content), name) for name, content in contents.items())
        lines = [f"\n{new}  {name}" for new, name in pairs if new not in self.digests.get(name, ())]
        return "".join(lines).encode(errors="replace")
