"""The parts of wandb runs that lie on disk and have not been uploaded.

A job adds a part, in a folder of its own, each time that it continues its run.
"""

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


def keep_for_syncing(part: Path) -> None:
    """``wandb sync`` goes by a folder's name, and takes any but an offline one to be uploaded."""
    if not part.name.startswith(_OFFLINE):
        part.rename(part.with_name(f"{_OFFLINE}{part.name}"))


def upload(parts: list[Path], seconds: float) -> None:
    """Raises if that takes longer than ``seconds``, unless those are 0."""
    command = [sys.executable, "-P", "-m", "wandb", "sync", *map(str, parts)]
    quiet = subprocess.DEVNULL
    try:
        subprocess.run(command, stdin=quiet, stdout=quiet, stderr=quiet, timeout=seconds or None)
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"earlier parts of the run took over {seconds:g} s to upload") from None


def sync_command(home: Path) -> str | None:
    """The command that uploads the parts under ``home``, if there are any."""
    if not unsent(home):
        return None
    return f"wandb sync {shlex.quote(str(home / 'wandb'))}/{_OFFLINE}run-*"
