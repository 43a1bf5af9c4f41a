"""Handing a command to Hydra, and finishing up after it."""

import contextlib
import importlib
import os
import shlex
import sys
from pathlib import Path

import hydra
from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig, OmegaConf

import mixjax
from mixjax._app.adapter import preflight, slurm
from mixjax._app.adapter.arguments import (
    config_dirs,
    overrides_first,
    refuse_dashes,
    resume_command,
    split_files,
    with_present_names,
)
from mixjax._app.adapter.errors import Carried, config_errors
from mixjax._app.errors import Failure
from mixjax._app.interrupts import Interruption
from mixjax._commands import COMMANDS
from mixjax._errors import InputError
from mixjax._store.folders import fresh_name


def _data_folder() -> Path:
    """Where ``conf`` and ``experiments`` are: inside an installed package, or beside a checkout's."""
    package = Path(mixjax.__file__).parent
    return package / "_data" if (package / "_data").is_dir() else package.parent


def _store_options(user_folders: list[Path]) -> None:
    """Offer the presets and their problems, unless the user has a file of the same name.

    Hydra would take a stored option for that file's schema, and merge the two.
    """
    store, presets = ConfigStore.instance(), _data_folder() / "experiments"
    for group, folder, package in (
        ("experiment", presets, "_global_"),
        ("problem", presets / "problem", None),
    ):
        for file in folder.glob("*.yaml"):
            if any((user / group / file.name).exists() for user in user_folders):
                store.repo.get(group, {}).pop(
                    file.name, None
                )  # from an earlier launch in this process
            else:
                store.store(file.stem, OmegaConf.load(file), group=group, package=package)


def _finish_sweep(state: preflight.LaunchState, sweep: Path, error: Exception | None) -> None:
    """Report on a sweep, and raise if a job has no result. Hydra skips its own hook after errors."""
    from_submitit = type(error).__module__.startswith("submitit")
    if from_submitit and state.on_slurm and not state.slurm_jobs():
        reasons = [line for line in str(error).splitlines() if line.startswith("sbatch:")]
        raise InputError(
            f"Slurm refused the jobs ({' '.join(reasons) or error}). Check the hydra.launcher.* keys; "
            "`sinfo` lists the partitions."
        ) from error
    slurm.wait_for(state.slurm_jobs() if from_submitit else set())
    from mixjax._app.report import report
    from mixjax._report.document import counted

    absent = report([sweep], None)
    if absent and (from_submitit or not error or any(job.state == "failed" for job in absent)):
        kind = InputError if isinstance(error, InputError) else Failure
        logs = f" The jobs' logs are in {state.submitit}." if from_submitit else ""
        raise kind(f"{counted(len(absent), 'job')} of the sweep did not finish; see above.{logs}")


def _after_interrupt(state: preflight.LaunchState, words: list[str]) -> str:
    if (folder := state.folder) is None:
        return ""
    jobs, lines = state.slurm_jobs(), ["Interrupted. Finished work is saved."]
    running = slurm.in_queue(jobs)
    if running or running is None:
        lines += [
            f"The Slurm jobs {'still run' if running else 'may still run'}. To see their results:",
            f"  {shlex.join(['mixjax', 'report', str(folder)])}",
            "To cancel them:",
            f"  scancel {' '.join(running or sorted(jobs))}",
            "Resuming is refused until they have ended.",
        ]
    return "\n".join(
        ["", *lines, "To resume:", f"  {resume_command(words, folder, state.is_sweep)}"]
    )


def _run_hydra(command: str, files: list[str]) -> None:
    def task(config: DictConfig) -> None:
        # This runs in the worker, which must set up JAX for itself.
        importlib.import_module("mixjax._app.adapter.worker").work(command, config, files)

    try:
        with config_errors():
            hydra.main(str(_data_folder() / "conf"), command, version_base="1.3")(task)()
        return
    except Carried as carrier:
        (error,) = carrier.args
    raise error  # out here, so that its traceback is its own


def launch(command: str, arguments: list[str], interruption: Interruption) -> None:
    refuse_dashes(arguments)
    files, rest = split_files(arguments) if COMMANDS[command].takes_files else ([], arguments)
    _store_options(config_dirs(rest))
    name = os.environ["MIXJAX_RUN_NAME"] = fresh_name(command)
    # Hydra hands its resolvers to every worker, whereas Slurm may withhold the environment.
    OmegaConf.register_new_resolver("run_name", lambda: name, replace=True)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # or Hydra would print errors itself, and exit with 1
    sys.argv = [f"mixjax {command}", *overrides_first(with_present_names(rest))]
    with preflight.launching(command, files) as state:
        interruption.advice = lambda: _after_interrupt(state, [command, *arguments])
        try:
            _run_hydra(command, files)
        except Exception as error:
            if state.folder and state.is_sweep:
                _finish_sweep(state, state.folder, error)
            elif state.folder and state.made_folder:
                with contextlib.suppress(OSError):
                    state.folder.rmdir()  # only if the run was refused before it wrote anything
            raise
        if state.folder and state.is_sweep:
            _finish_sweep(state, state.folder, None)
