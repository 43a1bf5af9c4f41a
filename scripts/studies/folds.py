"""How often do cross-validation and held-out rows keep one of two equally good models?"""

import warnings

import numpy as np
from benchmarks.harness import Verdict, show

from tests.comparison import recipes
from tests.simulations import first_is_kept, ridge_folds

SAMPLES = 2000


def run(verdict: Verdict) -> None:
    warnings.filterwarnings("ignore", "The differences between")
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

    rows = []
    for recipe in (recipes.cross_validated, recipes.held_out):
        shares = np.mean([recipes.ruled_out(recipe, seed) for seed in range(SAMPLES // 2)], axis=0)
        if recipe is recipes.held_out:
            verdict.expect(shares.max() <= 0.08, "held-out rows keep an equal model")
        rows.append([recipe.__name__.replace("_", " "), *(f"{share:.1%}" for share in shares)])
    show("An equally good model is ruled out", ["rows", "neighbours", "tree"], rows)
