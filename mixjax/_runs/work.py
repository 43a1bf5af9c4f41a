"""What each command hands to the job runner."""

import hashlib
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import xxhash
from tqdm import tqdm

from mixjax._runs.result import Result
from mixjax._runs.tracker import Tracker
from mixjax._tables.several import files_of


class Work(NamedTuple):
    """A command whose input has been checked."""

    inputs: dict[str, object]
    """Fingerprints of the files and code that the result depends on, beyond its config."""
    compute: Callable[[Path, "Progress"], Result | None]
    """It may return None on a process that only lends its devices."""
    steps: int
    check_folder: Callable[[Path], None] | None = None
    """Refuses a folder whose saved work came from other code. It writes nothing."""
    unused_settings: Sequence[str] = ()
    """Config keys, or groups of them, that it will not read."""


def _digest(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def fingerprints(tables: str | list[str] | None) -> dict[str, object]:
    paths = files_of([tables] if isinstance(tables, str) else tables or [])
    files = [part for path in paths for part in sorted(path.rglob("*")) or [path] if part.is_file()]
    return {"table file": " ".join(map(_digest, files)) or None}


class Progress:
    """A progress bar that wandb follows too."""

    def __init__(self, steps: int, tracker: Tracker, visible: bool) -> None:
        self.tracker, self.steps, self.done = tracker, steps, 0.0
        self.bar = tqdm(
            total=steps,
            disable=not visible,
            leave=False,
            smoothing=0,  # the time left is from the mean speed, since batches end in bursts
            delay=0 if sys.stderr.isatty() else 5,  # a log needs no bar for a quick run
            mininterval=0.2 if sys.stderr.isatty() else 5,
            bar_format="{l_bar}{bar}| {elapsed}, about {remaining} left{postfix}",
        )

    def advance(self, steps: float = 1, doing: str | None = None) -> None:
        before, self.done = self.done, min(self.done + steps, self.steps)  # shares round
        if doing:
            self.bar.set_postfix_str(doing, refresh=sys.stderr.isatty())
        self.bar.update(self.done - before)
        if 20 * before // self.steps != 20 * self.done // self.steps:
            self.tracker.progress(self.done / self.steps)
