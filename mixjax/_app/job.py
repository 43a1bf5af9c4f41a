"""One job, wherever a launcher put it: check, claim the folder, compute, store, draw, log."""

import dataclasses
import importlib
from collections.abc import Mapping
from pathlib import Path

from mixjax._app.config import parse
from mixjax._app.errors import Failure
from mixjax._app.report import print_places, print_verdict
from mixjax._app.runtime import configure
from mixjax._app.work import Progress, Work
from mixjax._engine.precision import full_products
from mixjax._records.paper import PaperRecord
from mixjax._records.run import Job
from mixjax._records.settings import PLUMBING, plain_dict
from mixjax._report.document import Figure
from mixjax._report.drawer import Drawing, Start, draw_here
from mixjax._report.publish import publish
from mixjax._store.files import CLAIM
from mixjax._store.folders import claim
from mixjax._store.results import read_result, write_result
from mixjax._tracking.tracker import Tracker, track, usable_mode


@full_products()
def run_job(
    command: str,
    settings: Mapping[str, object],
    folder: Path,
    sweep: Path | None,
    job: Job | None,
    start_drawing: Start | None,
) -> None:
    """``sweep`` and ``job`` are None for a single run."""
    module = importlib.import_module(f"mixjax._app.{command}")
    config, stored = parse(module.CONFIG, settings), plain_dict(settings)
    usable_mode(config.wandb.mode)
    runtime = configure(config)
    work: Work = module.prepare(config, runtime)
    if not runtime.is_main:
        work.compute(folder, Progress(work.steps, Tracker(), visible=False))
        return
    identity = {key: value for key, value in stored.items() if key not in PLUMBING}
    name = " ".join(job.overrides) if job and job.overrides else folder.name
    with (
        claim(folder / CLAIM, {"command": command, "config": identity, **work.inputs}),
        track(
            config.wandb, stored, command=command, folder=folder, sweep=sweep, name=name
        ) as tracker,
    ):

        def while_wandb_starts(figures: list[Figure]) -> list[Drawing]:
            if start_drawing is None:
                return draw_here(figures)
            drawings = start_drawing(figures)
            tracker.open()
            return drawings()

        progress = Progress(work.steps, tracker, visible=True)
        with progress.bar:
            result = work.compute(folder, progress)
        assert result is not None
        device = result.device.copy()
        device["precision"] = runtime.dtype.name
        write_result(folder, dataclasses.replace(result, config=stored, device=device, job=job))
        result = read_result(folder)  # a report shows nothing that was not stored
        page = publish(result, folder, None if sweep else print_verdict, while_wandb_starts)
        tracker.log_result(result, folder)
        if not sweep:
            print_places(page)
        if isinstance(result, PaperRecord) and not result.passed:
            raise Failure(f"Some statements failed their checks. See {page}")
