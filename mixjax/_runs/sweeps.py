"""What a sweep's folder says of its jobs."""

from dataclasses import dataclass
from pathlib import Path

from mixjax._runs.files import FAILURES


@dataclass(frozen=True)
class Manifest:
    """What a sweep is for: each job's overrides, in the order of their numbers."""

    command: str
    file: str | list[str] | None
    jobs: list[list[str]]


def failure_path(sweep: Path, number: int) -> Path:
    return sweep / FAILURES / f"{number}.txt"
