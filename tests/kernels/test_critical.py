import dataclasses
import json
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import brentq

import mixjax
from mixjax import Status
from mixjax._engine import tuning
from mixjax._kernels import search
from tests.truth import as_grid, exact_etas, random_problem, shared, slow

COIN = np.array([[0.0, 1.0], [1.0, 0.0]])
PRECISIONS = pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 1e-11), (np.float32, 2e-4)])
TINY_TILES = dataclasses.replace(
    tuning.CPU, tile=256, block=1024, grid_block=1024, chunk=512, replicates=64
)
TINY_CHUNKS = dataclasses.replace(tuning.ACCELERATOR, chunk=512, grid_block=512, part=50)


def test_hard_cases(every_backend):
    for case in json.loads(shared("cases.json").read_text()):
        losses = np.array(case["losses"], float)
        result = mixjax.critical_eta(losses, weights=case["weights"], **case["options"])
        assert result.eta == pytest.approx(float(case["eta"]), rel=case["rtol"], abs=0), case[
            "name"
        ]
        assert result.best == case.get("best", result.best), case["name"]


@PRECISIONS
def test_matches_mpmath(dtype, rtol, every_backend):
    for seed in range(6):
        losses, weights = random_problem(seed, dtype=dtype)
        losses[seed, :3] = np.inf
        weights[7] *= seed % 2
        best, etas = exact_etas(losses, weights)
        result = mixjax.critical_eta(losses, weights=weights)
        assert result.eta.dtype == dtype
        assert (result.best, result.binding) == (best, etas.argmin())
        assert result.eta == pytest.approx(etas.min(), rel=rtol)
        assert result.lower <= etas.min() <= result.upper
        np.testing.assert_allclose(mixjax.predictor_etas(losses, weights=weights), etas, rtol=rtol)


@PRECISIONS
@pytest.mark.slow
def test_invariances(dtype, rtol, every_backend):
    for seed in range(20):
        losses, weights = random_problem(seed, dtype=dtype)
        rng = np.random.default_rng(seed)
        rows, columns = rng.permutation(8), rng.permutation(12)
        result = mixjax.critical_eta(losses, weights=weights)
        copied = losses.copy()
        spare = [f for f in range(12) if f not in (result.best, result.binding)]
        copied[:, spare[:2]] = losses[:, [result.best, result.binding]]
        offset = rng.integers(-4, 5, (8, 1)) * 2.0 ** (np.finfo(dtype).nmant - 12)
        for table, w, factor in [
            (losses * dtype(2.0**30), weights, 2.0**-30),
            (losses * dtype(2.0**-30), weights * 7, 2.0**30),
            (losses + offset.astype(dtype), weights, 1),
            (losses[rows][:, columns], weights[rows], 1),
            (copied, weights, 1),
            (as_grid(losses, 1), weights, 1),
            (as_grid(losses, 5), weights, 1),
        ]:
            eta = mixjax.critical_eta(table, weights=w).eta
            assert eta == pytest.approx(result.eta * factor, rel=rtol)


def brent(losses, weights, epsilon=0.0, slack=0.0):
    z = losses - losses[:, [np.argmin(weights @ losses)]]
    z = z[:, (weights @ z >= epsilon) & (z + slack < 0).any(axis=0)] + slack
    return min(brentq(lambda e, x=x: weights @ np.expm1(-e * x), 1e-9, 50, xtol=1e-15) for x in z.T)


