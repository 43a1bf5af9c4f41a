"""Product classes against the same classes written out in full."""

import itertools
import math

import jax
import numpy as np
import pytest
from scipy import optimize, special

import mixjax
from mixjax._kernels.affordable import affordable_rate
from mixjax._problems.padding import padded

# The second layout is uneven enough to be split into groups.
LAYOUTS = [np.array([2, 0, 1, 1, 0, 2, 2]), np.repeat([3, 0, 4, 1, 2], [40, 1, 2, 1, 2])]


def random_product(seed, cells):
    rng = np.random.default_rng(seed)
    losses = rng.integers(0, 64, (len(cells), 3)) / 16
    choices = np.array(list(itertools.product(range(3), repeat=cells.max() + 1)))
    listed = np.take_along_axis(losses, choices.T[cells], axis=1)
    return mixjax.Product(losses, cells), listed, choices, rng.integers(1, 9, len(cells))


def column_of(actions):
    return np.ravel_multi_index(actions, (3,) * len(actions))


@pytest.mark.parametrize("cells", LAYOUTS, ids=["even", "uneven"])
@pytest.mark.slow
def test_every_kernel_matches_enumeration(cells, every_backend):
    for seed in range(5):
        product, listed, choices, w = random_product(seed, cells)
        z = listed - listed[:, [np.argmin(w @ listed)]]
        critical, moments = (
            mixjax.critical_eta(product, weights=w),
            mixjax.margin(product, weights=w),
        )
        assert not z[:, column_of(critical.best)].any()
        roots = mixjax.predictor_etas(listed, weights=w)
        assert critical.eta == pytest.approx(roots.min(), rel=1e-10)
        assert roots[column_of(critical.binding)] == pytest.approx(critical.eta, rel=1e-10)

        changes = np.tile(critical.best, (len(critical.best), 3, 1))
        for cell, action in np.ndindex(changes.shape[:2]):
            changes[cell, action, cell] = action
        single, p = column_of(np.moveaxis(changes, -1, 0)), w / w.sum()
        psi = np.array([p @ np.exp(-eta * z) for eta in (0.1, 5)])
        d, v = p @ z, p @ z**2
        np.testing.assert_allclose(
            mixjax.psi(product, [0.1, 5], weights=w), psi[:, single], rtol=1e-12
        )
        np.testing.assert_allclose(
            mixjax.predictor_etas(product, weights=w), roots[single], rtol=1e-11
        )
        np.testing.assert_allclose(moments.excess_risk, d[single], atol=1e-14)
        assert moments.c0 == pytest.approx(np.min(d[v > 0] / v[v > 0]), abs=1e-14)

        prior = np.random.default_rng(seed).dirichlet(np.ones(3), choices.shape[1])
        joint = np.take_along_axis(prior, choices.T, axis=1).prod(axis=0)
        indicators = choices[:, :, None] == np.arange(3)
        code = -0.1 * w @ listed + np.log(joint)
        for estimator, full in (
            (mixjax.gibbs, special.softmax(code)),
            (mixjax.two_part, code == code.max()),
        ):
            found = estimator(product, 0.1, counts=w, prior=prior)
            np.testing.assert_allclose(found, np.tensordot(full * 1.0, indicators, 1), atol=1e-13)
    gaps = [mixjax.convexity_gap(x, 4.0, weights=w).value for x in (product, listed)]
    assert gaps[0] == pytest.approx(gaps[1], abs=1e-8)
    assert gaps[0] > 0


@pytest.mark.slow
def test_traces_and_references():
    product, listed, _, w = random_product(0, LAYOUTS[0])

    def eta(losses, weights):
        return mixjax.critical_eta(losses, weights=weights).eta

    found, expected = (jax.jit(jax.grad(eta, 1))(x, w * 1.0) for x in (product, listed))
    np.testing.assert_allclose(found, expected, atol=1e-12)
    best = mixjax.critical_eta(product, weights=w).best
    beaten = mixjax.critical_eta(product, weights=w, reference=(best + [0, 1, 0]) % 3)  # noqa: RUF005
    assert (beaten.eta, beaten.status) == (0, mixjax.Status.NOT_OPTIMAL)


