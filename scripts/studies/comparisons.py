"""How often is an equally good model ruled out, and how often a worse one?"""

import warnings
from collections.abc import Callable

import numpy as np
from benchmarks.harness import Verdict, show

import mixjax
from tests.comparison import cases

SAMPLES, SEEDS = 500, range(4)


def _mean(share: Callable[..., float], case: Callable[..., object]) -> float:
    return float(np.mean([share(case, SAMPLES, seed) for seed in SEEDS]))


def _claims_on_short_series() -> tuple[float, float]:
    """How often the verdict names no level, and how often it names one and rules out the equal model."""
    rng, found = np.random.default_rng(0), []
    for _ in range(2 * SAMPLES):
        table, keys = cases.HARDEST["40 dates, autocorrelation 0.97"](rng)
        result = mixjax.analyze(table, kind="loss", columns="all", **keys)
        found.append((result.is_too_persistent, result.predictors[0].plausible))
    withheld, kept = np.transpose(found)
    return withheld.mean(), np.mean(~withheld & ~kept)


def run(verdict: Verdict) -> None:
    warnings.filterwarnings("ignore", "Precision loss")  # the t test of a constant difference
    rows = []
    for name, case in (cases.SKEWED | cases.DEPENDENT | cases.HARDEST).items():
        plain, ours = _mean(cases.share_by_t_test, case), _mean(cases.share_ruled_out, case)
        verdict.expect(name in cases.HARDEST or ours <= 0.08, f"an equal model is kept: {name}")
        rows.append([name, f"{plain:.1%}", f"{ours:.1%}"])
    show("An equally good model is ruled out", ["case", "t test", "mixjax"], rows)
    withheld, wrong = _claims_on_short_series()
    print(
        f"\nOn 40 dates, {withheld:.1%} of verdicts name no level, and {wrong:.1%} name one wrongly."
    )

    rows = []
    for name, case in cases.ORDINARY.items():
        plain, ours = _mean(cases.share_by_t_test, case), _mean(cases.share_ruled_out, case)
        verdict.expect(ours >= 0.9 * plain, f"nine tenths of the power are kept: {name}")
        rows.append([name, f"{plain:.1%}", f"{ours:.1%}"])
    show("A worse model is ruled out", ["losses", "t test", "mixjax"], rows)
