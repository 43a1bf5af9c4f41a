"""What a sweep's folder says of its jobs."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mixjax._runs.authorship import Author, Record
from mixjax._runs.files import FAILURES
from mixjax._runs.own_files import remove_own, write_own
from mixjax._runs.settings import PLUMBING


@dataclass(frozen=True)
class Manifest:
    """What a sweep is for: each job's overrides, in the order of their numbers."""

    command: str
    file: str | list[str] | None
    jobs: list[list[str]]
    folders: list[int] | None = None
    """Each job's. A job keeps its folder when the sweep grows and its number changes."""

    def jobs_by_folder(self) -> dict[int, list[str]]:
        """Where no folders are recorded, each job's is its number."""
        return dict(zip(self.folders or range(len(self.jobs)), self.jobs, strict=True))


def own_overrides(overrides: Sequence[str]) -> list[str]:
    """Those that say what a job computes."""
    return [word for word in overrides if not word.lstrip("+").startswith((*PLUMBING, "launcher="))]


def _failure_name(number: int) -> str:
    return f"{FAILURES}/{number}.txt"


def write_failure(sweep: Path, number: int, reason: str) -> None:
    write_own(sweep, {_failure_name(number): reason})


def read_failure(sweep: Path, number: int) -> str | None:
    name = _failure_name(number)
    if not (sweep / name).is_file() or Record.of(sweep).author(name) is Author.USER:
        return None
    return (sweep / name).read_text(encoding="utf-8", errors="replace")


def forget_failures(sweep: Path, jobs: int) -> None:
    remove_own(sweep, map(_failure_name, range(jobs)))
    with contextlib.suppress(OSError):
        (sweep / FAILURES).rmdir()  # only if that left it empty
