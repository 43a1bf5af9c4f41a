"""Reading a wide CSV, and a tall one beside pyarrow."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow.csv

import mixjax
from benchmarks.harness import Verdict, clock, in_turns, ms, show


def run(verdict: Verdict) -> None:
    values = np.random.default_rng(0).random((2000, 5000))
    with tempfile.TemporaryDirectory() as name:
        path, header = Path(name, "wide.csv"), ",".join(f"model {k}" for k in range(5000))
        np.savetxt(path, values, "%.17g", ",", header=header, comments="")
        reading = clock(lambda: mixjax.read_table(path), 0)
        path, header = Path(name, "tall.csv"), ",".join(f"model {k}" for k in range(20))
        np.savetxt(path, values.reshape(-1, 20)[:100_000], "%.6f", ",", header=header, comments="")
        tall, peer = in_turns(
            lambda: mixjax.read_table(path), lambda: pyarrow.csv.read_csv(path).num_rows, repeats=1
        )
    verdict.expect(reading.seconds <= 15, "a 2,000 x 5,000 CSV is read in 15 s")
    verdict.expect(np.array_equal(reading.value.losses, values), "the CSV is read exactly")
    rows = [
        ["`read_table`, 2,000 x 5,000 CSV", ms(reading.seconds), ""],
        ["`read_table`, 100,000 x 20 CSV", ms(tall.seconds), ms(peer.seconds)],
    ]
    show("Files", ["task", "time", "pyarrow"], rows)
