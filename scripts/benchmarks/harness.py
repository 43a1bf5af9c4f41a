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


@dataclass
class Verdict:
    peak_bandwidth: float | None
    missed: list[str] = field(default_factory=list)

    def expect(self, holds: object, what: str) -> None:
        if not holds:
            self.missed.append(what)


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


# Linux starts a child's peak at its parent's size, so a small process must stand in between.
_MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def in_child(*arguments: str) -> tuple[list[str], float, float]:
    """Run Python afresh: its output lines, its seconds, and its peak memory in GiB."""
    command = [sys.executable, "-c", _MEASURE, sys.executable, *arguments]
    env = {**os.environ, "PYTHONPATH": sys.path[0]}
    start = time.perf_counter()
    done = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True)
    *lines, peak = done.stdout.splitlines()
    return (
        lines,
        time.perf_counter() - start,
        int(peak) / 2 ** (30 if sys.platform == "darwin" else 20),
    )


def ms(seconds: float) -> str:
    return f"{1000 * seconds:,.{0 if seconds >= 0.02 else 1}f} ms"


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |", flush=True)
