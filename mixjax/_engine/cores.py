"""Spreading calls over the host's cores, for programs whose steps are too short for XLA to spread."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    """Those that this process may use, or fewer if ``OMP_NUM_THREADS`` says so.

    joblib sets that variable in each job of a local sweep, to the job's share of the machine.
    """
    import joblib  # a machine with a card may have nothing but JAX

    cores: int = joblib.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, max(1, int(asked))) if asked.isdecimal() else cores


def map_on_cores(
    function: Callable[[Item], Result], items: Iterable[Item], cores: int
) -> Iterator[Result]:
    """In order. It takes only a few items ahead, and starts no more once it is closed or fails."""
    pool = ThreadPoolExecutor(cores)
    started: collections.deque[Future[Result]] = collections.deque()
    try:
        for item in items:
            started.append(pool.submit(function, item))
            if len(started) > 2 * cores:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