@pytest.mark.parametrize("plan", [TINY_TILES, TINY_CHUNKS], ids=["tiles", "accelerator"])
def test_every_stage_of_the_search(plan, monkeypatch, compiled):
    monkeypatch.setattr(tuning, "current", lambda: plan)
    for seed in range(12):
        rng = np.random.default_rng(seed)
        losses = rng.normal(size=(61, 203)) + rng.uniform(0, 1, 203)
        weights = rng.dirichlet(np.ones(61))
        if seed % 2:
            losses = losses[:, np.argsort(-mixjax.predictor_etas(losses, weights=weights))]
        for options in ({}, {"epsilon": 0.4, "slack": 0.01}):
            result = mixjax.critical_eta(losses, weights=weights, **options)
            assert result.eta == pytest.approx(brent(losses, weights, **options), rel=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("outcomes", [128, 139])
def test_a_tall_grid_is_summed_in_tiles(outcomes, compiled):
    rng = np.random.default_rng(outcomes)
    losses = rng.normal(size=(outcomes, 45)) + rng.uniform(0, 1, 45)
    weights = np.append(0, rng.dirichlet(np.ones(outcomes - 1)))
    risk, expected = weights @ losses, brent(losses, weights)
    losses[0, ::2] = np.inf  # on the row that has no weight
    result = mixjax.critical_eta(as_grid(losses, 7), weights=weights)
    assert result.best == risk.argmin()
    assert result.eta == pytest.approx(expected, rel=1e-10)
    z = np.delete(losses[1:] - losses[1:, [result.best]], result.best, axis=1)
    c0 = np.min((weights[1:] @ z) / (weights[1:] @ z**2))
    assert mixjax.margin(as_grid(losses, 7), weights=weights).c0 == pytest.approx(c0, rel=1e-10)


@pytest.mark.parametrize("offsets", [[3], slow(range(8))])
@pytest.mark.slow
def test_numpy_memory_is_read_in_place_at_any_alignment(offsets):
    rng = np.random.default_rng(0)
    truth = rng.dirichlet(np.ones(1025) * 3, size=1031).T
    buffer = np.full(truth.size + 8, np.nan)
    for offset in offsets:
        losses = buffer[offset : offset + truth.size].reshape(truth.shape)
        buffer[:] = np.nan
        losses[:] = -np.log(truth)
        losses[:, -1] = losses[:, 5] + 2 * (losses[:, 9] - losses[:, 5])  # halves eta_f
        result = mixjax.critical_eta(losses, weights=truth[:, 5])
        assert (result.best, result.binding) == (5, 1030)
        assert result.eta == pytest.approx(0.5, rel=1e-12)


@pytest.mark.parametrize("dtype", [np.float64, slow(np.float32)])
@pytest.mark.slow
def test_a_tie_over_many_sorted_rows(dtype, every_backend):
    first = np.repeat([0.1, 0.7], 50_001).astype(dtype)
    losses = np.stack([first, first[::-1]], axis=1)
    assert mixjax.critical_eta(losses).status == Status.TIE
    assert mixjax.margin(losses).c0 == 0


def test_statuses(every_backend):
    def solve(losses, **options):
        result = mixjax.critical_eta(np.array(losses, float), **options)
        return result.status, result.eta, result.best, result.binding

    assert solve(COIN) == (Status.TIE, 0, 0, 1)
    assert solve([[0, 1], [1, 1]]) == (Status.UNBOUNDED, np.inf, 0, 0)
    assert solve(COIN, weights=[3, 1], reference=1) == (Status.NOT_OPTIMAL, 0, 1, 0)
    assert solve(COIN, reference=1) == (Status.TIE, 0, 1, 0)
    assert solve([[0, np.inf], [1, 0]], reference=1) == (Status.NOT_OPTIMAL, 0, 1, 0)
    assert solve(COIN, weights=[3, 1], reference=1, epsilon=0.1)[0] == Status.NOT_OPTIMAL


def test_a_tiny_tie_is_not_hidden_by_a_large_root(every_backend):
    losses = np.array([[0, 1, 1e-17], [0, -0.5, -1e-17]])
    assert mixjax.critical_eta(losses).status == Status.TIE


def test_epsilon_keeps_its_boundary(every_backend):
    losses = np.array([[0.1, 0.7], [0.3, 0.1]])
    assert mixjax.critical_eta(losses, epsilon=0.2).status == Status.CONVERGED
    assert mixjax.critical_eta(losses, epsilon=0.2000001).status == Status.UNBOUNDED


def test_slack_at_a_tie(every_backend):
    eta = mixjax.critical_eta(COIN, slack=0.1).eta
    assert eta > 0.2
    assert math.cosh(eta) == pytest.approx(math.exp(0.1 * eta), rel=1e-14)


def regression(theta, data):
    x, y = data
    return 0.5 * (y - x @ theta) ** 2 * 0.3


@pytest.mark.parametrize("block_size", [None, 7])
@pytest.mark.parametrize("every_backend", ["numpy", slow("compiled"), slow("fused")], indirect=True)
def test_copies_in_a_matrix_product_are_no_tie(block_size, every_backend):
    rng = np.random.default_rng(1)
    x, params = rng.normal(size=(200, 9)), rng.normal(size=(45, 9))
    params[[3, 6, 20, 44]] = params[3]
    y = x @ params[3] + rng.normal(size=200)
    grid = mixjax.Grid(regression, params, (x, y), block_size=block_size)
    table = 0.15 * (y[:, None] - x @ np.unique(params, axis=0).T) ** 2
    expected = brent(table, np.full(200, 1 / 200))
    assert mixjax.critical_eta(grid).eta == pytest.approx(expected, rel=1e-10)
    assert mixjax.predictor_etas(grid).min() == pytest.approx(expected, rel=1e-10)
    assert mixjax.margin(grid).c0 == pytest.approx(mixjax.margin(table).c0, rel=1e-10)


def test_precision_follows_the_input(without_x64):
    result = mixjax.critical_eta(COIN, weights=[3, 1])
    assert isinstance(result.eta, np.float64)
    assert result.eta == pytest.approx(math.log(3), rel=1e-15)
    assert mixjax.critical_eta(as_grid(COIN), weights=[3, 1]).eta == result.eta
    assert mixjax.critical_eta(COIN.astype(bool), weights=[3, 1]).eta == result.eta
    assert mixjax.critical_eta(jnp.asarray(COIN), weights=[3, 1]).eta.dtype == jnp.float32
    assert jnp.zeros(1).dtype == jnp.float32


@pytest.mark.parametrize("h", [2.0**-14, 2.0**-30])
def test_many_tiny_equal_roots_are_solved_to_full_precision_and_not_one_by_one(h, monkeypatch):
    """All classifiers on 8 points, as in Example 3, and one whose root is a shade lower."""
    wrong = np.arange(256) >> np.arange(8)[:, None] & 1
    losses, weights = np.vstack([wrong, 1 - wrong]).astype(float), np.repeat([1 + h, 1 - h], 8)
    losses[:, 200] = losses[:, 0] + (losses[:, 1] - losses[:, 0]) * (1 + 2.0**-33)
    solved, solve = [], search.Rivals.roots
    monkeypatch.setattr(search.Rivals, "roots", lambda self: solved.append(1) or solve(self))
    result = mixjax.critical_eta(losses, weights=weights)
    assert result.eta == pytest.approx(2 * math.atanh(h) / (1 + 2.0**-33), rel=1e-14)
    assert (result.binding, len(solved) < 6) == (200, True)


def test_roots_at_any_scale_with_heavy_tails_and_rare_outcomes(every_backend):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        losses = rng.standard_cauchy((8, 12)) ** 3 * 10.0 ** rng.choice([-200, 0, 200])
        weights = 10.0 ** rng.uniform(-30, 0, 8)
        losses[rng.integers(8), 3] = np.inf
        etas = mixjax.predictor_etas(losses, weights=weights)
        z = losses - losses[:, [mixjax.margin(losses / abs(losses[0, 0]), weights=weights).best]]
        for eta, column in zip(etas, z.T, strict=True):
            assert (eta == np.inf) == (column >= 0).all()
            if eta < np.inf:
                below, above = (
                    weights @ np.expm1(-eta * (1 + s) * column) for s in (-1e-12, 1e-12)
                )
                assert below < 0 < above


@pytest.fixture
def in_parts(monkeypatch, compiled):
    monkeypatch.setattr(tuning, "current", lambda: TINY_CHUNKS)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"reference": 140}])
