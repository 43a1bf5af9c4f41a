"""Which wandb run is a job's, and what that run has been told, so that nothing is logged twice."""

import contextlib
import dataclasses
import json
import os
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mixjax._errors import InputError
from mixjax._runs import codec
from mixjax._runs.authorship import digest
from mixjax._runs.folders import holds_results
from mixjax._runs.result import Step
from mixjax._runs.settings import PLUMBING, plain

MEMORY = "wandb-run.json"


def _short_digest(value: object) -> str:
    return digest(json.dumps(plain(value), sort_keys=True).encode())[:16]


def config_digest(config: Mapping[str, object]) -> str:
    """A folder gives one result for each config, so this stands for the result."""
    return _short_digest({key: value for key, value in config.items() if key not in PLUMBING})


def _mark(step: Step, metric: str) -> str:
    return _short_digest([step.axes, metric, step.values[metric]])


@dataclass(frozen=True)
class Memory:
    run_id: str
    project: str
    """With its entity. Another project needs everything again."""
    logged_config: str | None = None
    """The digest of the config whose result was logged last."""
    logged_values: list[str] = field(default_factory=list)
    """A digest of each value on a curve."""

    def unlogged(self, steps: Sequence[Step]) -> list[Step]:
        logged = set(self.logged_values)
        rest = (
            Step(step.axes, {k: v for k, v in step.values.items() if _mark(step, k) not in logged})
            for step in steps
        )
        return [step for step in rest if step.values]

    def with_values(self, steps: Sequence[Step]) -> "Memory":
        marks = {*self.logged_values, *(_mark(step, key) for step in steps for key in step.values)}
        return dataclasses.replace(self, logged_values=sorted(marks))

    def after_logging(self, config: Mapping[str, object], steps: Sequence[Step]) -> "Memory":
        return dataclasses.replace(self.with_values(steps), logged_config=config_digest(config))

    def save(self, folder: Path) -> None:
        codec.write(folder / MEMORY, self)


def _saved(folder: Path) -> Memory | None:
    with contextlib.suppress(OSError, InputError):
        saved = codec.read(Memory, folder / MEMORY)
        if holds_results(folder) or not saved.logged_config:  # or else it was emptied for reuse
            return saved
    return None


def _run_id(saved: Memory | None, suffix: str | None) -> str:
    """``WANDB_RUN_ID`` names one run, so a job of a sweep adds its ``suffix``."""
    given = os.environ.get("WANDB_RUN_ID")
    if not given:
        return saved.run_id if saved else secrets.token_hex(6)
    if suffix is None:
        return given
    is_continued = saved and saved.run_id.rpartition("-")[0] == given
    return saved.run_id if saved and is_continued else f"{given}-{suffix}"


def recall(folder: Path, config: Mapping[str, object], project: str, in_sweep: bool) -> Memory:
    """That of the job in ``folder``, or a blank one if it goes to a new run."""
    saved = _saved(folder)
    suffix = _short_digest([folder.name, config_digest(config)]) if in_sweep else None
    run_id = _run_id(saved, suffix)
    if saved and (saved.run_id, saved.project) == (run_id, project):
        return saved
    return Memory(run_id, project)
