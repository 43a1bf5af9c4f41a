"""Whole commands, with their default settings, against the time that Python takes to start."""

import itertools
import statistics
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import Child, Row, Verdict, in_child

_runs = itertools.count()


def _mixjax(folder: Path, cache: str, *arguments: str) -> Child:
    places = (f"compilation_cache={folder / cache}", f"hydra.run.dir={folder / str(next(_runs))}")
    return in_child("-m", "mixjax", *arguments, *places)


def _small(folder: Path, rows: int, cache: str) -> Child:
    path, values = folder / "small.csv", np.random.default_rng(rows).exponential(size=(rows, 6))
    np.savetxt(path, values, delimiter=",", header="a,b,c,d,e,f", comments="")
    return _mixjax(folder, cache, "analyze", str(path))


def _large(folder: Path) -> Child:
    """2,000 models of similar skill on examples of varied difficulty, so that many are in contention."""
    rng = np.random.default_rng(0)
    losses = rng.exponential(size=(50_000, 2000))
    losses += rng.exponential(size=(50_000, 1))
    losses += rng.uniform(0, 0.02, 2000)
    np.save(folder / "large.npy", losses)
    return _mixjax(folder, "large", "analyze", str(folder / "large.npy"))


def _start() -> float:
    return statistics.median(in_child("-c", "import jax, pandas").seconds for _ in range(3))


def run(verdict: Verdict) -> None:
    # A shared machine's speed drifts, so each command is held against the starts on either side of it.
    with tempfile.TemporaryDirectory() as name:
        folder, starts = Path(name), [_start()]
        cold = [_small(folder, 400, f"small{k}") for k in range(3)]
        warm = [_small(folder, rows, "small0") for rows in (499, 500, 501)]
        starts.append(_start())
        headline = _mixjax(folder, "headline", "rates", "experiment=example3")
        starts.append(_start())
        large = _large(folder)
        starts.append(_start())

    def row(work: str, seconds: float, turn: int, floor: float, goal: float) -> Row:
        start = statistics.mean(starts[turn : turn + 2])
        return Row(work, seconds, f"a start, {start:.1f} s", seconds / start, "starts", floor, goal)

    verdict.expect(large.gib <= 3, "50,000 x 2,000 is analysed in 3 GiB")
    small, median = "`mixjax analyze`, 500 x 6, a new shape", statistics.median
    rows = [
        row(f"{small}: verdict on screen", median(c.first_output for c in warm), 0, 2, 1.3),
        row("the same, until it ends", median(c.seconds for c in warm), 0, 3, 2),
        row("the same, with an empty cache", median(c.seconds for c in cold), 0, 4, 2),
        row("`mixjax rates experiment=example3`, empty cache", headline.seconds, 1, 10, 5),
        row(
            f"`mixjax analyze`, 50,000 x 2,000, empty cache, {large.gib:.1f} GiB",
            large.seconds,
            2,
            8,
            4,
        ),
    ]
    verdict.judge("Commands", rows)
