"""Sums over matrix products at the sizes where jaxlib 0.10.2 gets some wrong, against NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import softmax

import mixjax

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(20_000, 3)), RNG.normal(size=(20_000, 2))
PARAMS, FIXED = 0.2 * RNG.normal(size=(12, 2, 3)), np.eye(2, 3)
SPELLINGS = [
    lambda w, data: jnp.sum((data[1].T - w @ data[0].T) ** 2, 0),
    lambda w, data: w[0, 0] * jnp.sum((data[1].T - FIXED @ data[0].T) ** 2, 0),
]


def in_numpy(loss):
    """With NumPy's arrays, only the last sum is JAX's."""
    return np.stack([loss(w, (X, Y)) for w in PARAMS], axis=1)


def draw(key, n):
    x, noise = jnp.split(jax.random.normal(key, (n, 5)), [3], axis=1)
    return x, x @ FIXED.T + noise


@pytest.mark.parametrize("loss", SPELLINGS)
def test_a_grid_has_its_functions_values(loss):
    table, grid = in_numpy(loss), mixjax.Grid(loss, PARAMS, (X, Y), block_size=1)
    expected = np.log(np.exp(-0.1 * (table - table[:, :1])).mean(axis=0))
    np.testing.assert_allclose(mixjax.log_psi(grid, 0.1, reference=0), expected, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("transform", [jax.grad, jax.jacfwd, jax.hessian])
def test_a_grid_is_right_under_a_transformation(transform):
    loss = SPELLINGS[1]
    z = in_numpy(loss) - in_numpy(loss)[:, :1]

    def of_the_grid(scale):
        grid = mixjax.Grid(lambda w, data: scale * loss(w, data), PARAMS, (X, Y))
        return mixjax.psi(grid, 0.1, reference=0).sum()

    order = 2 if transform is jax.hessian else 1
    expected = ((-0.1 * z) ** order * np.exp(-0.1 * z)).mean(axis=0).sum()
    assert transform(of_the_grid)(1.0) == pytest.approx(expected, rel=1e-10)


def test_two_spellings_of_a_sampled_loss_agree():
    spellings = SPELLINGS[0], lambda w, data: jnp.sum((data[1] - data[0] @ w.T) ** 2, 1)
    one, other = (
        mixjax.SampledProblem(draw, loss=loss, best=FIXED).listed(PARAMS, n=20_000).losses
        for loss in spellings
    )
    np.testing.assert_allclose(one, other, rtol=1e-12)


@pytest.mark.slow
def test_an_estimators_own_sum_is_right():
    """Its noise has the variance 2 in all, which it reports."""

    def truth(loss, sample, **options):
        residuals = SPELLINGS[0](FIXED, sample.data)
        return mixjax.Estimate(params=FIXED[None], info={"noise": residuals.mean()})

    problem = mixjax.SampledProblem(draw, excess_risk=lambda w: jnp.sum((w - FIXED) ** 2))
    result = mixjax.measure_rates(lambda n: [problem], [truth], n=20_000, replicates=20)
    assert result.info[0]["mean"] == pytest.approx(2, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((40_000, 3), "f8"), ((20_000, 64), "f8"), ((40, 40_000), "f8"), ((40_000, 7), "f4")],
)
def test_the_kernels_on_a_stored_table_keep_the_fusion_and_are_right(shape, dtype, compiled):
    rng, close = np.random.default_rng(1), 1e-9 if dtype == "f8" else 2e-3
    given = (rng.random(shape) + np.linspace(0, 0.3, shape[1])).astype(dtype)
    table, counts = given.astype(float), rng.poisson(2, (3, shape[0])).astype(dtype) + 1
    z = table - table[:, [table.mean(axis=0).argmin()]]
    np.testing.assert_allclose(mixjax.psi(given, 0.5), np.exp(-z / 2).mean(axis=0), rtol=close)
    moments = mixjax.margin(given)
    np.testing.assert_allclose(moments.excess_risk, z.mean(axis=0), atol=close)
    np.testing.assert_allclose(moments.second_moment, (z**2).mean(axis=0), atol=close)
    rivals = z[:, (z < 0).any(axis=0)]
    root = brentq(lambda eta: np.exp(-eta * rivals).mean(axis=0).max() - 1, 1e-6, 500, xtol=1e-13)
    assert mixjax.critical_eta(given).eta == pytest.approx(root, rel=close)
    rate = 1 / shape[0]
    weights = jax.vmap(lambda own: mixjax.gibbs(given, rate, counts=own))(counts)
    np.testing.assert_allclose(weights, softmax(-rate * counts @ table, axis=1), rtol=close)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(20_000, 3), (40, 20_000)])
def test_built_in_estimators_keep_the_fusion_and_are_right(shape):
    def in_python(losses, sample, *, key, learning_rate, prior):
        def weights(counts):
            return softmax(-0.05 * np.asarray(counts) @ table)

        return jax.pure_callback(weights, prior, sample.counts, vmap_method="sequential")

    table = np.random.default_rng(2).random(shape)
    chosen = {"gibbs": {"learning_rate": 0.05}, "in_python": in_python}
    result = mixjax.measure_rates(lambda n: [mixjax.Problem(table)], chosen, n=500, replicates=32)
    assert result.rates[0]["excess"] == pytest.approx(result.rates[1]["excess"], rel=1e-9)
