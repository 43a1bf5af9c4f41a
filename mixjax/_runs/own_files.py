"""The one place that replaces or deletes a file in an output folder, where a user may keep files too.

A file is replaced or deleted only if the folder's record shows that mixjax wrote it, and that it has
not changed since. Any other file is refused. Where a refusal would leave a folder unusable, because
it is older than the record or a saved file is damaged, the file is first copied to ``replaced/``.
"""

import contextlib
import os
import re
import secrets
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from mixjax._errors import InputError, listing
from mixjax._runs.authorship import RECORD, Author, Record, digest

REPLACED = "replaced"


@contextlib.contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """An error such as a full disk does not name its file by itself."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def _store(path: Path, content: bytes, mode: str) -> None:
    with path.open(mode) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _write_atomically(path: Path, content: bytes) -> None:
    """Replace ``path``, so that a kill or a full disk leaves the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(8)}.partial")
    with _blaming(path):
        try:
            _store(draft, content, "xb")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _refusal(folder: Path, names: Iterable[str]) -> InputError:
    return InputError(
        f"mixjax would overwrite {listing(names)} in {folder}, which it did not write, or which "
        "has changed since. Move that away and repeat the command, or use another folder."
    )


def _copy_name(path: Path) -> str:
    """It differs for each content, and is never the name of a file that mixjax reads."""
    return f"{REPLACED}/{path.stem}.{digest(path.read_bytes())[:8]}{path.suffix}"


def _in_the_way(record: Record, name: str) -> str | None:
    """A file that stands where ``name`` needs a folder."""
    for parent in Path(name).parents[:-1]:
        if os.path.lexists(record.folder / parent) and not (record.folder / parent).is_dir():
            return str(parent)
    return None


def _has_content(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def _to_copy(record: Record, contents: Mapping[str, bytes], repair: bool) -> list[str]:
    """The files to copy before ``contents`` is written. Refuses if any other would be lost."""
    doubtful, foreign = [], [] if record.is_ours else [RECORD]
    for name, content in contents.items():
        if obstacle := _in_the_way(record, name):
            foreign.append(obstacle)
        elif not _has_content(record.folder / name, content):
            author = record.author(name)
            if author is Author.UNKNOWN or (repair and author is Author.BOTH):
                doubtful.append(name)
            elif author in (Author.USER, Author.BOTH):
                foreign.append(name)
    if foreign:
        raise _refusal(record.folder, dict.fromkeys(foreign))
    return doubtful


def _keep_copies(folder: Path, names: list[str]) -> None:
    if names:
        write_own(folder, {_copy_name(folder / n): (folder / n).read_bytes() for n in names})
        print(
            f"Note: nothing shows that {listing(names)} in {folder} is as mixjax wrote it, so it "
            f"is kept in {folder / REPLACED}.",
            file=sys.stderr,
        )


def _encoded(files: Mapping[str, str | bytes]) -> dict[str, bytes]:
    return {
        name: content.encode(errors="replace") if isinstance(content, str) else content
        for name, content in files.items()
    }


def require_writable(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """Refuse as ``write_own`` would, and write nothing."""
    _to_copy(Record.of(folder), _encoded(files), repair=False)


def write_own(folder: Path, files: Mapping[str, str | bytes], *, repair: bool = False) -> None:
    """Write all the files in their order, or refuse before any is written.

    With ``repair``, a file that mixjax wrote and that has changed since is taken to be damaged.
    """
    record, contents = Record.of(folder), _encoded(files)
    _keep_copies(folder, _to_copy(record, contents, repair))
    if not (folder / RECORD).exists():
        _write_atomically(folder / RECORD, record.heading())
    # The record comes first, so that a kill leaves no file of ours that it lacks. It is only ever
    # appended to, since the jobs of a sweep share it.
    if lines := record.new_lines(contents):
        with _blaming(folder / RECORD):
            _store(folder / RECORD, lines, "ab")
    for name, content in contents.items():
        if not _has_content(folder / name, content):
            _write_atomically(folder / name, content)


def remove_own(folder: Path, names: Iterable[str]) -> None:
    """Delete those that are mixjax's, and leave the others."""
    record = Record.of(folder)
    authors = {name: record.author(name) for name in names}
    _keep_copies(folder, [name for name, author in authors.items() if author is Author.UNKNOWN])
    for name, author in authors.items():
        if author in (Author.MIXJAX, Author.UNKNOWN):
            (folder / name).unlink(missing_ok=True)


def require_form(path: Path, form: str) -> None:
    """For the files of a lock, which no record lists. Theirs is text that matches the pattern ``form``."""
    with contextlib.suppress(FileNotFoundError):  # its owner may delete it at any moment
        if path.is_symlink() or path.is_dir() or not re.fullmatch(form.encode(), path.read_bytes()):
            raise _refusal(path.parent, [path.name])


@contextlib.contextmanager
def temporary_note(path: Path, text: str, form: str) -> Iterator[None]:
    """A file that lasts as long as the block. It replaces only one of the same ``form``."""
    require_form(path, form)
    _write_atomically(path, text.encode(errors="replace"))
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
