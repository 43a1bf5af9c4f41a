"""Reading tables: tall, wide and tiny ones beside pyarrow, and dates as people write them."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv

import mixjax
from benchmarks.harness import Row, Verdict, in_turns

_LOSSES = {"kind": "loss", "columns": "all"}
_DAY_FIRST = "%d/%m/%Y %H:%M"


def _beside_pyarrow(path: Path, values: np.ndarray, verdict: Verdict, floor: float) -> Row:
    header = ",".join(f"model {k}" for k in range(values.shape[1]))
    np.savetxt(path, values, "%.6f", ",", header=header, comments="")
    ours, peer = in_turns(
        lambda: mixjax.read_table(path, **_LOSSES),
        lambda: pyarrow.csv.read_csv(path).num_rows,
        repeats=1 if values.size > 10**7 / 2 else 3,
    )
    work = "`read_table`, {:,} x {:,} CSV".format(*values.shape)
    verdict.expect(np.array_equal(ours.value.losses, values), f"{work} is read exactly")
    return Row(work, ours.seconds, "pyarrow", ours.seconds / peer.seconds, "times", floor, 1)


def _dates(folder: Path, values: np.ndarray, verdict: Verdict) -> list[Row]:
    """Hourly rows in a random order, with the format found or given."""
    steps = np.random.default_rng(1).permutation(len(values))
    times = pd.date_range("2010-01-01", periods=len(values), freq="h")[steps]
    for name, spelling in (("iso", "%Y-%m-%d %H:%M"), ("day_first", _DAY_FIRST)):
        dates = pd.Index(times.strftime(spelling), name="date")
        pd.DataFrame(values, dates).add_prefix("model ").to_csv(folder / f"{name}.csv")
    iso, *others = in_turns(
        lambda: mixjax.read_table(folder / "iso.csv", time="date", **_LOSSES),
        lambda: mixjax.read_table(folder / "day_first.csv", time="date", **_LOSSES),
        lambda: mixjax.read_table(
            folder / "day_first.csv", time="date", time_format=_DAY_FIRST, **_LOSSES
        ),
        repeats=3,
    )
    rows = []
    for timing, how in zip(others, ("found", "given"), strict=True):
        work = "{:,} x {:,} with day-first dates and times, format {}".format(*values.shape, how)
        verdict.expect(np.array_equal(timing.value.times, steps), f"{work}: the order is right")
        rows.append(
            Row(work, timing.seconds, "ISO dates", timing.seconds / iso.seconds, "times", 2, 1)
        )
    return rows


def run(verdict: Verdict) -> None:
    values = np.random.default_rng(0).random((2000, 5000)).round(6)
    tall = values.reshape(-1, 20)[:100_000]
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "table.csv")
        rows = [
            _beside_pyarrow(path, tall, verdict, 3),
            _beside_pyarrow(path, values, verdict, 3),
            _beside_pyarrow(path, tall[:500, :6], verdict, 30),
            *_dates(Path(name), tall, verdict),
            *_dates(Path(name), tall[:, :2], verdict),
        ]
    verdict.judge("Files", rows)
