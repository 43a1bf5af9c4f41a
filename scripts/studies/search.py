"""How close the search comes to worst cases and minimax values that are known."""

import functools
import math

import numpy as np
from benchmarks.harness import Verdict, show

import mixjax

SEEDS, REPLICATES = 5, 100_000
MIXABLE = {"eta": math.log(3)}
COIN = (np.linspace(0, 1, 201) - np.array([[0], [1]])) ** 2

# From n=128, in steps of a factor of 8.
ERM = {
    "all classifiers on 5 points": ({"m": 5}, [0.033615, 0.011878, 0.004199]),
    "the same, eta* >= ln 3": ({"m": 5, **MIXABLE}, [0.010158, 0.001275, 0.000159]),
    "on 4 points, kappa=2, c0=1/2": ({"m": 4, "kappa": 2}, [0.016482, 0.004120, 0.001031]),
}
FLOOR = {
    "all classifiers on 3 points": ({"m": 3}, [0.02602, 0.00920]),
    "on 5 points": ({"m": 5}, [0.03362, 0.01188]),
    "on 3 points, eta* >= ln 3": ({"m": 3, **MIXABLE}, [0.005079, 0.000638]),
    "on 4 points, kappa=2, c0=1/2": ({"m": 4, "kappa": 2}, [0.016482, 0.004120]),
    "a coin's bias under square loss, 201 predictors": (
        {"predictors": COIN},
        [1 / (4 * (1 + math.sqrt(n)) ** 2) for n in (128, 1024)],
    ),
}


def _shares(estimator: str, keys: dict, known: list[float], seed: int) -> np.ndarray:
    family = functools.partial(mixjax.families.worst_case, **keys)
    sizes = 128 * 8 ** np.arange(len(known))
    result = mixjax.measure_rates(family, [estimator], n=sizes, replicates=REPLICATES, seed=seed)
    return result.to_frame().excess.to_numpy() / known


def run(verdict: Verdict) -> None:
    rows = []
    for estimator, cases, least in (("erm", ERM, 0.96), ("minimax_floor", FLOOR, 0.94)):
        for name, case in cases.items():
            shares = np.array([_shares(estimator, *case, seed) for seed in range(SEEDS)])
            verdict.expect(shares.min() >= least, f"{estimator} reaches {least:.0%}: {name}")
            rows.append([f"`{estimator}`", name, f"{shares.min():.1%}", f"{shares.max():.1%}"])
    show("Found, as a share of the known value", ["curve", "class", "least", "most"], rows)
