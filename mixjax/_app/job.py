"""One job, wherever a launcher put it: check, claim the folder, compute, store, draw, log."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path

from mixjax._app.commands import COMMANDS
from mixjax._app.errors import Failure
from mixjax._app.report import print_places, print_verdict
from mixjax._app.runtime import configure
from mixjax._app.stored import read_result
from mixjax._engine.precision import full_products
from mixjax._runs.config import CommonConfig, parse
from mixjax._runs.files import CLAIM
from mixjax._runs.folders import claim
from mixjax._runs.publish import publish, write_result
from mixjax._runs.result import Job, Result
from mixjax._runs.settings import PLUMBING, plain_dict
from mixjax._runs.tracker import TrackedJob, Tracker, track, usable_mode
from mixjax._runs.work import Progress


def _may_differ(
    result_type: type[Result], key: str, old: Mapping[str, object], new: Mapping[str, object]
) -> bool:
    """For the keys of a folder's claim. New code may come with a config that the command accepts."""
    if key.startswith("source of"):
        return not old.get(key) or key not in new
    configs = [
        {name.removeprefix("config."): value for name, value in flat.items()} for flat in (old, new)
    ]
    return key.startswith("config.") and result_type._may_differ(
        key.removeprefix("config."), *configs
    )


@full_products()
def run_job(
    command: str,
    settings: Mapping[str, object],
    folder: Path,
    sweep: Path | None,
    job: Job | None,
    configs: Mapping[str, str],
) -> None:
    """``sweep`` and ``job`` are None for a single run. ``configs`` has files for the folder, by name."""
    config, stored = parse(CommonConfig, settings), plain_dict(settings)
    usable_mode(config.wandb.mode)
    runtime = configure(config, COMMANDS[command].suits_a_cpu)
    result_type = COMMANDS[command].result_type()
    work = result_type._prepare(settings, runtime)
    if not runtime.is_main:
        work.compute(folder, Progress(work.steps, Tracker(), visible=False))
        return
    identity = {key: value for key, value in stored.items() if key not in PLUMBING}
    purpose = {"command": command, "config": identity, **work.inputs}
    name = " ".join(job.overrides) if job and job.overrides else folder.name
    with (
        claim(folder / CLAIM, purpose, functools.partial(_may_differ, result_type), configs),
        track(TrackedJob(config.wandb, stored, command, name, folder, sweep)) as tracker,
    ):
        progress = Progress(work.steps, tracker, visible=True)
        with progress.bar:
            result = work.compute(folder, progress)
        assert result is not None
        device = result.device.copy()
        device["precision"] = runtime.dtype.name
        write_result(folder, dataclasses.replace(result, config=stored, device=device, job=job))
        result = read_result(folder)  # a report shows nothing that was not stored
        document = result._document()
        if not sweep:
            print_verdict(document)
        page = publish(result, document, folder)
        tracker.log_result(result, folder, [figure.name for figure in document.figures])
        has_failed = any(section.passed is False for section in document.sections)
        tracker.finish(exit_code=int(has_failed))  # which decides whether there is a run to sync
        if not sweep:
            print_places(page)
        if has_failed:
            raise Failure(f"Some statements failed their checks. See {page}")
