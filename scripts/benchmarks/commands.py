"""Whole commands, with their default settings, against the time that Python takes to start."""

import itertools
import statistics
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from benchmarks.harness import Child, Row, Verdict, in_child

_runs = itertools.count()


def run_mixjax(folder: Path, cache: str, *arguments: str) -> Child:
    places = (f"compilation_cache={folder / cache}", f"hydra.run.dir={folder / str(next(_runs))}")
    return in_child("-m", "mixjax", *arguments, *places)


def _small(folder: Path, rows: int, cache: str) -> Child:
    path, values = folder / "small.csv", np.random.default_rng(rows).exponential(size=(rows, 6))
    np.savetxt(path, values, delimiter=",", header="a,b,c,d,e,f", comments="")
    return run_mixjax(folder, cache, "analyze", str(path), "table.kind=loss", "table.columns=all")


def _write_large(path: Path) -> None:
    """2,000 models of similar skill on examples of varied difficulty, so that many are in contention."""
    rng = np.random.default_rng(0)
    losses = rng.exponential(size=(50_000, 2000))
    losses += rng.exponential(size=(50_000, 1))
    losses += rng.uniform(0, 0.02, 2000)
    np.save(path, losses)


def between_starts(command: Callable[[int], Child]) -> tuple[list[Child], float]:
    """Three runs, and the mean of the starts before, between and after them. Machines drift."""

    def starts() -> list[float]:
        return [in_child("-c", "import jax, pandas").seconds for _ in range(2)]

    children, seconds = [], starts()
    for k in range(3):
        children.append(command(k))
        seconds += starts()
    return children, statistics.mean(seconds)


def in_starts(work: str, times: Iterable[float], start: float, floor: float, goal: float) -> Row:
    seconds = statistics.mean(times)
    return Row(work, seconds, f"a start, {start:.1f} s", seconds / start, "starts", floor, goal)


def run(verdict: Verdict) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, table = Path(name), Path(name, "large.npy")
        cold, cold_start = between_starts(lambda k: _small(folder, 400, f"small{k}"))
        warm, warm_start = between_starts(lambda k: _small(folder, 499 + k, "small0"))
        headline, headline_start = between_starts(
            lambda k: run_mixjax(folder, f"headline{k}", "rates", "experiment=example3")
        )
        _write_large(table)
        large, large_start = between_starts(
            lambda k: run_mixjax(
                folder, f"large{k}", "analyze", str(table), "table.kind=loss", "table.columns=all"
            )
        )
    gib = max(child.gib for child in large)
    verdict.expect(gib <= 3, "50,000 x 2,000 is analysed in 3 GiB")
    small = "`mixjax analyze`, 500 x 6, a new shape: verdict on screen"
    example3 = "`mixjax rates experiment=example3`, empty cache"
    wide = f"`mixjax analyze`, 50,000 x 2,000, empty cache, {gib:.1f} GiB"
    rows = [
        in_starts(small, (c.first_output for c in warm), warm_start, 2, 1.3),
        in_starts("the same, until it ends", (c.seconds for c in warm), warm_start, 3.6, 2),
        in_starts("the same, with an empty cache", (c.seconds for c in cold), cold_start, 4.8, 2),
        in_starts(example3, (c.seconds for c in headline), headline_start, 12, 5),
        in_starts(wide, (c.seconds for c in large), large_start, 9.6, 4),
    ]
    verdict.judge("Commands", rows)
