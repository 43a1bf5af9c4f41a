"""What every result says about where it came from."""

import functools
import importlib.metadata
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NotRequired, TypeAlias

import mixjax
from mixjax._records.rows import TypedDict
from mixjax._records.settings import PLUMBING, Json, Settings, flattened

FORMAT = 3

Tables: TypeAlias = dict[str, Sequence[Mapping[str, object]]]
"""The rows of each CSV file, by its name."""


class Device(TypedDict):
    platform: str
    kind: str
    count: int
    precision: NotRequired[str]


@dataclass(frozen=True)
class Job:
    """A run's place in its sweep."""

    number: int
    overrides: list[str]


@functools.cache
def _versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in ("jax", "jaxlib", "numpy")}
    return {"mixjax": mixjax.__version__, "python": platform.python_version(), **libraries}


@dataclass(frozen=True, kw_only=True)
class Run:
    """The keys that every ``result.json`` has."""

    format: int = FORMAT
    command: str
    config: dict[str, Json]
    device: Device
    job: Job | None = None
    versions: dict[str, str] = field(default_factory=_versions)

    def __post_init__(self) -> None:
        for name in ("config", "device", "versions"):
            object.__setattr__(self, name, Settings(getattr(self, name)))


def differences(runs: Sequence[Run], ignored: tuple[str, ...] = ()) -> list[dict[str, object]]:
    """For each run, the settings in which it differs from the others, by dotted key."""
    configs = [flattened(run.config) for run in runs]
    keys = dict.fromkeys(key for config in configs for key in config)
    swept = [
        key
        for key in keys
        if key not in ignored
        and key.partition(".")[0] not in PLUMBING
        and len({repr(config[key]) for config in configs if key in config}) > 1
    ]
    return [{key: config[key] for key in swept if key in config} for config in configs]


def labels(runs: Sequence[Run], ignored: tuple[str, ...] = ()) -> list[str]:
    """Each run's ``differences`` as text."""
    return [
        " ".join(f"{key.removeprefix('problem.')}={value}" for key, value in own.items())
        for own in differences(runs, ignored)
    ]
