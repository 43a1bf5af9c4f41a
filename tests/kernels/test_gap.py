import math

import jax
import numpy as np
import pytest
from scipy.special import logsumexp

import mixjax
from mixjax import Status
from mixjax._kernels import gap as gap_module
from tests.truth import as_grid, random_problem

COIN = np.array([[0.0, 1.0], [1.0, 0.0]])


def audit(losses, eta, weights, mixture):
    """The gap that a mixture achieves and its certificate, in log space."""
    w, shifted = weights / weights.sum(), losses - losses.min(axis=1, keepdims=True)
    log_mix = logsumexp(-eta * shifted, b=mixture, axis=1)
    ratios = logsumexp(-eta * shifted - log_mix[:, None], b=w[:, None], axis=0)
    return (w @ shifted).min() + w @ log_mix / eta, ratios.max() / eta, (w @ shifted).min()


@pytest.mark.parametrize("shift", [0, 1000])
def test_closed_form(shift, every_backend):
    eta, r = 3.0, math.exp(-3.0)
    entropy = -0.75 * math.log(0.75) - 0.25 * math.log(0.25)
    gap = mixjax.convexity_gap(COIN + shift, eta, weights=[3, 1])
    assert gap.status == Status.CONVERGED
    assert gap.value == pytest.approx(0.25 - (entropy - math.log1p(r)) / eta, rel=1e-12)
    assert gap.mixture[1] == pytest.approx((0.25 - 0.75 * r) / (1 - r), rel=1e-9)


def test_random_problems_meet_an_independent_certificate():
    for seed in range(60):
        losses, weights = random_problem(seed, (8, 90))
        rng = np.random.default_rng(seed)
        losses[:, 1:][rng.random((8, 89)) < 0.1] = np.inf
        eta = 10 ** rng.uniform(-1, 3)
        gap = mixjax.convexity_gap(losses, eta, weights=weights**6)
        value, bound, scale = audit(losses, eta, weights**6, gap.mixture)
        assert gap.status == Status.CONVERGED
        assert gap.mixture.min() >= 0
        assert gap.mixture.sum() == pytest.approx(1, abs=1e-14)
        assert gap.value == pytest.approx(value, abs=1e-12)
        assert bound <= min(1e-8 * scale, gap.error_bound) + 1e-13


def test_the_gap_leaves_zero_at_the_critical_eta():
    losses, weights = random_problem(0)
    critical = mixjax.critical_eta(losses, weights=weights)
    below = mixjax.convexity_gap(losses, 0.999 * critical.eta, weights=weights)
    above = mixjax.convexity_gap(as_grid(losses, 5), 1.001 * critical.eta, weights=weights)
    assert (below.value, below.mixture[critical.best]) == (0, 1)
    assert above.value > 0
    assert above.mixture[critical.binding] > 0


def test_the_best_predictors_likelihood_underflows(every_backend):
    gap = mixjax.convexity_gap([[0, 1], [800, 0]], 1.0, weights=[0.9999, 0.0001])
    assert gap.status == Status.CONVERGED
    assert gap.mixture[1] == pytest.approx(1e-4 / (1 - 1 / math.e), rel=1e-9)


def test_a_tie_at_a_tiny_eta(every_backend):
    gap = mixjax.convexity_gap(COIN, 1e-6)
    assert gap.value == pytest.approx(1e-6 / 8, rel=1e-6)
    np.testing.assert_allclose(gap.mixture, 0.5, rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("eta", [0.5, 3.0])
def test_copies_share_and_infinite_columns_get_nothing(dtype, eta, every_backend):
    pair = mixjax.convexity_gap(COIN, eta, weights=[3, 1]).mixture
    wide = np.hstack([np.tile(COIN, 50), np.full((2, 1), np.inf)]).astype(dtype)
    gap = mixjax.convexity_gap(wide, eta, weights=[3, 1])
    assert (gap.status, gap.mixture.dtype) == (Status.CONVERGED, dtype)
    np.testing.assert_allclose(gap.mixture, [*np.tile(pair / 50, 50), 0], rtol=1e-6)


def test_an_unfinished_solve_says_so(monkeypatch):
    losses, weights = random_problem(1, (8, 90))
    done = mixjax.convexity_gap(losses, 2.0, weights=weights)
    monkeypatch.setattr(gap_module, "_MAX_ROUNDS", 1)
    early = mixjax.convexity_gap(losses, 2.0, weights=weights)
    assert early.status == Status.NOT_CONVERGED
    assert early.value < done.value <= early.value + early.error_bound


def test_tracing_is_refused():
    with pytest.raises(TypeError, match="cannot be traced"):
        jax.jit(lambda x: mixjax.convexity_gap(x, 1.0))(COIN)
