"""Drawing in a second process, which loads Matplotlib while the first still loads JAX and computes."""

import contextlib
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mixjax._report.document import Figure


class Drawing(NamedTuple):
    files: dict[str, bytes]
    """By their extension."""
    key: str
    """For the caption: the names that the figure could only number."""


Draw = Callable[[list[Figure]], list[Drawing]]


def draw_here(figures: list[Figure]) -> list[Drawing]:
    from mixjax._report.figures import lettering_of, render

    return [Drawing(render(figure), lettering_of(figure).key) for figure in figures]


def serve() -> None:
    """The second process. It ends with its input, so it never outlives the first."""
    import fontTools.subset  # noqa: F401
    from matplotlib.backends import backend_pdf  # noqa: F401

    from mixjax._report import figures  # noqa: F401

    pickle.dump(draw_here(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)


@contextlib.contextmanager
def second_process() -> Iterator[Draw]:
    """For one use. If it fails, the figures are drawn here, where an error can be seen."""
    command = [sys.executable, "-P", "-c", f"import {__name__} as drawer; drawer.serve()"]
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere) as process:

        def draw(figures: list[Figure]) -> list[Drawing]:
            output, _ = process.communicate(pickle.dumps(figures))
            return draw_here(figures) if process.returncode else pickle.loads(output)

        try:
            yield draw
        finally:
            process.kill()
