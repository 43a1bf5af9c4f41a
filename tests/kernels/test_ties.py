"""At a tie, f* is the first of the predictors with the least risk, in every kernel and back end."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq

import mixjax
from mixjax import Status
from mixjax._kernels.affordable import affordable_rate
from tests.truth import as_grid, slow


def tied(seed, rows, dtype):
    """Column 0 is worse. The others hold one set of numbers in different orders, so they tie exactly,
    though their plain sums differ by rounding."""
    rng = np.random.default_rng(seed)
    values = rng.exponential(size=rows)
    orders = [np.sort(values), np.sort(values)[::-1], *(rng.permutation(values) for _ in range(6))]
    return np.column_stack([values + 0.1, *rng.permutation(orders)]).astype(dtype)


@pytest.mark.parametrize(
    ("rows", "dtype"), [(300, np.float64), slow(20, np.float64), slow(100_000, np.float32)]
)
@pytest.mark.slow
def test_the_first_of_tied_predictors_is_f_star(rows, dtype, every_backend):
    rtol, misled = 1e3 * float(np.finfo(dtype).eps), []
    for seed in range(6):
        losses = tied(seed, rows, dtype)
        misled.append(losses.mean(axis=0).argmin() != 1)
        z = losses.astype(float) - losses[:, [1]]
        critical = mixjax.critical_eta(losses)
        assert (critical.best, critical.status) == (1, Status.TIE)
        assert mixjax.critical_eta(losses, slack=0.01).best == mixjax.margin(losses).best == 1
        np.testing.assert_allclose(mixjax.psi(losses, 0.5), np.exp(-0.5 * z).mean(axis=0), rtol)

        def beyond(eta, z=z):
            return np.log1p(np.expm1(-eta * z).mean(axis=0).max()) - math.log(9) / rows

        expected = brentq(beyond, 1e-9, 9, xtol=1e-16)
        assert affordable_rate(losses, None) == pytest.approx(expected, rel=10 * rtol)
    assert any(misled)


@pytest.mark.slow
def test_a_grid_and_a_product_keep_the_rule(every_backend):
    for seed in range(4):
        losses = tied(seed, 40, np.float64)
        assert mixjax.margin(as_grid(losses, 4)).best == 1
        product = mixjax.Product(np.vstack([losses, losses[::-1]]), np.arange(80) // 40)
        assert mixjax.critical_eta(product).best.tolist() == [1, 1]


def test_a_lead_beyond_rounding_is_no_tie(every_backend):
    losses = tied(0, 300, np.float64)
    losses[0, 5] -= 1e-11
    assert mixjax.critical_eta(losses).best == mixjax.margin(losses).best == 5


def test_the_first_of_copies_is_f_star_though_its_plain_risk_rounds_higher(monkeypatch):
    def uneven(*arguments, risks=mixjax._kernels.excess.risks):
        risk, valid = risks(*arguments)
        return risk * (1 - np.arange(3) * 2.0**-52), valid

    monkeypatch.setattr("mixjax._kernels.excess.risks", uneven)
    result = mixjax.critical_eta([[0, 0, 1], [1, 1, 0]], weights=[3, 1])
    assert (result.best, result.eta) == (0, pytest.approx(math.log(3), rel=1e-15))
