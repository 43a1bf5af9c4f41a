"""A ``Grid`` of up to a hundred million predictors. Each size's memory is taken in a process of its own."""

import functools
import sys
import tempfile

import numpy as np

import mixjax
from benchmarks.harness import Verdict, half_square, in_child, in_turns, ms, show


def _scaled_eta(predictors: int, outcomes: int = 1000) -> float:
    y = np.linspace(-2, 2, outcomes)  # with light tails, eta* is 1 / variance in the limit
    points = np.arange(-predictors // 2, predictors // 2, dtype=float)
    points *= 4 / predictors
    return mixjax.critical_eta(mixjax.Grid(half_square, points, y)).eta * y.var()


def run(verdict: Verdict) -> None:
    sizes, rows = (10**5, 10**6), []
    small, large = in_turns(*(functools.partial(_scaled_eta, size) for size in sizes), repeats=1)
    for predictors, timing in zip(sizes, (small, large), strict=True):
        memory = in_child("-m", "benchmarks.grid", str(predictors)).gib
        verdict.expect(memory < 1, f"a Grid of {predictors:,} fits in 1 GiB")
        verdict.expect(abs(timing.value - 1) < 1e-3, "a Grid's eta* is near 1 / variance")
        rows.append([f"{predictors:,}", ms(timing.seconds), f"{memory:.2f} GiB"])
    verdict.expect(large.seconds < 14 * small.seconds, "a Grid's time is linear in its predictors")
    show("A Grid with 1,000 outcomes", ["predictors", "time", "peak memory"], rows)
    _widest(verdict)


def _widest(verdict: Verdict) -> None:
    alone = in_child("-m", "benchmarks.grid", str(10**8), "16")
    beyond = alone.gib - 8e8 / 2**30
    verdict.expect(beyond < 1, "a Grid of 1e8 needs under 1 GiB beyond its parameters")
    with tempfile.TemporaryDirectory() as folder:
        places = (f"compilation_cache={folder}/cache", f"hydra.run.dir={folder}/run")
        preset = in_child("-m", "mixjax", "rates", "experiment=wide", *places)
    verdict.expect(preset.seconds < 300, "experiment=wide takes under five minutes")
    rows = [
        [
            "`critical_eta`, 16 outcomes",
            ms(alone.seconds),
            f"{beyond:.2f} GiB beyond its parameters",
        ],
        ["`mixjax rates experiment=wide`", ms(preset.seconds), f"{preset.gib:.2f} GiB in all"],
    ]
    show("A hundred million predictors", ["work", "time", "peak memory"], rows)


if __name__ == "__main__":
    _scaled_eta(*map(int, sys.argv[1:]))
