"""What the launching process tells every job, beyond its config."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class JobPlan:
    """The checks before a launch fill it in, and Hydra then sends it to each worker with the task."""

    files: list[str]
    """Each FILE of the command line."""
    last_batch: int = 0
    """The number of the first job in a sweep's last batch."""
    side_by_side: int = 1
    """How many jobs may run at one time on one machine."""
    output_subdir: str | None = None
    """Where in its folder a job saves Hydra's configs, if the user asked for that."""
    earlier_jobs: dict[int, Path] = field(default_factory=dict)
    """By the number of each job that has no result yet, a finished job to check the user's code against."""
