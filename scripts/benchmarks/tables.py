"""Reading a wide CSV."""

import tempfile
from pathlib import Path

import numpy as np

import mixjax
from benchmarks.harness import Verdict, clock, ms, show


def run(verdict: Verdict) -> None:
    values = np.random.default_rng(0).random((2000, 5000))
    with tempfile.TemporaryDirectory() as name:
        path, header = Path(name, "wide.csv"), ",".join(f"model {k}" for k in range(5000))
        np.savetxt(path, values, "%.17g", ",", header=header, comments="")
        reading = clock(lambda: mixjax.read_table(path), 0)
    verdict.expect(reading.seconds <= 15, "a 2,000 x 5,000 CSV is read in 15 s")
    verdict.expect(np.array_equal(reading.value.losses, values), "the CSV is read exactly")
    show("Files", ["task", "time"], [["`read_table`, 2,000 x 5,000 CSV", ms(reading.seconds)]])