def test_a_cell_that_holds_nearly_all_mass_keeps_the_rest(every_backend):
    product = mixjax.Product([[0, 1], [0, 0]], [0, 1])
    assert mixjax.psi(product, 100.0, weights=[1, 1e-30])[0, 1] == pytest.approx(
        1e-30, rel=1e-12, abs=0
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: mixjax.critical_eta(p, epsilon=0.1), "epsilon does not factorise"),
        (lambda p: mixjax.margin(p, kappa=2), "does not factorise"),
        (lambda p: mixjax.gibbs(p, 1, prior=np.ones(27)), "per cell and action"),
        (lambda p: mixjax.psi(p, 1, reference=0), "each of 3 cells"),
        (mixjax.compare, "does not factorise"),
        (mixjax.analyze, "does not factorise"),
        (lambda p: mixjax.Product(p.losses, p.cells + 1), "cell 0"),
        (lambda p: mixjax.Product(p.losses, p.cells / 2), r"cells\[2\] is 0.5"),
        (
            lambda p: mixjax.margin(mixjax.Product(p.losses * [1, 1, np.nan], p.cells)),
            r"\[0, 2\] is NaN",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(mixjax.InputError, match=message):
        call(random_product(0, LAYOUTS[0])[0])


def test_the_affordable_rate_follows_its_definition():
    rate = jax.jit(affordable_rate)
    for seed in range(8):
        product, listed, _, counts = random_product(seed, LAYOUTS[0])
        counts = counts * 10**seed * (np.arange(7) != seed)
        z, n = listed - listed[:, [np.argmin(counts @ listed)]], counts.sum()

        def beyond(eta, z=z, p=counts / n, n=n):
            return np.log1p(np.max(p @ np.expm1(-eta * z))) - math.log(27) / n

        has_root = (z[counts > 0] < 0).any()
        expected = optimize.brentq(beyond, 1e-9, 20, xtol=1e-15) if has_root else np.inf
        for form in (product, listed):
            assert rate(form, counts) == pytest.approx(expected, rel=1e-9)
    assert affordable_rate([[0, 1, np.inf], [1, 1, 1]], None) == np.inf
    assert affordable_rate([[0, 1], [1, 0]], [50, 50]) == pytest.approx(math.acosh(2**0.01))
    # Here ln|F| / n is 1,733, and psi itself would overflow.
    wide = mixjax.Product(np.tile([[0, 1], [1, 0]], (10_000, 1)), np.arange(20_000) // 2)
    counts = np.pad([3, 1], (0, 19_998))
    assert rate(wide, counts) == pytest.approx(2500 * math.log(2) + math.log(4))


def test_a_small_products_excess_risks_have_ties_at_0_and_skip_weightless_rows():
    inf = np.inf
    first = [[0.1, 0.3, 0.2], [0.2, 0.1, inf], [0.3, 0.2, 0.0]]
    second = [[1.0, 0.0, 2.0], [0.0, 2.0, 1.0], [inf, 0.0, inf]]
    product = mixjax.Product(first + second, [0, 0, 0, 1, 1, 1])
    population = mixjax.Problem(product, weights=[1, 1, 1, 1, 1, 0])._population(10, 0, None)
    assert population.is_quick
    np.testing.assert_allclose(population.excess_risk, [[0, 0, inf], [0, 0.2, 0.4]], rtol=1e-14)


@pytest.mark.parametrize("actions", [2, 3])
def test_the_affordable_rate_is_the_same_under_nested_vmaps(actions):
    rng, cells = np.random.default_rng(actions), np.arange(12) // 4
    losses, counts = rng.random((2, 12, actions)), rng.integers(0, 5, (3, 12)) * 1.0
    losses[0, 5, 0], losses[1, 2], counts[:, 2] = np.inf, np.inf, 0
    choices = np.array(list(itertools.product(range(actions), repeat=3))).T[cells]
    expected = [
        [affordable_rate(np.take_along_axis(table, choices, axis=1), seen) for seen in counts]
        for table in losses
    ]

    def rate(table, seen):
        return affordable_rate(mixjax.Product(table, cells), seen)

    found = jax.jit(jax.vmap(jax.vmap(rate, (None, 0)), (0, None)))(losses, counts)
    np.testing.assert_allclose(found, expected, rtol=1e-10)


def test_repeated_cells_of_any_mass_keep_their_own_roots(every_backend):
    coin, cells = np.array([[0.0, 1], [1, 0]]), np.arange(10) // 2
    product = mixjax.Product(np.tile(coin, (5, 1)) + 1e6, cells)
    for rare, eta, action in (([2, 3], math.log(1.5), 1), ([7, 7], 0, 0)):
        weights = [9, 1, 1, 4, *np.multiply(rare, 1e-200), 9, 1, 1, 4]
        result = mixjax.critical_eta(product, weights=weights)
        assert result.eta == pytest.approx(eta, rel=1e-12)
        assert result.best.tolist() == [0, 1, action, 0, 1]
        assert result.binding.tolist() == [0, 1, 1 - action, 0, 1]


@pytest.mark.parametrize(("cells", "height"), [(5, 2), (16, 3)])
def test_padding_moves_idle_outcomes_where_it_has_room_and_changes_no_estimate(cells, height):
    rng, labels = np.random.default_rng(0), np.r_[0, 3, 4, np.arange(2 * cells) // 2]
    losses, counts = rng.random((len(labels), 2)), rng.integers(1, 30, len(labels))
    losses[:3] = [[0.5], [0], [7]]
    product = mixjax.Product(losses, labels)
    larger = padded(product)
    assert larger.product.losses.shape == (16 * height, 2)
    seen = np.append(counts, 0)[larger.rows]
    assert seen.sum() == counts.sum()
    np.testing.assert_allclose(
        mixjax.gibbs(larger.product, 0.3, counts=seen)[:cells],
        mixjax.gibbs(product, 0.3, counts=counts),
        rtol=1e-13,
    )
    rate = jax.jit(affordable_rate)
    np.testing.assert_allclose(rate(larger.product, seen, 2.0), rate(product, counts, 2.0), 1e-12)


@pytest.mark.slow
def test_a_product_of_numpy_losses_takes_traced_weights():
    coins = mixjax.Product([[0, 1], [1, 0], [0, 1], [1, 0]], cells=[0, 0, 1, 1])
    eta = jax.jit(lambda w: mixjax.critical_eta(coins, weights=w).eta)(np.array([9.0, 1, 1, 3]))
    assert eta == pytest.approx(np.log(3), rel=1e-14)
