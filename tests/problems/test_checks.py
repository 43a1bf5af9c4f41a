"""A user's sampled problem is checked, and can be listed."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro.distributions import Normal, Uniform

import mixjax
from tests.truth import words


def draw(key, n):
    return 1 + jax.random.normal(key, (n,))


def square(theta, y):
    return (y - theta) ** 2


def mean(loss, sample, **_):
    return sample.data.mean()


def measured(estimator=mean, n=(50, 400), **keys):
    problem = mixjax.SampledProblem(**{"draw": draw, "loss": square, **keys})
    return mixjax.measure_rates(lambda n: [problem], estimator, n=list(n), replicates=400)


@pytest.mark.parametrize("best", [3, 1.03])
@pytest.mark.slow
def test_a_best_that_is_beaten_in_the_class_is_refused(best):
    with pytest.raises(mixjax.InputError, match="best is not the best"):
        measured(best=best, prior=Normal(0.0, 2.0))


@pytest.mark.parametrize(
    ("keys", "doubt"),
    [
        ({"best": 3}, "best is not the best"),
        ({"best": 1.03}, "best is not the best"),
        ({"best": 1, "excess_risk": lambda t: (t - 1) ** 2 + 1}, "excess_risk is 1 at best"),
        ({"loss": None, "excess_risk": lambda t: (t - 1) ** 2 - 0.001}, "excess_risk is negative"),
        ({"loss": None, "best": 1, "excess_risk": lambda t: (t - 1) ** 2 * (t + 1)}, "is negative"),
    ],
)
@pytest.mark.slow
def test_a_doubtful_problem_gets_no_verdict(keys, doubt):
    with pytest.warns(RuntimeWarning, match=doubt):
        text = words(measured(**keys))
    assert "No conclusion is drawn" in text
    assert doubt in text
    assert not any(claim in text for claim in ("an average can beat", "fast rate", "faster"))


@pytest.mark.parametrize(
    "keys",
    [
        {"best": 1},
        {"best": 1.00001, "excess_risk": lambda t: (t - 1) ** 2},
        {"best": 0.5, "prior": Uniform(-1.0, 0.5)},  # at the edge of its class
        {"best": 1, "loss": lambda t, y: abs(y - t)},
    ],
)
@pytest.mark.slow
def test_a_sound_problem_raises_no_doubt(keys):
    assert measured(n=[50], **keys).rates[0]["doubt"] is None


@pytest.mark.slow
def test_a_wrong_best_is_found_without_a_gradient():
    threshold = mixjax.families.tsybakov(1, kappa=1)[0]
    with pytest.raises(mixjax.InputError, match="best is not the best"):
        measured("erm", draw=threshold.draw, loss=threshold.loss, prior=threshold.prior, best=0.41)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"best": [1, 1]}, r"best, of shape \(2,\)"),
        ({"best": [1]}, r"not \(1,\) as the problem's best"),
        ({"best": 1, "draw": lambda key, n: draw(jax.random.key(0), n)}, "draw.*ignores its key"),
        ({"best": 1, "draw": lambda key, n: np.random.default_rng(0).random(n)}, "ignores its key"),
    ],
)
def test_a_broken_contract_names_the_argument(keys, message):
    with pytest.raises(mixjax.InputError, match=message):
        measured(**keys)


@pytest.mark.slow
def test_gibbs_where_the_loss_is_mostly_infinite():
    """Uniform(0, theta) under a flat prior: the posterior is Pareto's, above the largest example."""
    problem = mixjax.SampledProblem(
        lambda key, n: 2 * jax.random.uniform(key, (n,)),
        loss=lambda theta, y: jnp.where(y <= theta, jnp.log(theta), jnp.inf),
        prior=Uniform(0.0, 3.0),
        excess_risk=lambda theta: theta,
    )
    n = 50
    result = mixjax.measure_rates(lambda n: [problem], "gibbs", n=n, replicates=200)
    (row,) = result.rates
    assert row["excess"] == pytest.approx(
        2 * n / (n + 1) * (n - 1) / (n - 2), abs=4 * row["stderr"]
    )
    complexity = next(row["mean"] for row in result.info if row["name"] == "complexity")
    log_evidence = -(n - 1) * (np.log(2) - 1 / n) - np.log(3 * (n - 1))
    assert complexity * n == pytest.approx(-log_evidence, abs=0.3)


@pytest.mark.slow
def test_n_times_the_excess_stands_beside_its_limit():
    chosen = {"erm": "erm", "gibbs": {"learning_rate": 0.25}}
    result = mixjax.measure_rates(mixjax.families.heteroskedastic, chosen, n=128, replicates=8)
    assert [row["limit"] for row in result.rates] == pytest.approx([2.5, 8.5], rel=0.02)
    assert "n x excess and its limit" in str(result)


@pytest.mark.slow
def test_a_listed_problem_has_the_populations_eta():
    problem = mixjax.SampledProblem(draw, loss=square, best=1)
    listed = problem.listed([0.5, 1, 1.5], n=400_000)
    assert mixjax.critical_eta(listed).eta == pytest.approx(0.5, rel=0.02)  # 1 / (2 variance)
    assert (problem.listed([0.5, 1, 1.5], n=400_000).losses == listed.losses).all()
    for call in (mixjax.critical_eta, mixjax.compare, mixjax.analyze):
        with pytest.raises(mixjax.InputError, match=r"problem\.listed"):
            call(problem)
    with pytest.raises(mixjax.InputError, match="leading axis"):
        problem.listed(1.0, n=5)
    with pytest.raises(mixjax.InputError, match="n, for 1,000 predictors"):
        problem.listed(np.arange(1000.0), n=10**6)


def test_continuous_eta_takes_bounds_that_are_pytrees():
    def regression(theta, data):
        x, y = data
        return (y - x[:, 0] * theta["a"] - x[:, 1:] @ theta["b"]) ** 2 / 2

    nodes, w = np.polynomial.hermite_e.hermegauss(20)
    data = (np.repeat(np.eye(2), 20, axis=0), np.concatenate([2 * nodes, nodes + 0.5]))
    bounds = ({"a": -1, "b": [-1]}, {"a": 1, "b": [1]})
    found = mixjax.continuous_eta(regression, bounds, data, weights=np.tile(w, 2))
    assert found.upper_bound == pytest.approx(0.25, rel=1e-4)
    assert found.best["b"] == pytest.approx([0.5])
