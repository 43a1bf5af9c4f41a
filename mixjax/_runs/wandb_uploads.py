"""The parts of wandb runs that lie on disk and have not been uploaded.

A job adds a part, in a folder of its own, each time that it continues its run.
"""

import contextlib
import glob
import shlex
import subprocess
import sys
from pathlib import Path

_OFFLINE = "offline-"


def unsent(home: Path, run_id: str | None = None) -> list[Path]:
    """The folders of the parts under ``home``: those of one run, or of all."""
    name = glob.escape(run_id) if run_id else "*"
    logs = sorted((home / "wandb").glob(f"{_OFFLINE}run-*/run-{name}.wandb"))
    return [log.parent for log in logs if not log.with_name(f"{log.name}.synced").exists()]


def place_while_open(home: Path) -> Path:
    """Where an offline part starts. One that a kill cuts short would make ``wandb sync`` fail."""
    return home / "wandb" / "open"


def keep_for_syncing(part: Path, home: Path) -> None:
    """Move a closed part to where it is synced from. wandb skips one whose name says it was online."""
    name = _OFFLINE + part.name.removeprefix(_OFFLINE)
    while (home / "wandb" / name).exists():  # a name has the time only to the second
        name += "-1"
    part.rename(home / "wandb" / name)


def upload(home: Path, run_id: str, seconds: float) -> None:
    """Upload a run's parts, or raise. ``seconds`` limits the wait, unless it is 0."""
    if parts := unsent(home, run_id):
        command = [sys.executable, "-P", "-m", "wandb", "sync", *map(str, parts)]
        quiet = subprocess.DEVNULL
        with contextlib.suppress(subprocess.TimeoutExpired):
            subprocess.run(
                command, stdin=quiet, stdout=quiet, stderr=quiet, timeout=seconds or None
            )
    if unsent(home, run_id):
        raise ConnectionError("an earlier part of the run could not be uploaded")


def sync_command(home: Path) -> str | None:
    """The command that uploads the parts under ``home``, if there are any."""
    if not unsent(home):
        return None
    return f"wandb sync {shlex.quote(str(home / 'wandb'))}/{_OFFLINE}run-*"
