"""One wandb run per job. Nothing that goes wrong here may cost a result."""

import contextlib
import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mixjax._errors import InputError

if TYPE_CHECKING:
    from wandb import Run

    from mixjax._store.results import Result


@dataclass(frozen=True)
class WandbConfig:
    mode: Literal["offline", "online", "disabled"]
    project: str | None
    entity: str | None
    group: str | None
    tags: list[str] | str | None


def require_usable(mode: object) -> None:
    """Refuse an online mode that would stop to ask for a key."""
    if mode == "online":
        require_login("wandb.mode=online", "Or keep wandb.mode=offline and use `wandb sync` later.")


def require_login(purpose: str, alternative: str = "") -> None:
    os.environ.setdefault("WANDB_SILENT", "true")
    import wandb

    if not wandb.login(prompt=False, verify=False):
        raise InputError(
            f"{purpose} needs credentials. Run `wandb login` or set WANDB_API_KEY, and leave "
            f"WANDB_MODE unset. {alternative}".strip()
        )


@contextlib.contextmanager
def _harmless() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # wandb raises many kinds, and the run folder is what counts
        print(f"Warning: wandb failed ({error}). The run folder is unaffected.", file=sys.stderr)


class Tracker:
    """A job's wandb run, or nothing if wandb is disabled or has failed."""

    run: "Run | None" = None

    def progress(self, share: float) -> None:
        if self.run:
            with _harmless():
                self.run.log({"progress": share})

    def log_result(self, result: "Result", folder: Path) -> None:
        if self.run:
            with _harmless():
                from mixjax._tracking.metrics import log_result

                log_result(self.run, result, folder)


def sync_command(folder: Path) -> str | None:
    """The command that uploads the offline runs under ``folder``, if there are any."""
    if not any((folder / "wandb").glob("offline-run-*")):
        return None
    return f"wandb sync {shlex.quote(str(folder / 'wandb'))}/offline-run-*"


@contextlib.contextmanager
def track(
    options: WandbConfig, config: Mapping[str, object], *, command: str, folder: Path, name: str
) -> Iterator[Tracker]:
    """Open a run whose files go under ``folder``, and close it whatever happens."""
    tracker = Tracker()
    if options.mode != "disabled":
        with _harmless():
            if options.mode == "offline":
                os.environ["WANDB_ERROR_REPORTING"] = "false"
            import wandb

            tracker.run = wandb.init(
                mode=options.mode,
                project=options.project,
                entity=options.entity,
                group=options.group or folder.name,
                tags=[options.tags] if isinstance(options.tags, str) else options.tags,
                name=name,
                job_type=command,
                dir=folder,
                config=dict(config),
                reinit="create_new",
                settings=wandb.Settings(silent=True, console="off", disable_git=True),
            )
    exit_code = 1
    try:
        yield tracker
        exit_code = 0
    finally:
        if tracker.run:
            with _harmless():
                tracker.run.finish(exit_code=exit_code)
