"""psi, the margin and Zhang's estimators."""

import math

import jax
import mpmath
import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import mixjax
from mixjax._engine.exponential import rough_exp2m1
from tests.truth import as_grid, random_problem, slow

COIN = np.array([[0.0, 1.0], [1.0, 0.0]])


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 1e-12), (np.float32, 1e-4)])
def test_log_psi_matches_mpmath_at_every_scale(dtype, rtol, every_backend):
    losses, weights = random_problem(1, dtype=dtype)
    losses[0, 0] = np.inf
    etas = np.array([[1e-12, 1e-4], [2.0, 1e4]], dtype)
    z = losses - losses[:, [np.argmin(weights @ losses)]]
    with mpmath.workdps(50):
        w = [mpmath.mpf(float(x)) for x in weights]

        def exact(eta, column):
            terms = [mpmath.exp(-mpmath.mpf(float(eta)) * float(x)) for x in column]
            return float(mpmath.log(mpmath.fdot(w, terms) / sum(w)))

        expected = [[[exact(eta, column) for column in z.T] for eta in row] for row in etas]
    for table in (losses, as_grid(losses, 5)):
        found = mixjax.log_psi(table, etas, weights=weights)
        np.testing.assert_allclose(found, expected, rtol=rtol, atol=1e-40)


def test_psi_with_infinite_losses(every_backend):
    values = mixjax.psi([[0, np.inf, np.inf], [1, 0, np.inf]], [0.0, 1.0], weights=[1, 3])
    np.testing.assert_allclose(values, [[1, 1, 1], [1, 0.75 * math.e, 0]], rtol=1e-14)


def test_psi_against_a_reference(every_backend):
    values = mixjax.psi(COIN, 1.0, weights=[3, 1], reference=1)
    np.testing.assert_allclose(values, [0.75 * math.e + 0.25 / math.e, 1], rtol=1e-14)


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 2e-12), (np.float32, 1e-6)])
def test_the_screening_exponential(cpu, dtype, rtol):
    t = np.concatenate([np.linspace(-70, 100, 9973), np.geomspace(1e-25, 1, 500)]).astype(dtype)
    expected = np.expm1(t.astype(float) * math.log(2))
    np.testing.assert_allclose(jax.jit(rough_exp2m1)(t), expected, rtol=rtol)


@pytest.mark.parametrize("kappa", [1.0, 2.5])
def test_margin(kappa, every_backend):
    losses, weights = random_problem(2)
    w = weights / weights.sum()
    z = losses - losses[:, [np.argmin(w @ losses)]]
    d, v = w @ z, w @ z**2
    result = mixjax.margin(losses + 2.0**40, weights=weights, kappa=kappa)
    np.testing.assert_allclose([result.excess_risk, result.second_moment], [d, v], rtol=1e-13)
    assert result.c0 == pytest.approx(np.min(d[v > 0] / v[v > 0] ** kappa), rel=1e-13)


def test_margin_at_the_edges(every_backend):
    assert mixjax.margin(COIN).c0 == 0
    alone = mixjax.margin([[1.0, 1.0], [2.0, 2.0]])
    assert (alone.c0, alone.binding) == (np.inf, 0)
    infinite = mixjax.margin([[0, np.inf], [1, 0]])
    assert (infinite.c0, infinite.binding, infinite.excess_risk[1]) == (0, 1, np.inf)


def test_gibbs_is_a_softmax(every_backend):
    losses, _ = random_problem(4)
    counts, prior = np.arange(8), np.arange(12.0)
    with np.errstate(divide="ignore"):
        expected = softmax(np.log(prior) - 0.2 * counts @ losses)
    losses[0] = np.inf  # never observed
    losses[1] += 2.0**43
    for table in (losses, as_grid(losses, 5)):
        found = mixjax.gibbs(table, 0.2, counts=counts, prior=prior)
        np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_erm_shares_ties_by_the_prior(every_backend):
    losses = [[0.1, 0.3, 0.5], [0.2, 0.1, 0.5], [0.3, 0.2, np.inf]]
    for estimator in (mixjax.gibbs, mixjax.two_part):
        np.testing.assert_allclose(estimator(losses, np.inf, prior=[1, 3, 4]), [0.25, 0.75, 0])
    traced = jax.vmap(lambda rate: mixjax.gibbs(losses, rate))(np.array([0, np.inf, -1]))
    np.testing.assert_allclose(traced, [[1 / 3] * 3, [0.5, 0.5, 0], [np.nan] * 3])


