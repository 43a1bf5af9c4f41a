"""What Hydra's submitit launcher leaves to its user: sound requests, and the jobs that outlive it."""

import getpass
import os
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from omegaconf import DictConfig, read_write

from mixjax._app.adapter.background import in_background
from mixjax._errors import InputError

_POLL_SECONDS = 5
_LARGEST_ARRAY = 1000
"""Slurm's default limit is 1,001 jobs."""


def is_slurm(config: DictConfig) -> bool:
    return config.hydra.launcher._target_.endswith(".SlurmLauncher")


def require_one_writer(config: DictConfig) -> None:
    """Several tasks of a job would each compute all of it, and fight for its folder."""
    launcher, options = config.hydra.launcher, config.distributed
    tasks = (launcher.get("nodes") or 1) * (launcher.get("tasks_per_node") or 1)
    if tasks > 1 and not (is_slurm(config) and options.coordinator == "auto"):
        raise InputError(
            f"hydra.launcher.nodes and tasks_per_node start {tasks} processes for each job. To let "
            "them share it on Slurm, add distributed.coordinator=auto. Otherwise set both to 1."
        )
    if is_slurm(config) and options.processes not in (None, tasks):
        raise InputError(
            f"distributed.processes is {options.processes}, but Slurm would start {tasks}. Remove it, and "
            "give distributed.coordinator=auto with hydra.launcher.nodes and tasks_per_node."
        )


def complete_request(config: DictConfig) -> None:
    """Change the launcher's settings before Hydra builds it."""
    if not (shutil.which("sbatch") and shutil.which("srun")):
        raise InputError(
            "Slurm's sbatch and srun are not on PATH. Run this on the cluster's login node, or use "
            "launcher=local."
        )
    launcher = config.hydra.launcher
    extra = {str(k).replace("-", "_"): v for k, v in launcher.additional_parameters.items()}
    asked = {**launcher, **extra}
    other_gpus = "gpu" in str(asked["gres"]) or asked["gpus_per_task"] or asked.get("gpus")
    is_ours = config.hydra.runtime.choices.get("launcher") == "slurm_gpu" and not any(
        "launcher.gpus_per_node=" in override for override in config.hydra.overrides.hydra
    )
    # Under --export=NONE, srun would drop even what the batch script itself exports.
    setup = ["export SLURM_EXPORT_ENV=ALL"]
    if path := os.environ.get("PYTHONPATH"):
        setup.append(f"printenv PYTHONPATH >/dev/null || export PYTHONPATH={shlex.quote(path)}")
    sweeper = config.hydra.sweeper
    with read_write(sweeper):
        sweeper.max_batch_size = sweeper.max_batch_size or _LARGEST_ARRAY
    with read_write(launcher):
        launcher.setup = [*setup, *(launcher.setup or [])]
        if other_gpus and is_ours:
            launcher.gpus_per_node = None


def submitted(folder: Path) -> set[str]:
    """The ids of the jobs and arrays that were ever submitted from submitit's ``folder``."""
    return {path.name.removesuffix("_submission.sh") for path in folder.glob("*/*_submission.sh")}


def in_queue(ids: set[str]) -> list[str] | None:
    """Those that still wait or run. None if Slurm cannot be asked."""
    if not ids:
        return []
    command = ["squeue", "--noheader", "--user", getpass.getuser(), "--format", "%F"]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return None
    return sorted(ids & set(listed.stdout.split()))


def require_none_running(folder: Path, sweep: Path) -> None:
    if running := in_queue(submitted(folder)):
        raise InputError(
            f"Slurm still runs jobs of {sweep}, so none was submitted. Wait for them, and see the results "
            f"with `{shlex.join(['mixjax', 'report', str(sweep)])}`; or first `scancel {' '.join(running)}`."
        )


def wait_for(ids: set[str]) -> None:
    """The launcher gives up at the first job that dies, while others still run."""
    while in_queue(ids):
        time.sleep(_POLL_SECONDS)


def with_prompt_signals(work: Callable[[], None]) -> None:
    """Run ``work``, leaving the main thread free if submitit has a handler for Slurm's warning.

    Python runs a handler only on that thread, and only between calls into compiled code.
    """
    has_handler = hasattr(signal, "SIGUSR2") and callable(signal.getsignal(signal.SIGUSR2))
    (in_background(work) if has_handler else work)()
