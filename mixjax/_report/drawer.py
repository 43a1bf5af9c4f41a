"""Drawing in other processes, which load Matplotlib while this one loads JAX and computes."""

import contextlib
import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from mixjax._report.document import Figure


class Drawing(NamedTuple):
    files: dict[str, bytes]
    """By their extension."""
    key: str
    """For the caption: the names that the figure could only number."""


Draw = Callable[[list[Figure]], list[Drawing]]
Start = Callable[[list[Figure]], Callable[[], list[Drawing]]]
"""Hands figures over, and returns a function that waits for them."""


def draw_here(figures: list[Figure]) -> list[Drawing]:
    from mixjax._report.figures import lettering_of, render

    return [Drawing(render(figure), lettering_of(figure).key) for figure in figures]


def serve() -> None:
    """A drawing process. It ends with its input, so it never outlives its parent."""
    gc.disable()
    import fontTools.subset  # noqa: F401
    from matplotlib.backends import backend_pdf  # noqa: F401

    from mixjax._report import figures  # noqa: F401

    pickle.dump(draw_here(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
    sys.stdout.flush()
    os._exit(0)  # tidying up would take as long as a figure


@contextlib.contextmanager
def _one_process() -> Iterator[Start]:
    """For one use. If it fails, the figures are drawn here, where an error can be seen."""
    command = [sys.executable, "-P", "-c", f"import {__name__} as drawer; drawer.serve()"]
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with (
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere) as process,
        ThreadPoolExecutor(1) as pool,
    ):

        def start(figures: list[Figure]) -> Callable[[], list[Drawing]]:
            exchange = pool.submit(process.communicate, pickle.dumps(figures))

            def wait() -> list[Drawing]:
                output, _ = exchange.result()
                return draw_here(figures) if process.returncode else pickle.loads(output)

            return wait

        try:
            yield start
        finally:
            process.kill()


@contextlib.contextmanager
def other_processes(count: int) -> Iterator[Start]:
    """The same with ``count`` of them, each taking a run of figures with its share of the panels."""
    with contextlib.ExitStack() as stack:
        starts = [stack.enter_context(_one_process()) for _ in range(count)]

        def start(figures: list[Figure]) -> Callable[[], list[Drawing]]:
            shares: list[list[Figure]] = [[] for _ in starts]
            total, done = sum(len(figure.panels) for figure in figures), 0
            for figure in figures:
                shares[count * (2 * done + len(figure.panels)) // (2 * total)].append(figure)
                done += len(figure.panels)
            waits = [begin(share) for begin, share in zip(starts, shares, strict=True) if share]
            return lambda: [drawing for wait in waits for drawing in wait()]

        yield start
