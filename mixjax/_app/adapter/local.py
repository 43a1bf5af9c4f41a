"""What Hydra's local launchers leave to their user: workers that share a machine and end together."""

import functools
import os
import threading
import time

from omegaconf import DictConfig

_POLL_SECONDS = 0.2


def side_by_side(launcher: DictConfig, jobs: int) -> int:
    """How many of a batch of ``jobs`` the launcher runs at one time on this machine."""
    if launcher._target_.endswith(".JoblibLauncher"):
        import joblib

        return min(jobs, joblib.effective_n_jobs(launcher.n_jobs))
    return jobs if launcher._target_.endswith(".LocalLauncher") else 1


def end_workers_with_this_process() -> None:
    """A sweep that is killed cannot stop its workers, so each of them watches for that itself.

    Hydra always asks joblib for the back end named loky, and passes no initializer on.
    """
    from joblib.parallel import LokyBackend, register_parallel_backend

    watched = functools.partial(LokyBackend, initializer=_watch_parent, initargs=(os.getpid(),))
    register_parallel_backend("loky", watched)


def _watch_parent(parent: int) -> None:
    def end_when_orphaned() -> None:
        while os.getppid() == parent:
            time.sleep(_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=end_when_orphaned, daemon=True).start()
