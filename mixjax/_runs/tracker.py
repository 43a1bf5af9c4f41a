"""One wandb run per job. Nothing that goes wrong here may cost a result."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mixjax._errors import InputError
from mixjax._runs.result import Result, Step
from mixjax._runs.settings import without
from mixjax._runs.wandb_memory import MEMORY, Memory, config_digest, recall
from mixjax._runs.wandb_uploads import keep_for_syncing, place_while_open, upload

if TYPE_CHECKING:
    import wandb

Mode = Literal["offline", "online", "disabled"]

_MODES: dict[str, Mode] = {
    **dict.fromkeys(("offline", "dryrun", ""), "offline"),
    **dict.fromkeys(("online", "run"), "online"),
    "disabled": "disabled",
}
_BRANCHING = ("WANDB_RESUME", "WANDB_RESUME_FROM", "WANDB_FORK_FROM")
_WAIT_SECONDS = {"init": 15, "finish": 30}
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

    if wandb.login(prompt=False, verify=False):
        return
    wandb.teardown()  # an earlier job may have started it offline
    if not wandb.login(prompt=False, verify=False):
        raise InputError(
            f"{purpose} needs credentials. Run `wandb login` or set WANDB_API_KEY. {alternative}".strip()
        )


def _wait_seconds(stage: str) -> float:
    """How long wandb's ``init`` or ``finish`` may take."""
    return float(os.environ.get(f"WANDB_{stage.upper()}_TIMEOUT") or _WAIT_SECONDS[stage])


def _first_part_resumes(mode: Mode) -> bool:
    """Whether a job's first part must ask to resume, unless the user's variables decide that.

    A part that resumes is added to the run's history, and any other is written over its start. That
    suits a new online run, since syncing it after a partial upload then repeats nothing.
    """
    is_decided = any(os.environ.get(name) for name in _BRANCHING)
    return not is_decided and (mode == "offline" or bool(os.environ.get("WANDB_RUN_ID")))


def _warn(message: str) -> None:
    print(f"Warning: {message}", file=sys.stderr)


@dataclass(frozen=True)
class TrackedJob:
    options: WandbConfig
    config: Mapping[str, object]
    command: str
    name: str
    folder: Path
    sweep: Path | None
    unused_settings: Sequence[str] = ()

    @property
    def mode(self) -> Mode:
        return _MODES[self.options.mode.lower()]

    @property
    def home(self) -> Path:
        """Where wandb keeps its files."""
        return self.sweep or self.folder

    @property
    def project(self) -> str:
        return self.options.project or "mixjax"

    def recall(self) -> Memory:
        entity = self.options.entity or os.environ.get("WANDB_ENTITY", "")
        return recall(self.folder, self.config, f"{entity}/{self.project}", self.sweep is not None)

    def start_run(self, mode: Mode, run_id: str, is_continued: bool) -> "wandb.Run":
        env, tags = os.environ, self.options.tags
        if mode == "offline":
            env["WANDB_ERROR_REPORTING"] = "false"
        import wandb

        settings = wandb.Settings(
            silent=True,
            console="off",
            disable_git=True,
            symlink=False,  # its links would replace any files of their names
            init_timeout=_wait_seconds("init"),
            finish_timeout=_wait_seconds("finish"),
            finish_timeout_raises=True,
        )
        return wandb.init(
            mode=mode,
            project=self.project,
            entity=self.options.entity,
            group=self.options.group or self.home.name,
            tags=[tags] if isinstance(tags, str) else tags,
            name=env.get("WANDB_NAME") or self.name,
            job_type=env.get("WANDB_JOB_TYPE") or self.command,
            id=run_id,
            resume="allow" if is_continued or _first_part_resumes(mode) else None,
            dir=self.home if mode == "online" else place_while_open(self.home),
            config=without(self.config, self.unused_settings),
            reinit="create_new",
            settings=settings,
        )


