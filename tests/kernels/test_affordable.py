"""eta_n, and slack on a product, against mpmath and against the listed class."""

import itertools
import math

import jax
import mpmath
import numpy as np
import pytest

import mixjax
from tests.truth import as_grid, random_problem


def exact_eta_n(losses, weights, n):
    with mpmath.workdps(40):
        w = [mpmath.mpf(x) / mpmath.fsum(weights) for x in weights]
        z = (losses - losses[:, [np.argmin(weights @ losses)]]).T.tolist()
        low, high = mpmath.mpf(-40), mpmath.mpf(10)
        for _ in range(64):
            middle = (low + high) / 2
            top = max(mpmath.fdot(w, [mpmath.exp(-mpmath.exp(middle) * x) for x in f]) for f in z)
            low, high = (
                (low, middle) if mpmath.log(top) > mpmath.log(len(z)) / n else (middle, high)
            )
        return float(mpmath.exp(low))


def random_product(seed):
    rng = np.random.default_rng(seed)
    cells = rng.permutation(np.arange(11) % 3 if seed % 2 else np.repeat([0, 1, 2], [1, 2, 8]))
    return mixjax.Product(rng.random((11, 3)), cells), rng.random(11) * (np.arange(11) != 4)


@pytest.mark.parametrize("form", [np.asarray, as_grid])
@pytest.mark.slow
def test_eta_n_matches_mpmath(form, every_backend):
    for seed in range(3):
        losses, weights = random_problem(seed, (6, 5))
        sizes = [1, 100, 10**9]
        found = mixjax.affordable_eta(form(losses), sizes, weights=weights)
        assert found == pytest.approx([exact_eta_n(losses, weights, n) for n in sizes], rel=1e-12)


@pytest.mark.slow
def test_eta_n_at_the_edges(every_backend):
    assert mixjax.affordable_eta([[0, 1], [1, 0]], 100) == pytest.approx(math.acosh(2**0.01))
    assert mixjax.affordable_eta([[0, 1, np.inf], [1, 1, 1]], 5) == np.inf
    assert mixjax.affordable_eta([[0.0], [1.0]], 5) == np.inf
    assert mixjax.affordable_eta(np.eye(2, dtype="f4"), [[3, 4]]).dtype == np.float32
    for n in (0, -1, np.nan):
        with pytest.raises(mixjax.InputError, match="n is"):
            mixjax.affordable_eta(np.eye(2), n)
        assert np.isnan(jax.jit(lambda n: mixjax.affordable_eta(np.eye(2), n))(float(n)))
    for form in (np.asarray, lambda x: mixjax.Product(x, [0, 1])):
        with pytest.raises(mixjax.InputError, match="NaN"):
            mixjax.affordable_eta(form(np.array([[0, np.nan], [1, 0]])), 5)
    bad = mixjax.Product(np.array([[0, np.nan], [1, 0]]), [0, 1])
    assert np.isnan(jax.jit(lambda product: mixjax.affordable_eta(product, 5))(bad))


def test_a_listed_product_has_every_predictor_in_order():
    product, _ = random_product(0)
    for column, actions in enumerate(itertools.product(range(3), repeat=3)):
        chosen = np.array(actions)[product.cells]
        assert (product.listed()[:, column] == product.losses[np.arange(11), chosen]).all()
    with pytest.raises(mixjax.InputError, match=r"2\*\*40 predictors"):
        mixjax.Product(np.eye(40, 2), np.arange(40)).listed()
    with pytest.raises(mixjax.InputError, match=r"listed\(\)"):
        mixjax.compare(product)


@pytest.mark.parametrize("seed", range(6))
def test_a_product_agrees_with_its_listed_class(seed):
    product, weights = random_product(seed)
    listed = product.listed()
    found, wanted = (
        mixjax.affordable_eta(x, [1, 50, 1e6], weights=weights) for x in (product, listed)
    )
    assert found == pytest.approx(wanted, rel=1e-11)
    for slack, reference in itertools.product([1e-6, 0.01, 0.2, 2.0], [None, [1, 0, 2]]):
        found = mixjax.critical_eta(product, weights=weights, slack=slack, reference=reference)
        column = None if reference is None else np.ravel_multi_index(reference, (3, 3, 3))
        wanted = mixjax.critical_eta(listed, weights=weights, slack=slack, reference=column)
        assert (found.eta, found.status) == (pytest.approx(wanted.eta, rel=1e-10), wanted.status)
        if found.status == mixjax.Status.CONVERGED:
            rival = listed[:, np.ravel_multi_index(found.binding, (3, 3, 3))]
            assert (rival == listed[:, wanted.binding])[weights > 0].all()


@pytest.mark.slow
def test_slack_on_tied_cells_has_its_closed_form():
    coins = mixjax.Product(np.tile(np.eye(2), (500, 1)), np.arange(1000) // 2)
    eta = mixjax.critical_eta(coins, slack=1e-3).eta
    assert math.log(math.cosh(eta)) == pytest.approx(eta * 1e-3, rel=1e-10)
    traced = jax.vmap(lambda s: mixjax.critical_eta(coins, slack=s))(np.array([0, 1e-3, -1]))
    np.testing.assert_allclose(traced.eta, [0, eta, np.nan], rtol=1e-10)
    assert traced.status.tolist() == [
        mixjax.Status.TIE,
        mixjax.Status.CONVERGED,
        mixjax.Status.INVALID,
    ]


@pytest.mark.parametrize(
    "function",
    [
        lambda p, w, x: mixjax.affordable_eta(p, 1 / x, weights=w),
        lambda p, w, x: mixjax.affordable_eta(p.listed(), 1 / x, weights=w),
        lambda p, w, x: mixjax.critical_eta(p, weights=w, slack=x).eta,
    ],
)
@pytest.mark.slow
def test_derivatives_match_differences(function):
    product, weights = random_product(1)
    rng = np.random.default_rng(0)
    point = (product.losses, weights + 0.1, 0.02)
    change = tuple(rng.normal(size=np.shape(x)) * x for x in point)

    def along(t):
        losses, weights, x = (a + t * b for a, b in zip(point, change, strict=True))
        return function(mixjax.Product(losses, product.cells), weights, x)

    difference = (along(1e-6) - along(-1e-6)) / 2e-6
    assert jax.jit(jax.grad(along))(0.0) == pytest.approx(difference, rel=1e-6)


@pytest.mark.parametrize(
    "wrap", [np.asarray, lambda table: mixjax.Product(table, [0] * len(table))]
)
def test_an_allowance_below_the_rounding_of_float32(wrap):
    sizes = [1e5, 1e7, 1e9, 1e12]
    problems = [(np.eye(2)[::-1], np.array([77.0, 23.0]))]
    for losses, weights in problems + [random_problem(seed, (6, 5)) for seed in range(5)]:
        narrow = losses.astype("f4")
        found = mixjax.affordable_eta(wrap(narrow), sizes, weights=weights)
        exact = [exact_eta_n(narrow.astype(float), weights, n) for n in sizes]
        assert found == pytest.approx(exact, rel=1e-4)
