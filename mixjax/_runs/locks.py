"""Keeping a second live process out of a folder, and never a dead one's successor."""

import contextlib
import errno
import os
import socket
from collections.abc import Iterator
from pathlib import Path

import filelock

from mixjax._errors import InputError
from mixjax._runs.files import write_atomically

LEASE_SECONDS = 30

_OWNER = ".owner"
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


class InUse(InputError):
    """Another live process holds the folder."""


def _acquire(folder: Path) -> filelock.BaseFileLock:
    lock: filelock.BaseFileLock = filelock.FileLock(folder / ".lock", fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        # Some Lustre and NFS mounts. A marker then counts only for as long as its owner renews it.
        lock = filelock.SoftFileLease(folder / ".lease", lease_duration=LEASE_SECONDS)
        lock.acquire(timeout=1.5 * LEASE_SECONDS)
    return lock


def _owner(folder: Path) -> str:
    try:
        return f" ({(folder / _OWNER).read_text(encoding='utf-8')})"
    except OSError:  # it has only just taken the lock, or is letting go of it
        return ""


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    try:
        lock = _acquire(folder)
    except filelock.Timeout:
        raise InUse(
            f"{folder} is in use by another live process{_owner(folder)}. Wait for it, end it, or "
            "use a new folder."
        ) from None
    try:
        write_atomically(folder / _OWNER, f"process {os.getpid()} on {socket.gethostname()}")
        yield
    finally:
        (folder / _OWNER).unlink(missing_ok=True)
        lock.release()
