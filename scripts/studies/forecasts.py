"""Four h-step forecasters with 500 rows, beside arch's model confidence set."""

import warnings

import numpy as np
from arch.bootstrap import MCS
from benchmarks.harness import Verdict, show

import mixjax
from mixjax._comparison.serial import is_autocorrelated
from tests.simulations import forecast_losses

SAMPLES, BOOTSTRAPPED = 500, 200


def _kept_by_arch(losses: np.ndarray) -> np.ndarray:
    test = MCS(losses, size=0.05, reps=300, seed=0)
    test.compute()
    return np.isin(np.arange(4), test.included)


def run(verdict: Verdict) -> None:
    warnings.filterwarnings("ignore", "The differences between")
    rows, rng = [], np.random.default_rng(0)
    for horizon, spread in ((1, 1.25), (4, 1.4), (12, 1.7)):
        equal = [forecast_losses(rng, horizon) for _ in range(SAMPLES)]
        unequal = [
            forecast_losses(rng, horizon, spreads=(1, 1, 1, spread)) for _ in range(BOOTSTRAPPED)
        ]
        plain, serial = (
            np.array([mixjax.compare(x, serial=s).plausible for x in equal]) for s in (False, True)
        )
        noticed = np.array([is_autocorrelated(x) for x in equal])
        dropped = [
            1 - np.mean(kept) for kept in (plain, serial, np.where(noticed[:, None], serial, plain))
        ]
        dropped.append(1 - np.mean([_kept_by_arch(x) for x in equal[:BOOTSTRAPPED]]))
        ours = 1 - np.mean([mixjax.compare(x, serial=True).plausible[3] for x in unequal])
        theirs = 1 - np.mean([_kept_by_arch(x)[3] for x in unequal])
        shuffled = np.mean([is_autocorrelated(rng.permutation(x)) for x in equal])
        verdict.expect(max(dropped[1:3]) <= 0.08, f"an equal forecaster is kept at h={horizon}")
        verdict.expect(ours >= theirs - 0.05, f"a worse one is dropped as by arch at h={horizon}")
        verdict.expect(shuffled <= 0.01, f"auto ignores shuffles at h={horizon}")
        rows.append(
            [
                str(horizon),
                *(f"{x:.1%}" for x in (*dropped, ours, theirs, noticed.mean(), shuffled)),
            ]
        )
    header = [
        "h",
        "equal: false",
        "true",
        "auto",
        "arch",
        "worse: true",
        "arch",
        "auto fires",
        "shuffled",
    ]
    show("Share of samples in which a given forecaster is dropped, by serial", header, rows)
