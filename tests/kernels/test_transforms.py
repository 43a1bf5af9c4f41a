"""jit, vmap, gradients and export."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

import mixjax
from mixjax import Status
from mixjax._comparison import lower_bound
from mixjax._engine import tuning
from mixjax._engine.sources import DeviceTable
from mixjax._kernels import gap
from tests.truth import as_grid, random_problem

COIN = np.array([[0.0, 1.0], [1.0, 0.0]])


def coin_eta(q):
    return mixjax.critical_eta(COIN, weights=jnp.stack([q, 1 - q])).eta


@pytest.mark.slow
def test_derivatives_of_the_log_odds():
    assert jax.grad(coin_eta)(0.75) == pytest.approx(1 / 0.75 + 1 / 0.25, rel=1e-12)
    assert jax.hessian(coin_eta)(0.75) == pytest.approx(1 / 0.25**2 - 1 / 0.75**2, rel=1e-12)


@pytest.mark.slow
def test_gradients_match_finite_differences():
    losses, weights = random_problem(0)

    @jax.jit
    def everything(x, w):
        etas = mixjax.predictor_etas(x, weights=w)
        return (
            mixjax.critical_eta(x, weights=w).eta,
            etas.min(),
            mixjax.log_psi(x, jnp.array([0.01, 3.0]), weights=w),
            mixjax.margin(x, weights=w).c0,
            mixjax.gibbs(x, 0.3, counts=w),
        )

    check_grads(everything, (losses, weights), order=1, modes=["rev"], eps=1e-6)


def test_derivatives_at_a_zero_weight():
    losses, weights = np.array([[0.0, 1], [1, 0], [2, 0]]), jnp.array([0.75, 0.25, 0])
    psi = 0.75 * math.exp(-0.5) + 0.25 * math.exp(0.5)
    found = jax.grad(lambda w: mixjax.psi(losses, 0.5, weights=w)[1])(weights)
    assert found[2] == pytest.approx(math.e - psi, rel=1e-13)


@pytest.mark.slow
def test_every_derivative_at_a_zero_mass_is_the_limit_from_inside():
    losses, weights = random_problem(0)
    losses[1, 0] = losses[1, 1:].max() + 1
    prior = np.arange(12.0)
    weights[:2] = 0

    @jax.jit
    @jax.jacrev
    def jacobian(masses):
        w, p = masses[:8], masses[8:]
        moments = mixjax.margin(losses, weights=w, kappa=1.5)
        parts = (
            mixjax.critical_eta(losses, weights=w).eta,
            mixjax.log_psi(losses, jnp.array([0, 0.01, 3.0]), weights=w),
            *(moments.c0, moments.excess_risk, moments.second_moment),
            mixjax.gibbs(losses, 0.3, counts=w, prior=p),
        )
        return jnp.concatenate([jnp.ravel(part) for part in parts])

    edge = np.concatenate([weights, prior])
    np.testing.assert_allclose(jacobian(edge), jacobian(edge + 1e-30), rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize("masked", [[np.inf, 0], [np.inf, np.inf], [0, np.inf], [1e200, -1e200]])
def test_a_weightless_row_spoils_no_other_derivative(masked):
    @jax.jit
    @jax.grad
    def gradient(w, losses):
        curve = mixjax.log_psi(losses, jnp.array([0, 0.5, 9]), weights=w)
        return curve.sum() + mixjax.margin(losses, weights=w).c0

    found = gradient(np.array([0.75, 0.25, 0]), np.vstack([COIN, masked]))
    expected = gradient(np.array([0.75, 0.25, 0]), np.vstack([COIN, [0, 0]]))
    np.testing.assert_allclose(found[:2], expected[:2], rtol=1e-12)


@pytest.mark.slow
def test_one_bad_member_spoils_no_other():
    batch = np.array([COIN, [[0, 1], [3, 0]], [[0, 1], [1, 1]], [[0, np.nan], [1, 0]]])
    batch = np.concatenate([batch, [[[0, np.inf], [1, 0]]]])

    def total(scale, losses):
        result = jax.vmap(lambda x: mixjax.critical_eta(x, weights=scale))(losses)
        return jnp.where(jnp.isfinite(result.eta), result.eta, 0).sum(), result.status

    (by_weights, by_losses), status = jax.grad(total, (0, 1), has_aux=True)(
        jnp.array([3.0, 1.0]), batch
    )
    expected = [Status.CONVERGED, Status.TIE, Status.UNBOUNDED, Status.INVALID, Status.CONVERGED]
    assert status.tolist() == expected
    # The roots are ln(a / b) and ln((a + b) / b).
    np.testing.assert_allclose(by_weights, [1 / 3 + 1 / 4, -1 + 1 / 4 - 1], rtol=1e-12)
    assert np.isfinite(by_losses).all()
    assert not by_losses[1:4].any()


def test_gradient_through_a_closure(without_x64):
    def eta(scale):
        grid = mixjax.Grid(
            lambda t, y: scale * (y - t) ** 2, np.array([0, 1.0]), np.array([0, 1.0])
        )
        return mixjax.critical_eta(grid, weights=[3, 1]).eta

    assert jax.grad(eta)(2.0) == pytest.approx(-math.log(3) / 4, rel=1e-5)


def test_the_callers_trace_sets_the_precision(without_x64):
    eta = jax.jit(lambda: mixjax.critical_eta(COIN, weights=[3, 1]).eta)()
    assert eta.dtype == jnp.float32
    assert eta == pytest.approx(math.log(3), rel=1e-6)


@pytest.mark.slow
def test_vmap_over_options_and_blocks():
    losses, weights = random_problem(3)
    grid, epsilons = as_grid(losses, 5), np.array([0.0, 0.6, 9.0, -1.0])
    batch = jax.vmap(lambda e: mixjax.critical_eta(grid, weights=weights, epsilon=e))(epsilons)
    d, etas = (
        mixjax.margin(losses, weights=weights).excess_risk,
        mixjax.predictor_etas(losses, weights=weights),
    )
    expected = [etas.min(), etas[d >= 0.6].min(), np.inf, np.nan]
    np.testing.assert_allclose(batch.eta, expected, rtol=1e-12)


def test_new_values_do_not_recompile(compiled):
    mixjax.critical_eta(COIN, weights=[3, 1], slack=0.1)
    with jax.no_tracing():
        again = mixjax.critical_eta(2 * COIN, weights=[5, 1], slack=1e-300)
    assert again.eta == pytest.approx(math.log(5) / 2, rel=1e-14)


def every_kernel(x, w, eta):
    source = DeviceTable(x, tuning.current())
    return (
        mixjax.critical_eta(x, weights=w),
        mixjax.critical_eta(as_grid(x, 64), weights=w, epsilon=eta, slack=eta, reference=1),
        jax.grad(lambda v: mixjax.critical_eta(x, weights=v).eta)(w),
        mixjax.predictor_etas(x, weights=w),
        mixjax.psi(x, eta, weights=w),
        mixjax.margin(x, weights=w),
        mixjax.gibbs(x, eta, counts=w),
        mixjax.two_part(x, eta, counts=w),
        gap.survey_kernel(source, w),
        gap.gains_kernel(source, w, w, w, eta),
        lower_bound.moments_kernel(source, w, w, eta),
    )


@pytest.mark.parametrize(
    ("platform", "plan"),
    [("cuda", tuning.ACCELERATOR), ("tpu", tuning.ACCELERATOR), ("cpu", tuning.CPU)],
)
@pytest.mark.slow
def test_float32_programs_lower_without_float64(platform, plan, monkeypatch):
    monkeypatch.setattr(tuning, "current", lambda: plan)
    shapes = [jax.ShapeDtypeStruct(s, jnp.float32) for s in [(4096, 8192), (4096,), ()]]
    program = jax.jit(lambda *args: jax.tree.leaves(every_kernel(*args)))
    text = jax.export.export(program, platforms=[platform])(*shapes).mlir_module()
    assert "f64" not in text
    products = [line for line in text.splitlines() if "dot_general" in line and "stablehlo" in line]
    assert products
    assert all("HIGHEST" in line for line in products)
