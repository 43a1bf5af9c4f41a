import jax
import numpy as np
import pytest
from numpy.polynomial.hermite_e import hermegauss

import mixjax
from mixjax import Status
from mixjax._engine.pinning import Keyed
from mixjax._problems import continuous


def regression(theta, data):
    x, y = data
    return (y - x @ theta) ** 2 / 2


@pytest.mark.slow
@pytest.mark.parametrize("half_width", [1, 100])
def test_twenty_dimensional_regression(half_width, without_x64):
    nodes, weights = hermegauss(20)
    spread, truth = np.where(np.arange(20) == 7, 2, 1), np.linspace(-0.5, 0.5, 20)
    x = np.repeat(np.eye(20), 20, axis=0)
    data = (x, x @ truth + np.outer(spread, nodes).ravel())
    box = (np.full(20, -half_width), np.full(20, half_width))
    result = mixjax.continuous_eta(regression, box, data, weights=np.tile(weights, 20))
    assert result.status == Status.CONVERGED
    assert 0.25 * (1 - 1e-6) <= result.upper_bound <= 0.25 * 1.01
    np.testing.assert_allclose(result.best, truth, atol=1e-10)


def square(t, y):
    return (y - t[0]) ** 2


def test_an_infimum_at_the_best_predictor_is_not_lost_in_rounding():
    # For a fair coin under square loss, eta_f falls to 2 as the rival approaches f*.
    result = mixjax.continuous_eta(square, ([0.0], [1.0]), np.array([0.0, 1.0]))
    assert result.upper_bound == pytest.approx(2, rel=1e-4)


def test_a_minimiser_on_the_boundary():
    result = mixjax.continuous_eta(square, ([0.0], [0.25]), np.array([0.0, 1.0]))
    fine = mixjax.critical_eta((np.arange(2)[:, None] - np.linspace(0, 0.25, 2001)) ** 2)
    assert result.best[0] == 0.25
    assert result.upper_bound == pytest.approx(fine.eta, rel=1e-3)


def test_float32_runs_and_lowers_for_accelerators():
    low, high, y = np.float32([[0], [1]]), np.float32([[1], [1]]), np.float32([0, 1])
    result = mixjax.continuous_eta(square, (low[0], high[0]), y)
    assert result.upper_bound.dtype == np.float32
    assert result.upper_bound == pytest.approx(2, rel=0.01)
    box = continuous._Box(low[0], high[0], y, y, Keyed(square, None))
    fit, search = continuous._fit.function, continuous._search.function
    program = jax.jit(lambda x: search(box, fit(box, x, 9), x, 9))
    with jax.enable_x64(False):
        for platform in ("cuda", "tpu"):
            assert "f64" not in program.trace(low).lower(lowering_platforms=(platform,)).as_text()


def location(noise):
    def build(count):
        y, weights = noise(count)
        return mixjax.Problem((y[:, None] - np.linspace(-1, 1, 11)) ** 2 / 2, weights=weights)

    return build


def student(count):
    y = np.linspace(-count, count, 81)
    return y, (1 + y**2 / 3) ** -2


def test_refinement():
    settled = mixjax.check_refinement(location(hermegauss), [20, 40])
    assert settled.stable
    np.testing.assert_allclose(settled.etas, 1, rtol=1e-10)
    with pytest.warns(RuntimeWarning, match="still moves"):
        assert not mixjax.check_refinement(location(student), [10, 20, 40]).stable


def test_refinement_warns_when_the_spacing_sets_a_steady_value():
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)

    def grid(points, mu, skew=0.0):
        y = (
            mu
            + nodes
            + skew * (np.tanh(nodes) ** 2 - weights @ np.tanh(nodes) ** 2 / weights.sum())
        )
        t = np.linspace(-2, 2, points)
        return mixjax.Problem((y[:, None] - t) ** 2 / 2, weights=weights)

    with pytest.warns(RuntimeWarning, match="spacing sets it"):
        missed = mixjax.check_refinement(lambda points: grid(points, 1 / 3), [41, 401])
    assert (missed.etas, missed.stable) == (pytest.approx([1 / 3] * 2), False)
    for skew in (0.0, 0.3):
        assert mixjax.check_refinement(lambda points, s=skew: grid(points, 0, s), [41, 401]).stable


def test_a_sample_is_not_passed_off_as_its_population():
    def square(t, y):
        return (y - t) ** 2

    with pytest.warns(UserWarning, match="exactly these rows"):
        mixjax.continuous_eta(square, (-1, 1), np.array([-1.0, 1.0]), starts=2, steps=2)