class Tracker:
    """A job's wandb run, opened when first needed, so that a quick job never waits for wandb."""

    def __init__(self, job: TrackedJob | None = None) -> None:
        self._job, self._started = job, time.monotonic()
        self._memory = job.recall() if job else Memory("", "")
        self._mode: Mode = job.mode if job else "disabled"
        self._run: wandb.Run | None = None
        self._has_failed = False
        self._may_open = job is not None and config_digest(job.config) != self._memory.logged_config

    @contextlib.contextmanager
    def _failing_softly(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # wandb raises many kinds, and the run folder is what counts
            if not self._has_failed:
                _warn(f"wandb failed ({error}). The run folder is unaffected.")
            self._has_failed = True

    def _opened(self) -> "wandb.Run | None":
        if self._job and self._may_open and not self._run:
            self._may_open = False
            is_continued = (self._job.folder / MEMORY).exists()
            self._memory.save(self._job.folder)
            self._run = self._job.start_run(self._mode, self._memory.run_id, is_continued)
        return self._run

    def go_online(self) -> None:
        """Open the run at once, since somebody may be watching. Without a server, log offline."""
        assert self._job
        may_open = self._may_open
        try:
            # First, or a later `wandb sync` would put an old summary in place of the new one.
            upload(self._job.home, self._memory.run_id, _wait_seconds("finish"))
            self._opened()
        except Exception as error:  # wandb raises many kinds
            reason = str(error).partition("\n")[0]
            _warn(f"wandb could not go online ({reason}), so the run is kept for `wandb sync`.")
            self._mode, self._may_open = "offline", may_open
            with self._failing_softly():
                import wandb

                wandb.teardown()  # until then, its service holds the id as in use

    def never_open(self) -> None:
        self._may_open = False

    def _waits_for_a_result(self) -> bool:
        """Syncing a part with no result would empty the summary that an earlier part gave the run."""
        return self._run is None and self._memory.logged_config is not None

    def progress(self, share: float) -> None:
        is_slow = time.monotonic() - self._started > _PATIENCE_SECONDS
        if self._run or (is_slow and not self._waits_for_a_result()):
            with self._failing_softly():
                if run := self._opened():
                    run.log({"progress": share})

    def log_early(self, steps: Callable[[], list[Step]]) -> None:
        """Finished parts of the result's curves, for somebody who is watching. Nobody can, offline."""
        if self._run and self._mode == "online":
            with self._failing_softly():
                for step in self._memory.unlogged(steps()):
                    for group in {name.partition("/")[0] for name in step.values}:
                        self._run.define_metric(f"{group}/*", step_metric=next(iter(step.axes)))
                    self._run.log(step.axes | step.values)
                    self._memory = self._memory.with_values([step])

    def log_result(self, result: Result, folder: Path, figures: list[str]) -> None:
        """Only the named figures are logged, since the folder may hold a user's pictures too."""
        with self._failing_softly():
            if not (self._job and (run := self._opened())):
                return
            import wandb

            run.log({"progress": 1.0})
            result._log(run)
            steps = result._steps()
            for step in self._memory.unlogged(steps):
                run.log(step.axes | step.values)
            # The summary has the end of each whole curve, wherever on it the new steps lie.
            if ends := {k: v for step in steps for k, v in (step.axes | step.values).items()}:
                run.summary.update(ends)
            self._memory = self._memory.after_logging(self._job.config, steps)
            images = [folder / f"{name}.png" for name in figures]
            run.log({f"figures/{path.stem}": wandb.Image(str(path)) for path in images})

    def finish(self, exit_code: int) -> None:
        """A second call does nothing."""
        if self._waits_for_a_result():
            return
        with self._failing_softly():
            if not (self._job and (run := self._opened())):
                return
            self._run, is_uploaded = None, not run.offline
            try:
                run.finish(exit_code=exit_code)
            except TimeoutError:
                _warn(
                    "wandb did not finish uploading in time, so the run is kept for `wandb sync`."
                )
                is_uploaded = False
            if not is_uploaded:
                keep_for_syncing(Path(run.settings.sync_dir), self._job.home)
            self._memory.save(self._job.folder)  # only now is all that was logged surely on disk


@contextlib.contextmanager
def track(job: TrackedJob) -> Iterator[Tracker]:
    """The job's run, which is closed whatever happens."""
    tracker, exit_code = Tracker(None if job.mode == "disabled" else job), 1
    if job.mode == "online":
        tracker.go_online()
    try:
        yield tracker
        exit_code = 0
    except KeyboardInterrupt:
        tracker.never_open()  # that would take seconds, and log nothing
        raise
    finally:
        tracker.finish(exit_code)
