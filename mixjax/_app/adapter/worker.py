"""From Hydra's composed config to a job, and from the job's error back to the launcher."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from mixjax._app.adapter.errors import Carried, config_errors
from mixjax._app.adapter.hydra_files import job_config_files
from mixjax._app.adapter.plan import JobPlan
from mixjax._app.adapter.slurm import with_prompt_signals
from mixjax._app.errors import Failure, describe, writing_to
from mixjax._errors import InputError
from mixjax._runs.locks import InUse
from mixjax._runs.result import Job
from mixjax._runs.sweeps import write_failure


def _settings(composed: DictConfig, files: list[str], cwd: Path) -> dict[str, object]:
    with config_errors():
        settings = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    assert isinstance(settings, dict)
    owner = settings if "path" in settings else settings.get("table", {})
    if "path" in owner:
        if files and owner["path"]:
            raise InputError("Give the input as FILE or under the key path, not both.")
        given = files or owner["path"] or []
        paths = [
            str(cwd / Path(str(p)).expanduser())
            for p in (given if isinstance(given, list) else [given])
        ]
        owner["path"] = paths[0] if len(paths) == 1 else paths or None
    return {str(key): value for key, value in settings.items()}


@contextlib.contextmanager
def _asking_as(words: list[str]) -> Iterator[None]:
    """Let a refusal show this command line to complete, and not a Python call."""
    from mixjax._tables.refusal import Undeclared

    try:
        yield
    except Undeclared as error:
        raise error.for_command(words) from error


def work(command: str, composed: DictConfig, plan: JobPlan) -> None:
    hydra, files = HydraConfig.get(), plan.files
    folder, cwd = Path(hydra.runtime.output_dir), Path(hydra.runtime.cwd)
    sweep = cwd / hydra.sweep.dir if hydra.mode == RunMode.MULTIRUN else None
    words = cast(list[str], OmegaConf.to_container(hydra.overrides.task))  # as they were written
    job = Job(hydra.job.num, words) if sweep else None
    try:
        with writing_to(sweep or folder):
            from mixjax._app.job import run_job
            from mixjax._engine.memory import shared_between

            settings = _settings(composed, files, cwd)
            shown = [
                str(Path(f).relative_to(cwd)) if Path(f).is_relative_to(cwd) else f for f in files
            ]
            configs = job_config_files(composed, plan.output_subdir)
            earlier = plan.earlier_jobs.get(job.number) if job else None
            with _asking_as(["mixjax", command, *shown, *words]), shared_between(plan.side_by_side):
                with_prompt_signals(
                    lambda: run_job(command, settings, folder, sweep, job, configs, earlier)
                )
    except Exception as error:
        if not sweep:
            raise Carried(error) from None
        message, code = describe(error)
        print(f"Job {hydra.job.num} failed: {message}", file=sys.stderr)
        reason = str(error) if isinstance(error, InputError | Failure) else repr(error)
        if not isinstance(error, InUse):  # that is no failure of the process which has the job
            with contextlib.suppress(OSError, InputError):  # the reason has been printed
                write_failure(sweep, hydra.job.num, reason)
        if hydra.job.num < plan.last_batch:  # or Hydra would not start the next
            return
        # These two survive the trip back from any launcher's worker.
        raise (InputError if code == 2 else Failure)(reason) from None
