"""One wandb run per job. Nothing that goes wrong here may cost a result."""

import contextlib
import os
import secrets
import shlex
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mixjax._errors import InputError

if TYPE_CHECKING:
    import wandb

    from mixjax._runs.result import Result

Mode = Literal["offline", "online", "disabled"]

_MODES: dict[str, Mode] = {
    **dict.fromkeys(("offline", "dryrun", ""), "offline"),
    **dict.fromkeys(("online", "run"), "online"),
    "disabled": "disabled",
}
_UNFINISHED = ".wandb-run"
"""In a job's folder until its result is logged: the id of the run to continue."""
_PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class WandbConfig:
    mode: str
    project: str | None
    entity: str | None
    group: str | None
    tags: list[str] | str | None


def usable_mode(given: object) -> Mode:
    """The mode under any of wandb's names. An online one must not stop to ask for a key."""
    mode = _MODES.get(str(given).lower())
    if mode is None:
        raise InputError(
            f"wandb.mode is {given!r}. Give offline, online or disabled, there or in WANDB_MODE."
        )
    if mode == "online":
        require_login("wandb.mode=online", "Or keep wandb.mode=offline and use `wandb sync` later.")
    return mode


def require_login(purpose: str, alternative: str = "") -> None:
    os.environ.setdefault("WANDB_SILENT", "true")
    os.environ["WANDB_MODE"] = "online"  # offline, wandb does not look for credentials
    import wandb

    if not wandb.login(prompt=False, verify=False):
        raise InputError(
            f"{purpose} needs credentials. Run `wandb login` or set WANDB_API_KEY. {alternative}".strip()
        )


class Tracker:
    """A job's wandb run, opened when first needed, so that a quick job never waits for wandb."""

    def __init__(self, opener: "Callable[[], wandb.Run] | None" = None) -> None:
        self._opener, self._started = opener, time.monotonic()
        self._run: wandb.Run | None = None
        self.has_failed = False

    def attempt(self, action: "Callable[[wandb.Run], object]") -> None:
        try:
            if opener := self._opener:
                self._opener = None
                self._run = opener()
            if self._run:
                action(self._run)
        except Exception as error:  # wandb raises many kinds, and the run folder is what counts
            if not self.has_failed:
                message = f"Warning: wandb failed ({error}). The run folder is unaffected."
                print(message, file=sys.stderr)
            self.has_failed = True

    def open(self) -> None:
        self.attempt(lambda run: None)

    def never_open(self) -> None:
        self._opener = None

    def progress(self, share: float) -> None:
        if self._run or time.monotonic() - self._started > _PATIENCE_SECONDS:
            self.attempt(lambda run: run.log({"progress": share}))

    def log_result(self, result: "Result", folder: Path, figures: list[str]) -> None:
        """Only the named figures are logged, since the folder may hold a user's pictures too."""

        def log(run: "wandb.Run") -> None:
            import wandb

            run.log({"progress": 1.0})
            result._log(run)
            images = [folder / f"{name}.png" for name in figures]
            run.log({f"figures/{path.stem}": wandb.Image(str(path)) for path in images})
            (folder / _UNFINISHED).unlink(missing_ok=True)

        self.attempt(log)


def sync_command(folder: Path) -> str | None:
    """The command that uploads the offline runs under ``folder``, if there are any."""
    if not any((folder / "wandb").glob("offline-run-*")):
        return None
    return f"wandb sync {shlex.quote(str(folder / 'wandb'))}/offline-run-*"


def _chosen_id(folder: Path, sweep: Path | None) -> str:
    """``WANDB_RUN_ID`` names one run, so each job of a sweep adds its own id to it."""
    given = os.environ.get("WANDB_RUN_ID")
    if not given:
        return _run_id(folder)
    return f"{given}-{_run_id(folder)}" if sweep else given


def _run_id(folder: Path) -> str:
    path = folder / _UNFINISHED
    if not (path.exists() and path.read_text().isalnum()):
        path.write_text(secrets.token_hex(6))
    return path.read_text()


@contextlib.contextmanager
def track(
    options: WandbConfig,
    config: Mapping[str, object],
    *,
    command: str,
    folder: Path,
    sweep: Path | None,
    name: str,
) -> Iterator[Tracker]:
    """A run whose files go under the job's sweep or else its folder. It is closed whatever happens."""
    mode, home, env = _MODES[options.mode.lower()], sweep or folder, os.environ

    def open_run() -> "wandb.Run":
        if mode == "offline":
            env["WANDB_ERROR_REPORTING"] = "false"
        import wandb

        is_resumed = (folder / _UNFINISHED).exists() and "WANDB_RESUME" not in env
        return wandb.init(
            mode=mode,
            project=options.project or "mixjax",
            entity=options.entity,
            group=options.group or home.name,
            tags=[options.tags] if isinstance(options.tags, str) else options.tags,
            name=env.get("WANDB_NAME") or name,
            job_type=env.get("WANDB_JOB_TYPE") or command,
            id=_chosen_id(folder, sweep),
            resume="allow" if is_resumed else None,
            dir=home,
            config=dict(config),
            reinit="create_new",
            settings=wandb.Settings(silent=True, console="off", disable_git=True),
        )

    tracker, exit_code = Tracker(None if mode == "disabled" else open_run), 1
    if mode == "online":  # somebody may be watching
        tracker.open()
    try:
        yield tracker
        exit_code = 0
    except KeyboardInterrupt:
        tracker.never_open()  # that would take seconds, and log nothing
        raise
    finally:
        tracker.attempt(lambda run: run.finish(exit_code=exit_code))