def test_a_grid_in_parts_gives_what_the_whole_does(options, in_parts):
    """Its first part is all infinite, and f* has a later copy."""
    for seed in range(4):
        losses, weights = random_problem(seed, (8, 203))
        losses[0, :60], losses[:, [90 + seed, 190]] = np.inf, losses[:, [100]] / 4
        best, etas = exact_etas(losses, weights)
        found = mixjax.critical_eta(as_grid(losses), weights=weights, **options)
        if options:
            assert (found.eta, found.status, found.best) == (0, Status.NOT_OPTIMAL, 140)
            assert weights @ losses[:, found.binding] < weights @ losses[:, 140]
        else:
            assert (found.best, found.binding) == (best, etas.argmin())
            assert found.eta == pytest.approx(etas.min(), rel=1e-11)
    losses[3, 70] = np.nan
    with pytest.raises(mixjax.InputError, match=r"losses\[3, 70\] is NaN"):
        mixjax.critical_eta(as_grid(losses), weights=weights, **options)


@pytest.mark.slow
def test_the_margin_and_psi_of_a_grid_in_parts(in_parts):
    losses, weights = random_problem(0, (8, 203))
    weights /= weights.sum()
    z = losses - losses[:, [np.argmin(weights @ losses)]]
    rivals = z[:, z.any(axis=0)]
    c0 = (weights @ rivals / (weights @ rivals**2)).min()
    assert mixjax.margin(as_grid(losses), weights=weights).c0 == pytest.approx(c0, rel=1e-12)
    found = mixjax.psi(as_grid(losses), 0.7, weights=weights, reference=150)
    np.testing.assert_allclose(found, weights @ np.exp(-0.7 * (z - z[:, [150]])), rtol=1e-12)


@pytest.mark.parametrize("shape", [(701, 2000), slow((20_011, 10))])
@pytest.mark.slow
def test_an_accelerator_seldom_waits_for_the_host(shape, fused, monkeypatch):
    iterations, while_loop = [], jax.lax.while_loop

    def counted(should_continue, step, state):
        def noted(state):
            jax.debug.callback(lambda: iterations.append(1))
            return step(state)

        return while_loop(should_continue, noted, state)

    monkeypatch.setattr(jax.lax, "while_loop", counted)
    rng, weights = np.random.default_rng(0), np.full(shape[0], 1 / shape[0])
    losses = rng.normal(size=shape) + rng.uniform(0, 1, shape[1])
    assert mixjax.critical_eta(losses).eta == pytest.approx(brent(losses, weights), rel=1e-10)
    jax.effects_barrier()
    assert 0 < len(iterations) <= 4
