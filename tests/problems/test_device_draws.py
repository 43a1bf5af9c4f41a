"""The draws that an accelerator makes for itself, made here on a CPU."""

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from scipy import stats

import mixjax
from mixjax import families
from mixjax._problems import finite
from mixjax._problems.binomial import binomial, log_factorial_ratio
from mixjax._problems.counts import device_sampler

DRAWS = 400_000
draw_binomial = jax.jit(binomial)


@pytest.mark.parametrize(
    ("count", "chance"),
    [
        (1, 0.5),
        (19, 0.5),
        (20, 0.5),
        (100, 0.1),
        (3000, 0.4),
        (1e9, 3e-9),
        (1e9, 1.1e-8),
        (1e9, 0.5),
    ],
)
def test_binomial_draws_have_their_exact_law(count, chance):
    drawn = draw_binomial(jax.random.key(0), jnp.full(DRAWS, float(count)), jnp.full(DRAWS, chance))
    law = stats.binom(int(count), chance)
    edges = np.unique(law.ppf(stats.norm.cdf(np.linspace(-3.5, 3.5, 40))))
    edges = edges[edges < count]
    expected = DRAWS * np.diff([0, *law.cdf(edges), 1])
    seen = np.bincount(np.searchsorted(edges, drawn), minlength=len(expected))
    assert stats.chisquare(seen, expected).pvalue > 1e-3


def test_the_ratio_of_factorials_is_exact_at_any_size():
    for x, y in [(0, 12), (999, 1003), (1000, 1100), (5e8, 5e8 + 70_000)]:
        with mpmath.workdps(40):
            exact = float(mpmath.loggamma(x + 1) - mpmath.loggamma(y + 1))
        assert log_factorial_ratio(jnp.float64(x), jnp.float64(y)) == pytest.approx(exact, abs=1e-9)


def drawn(n, weights, replicates, ordered=False):
    sampler = device_sampler(n, weights, len(weights) + 1, ordered, np.dtype(np.int32))
    keys = jax.random.split(jax.random.key(0), replicates)
    return jax.device_get(jax.jit(lambda sampler, keys: jax.vmap(sampler)(keys))(sampler, keys))


@pytest.mark.slow
def test_counts_are_multinomial_at_the_largest_n():
    weights = np.random.default_rng(0).random(70) ** 8 * (np.arange(70) % 9 > 0)
    weights, n = weights / weights.sum(), 10**9
    counts = drawn(n, weights, 2000).counts
    assert (counts.sum(axis=1) == n).all()
    assert not counts[:, np.append(weights == 0, True)].any()
    is_common = n * weights > 100
    scaled = (counts[:, :70][:, is_common] - n * weights[is_common]) / np.sqrt(
        n * weights[is_common]
    )
    assert stats.kstest((scaled**2).sum(axis=1), stats.chi2(is_common.sum() - 1).cdf).pvalue > 1e-3


def test_every_order_is_as_likely_as_it_should_be():
    counts, rows = drawn(3, np.array([0.7, 0.3]), 20_000, ordered=True)
    np.testing.assert_array_equal(rows.sum(axis=1), counts[:, 1])
    ones = np.array([bin(k).count("1") for k in range(8)])
    expected = 20_000 * 0.3**ones * 0.7 ** (3 - ones)
    assert stats.chisquare(np.bincount(rows @ [4, 2, 1]), expected).pvalue > 1e-3


@pytest.mark.slow
def test_the_host_draws_nothing_for_an_accelerator(fused, without_x64, monkeypatch):
    monkeypatch.setattr(finite, "multinomial_batches", None)
    (cube,) = families.cube(1, m=2, h=1e-4, p=0.5)
    narrow = mixjax.Problem(np.asarray(cube.losses.listed(), "f4"), weights=cube.weights)
    (row,) = mixjax.measure_rates(lambda n: [narrow], "erm", n=10**8, replicates=20_000).rates
    assert row["excess"] == pytest.approx(1e-4 * stats.norm.cdf(-(0.5**0.5)), abs=4 * row["stderr"])
