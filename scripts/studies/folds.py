"""How often does a cross-validation keep one of two equally good models?"""

import numpy as np
from benchmarks.harness import Verdict, show

from tests.simulations import first_is_kept, ridge_folds

SAMPLES = 2000


def run(verdict: Verdict) -> None:
    rng, rows = np.random.default_rng(0), []
    for folds, repeats in ((5, 1), (10, 1), (5, 5), (10, 10)):
        samples = [ridge_folds(rng, folds, repeats) for _ in range(SAMPLES)]
        plain = np.mean([first_is_kept(errors) for errors in samples])
        corrected = np.mean([first_is_kept(errors, test_share=1 / folds) for errors in samples])
        verdict.expect(
            corrected >= 0.935, f"test_share keeps an equal model, {repeats} x {folds} folds"
        )
        rows.append([f"{repeats} x {folds}", f"{plain:.1%}", f"{corrected:.1%}"])
    show(
        "A given best model is kept", ["repeats x folds", "as independent", "with test_share"], rows
    )
