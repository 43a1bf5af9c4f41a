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
from mixjax._errors import InputError
from mixjax._runs.config import CommonConfig, parse
from mixjax._runs.files import CLAIM
from mixjax._runs.folders import claim
from mixjax._runs.publish import publish, write_result
from mixjax._runs.result import Job, Result
from mixjax._runs.runtime import Runtime, describe_devices
from mixjax._runs.settings import PLUMBING, plain_dict
from mixjax._runs.tracker import TrackedJob, Tracker, track, usable_mode
from mixjax._runs.work import Progress


def _may_differ(
    result_type: type[Result],
    folder: Path,
    key: str,
    old: Mapping[str, object],
    new: Mapping[str, object],
) -> bool:
    """For the keys of a folder's claim."""
    configs = [
        {name.removeprefix("config."): value for name, value in flat.items()} for flat in (old, new)
    ]
    return key.startswith("config.") and result_type._may_differ(
        folder, key.removeprefix("config."), *configs
    )


def _require_same_code(finished: Path, runtime: Runtime) -> None:
    try:
        result = read_result(finished)
    except InputError:  # its own job will repair it
        return
    if check_folder := COMMANDS[result.command].prepare(result.config, runtime).check_folder:
        check_folder(finished)


@full_products()
def run_job(
    command: str,
    settings: Mapping[str, object],
    folder: Path,
    sweep: Path | None,
    job: Job | None,
    configs: Mapping[str, str],
    earlier_job: Path | None,
) -> None:
    """``sweep`` and ``job`` are None for a single run. ``configs`` has files for the folder, by name.

    A job that is added to a sweep has the folder of an ``earlier_job``, whose code must be unchanged.
    """
    config, stored = parse(CommonConfig, settings), plain_dict(settings)
    usable_mode(config.wandb.mode)
    runtime = configure(config, COMMANDS[command].suits_a_cpu)
    result_type = COMMANDS[command].result_type()
    work = COMMANDS[command].prepare(settings, runtime)
    if not runtime.is_main:
        work.compute(folder, Progress(work.steps, Tracker(), visible=False))
        return
    if earlier_job and work.check_folder:
        _require_same_code(earlier_job, runtime)
    identity = {key: value for key, value in stored.items() if key not in PLUMBING}
    used = {"platform": describe_devices(runtime.mesh)["platform"], "precision": runtime.dtype.name}
    purpose = {"command": command, "config": identity, **used, **work.inputs}
    may_differ = functools.partial(_may_differ, result_type, folder)
    name = " ".join(job.overrides) if job and job.overrides else folder.name
    with (
        claim(folder / CLAIM, purpose, may_differ, configs, work.check_folder),
        track(
            TrackedJob(config.wandb, stored, command, name, folder, sweep, work.unused_settings)
        ) as tracker,
    ):
        progress = Progress(work.steps, tracker, visible=True)
        with progress.bar:
            result = work.compute(folder, progress)
        assert result is not None
        device = result.device.copy()
        device.setdefault("precision", runtime.dtype.name)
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
