import functools

import jax
import numpy as np
import pytest
from scipy import stats

import mixjax
from mixjax import Sample, estimators
from tests.rates.test_rates import coin
from tests.truth import random_problem


def test_bounds_hold_by_exact_enumeration():
    counts = np.array([(a, b, 12 - a - b) for a in range(13) for b in range(13 - a)])
    for seed in range(10):
        losses, weights = random_problem(seed, (3, 5))
        weights /= weights.sum()
        d, chances = (
            weights @ losses - (weights @ losses).min(),
            stats.multinomial.pmf(counts, 12, weights),
        )
        if np.isinf(mixjax.critical_eta(losses, weights=weights).eta):
            continue
        problems = [mixjax.Problem(losses, weights=weights, loss_range=(-1, 4))]
        for row in mixjax.measure_rates(lambda n, p=problems: p, ["erm", "gibbs"], n=12).rates:
            exact = sum(
                chance * mixjax.gibbs(losses, row["learning_rate"], counts=c) @ d
                for c, chance in zip(counts, chances, strict=True)
            )
            assert exact <= row["bound"]


def test_safe_bayes_matches_a_plain_loop():
    losses, prior = np.hstack([np.eye(8), np.eye(8)[:, :4] * 1.5]), np.arange(1.0, 13) / 78
    run = jax.jit(
        functools.partial(estimators.safe_bayes, key=None, learning_rate=None, prior=prior)
    )
    chosen = set()
    for seed in range(12):
        rows = np.random.default_rng(seed).integers(0, 8, 30)
        totals = np.vstack([np.zeros(12), np.cumsum(losses[rows], axis=0)])
        posteriors = prior * np.exp(-(0.5 ** np.arange(6))[:, None, None] * totals)
        posteriors /= posteriors.sum(axis=2, keepdims=True)
        chosen.add(best := np.argmin(np.sum(posteriors[:, :-1] * losses[rows], axis=(1, 2))))
        found = run(losses, Sample(np.bincount(rows, minlength=8), rows, (0, 1.5)))
        assert found.info["learning_rate"] == 0.5**best
        np.testing.assert_allclose(found.weights, posteriors[best, -1], rtol=1e-10)
    assert len(chosen) > 1


def test_a_wrapper_never_changes_the_default_rate_in_silence():
    def plain(losses, sample, **options):
        return estimators.gibbs(losses, sample, **options)

    chosen = {
        "gibbs": estimators.gibbs,
        "partial": functools.partial(estimators.gibbs),
        "wraps": functools.wraps(estimators.gibbs)(lambda *a, **options: plain(*a, **options)),
        "declared": estimators.Estimator(plain, learning_rate="eta_n/2"),
        "fixed": functools.partial(estimators.gibbs, learning_rate=0.3),
        "plain": plain,
    }
    result = mixjax.measure_rates(coin, chosen, n=20)
    rates = [row["learning_rate"] for row in result.rates]
    assert rates == pytest.approx([mixjax.affordable_eta(coin(20)[0], 20) / 2] * 4 + [0.3, 1])
    assert [row["excess"] for row in result.rates[1:4]] == [result.rates[0]["excess"]] * 3
    assert [row["bound"] is not None for row in result.rates] == [True] + [False] * 5
    assert [note.split(":")[0] for note in result.notes if "learning_rate" in note] == ["plain"]
