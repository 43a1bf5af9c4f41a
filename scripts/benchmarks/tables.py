"""Large files: from ``.npy`` to a report, and reading a wide CSV."""

import tempfile
from pathlib import Path

import numpy as np

import mixjax
from benchmarks.harness import Verdict, clock, in_child, show


def _analyse(folder: Path, rows: int) -> tuple[float, float]:
    """2,000 models of similar skill on examples of varied difficulty, so that many are in contention."""
    rng = np.random.default_rng(0)
    losses = rng.exponential(size=(rows, 2000))
    losses += rng.exponential(size=(rows, 1))
    losses += rng.uniform(0, 0.02, 2000)
    np.save(folder / "table.npy", losses)
    options = ("compilation_cache=null", f"hydra.run.dir={folder / str(rows)}")
    return in_child("-m", "mixjax", "analyze", str(folder / "table.npy"), *options)[1:]


def run(verdict: Verdict) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        costs = {rows: _analyse(folder, rows) for rows in (5_000, 50_000)}
        values = np.random.default_rng(0).random((2000, 5000))
        header = ",".join(f"model {k}" for k in range(5000))
        np.savetxt(folder / "wide.csv", values, "%.17g", ",", header=header, comments="")
        reading = clock(lambda: mixjax.read_table(folder / "wide.csv"), 0)
    seconds, memory = costs[50_000]
    verdict.expect(seconds <= 120 and memory <= 3, "50,000 x 2,000 in 120 s and 3 GiB")
    verdict.expect(seconds <= 12 * costs[5_000][0], "analyze is at most linear in the rows")
    verdict.expect(reading.seconds <= 15, "a 2,000 x 5,000 CSV is read in 15 s")
    verdict.expect(np.array_equal(reading.value.losses, values), "the CSV is read exactly")
    rows = [
        [f"`mixjax analyze`, {r:,} x 2,000 `.npy`", f"{s:.0f} s", f"{m:.2f} GiB"]
        for r, (s, m) in costs.items()
    ]
    rows.append(["`read_table`, 2,000 x 5,000 CSV", f"{reading.seconds:.1f} s", ""])
    show("Large files", ["task", "time", "peak memory"], rows)
