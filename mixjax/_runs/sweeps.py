"""What a sweep's folder says of its jobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mixjax._runs.files import FAILURES
from mixjax._runs.settings import PLUMBING


@dataclass(frozen=True)
class Manifest:
    """What a sweep is for: each job's overrides, in the order of their numbers."""

    command: str
    file: str | list[str] | None
    jobs: list[list[str]]
    folders: list[int] | None = None
    """Each job's. A job keeps its folder when the sweep grows and its number changes."""


def own_overrides(overrides: Sequence[str]) -> list[str]:
    """Those that say what a job computes."""
    return [word for word in overrides if not word.lstrip("+").startswith((*PLUMBING, "launcher="))]


def failure_path(sweep: Path, number: int) -> Path:
    return sweep / FAILURES / f"{number}.txt"
