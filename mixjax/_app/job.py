"""One job, wherever a launcher put it: check, claim the folder, compute, store, draw, log."""

import contextlib
import importlib
import sys
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from mixjax._app.errors import FailedCheck, Stop, describe
from mixjax._app.folders import claim
from mixjax._app.preflight import PLUMBING
from mixjax._app.report import announce
from mixjax._app.runtime import configure
from mixjax._app.work import Progress, Work
from mixjax._report.publish import publish
from mixjax._report.store import Row, read_result, write_atomically, write_result
from mixjax._report.sweeps import CLAIM, failure_path
from mixjax._report.tracking import Tracker, require_usable, track


def _run(command: str, config: Row, folder: Path, sweep: Path | None, job: Row | None) -> None:
    require_usable(config["wandb"]["mode"])
    runtime = configure(config)
    work: Work = importlib.import_module(f"mixjax._app.{command}").prepare(config, runtime)
    if not runtime.leads:
        work.compute(folder, Progress(work.steps, Tracker(), visible=False))
        return
    settings = {key: value for key, value in config.items() if key not in PLUMBING}
    home = sweep or folder
    name = " ".join(job["overrides"]) if job and job["overrides"] else folder.name
    with (
        claim(folder / CLAIM, {"command": command, "config": settings, **work.inputs}),
        track(config, command=command, folder=home, name=name, group=home.name) as tracker,
    ):
        progress = Progress(work.steps, tracker, visible=True)
        with progress.bar:
            body, tables = work.compute(folder, progress)
        body["device"] = {**body["device"], "precision": runtime.dtype.name}
        write_result(folder, {"command": command, **body, "config": config, "job": job}, tables)
        document, page = publish(folder)
        tracker.log_result(read_result(folder), folder)
        if not sweep:
            announce(document, page)
        if body.get("passed") is False:
            raise FailedCheck(f"Some statements failed their checks. See {page}")


def run_job(command: str, composed: DictConfig, file: str | None) -> None:
    hydra = HydraConfig.get()
    folder, cwd = Path(hydra.runtime.output_dir), Path(hydra.runtime.cwd)
    sweep = cwd / hydra.sweep.dir if hydra.mode == RunMode.MULTIRUN else None
    job = {"number": hydra.job.num, "overrides": list(hydra.overrides.task)} if sweep else None
    try:
        config: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
        if "table" in config:
            if file and config["table"]["path"]:
                raise ValueError("Give the table as FILE or as table.path, not both.")
            path = file or config["table"]["path"]
            config["table"]["path"] = path and str(cwd / Path(str(path)).expanduser())
        _run(command, config, folder, sweep, job)
    except Exception as error:
        if not sweep:
            raise Stop(error) from error
        message, code = describe(error)
        print(f"Job {hydra.job.num} failed: {message}", file=sys.stderr)
        with contextlib.suppress(OSError):
            failure_path(sweep, hydra.job.num).parent.mkdir(exist_ok=True)
            write_atomically(failure_path(sweep, hydra.job.num), message.splitlines()[-1])
        # A plain exception survives the trip back from any launcher's worker.
        raise (ValueError if code == 2 else FailedCheck)(message) from None
