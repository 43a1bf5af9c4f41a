"""The learners and ``play``, against plain loops, published values and their stated bounds."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import mixjax
from mixjax import learners, losses, play
from mixjax.learners._aggregating import regret
from tests.learners.loops import loop

ALL = {
    "follow_the_leader": learners.follow_the_leader(),
    "hedge": learners.hedge(0.7),
    "fixed_share": learners.fixed_share(0.7, 0.05),
    "adahedge": learners.adahedge(),
    "squint": learners.squint((0, 1)),
    "mlpol": learners.mlpol(),
    "boa": learners.boa(),
}
each = pytest.mark.parametrize("name", ALL)
TABLE = np.random.default_rng(0).random((200, 5))
OWN = learners.Learner(jnp.log, jax.nn.softmax, lambda state, losses: state - 0.7 * losses)


def worst_for_the_leader(rounds):
    return np.vstack([[0.5, 0], np.tile([[0, 1], [1, 0]], (rounds // 2, 1))[: rounds - 1]])


@each
@pytest.mark.parametrize("has_gaps", [False, True])
def test_against_a_plain_loop(name, has_gaps):
    rng = np.random.default_rng(1)
    prior, awake = rng.dirichlet(np.ones(5)), (rng.random(TABLE.shape) < 0.6) | (not has_gaps)
    awake[:50, 4] = not has_gaps
    awake[~awake.any(axis=1), 0] = True
    found = play(
        ALL[name], np.where(awake, TABLE, np.nan), prior=prior, awake=awake if has_gaps else None
    )
    weights = loop(name, TABLE, prior, awake)
    own = (weights * TABLE).sum(axis=1)
    np.testing.assert_allclose(found.weights, weights, atol=1e-10)
    np.testing.assert_allclose(found.loss, own, atol=1e-10)
    np.testing.assert_allclose(
        found.regret, np.cumsum((own[:, None] - TABLE) * awake, 0).max(1), atol=1e-9
    )


def test_the_published_worst_case():
    table = worst_for_the_leader(1000)
    assert play("follow_the_leader", table).regret[-1] == 499.75
    assert play("adahedge", table).regret[-1] == pytest.approx(13.17, abs=0.005)


def against(learner, rounds=200):
    """Each round costs 1 for the experts that the learner likes best."""
    state, rows = None, []
    for _ in range(rounds):
        weights = play(learner, np.zeros((1, 5)), state=state).weights[0]
        rows.append(1.0 * (weights >= np.median(weights) + 1e-12 * np.array([1, -1, 1, -1, 1])))
        state = play(learner, rows[-1][None], state=state).state
    return np.array(rows)


@pytest.mark.parametrize("name", list(ALL)[1:])
@pytest.mark.slow
def test_the_stated_bounds(name):
    for table in (TABLE, TABLE.round(), worst_for_the_leader(200), against(ALL[name])):
        found, n, experts = play(ALL[name], table), np.arange(1, 201), table.shape[1]
        r, log_k = found.loss[:, None] - table, math.log(experts)
        variance, rates = np.cumsum(r**2, axis=0), 0.5 ** np.arange(1, 17)[:, None, None]
        bound = {
            "hedge": (log_k / 0.7 + 0.7 * n / 8)[:, None],
            "fixed_share": ((log_k - (n - 1) * math.log(0.95)) / 0.7 + 0.7 * n / 8)[:, None],
            "adahedge": (np.sqrt(n * log_k) + 4 / 3 * log_k + 2)[:, None],
            "squint": (rates * variance + math.log(16 * experts) / rates).min(axis=0),
            "mlpol": np.sqrt(experts * (1 + np.log1p(n))[:, None] * (1 + variance)),
            "boa": 4 * (1 + np.sqrt(variance)) * (1 + log_k),
        }[name]
        assert np.all(np.cumsum(r, axis=0) <= bound)


def test_fixed_share_follows_a_switch():
    table = np.repeat([[0.0, 1], [1, 0]], 100, axis=0)
    bound = (2 * math.log(2) - math.log(0.05) - 198 * math.log(0.95)) / 0.7 + 0.7 * 200 / 8
    assert (
        play(ALL["fixed_share"], table).loss.sum() <= bound < play(ALL["hedge"], table).loss.sum()
    )


@each
@pytest.mark.slow
def test_weights_see_only_the_past_and_go_on_from_a_state(name):
    whole, changed = play(ALL[name], TABLE), np.vstack([TABLE[:100], TABLE[:100] ** 2])
    np.testing.assert_array_equal(play(ALL[name], changed).weights[:101], whole.weights[:101])
    rest = play(ALL[name], TABLE[100:], state=play(ALL[name], TABLE[:100]).state)
    np.testing.assert_allclose(rest.weights, whole.weights[100:], atol=1e-14)


@each
def test_shifts_and_units(name):
    half, shifts = TABLE / 2, np.random.default_rng(2).random((200, 1)) / 2
    weights = play(ALL[name], half).weights
    np.testing.assert_allclose(play(ALL[name], half + shifts).weights, weights, atol=1e-10)
    for unit in (1e-30, 1e30) if name in ("adahedge", "mlpol", "boa") else ():
        np.testing.assert_allclose(play(name, unit * half).weights, weights, atol=1e-10)
        np.testing.assert_allclose(play(name, unit**8 * half).weights, weights, atol=1e-10)
        narrow = (unit * half).astype("f4")
        np.testing.assert_allclose(play(name, narrow).weights, weights, atol=1e-4)


@each
@pytest.mark.slow
def test_under_jit_vmap_and_grad(name):
    def total(table):
        return play(ALL[name], table).loss.sum()

    tables = TABLE.reshape(10, 20, 5) * 0.9 + 0.05
    np.testing.assert_allclose(
        jax.jit(jax.vmap(total))(tables), [total(t) for t in tables], rtol=1e-12
    )
    step = 1e-7 * np.random.default_rng(3).normal(size=(20, 5))
    slope = np.sum(jax.grad(total)(jnp.asarray(tables[0])) * step)
    assert slope == pytest.approx((total(tables[0] + step) - total(tables[0] - step)) / 2, rel=1e-5)


@pytest.mark.slow
def test_the_gradient_in_the_learning_rate():
    def final(rate):
        return play(learners.hedge(rate), TABLE).regret[-1]

    assert jax.grad(final)(0.5) == pytest.approx(
        (final(0.500001) - final(0.499999)) / 2e-6, rel=1e-5
    )


@pytest.mark.slow
@each
def test_a_million_rounds_in_float32(name):
    table = (np.random.default_rng(4).random((10**6, 4)) * [0.99, 1, 1, 0.991]).astype("f4")
    narrow, wide = play(ALL[name], table), play(ALL[name], table.astype(float))
    assert narrow.weights.dtype == np.float32
    assert np.abs(narrow.weights - wide.weights).mean() < 2e-3
    assert narrow.regret[-1] == pytest.approx(wide.regret[-1], rel=0.01, abs=0.05)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("hedge", np.nan, "NaN"),
        ("hedge", -np.inf, "-inf"),
        ("squint", 1.5, "outside loss_range"),
        ("mlpol", np.inf, "cannot take an infinite"),
    ],
)
def test_a_bad_loss_is_named_or_becomes_nan(name, value, message):
    table = TABLE.copy()
    table[7, 2] = value
    with pytest.raises(mixjax.InputError, match=f"expert 2 in round 7 is .*{message}"):
        play(ALL[name], table)
    traced = jax.jit(lambda x: play(ALL[name], x))(table)
    np.testing.assert_array_equal(np.isnan(traced.regret), np.arange(200) >= 7)


def test_nobody_awake():
    awake = np.broadcast_to((np.arange(200) != 9)[:, None], TABLE.shape)
    with pytest.raises(mixjax.InputError, match="Nobody is awake in round 9"):
        play("boa", TABLE, awake=awake)
    assert np.isnan(jax.jit(lambda a: play("boa", TABLE, awake=a).loss)(awake)[9])


def test_hedge_takes_infinite_losses_and_weights_that_underflow():
    found = play(ALL["hedge"], [[0, np.inf, 1], [1, np.inf, 0], [0, 0, 1]])
    np.testing.assert_allclose(found.weights[2], [0.5, 0, 0.5])
    assert found.loss[0] == found.regret[-1] == np.inf and np.isfinite(found.loss[1:]).all()
    asleep = play(ALL["hedge"], [[0, 2000, 2001], [0, 0, 0]], awake=[[1, 1, 1], [0, 1, 1]])
    np.testing.assert_allclose(
        asleep.weights[1, 1:], np.array([1, math.exp(-0.7)]) / (1 + math.exp(-0.7))
    )


def test_a_learner_of_ones_own_is_played_and_checked():
    np.testing.assert_allclose(play(OWN, TABLE).weights, loop("hedge", TABLE), atol=1e-12)
    with pytest.raises(
        mixjax.InputError, match="round 1, the learner's weights are not probabilities"
    ):
        play(learners.Learner(lambda p: p, lambda p: p, lambda p, x: p * jnp.exp(-x)), TABLE)


@pytest.mark.parametrize("loss", [losses.log, losses.square, losses.brier])
def test_the_aggregating_algorithm_has_constant_regret(loss):
    rng, is_square = np.random.default_rng(0), loss is losses.square
    advice = rng.uniform(-5, 15, (300, 7)) if is_square else rng.dirichlet([0.5] * 3, (300, 7))
    outcomes = rng.uniform(-3, 9, 300) if is_square else rng.integers(0, 3, 300)
    advice[:, 0] = outcomes if is_square else np.eye(3)[outcomes]
    curve = jax.jit(lambda a, y: regret(loss, a, y, (-3.0, 9.0)))(advice, outcomes)
    assert 0 < curve.max() <= math.log(7) * (12**2 / 2 if is_square else 1) + 1e-12
    if loss is losses.log:  # Bayes pays the perfect expert's prior, exactly
        assert curve[-1] == pytest.approx(math.log(7), rel=1e-12)