@pytest.mark.parametrize("dtype", [slow(np.float64), np.float32])
def test_the_order_of_a_long_sum_breaks_no_tie(dtype, every_backend):
    rng = np.random.default_rng(0)
    for column in (rng.random(100_000), rng.choice([0.1, 0.7], 100_000), rng.pareto(1.5, 100_000)):
        orders = [
            np.sort(column),
            np.sort(column)[::-1],
            *(rng.permutation(column) for _ in "123456"),
        ]
        behind = column * (1 + 200 * np.finfo(dtype).eps)
        losses = np.column_stack([*orders, behind]).astype(dtype)
        for found in (
            mixjax.gibbs(losses, np.inf),
            mixjax.gibbs(losses, np.inf, counts=np.full(100_000, 0.1)),
            mixjax.gibbs(as_grid(losses, 4), np.inf),
            mixjax.two_part(losses, 0.5),
        ):
            np.testing.assert_allclose(found, [1 / 8] * 8 + [0], rtol=1e-6)


def test_two_part_trades_loss_against_the_prior(every_backend):
    options = {"counts": [2, 1], "prior": [1, 9]}  # the threshold is a rate of ln 9 = 2.197
    assert mixjax.two_part(COIN, 2.1, **options).tolist() == [0, 1]
    assert mixjax.two_part(COIN, 2.3, **options).tolist() == [1, 0]


def test_two_part_under_a_uniform_prior_is_erm_at_any_rate():
    for rate in (1e-20, 1.0, 1e300):
        assert mixjax.two_part(COIN * 1e10, rate, counts=[2, 1]).tolist() == [1, 0]
        assert mixjax.two_part(COIN, rate, counts=[2, 1]).tolist() == [1, 0]


def test_the_one_pass_sum_agrees_with_extended_precision():
    """Rare huge losses and far-off rivals are where its guess at the right kind of sum fails."""
    rng = np.random.default_rng(0)
    losses = rng.normal(size=(1100, 130)) * np.geomspace(1e-3, 30, 130) + np.geomspace(
        1e-4, 90, 130
    )
    losses[:, :3], losses[0, 1], losses[1, 2], losses[2, 3::9] = 0, 1e20, 1e4, np.inf
    weights, etas = np.append([1e-10, 1e-3], rng.random(1098)), np.geomspace(1e-9, 20, 9)
    w, z = np.longdouble(weights) / weights.sum(), np.longdouble(losses)
    near = np.array([w @ np.expm1(-eta * z) for eta in etas])
    far = np.log([w @ np.exp(-eta * z) for eta in etas])
    expected = np.where(abs(far) < 0.5, np.log1p(np.maximum(near, -0.9)), far).astype(float)
    found = mixjax.log_psi(losses, etas, weights=weights, reference=0)
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize("masked", [1.0, -1e300, 1e300, np.inf])
def test_psi_ignores_a_weightless_row_with_and_without_its_guards(masked, compiled):
    """The larger eta overflows a bare sum, and the smaller does not."""
    losses, weights = random_problem(1)
    losses[3, 1::2], weights[3] = masked, 0
    live, w = np.delete(losses, 3, axis=0), np.delete(weights, 3)[:, None] / weights.sum()
    z = live - live[:, [np.argmin(w.T @ live)]]
    for etas in ([[0.1, 0.5], [1, 2]], [[0.1, 0.5], [1, 1e4]]):
        expected = logsumexp(-np.multiply.outer(etas, z), axis=2, b=w)
        found = mixjax.log_psi(losses, etas, weights=weights)
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-15)
