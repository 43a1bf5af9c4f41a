"""What each command hands to the job runner, and the pieces that commands share."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from mixjax._report.store import Row
from mixjax._report.tracking import Tracker
from mixjax._tables.read import LossTable, read_table

Outcome = tuple[Row, dict[str, Sequence[Row]]]
"""The body of ``result.json``, and the CSV tables by name."""


class Work(NamedTuple):
    """A command whose input has been checked."""

    inputs: Row
    """Fingerprints of the files and code that the result depends on, beyond its config."""
    compute: Callable[[Path, "Progress"], Outcome]
    steps: int


class Progress:
    """A progress bar that wandb follows too."""

    def __init__(self, steps: int, tracker: Tracker, visible: bool) -> None:
        self.tracker, self.steps, self.done = tracker, steps, 0
        self.bar = tqdm(
            total=steps,
            disable=not visible,
            leave=False,
            mininterval=0.2 if sys.stderr.isatty() else 5,
            bar_format="{l_bar}{bar}| {elapsed}{postfix}",
        )

    def advance(self, steps: int = 1, doing: str | None = None) -> None:
        before, self.done = self.done, self.done + steps
        if doing:
            self.bar.set_postfix_str(doing)
        self.bar.update(steps)
        if 20 * before // self.steps != 20 * self.done // self.steps:
            self.tracker.progress(self.done / self.steps)


def load_table(options: Row, dtype: np.dtype) -> tuple[LossTable, np.ndarray]:
    """The table at ``table.path``, and its losses in the job's precision."""
    table = read_table(options["path"], **{k: v for k, v in options.items() if k != "path"})
    try:
        with np.errstate(over="raise"):
            return table, table.losses.astype(dtype, copy=False)
    except FloatingPointError:
        raise ValueError("The table overflows float32. Use precision=float64.") from None


def refuse_unused_table_keys(options: dict[str, Any], remedy: str) -> None:
    """A ``table.*`` key with no table would otherwise be ignored in silence."""
    for key, value in options.items():
        if value not in (None, False, "error"):
            raise ValueError(f"table.{key} is set, but no table is read. {remedy}")
