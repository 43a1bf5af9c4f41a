"""Clocks, memory and tables for the benchmarks."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import mixjax

TOP = 16.0
"""The peers are told that the root is below this; mixjax needs no bracket."""


class Row(NamedTuple):
    """One piece of work beside its peer. A goal above the floor means that more is better."""

    work: str
    seconds: float
    peer: str
    measured: float
    unit: str
    floor: float
    goal: float


@dataclass
class Verdict:
    peak_bandwidth: float | None
    missed: list[str] = field(default_factory=list)

    def expect(self, holds: object, what: str) -> None:
        if not holds:
            self.missed.append(what)

    def judge(self, title: str, rows: Sequence[Row]) -> None:
        lines = []
        for row in rows:
            met = (row.measured - row.floor) * (row.goal - row.floor) >= 0
            self.expect(met, f"{row.work}: {row.floor:g} {row.unit}")
            ratio = f"{row.measured:.{2 if row.measured < 1 else 3}g} {row.unit}"
            lines.append(
                [row.work, ms(row.seconds), row.peer, ratio, f"{row.floor:g}", f"{row.goal:g}"]
            )
        show(title, ["work", "time", "beside", "measured", "floor", "goal"], lines)


class Timing(NamedTuple):
    value: Any
    seconds: float
    first: float
    """The first call, which includes any compilation."""


def clock(call: Callable[[], Any], repeats: int = 15) -> Timing:
    """The median of ``repeats`` calls after the first; with none, the first itself."""
    time.sleep(0.3)  # the previous contestant's threads are still spinning
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        value = jax.block_until_ready(call())
        times.append(time.perf_counter() - start)
    return Timing(value, statistics.median(times[1:] or times), times[0])


def in_turns(*calls: Callable[[], Any], repeats: int = 5) -> list[Timing]:
    """Each call's middle timing of five rounds. Taking turns cancels a shared machine's drift."""
    rounds = [[clock(call, repeats) for call in calls] for _ in range(5)]
    return [sorted(own, key=lambda timing: timing.seconds)[2] for own in zip(*rounds, strict=True)]


# Linux starts a child's peak at its parent's size, so a small process must stand in between.
_MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


class Child(NamedTuple):
    lines: list[str]
    first_output: float
    """Seconds until it printed something."""
    seconds: float
    gib: float
    """Its peak memory."""


def in_child(*arguments: str) -> Child:
    """Run Python afresh."""
    command = [sys.executable, "-S", "-c", _MEASURE, sys.executable, *arguments]
    paths = filter(None, [sys.path[0], os.environ.get("PYTHONPATH")])
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    start = time.perf_counter()
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        first, seen = child.stdout.readline(), time.perf_counter() - start
        output = first + child.stdout.read()
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, arguments)
    *lines, peak = output.splitlines()
    gib = int(peak) / 2 ** (30 if sys.platform == "darwin" else 20)
    return Child(lines, seen, time.perf_counter() - start, gib)


def beside_one_read(
    call: Callable[[], Any], losses: np.ndarray, weights: np.ndarray, repeats: int = 5
) -> tuple[Timing, float]:
    """``call``, and the seconds of ``weights @ losses`` on JAX's device or in NumPy, if that is faster."""
    on_device, product = jax.device_put((weights, losses)), jax.jit(jnp.matmul)
    ours, *reads = in_turns(
        call, lambda: product(*on_device), lambda: weights @ losses, repeats=repeats
    )
    return ours, min(read.seconds for read in reads)


def half_square(t: jax.Array, y: jax.Array) -> jax.Array:
    return (y - t) ** 2 / 2


def normal_mean(outcomes: int, predictors: int, reach: float = 2) -> tuple[mixjax.Grid, np.ndarray]:
    """Means within ``reach`` of 0 under a normal of variance 4, and the weights of its quadrature."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(outcomes)
    grid = mixjax.Grid(half_square, np.linspace(-reach, reach, predictors), 2 * nodes)
    return grid, weights / weights.sum()


def regression_grid() -> tuple[np.ndarray, np.ndarray]:
    """The square losses of 8,192 straight lines on 4,096 points, and their weights."""
    x, noise = np.random.default_rng(0).normal(size=(2, 4096, 1))
    slope, offset = (
        g.ravel() for g in np.meshgrid(np.linspace(-1, 2, 128), np.linspace(-1, 1, 64))
    )
    return (x / 2 + noise - x * slope - offset) ** 2 / 2, np.full(len(x), 1 / len(x))


def ms(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.{0 if seconds >= 20 else 1}f} s"
    return f"{1000 * seconds:,.{0 if seconds >= 0.02 else 1}f} ms"


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |", flush=True)
