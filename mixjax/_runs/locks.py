"""Keeping a second live process out of a folder, and never a dead one's successor."""

import contextlib
import errno
import os
import socket
from collections.abc import Iterator
from pathlib import Path

import filelock

from mixjax._errors import InputError
from mixjax._runs.own_files import require_form, temporary_note

LEASE_SECONDS = 30

_LOCK, _LEASE, _OWNER = ".lock", ".lease", ".owner"
_FORMS = {_LOCK: "", _LEASE: r"(?s)(filelock/\d+\n.*)?", _OWNER: r"process \d+ on \S*"}
"""What each of those files holds, if it is a lock's."""
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


class InUse(InputError):
    """Another live process holds the folder."""


def _acquire(folder: Path) -> filelock.BaseFileLock:
    lock: filelock.BaseFileLock = filelock.FileLock(folder / _LOCK, fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        # Some Lustre and NFS mounts. A marker then counts only for as long as its owner renews it.
        lock = filelock.SoftFileLease(folder / _LEASE, lease_duration=LEASE_SECONDS)
        lock.acquire(timeout=1.5 * LEASE_SECONDS)
    return lock


def _owner(folder: Path) -> str:
    try:
        return f" ({(folder / _OWNER).read_text(encoding='utf-8')})"
    except OSError:  # it has only just taken the lock, or is letting go of it
        return ""


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    for name, form in _FORMS.items():
        require_form(folder / name, form)
    try:
        lock = _acquire(folder)
    except filelock.Timeout:
        raise InUse(
            f"{folder} is in use by another live process{_owner(folder)}. Wait for it, end it, or "
            "use a new folder."
        ) from None
    owner = f"process {os.getpid()} on {socket.gethostname()}"
    try:
        with temporary_note(folder / _OWNER, owner, _FORMS[_OWNER]):
            yield
    finally:
        lock.release()
