"""What Hydra's joblib launcher leaves to its user: workers that end with their sweep."""

import functools
import os
import threading
import time

_POLL_SECONDS = 0.2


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
