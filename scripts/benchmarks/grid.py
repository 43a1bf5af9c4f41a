"""A ``Grid`` of up to a million predictors, each size in a process of its own."""

import sys

import jax
import numpy as np

import mixjax
from benchmarks.harness import Verdict, clock, in_child, ms, show


def square(t: jax.Array, y: jax.Array) -> jax.Array:
    return (y - t) ** 2 / 2


def _measure(predictors: int) -> None:
    y = np.linspace(-2, 2, 1000)  # with light tails, eta* is 1 / variance in the limit
    points = (np.arange(predictors) - predictors // 2) * (4 / predictors)
    timing = clock(lambda: mixjax.critical_eta(mixjax.Grid(square, points, y)).eta, 3)
    print(timing.seconds, timing.value * y.var())


def run(verdict: Verdict) -> None:
    rows, times = [], []
    for predictors in (10**5, 10**6):
        (line,), _, _, memory = in_child("-m", "benchmarks.grid", str(predictors))
        seconds, scaled = map(float, line.split())
        verdict.expect(memory < 1, f"a Grid of {predictors:,} fits in 1 GiB")
        verdict.expect(abs(scaled - 1) < 1e-3, "a Grid's eta* is near 1 / variance")
        rows.append([f"{predictors:,}", ms(seconds), f"{memory:.2f} GiB"])
        times.append(seconds)
    verdict.expect(times[1] < 14 * times[0], "a Grid's time is linear in its predictors")
    show("A Grid with 1,000 outcomes", ["predictors", "time", "peak memory"], rows)


if __name__ == "__main__":
    _measure(int(sys.argv[1]))
