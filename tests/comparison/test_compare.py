"""``compare``. Run with -s to see the coverage figures."""

import math

import numpy as np
import pytest
from scipy import stats

import mixjax
from mixjax._comparison import maxima

COIN = np.array([[0.0, 1.0], [1.0, 0.0]])
ROWS, SAMPLES = 200, 500


def draw(kind, rng):
    """20 tied predictors, and one that is five paired standard errors behind. Also its lag."""
    if kind == "continuous":
        lag = 5 * math.sqrt(2 / ROWS)
        return rng.normal(size=(ROWS, 1)) + rng.exponential(size=(ROWS, 21)) + lag * (
            np.arange(21) == 20
        ), lag
    lag = 0.24
    assert lag == pytest.approx(5 * math.sqrt((0.3 * 0.7 + 0.54 * 0.46) / ROWS), abs=1e-3)
    return rng.random((ROWS, 21)) < 0.3 + lag * (np.arange(21) == 20), lag


@pytest.mark.parametrize("kind", ["zero_one", "continuous"])
@pytest.mark.slow
def test_coverage_and_power(kind):
    rng, kept, covered, dropped = np.random.default_rng(0), [], [], []
    for _ in range(SAMPLES):
        losses, lag = draw(kind, rng)
        result, truth = mixjax.compare(losses), lag * (np.arange(21) == 20)
        kept.append(result.plausible[:20].mean())
        covered.append(np.all((result.low <= truth) & (truth <= result.high)))
        dropped.append(not result.plausible[20])
    print(
        f"\n{kind}: kept {np.mean(kept):.3f}, covered {np.mean(covered):.3f}, dropped {np.mean(dropped):.3f}"
    )
    assert 0.92 <= np.mean(kept) <= 0.98
    assert np.mean(covered) >= np.mean(kept)
    assert np.mean(dropped) >= 0.95


def test_intervals_cover_when_the_best_is_barely_ahead():
    rng, truth = np.random.default_rng(1), np.append(0, np.full(7, 0.1))
    results = [mixjax.compare(rng.normal(size=(ROWS, 8)) + truth) for _ in range(SAMPLES)]
    assert np.mean([np.all((r.low <= truth) & (truth <= r.high)) for r in results]) >= 0.92


def test_two_predictors_give_the_paired_t_test_with_the_cornish_fisher_term():
    losses = np.random.default_rng(2).normal(size=(30, 2)) + np.array([0, 1.5])
    z, result = losses[:, 1] - losses[:, 0], mixjax.compare(losses + 1e6)
    quantiles = np.array([0.005, 0.955])
    term = stats.skew(z) / 30**0.5 * (2 * stats.norm.ppf(quantiles) ** 2 + 1) / 6
    assert term[0] < 0  # so it lowers the lower bound, and the upper one is not narrowed
    expected = z.mean() + stats.sem(z) * (stats.t.ppf(quantiles, 29) + np.array([term[0], 0]))
    np.testing.assert_allclose([result.low[1], result.high[1]], expected, rtol=1e-8)
    needed = (z.std(ddof=1) / z.mean() * stats.norm.ppf([0.955, 0.8]).sum()) ** 2
    assert result.examples_needed[1] == math.ceil(needed)


def test_counts_clusters_and_copies():
    losses = np.random.default_rng(3).normal(size=(40, 5)) + 0.2 * np.arange(5)
    plain = mixjax.compare(losses)
    clustered = mixjax.compare(
        np.repeat(losses, 9, axis=0), clusters=np.repeat([f"c{k}" for k in range(40)], 9)
    )
    np.testing.assert_allclose([clustered.low, clustered.high], [plain.low, plain.high], rtol=1e-6)
    counts = np.arange(40) % 3
    counted, repeated = (
        mixjax.compare(losses, counts=counts),
        mixjax.compare(losses.repeat(counts, axis=0)),
    )
    np.testing.assert_allclose(counted.high, repeated.high, rtol=1e-6)
    copied = mixjax.compare(np.hstack([losses, losses]))
    np.testing.assert_array_equal(copied.plausible, np.tile(plain.plausible, 2))
    np.testing.assert_allclose(copied.high, np.tile(plain.high, 2), rtol=1e-9)


def test_little_evidence_gives_no_certainty():
    one = mixjax.compare([[0.0, 1.0, np.inf]])
    assert (one.plausible.tolist(), one.high.tolist()) == ([True, True, False], [np.inf] * 3)
    assert mixjax.compare([[0.1, 0.4], [0.2, 0.5], [0.7, 1.0]]).plausible.all()
    steady = mixjax.compare(np.tile([0.0, 1.0], (200, 1)))
    assert 0 < steady.low[1] < 1 < steady.high[1]
    assert mixjax.compare(np.ones((5, 3))).plausible.all()
    assert mixjax.compare(COIN, clusters=["a", "a"]).plausible.all()
    assert mixjax.compare([[1.0], [2.0]]).plausible.tolist() == [True]


def test_rounding_and_underflow_are_not_evidence():
    rng = np.random.default_rng(0)
    x = rng.random(200)
    rounded = np.stack([x, x * 3 / 3, x + 0.3 - 0.3, x + 0.1], axis=1)
    assert mixjax.compare(rounded).plausible.tolist() == [True, True, True, False]
    tied = rng.random((50, 4))
    assert mixjax.compare(tied).plausible.all()
    assert mixjax.compare(tied * 1e-110).plausible.all()
    with pytest.raises(mixjax.InputError, match="Multiply them all"):
        mixjax.compare(tied * 1e-170)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mixjax.compare([[0, np.nan]]), "NaN"),
        (lambda: mixjax.compare(COIN, counts=[0.5, 0.5]), "whole numbers"),
        (lambda: mixjax.compare(COIN, alpha=5), "alpha"),
        (lambda: mixjax.compare([[0, 1e308], [1, 0]]), "write inf"),
        (lambda: mixjax.compare(COIN, clusters=[1, np.nan]), r"clusters\[1\]"),
        (lambda: mixjax.compare(np.zeros((2, 10_001))), "10,000"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(mixjax.InputError, match=message):
        call()


def test_the_compiled_maxima_are_those_of_numpy(monkeypatch):
    rng = np.random.default_rng(0)
    draws, inverses = rng.normal(size=(21, 9000)).astype("f4"), rng.random((19, 21), "f4")
    candidates = np.arange(2, 21)
    inverses[np.arange(19), candidates] = np.nan
    expected = np.nanmax((draws[None] - draws[candidates, None]) * inverses[..., None], axis=1)
    for threshold in (0, 2**40):
        monkeypatch.setattr(maxima, "_WORTH_COMPILING", threshold)
        np.testing.assert_array_equal(maxima.largest_scores(draws, candidates, inverses), expected)
