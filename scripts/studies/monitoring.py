"""Comparisons that are repeated after every row, and the test for a leader that has faded."""

import numpy as np
from benchmarks.harness import Verdict, show

import mixjax
from mixjax._analysis.over_time import drift_of
from mixjax._analysis.subject import subject_of
from mixjax._comparison.dependence import Timing
from tests.simulations import MONITORED, first_drop, forecast_losses

SAMPLES = 1000


def _is_said_to_have_faded(table: np.ndarray) -> bool:
    subject = subject_of(mixjax.read_table(table, kind="loss"), None, Timing(serial=True), None)
    return drift_of(subject, int(table.mean(axis=0).argmin()), 0) is not None


def _faded(rng: np.random.Generator) -> np.ndarray:
    """The leader's and the runner-up's errors change places for the last fifth."""
    table = forecast_losses(rng, 1, spreads=(1, 1.5))
    table[400:] = table[400:, ::-1]
    return table


def run(verdict: Verdict) -> None:
    rng, rows = np.random.default_rng(0), []
    for case, draw in MONITORED.items():
        dropped = np.mean([first_drop(**draw(rng)) < np.inf for _ in range(SAMPLES)])
        verdict.expect(dropped <= 0.05, f"anytime keeps a best predictor: {case}")
        rows.append([case, f"{dropped:.1%}"])
    show("A given best predictor is dropped at some look", ["case", "samples"], rows)

    tables = (forecast_losses(rng, 1, 2000, (1.2, 1, 1, 1)) for _ in range(SAMPLES))
    median = np.median([first_drop(table) for table in tables])
    verdict.expect(median <= 1100, "anytime drops a worse predictor by row 1,100")
    print(f"\nOne with 20% larger errors is dropped by a median row of {median:.0f}.")

    rows = []
    for horizon in (1, 4, 12):
        said = np.mean([_is_said_to_have_faded(forecast_losses(rng, horizon)) for _ in range(500)])
        verdict.expect(said <= 0.05, f"a stationary leader has not faded, at h={horizon}")
        rows.append([f"stationary, h={horizon}", f"{said:.1%}"])
    noticed = np.mean([_is_said_to_have_faded(_faded(rng)) for _ in range(500)])
    show(
        "The leader is said to have faded",
        ["case", "samples"],
        [*rows, ["it has", f"{noticed:.1%}"]],
    )
