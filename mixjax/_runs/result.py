"""What every result says about where it came from, and what every result can do."""

import abc
import functools
import importlib.metadata
import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NotRequired, Self, TypeAlias

import mixjax
from mixjax._errors import InputError
from mixjax._runs.document import Document, Overview, Tables
from mixjax._runs.settings import Json, Settings
from mixjax._runs.typed_dict import TypedDict

if TYPE_CHECKING:
    import wandb

    from mixjax._runs.panels import Sections

FORMAT = 5

Unchecked: TypeAlias = dict[str, Any]
"""JSON as it was read. The codec checks it after the migration."""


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


class Step(NamedTuple):
    """The values of some of wandb's curves at one place on their axes."""

    axes: dict[str, object]
    values: dict[str, object]


@functools.cache
def _versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in ("jax", "jaxlib", "numpy")}
    return {"mixjax": mixjax.__version__, "python": platform.python_version(), **libraries}


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(abc.ABC):
    """A command's result. Its fields are the keys of ``result.json``.

    ``str`` gives the verdict, a notebook shows it, and ``save`` writes a run folder. The private methods
    lead to the command's other files. They import those only when called, so that opening a result loads
    no JAX, and computing one loads no Matplotlib or wandb.
    """

    format: int = FORMAT
    command: str
    config: dict[str, Json]
    device: Device
    job: Job | None = None
    versions: dict[str, str] = field(default_factory=_versions)

    def __post_init__(self) -> None:
        for name in ("config", "device", "versions"):
            object.__setattr__(self, name, Settings(getattr(self, name)))

    def __str__(self) -> str:
        from mixjax._runs.terminal import as_text

        return as_text(self._document())

    def _repr_html_(self) -> str:
        from mixjax._runs.page import as_notebook_html

        return as_notebook_html(self._document())

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write a run folder like the command's, and return the path of its report."""
        from mixjax._runs.publish import publish, write_result

        folder = Path(folder)
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(
                f"{folder} is not empty. Save to a new folder, so that nothing is lost."
            )
        folder.mkdir(parents=True, exist_ok=True)
        write_result(folder, self)
        return publish(self, self._document(), folder)

    @abc.abstractmethod
    def _tables(self) -> Tables:
        """The CSV files of its run folder."""

    def _texts(self) -> dict[str, str]:
        """Further files that go beside its page, by name."""
        return {}

    @abc.abstractmethod
    def _document(self) -> "Document":
        """Its report, for the terminal and for HTML."""

    @abc.abstractmethod
    def _log(self, run: "wandb.Run") -> None:
        """Log its metrics."""

    def _steps(self) -> list[Step]:
        """Its curves, if they can grow. A run that is continued gets only the values that it lacks."""
        return []

    @classmethod
    @abc.abstractmethod
    def _overview(cls, runs: Sequence[Self]) -> "Overview":
        """The command's part of the report on a sweep."""

    @classmethod
    def _may_differ(
        cls, folder: Path, key: str, old: Mapping[str, object], new: Mapping[str, object]
    ) -> bool:
        """Whether a folder that has the ``old`` config takes the ``new`` value of this dotted key."""
        return False

    @classmethod
    def _joined(cls, runs: Sequence[Self]) -> "Result | None":
        """Several runs as one result, if the command has such a thing."""
        return None

    @classmethod
    def _dashboard(cls) -> "Sections":
        """The command's part of the wandb workspace."""
        return {}

    @classmethod
    def _migrate(cls, stored: Unchecked, folder: Path) -> None:
        """Rewrite ``stored`` for the present format, if that differs from its own for this command."""
        return
