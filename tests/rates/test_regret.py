"""Learners in the Monte Carlo loop."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib.figure import Figure

import mixjax
from mixjax import families, learners


def cube(h):
    return functools.partial(families.cube, m=3, p=1 / 3, h=h)


def own_hedge(learning_rate):
    return learners.Learner(jnp.log, jax.nn.softmax, lambda state, x: state - learning_rate * x)


@pytest.mark.parametrize(
    ("h", "regrets"),
    [(0.5, [2.996614, 3.0, 5.581919, 5.598076]), (0.1, [4.288094, 13.341907, 5.766228, 24.525334])],
)
def test_the_exact_regrets_and_the_simulation(h, regrets):
    result = mixjax.measure_rates(
        cube(h), ["follow_the_leader", "hedge"], n=[128, 1024], replicates=500
    )
    rows = result.to_frame()
    np.testing.assert_allclose(rows.n * rows.exact, regrets, atol=1e-6)
    assert np.all(abs(rows.excess - rows.exact) < 4 * rows.stderr)
    assert rows.bound.isna().all()
    assert [slope["estimator"] for slope in result.slopes] == ["follow_the_leader", "hedge"]
    assert f"{result.slopes[0]['slope'] + 1:.3f}" in str(result)
    drawn = result.plot("regret", Figure().subplots()).lines[0].get_ydata()
    np.testing.assert_allclose(drawn, (rows.n * rows.excess)[:2])


@pytest.mark.slow
def test_a_learner_of_ones_own_serves_wherever_a_built_in_does():
    choices = {
        "by name": {"_target_": "hedge", "learning_rate": 0.3},
        "built": learners.hedge(0.3),
        "own": own_hedge(0.3),
        "made": {"_target_": own_hedge, "learning_rate": 0.3},
        "shared": {"_target_": "fixed_share", "learning_rate": 0.3, "share": 0},
    }
    rows = mixjax.measure_rates(cube(0.3), choices, n=[50], replicates=20).to_frame()
    np.testing.assert_allclose(rows.excess, rows.excess[0], rtol=1e-12)
    assert rows.exact[0] == rows.exact[1]


def test_estimators_get_no_section_on_regret():
    result = mixjax.measure_rates(cube(0.3), ["erm"], n=[50], replicates=20)
    assert not result.estimators[0]["is_learner"]
    with pytest.raises(mixjax.InputError, match="regret"):
        result.plot("regret")


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        ("mlpol", "infinite losses"),
        (learners.squint((0, 1)), "infinite"),
        ({"a": "fixed_share"}, "share"),
    ],
)
def test_what_a_learner_cannot_take_is_refused(learner, message):
    problem = mixjax.Problem([[0, 1], [1, np.inf]])
    with pytest.raises(mixjax.InputError, match=message):
        mixjax.measure_rates(
            lambda n: [problem], learner if isinstance(learner, dict) else [learner], n=[9]
        )


@pytest.mark.slow
def test_the_preset_adapts_to_kappa(mixjax_cli, tmp_path):
    assert mixjax_cli("rates", "experiment=regret", "hydra.run.dir=run").code == 0
    slopes = mixjax.load(tmp_path / "run").to_frame("slopes").set_index("estimator")
    np.testing.assert_allclose(slopes.slope["hedge"], -0.5, atol=0.07)
    for name in ("adahedge", "squint", "mlpol"):
        np.testing.assert_allclose(slopes.slope[name], [-1, -2 / 3, -1 / 2], atol=0.07)
