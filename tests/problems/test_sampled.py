"""Sampled problems, against closed forms and exhaustive searches."""

import dataclasses
import functools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro import distributions
from scipy import optimize

import mixjax
from mixjax import estimators, families
from mixjax._problems.model import Model
from mixjax._problems.smoothness import smoothness_of
from mixjax._rates import misspecified
from tests.rates.test_rates import assert_near

(REGRESSION,) = families.heteroskedastic(1)
(THRESHOLDS,) = families.tsybakov(1, h0=0.8)


def measure(problem, chosen, **options):
    return mixjax.measure_rates(lambda n: problem, chosen, **options)


def exact_gibbs(losses, sample, *, key, learning_rate, prior):
    """Points with the normal posterior's mean and covariance, which fix a quadratic risk."""
    x, y = sample.data
    precision = jnp.eye(3) + learning_rate * x.T @ x
    mean = jnp.linalg.solve(precision, learning_rate * x.T @ y)
    spread = jnp.linalg.cholesky(3 * jnp.linalg.inv(precision)).T
    return mixjax.Estimate(params=mean[None] + jnp.vstack([spread, -spread]))


def least_squares(losses, sample, **options):
    return jnp.linalg.lstsq(*sample.data)[0]


@pytest.mark.slow
def test_erm_and_gibbs_match_their_closed_forms():
    chosen = {
        "erm": {},
        "lstsq": least_squares,
        "gibbs": {"learning_rate": 0.25},
        "normal": {"_target_": exact_gibbs, "learning_rate": 0.25},
    }
    result = measure(REGRESSION, chosen, n=128, replicates=150)
    erm, lstsq, gibbs, normal = (row["excess"] for row in result.rates)
    assert erm == pytest.approx(lstsq, rel=1e-6)
    assert gibbs == pytest.approx(normal, rel=0.03)
    assert result.rates[0]["eta_local"] == pytest.approx(1 / 3, rel=0.04)
    info = {(row["estimator"], row["name"]): row["mean"] for row in result.info}
    assert (info["erm", "converged"], info["gibbs", "converged"], info["gibbs", "collapsed"]) == (
        1,
        1,
        0,
    )


@pytest.mark.slow
def test_without_a_gradient_both_match_a_sweep_over_the_sorted_sample():
    def by_sorting(losses, sample, *, key, learning_rate, prior):
        """The exact posterior, which is constant between neighbouring examples."""
        edges = jnp.pad(jnp.sort(sample.data[0]), 1, constant_values=(0, 1))
        middles = (edges[1:] + edges[:-1]) / 2
        totals = jax.vmap(losses, (0, None))(middles, sample.data).sum(axis=1)
        weights = jax.nn.softmax(jnp.log(jnp.diff(edges)) - learning_rate * totals)
        return mixjax.Estimate(weights, middles)

    def audited_erm(losses, sample, **options):
        found = estimators.erm(losses, sample, **options)
        totals = jax.vmap(losses, (0, None))(jnp.append(sample.data[0], 0), sample.data).sum(axis=1)
        missed = losses(found.params[0], sample.data).sum() - totals.min()
        return dataclasses.replace(found, info={**found.info, "missed": missed > 0})

    result = measure(THRESHOLDS, ["gibbs", by_sorting, audited_erm], n=200, replicates=100)
    assert result.rates[0]["excess"] == pytest.approx(result.rates[1]["excess"], rel=0.03)
    assert (result.rates[0]["learning_rate"], result.rates[0]["eta_local"]) == (1, None)
    assert not result.estimators[0]["oracle"]
    assert next(row["mean"] for row in result.info if row["name"] == "missed") <= 0.05


@pytest.mark.slow
def test_a_large_sample_stands_in_within_its_stated_error():
    chosen = {"lstsq": least_squares, "normal": exact_gibbs}
    truth = measure(REGRESSION, chosen, n=128, replicates=150).rates
    unknown = dataclasses.replace(REGRESSION, excess_risk=None, best=None)
    result = measure(unknown, chosen, n=128, replicates=150)
    for row, exact in zip(result.rates, truth, strict=True):
        assert (
            abs(row["excess"] - exact["excess"])
            < 3 * row["evaluation_error"]
            < 0.1 * exact["excess"]
        )
    assert "stands in" in str(result)


def normal_examples(key, n):
    return jax.random.normal(key, (n,))


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (lambda t, y: jax.nn.softplus(30 * t * y), "smooth"),
        (lambda t, y: jnp.abs(y - t), "kinked"),
        (lambda t, y: (y > t) + t**2, "discontinuous"),
    ],
)
@pytest.mark.slow
def test_how_smooth_a_loss_is(loss, expected):
    model = Model(normal_examples, loss, distributions.Normal(), None)
    assert smoothness_of(model, np.dtype(float), True) == expected


@pytest.mark.slow
def test_erm_says_when_there_is_no_minimum_and_stays_in_the_class():
    @functools.partial(jax.jit, static_argnums=1)
    def fit(y, smoothness, width):
        def loss(t, y):
            return jax.nn.softplus(-t * y)

        def log_prob(t):
            return jnp.where(jnp.abs(t) <= width, 0.0, -jnp.inf)

        prior = SimpleNamespace(
            sample=lambda key: jax.random.uniform(key, minval=-1), log_prob=log_prob
        )
        sample = mixjax.Sample(None, None, (0, np.inf), y, _smoothness=smoothness)
        found = estimators.erm(loss, sample, key=jax.random.key(0), learning_rate=1, prior=prior)
        return found.params[0], found.info["converged"]

    mixed, separable = np.array([1.0, 2, 3, -1]), np.array([1.0, 2, 3, 4])
    expected = optimize.brentq(lambda t: mixed @ (1 / (1 + np.exp(t * mixed))), 0, 9)
    assert fit(mixed, "smooth", np.inf) == (pytest.approx(expected, rel=1e-6), True)
    assert not fit(separable, "smooth", np.inf)[1]
    assert fit(separable, "smooth", 1.0) == (pytest.approx(1, rel=1e-6), True)


@pytest.mark.slow
def test_collapsed_particles_are_warned_of_and_a_numpyro_prior_keeps_its_support():
    prior = distributions.Uniform(0.0, 0.1, validate_args=False)
    problem = mixjax.SampledProblem(
        normal_examples,
        loss=lambda t, y: ((y > t) != (y > 1)) * 1.0,
        prior=prior,
        excess_risk=lambda t: jnp.where((t >= 0) & (t <= 0.1), 0.1 - t, jnp.nan),
    )
    with pytest.warns(RuntimeWarning, match="particles collapsed in 20 replicates"):
        result = measure(problem, {"gibbs": {"particles": 4}}, n=50, replicates=20)
    assert 0 < result.rates[0]["excess"] < 0.05


def test_the_logistic_risk_matches_a_large_sample():
    (problem,) = families.logistic_regression(1)
    data, theta = problem.draw(jax.random.key(0), 400_000), np.linspace(-0.2, 0.8, 10)
    z = problem.loss(theta, data) - problem.loss(problem.best, data)
    assert abs(problem.excess_risk(theta) - z.mean()) < 4 * z.std() / 400_000**0.5
    assert problem.excess_risk(problem.best) == pytest.approx(0, abs=1e-14)


@pytest.mark.slow
def test_the_misspecified_regression_matches_the_reference_values():
    chosen = {
        "bayes": {"_target_": misspecified.tempered, "learning_rate": [1, 0.5]},
        "safe": misspecified.safe_bayes,
    }
    result = mixjax.measure_rates(misspecified.family, chosen, n=50, replicates=100)
    assert_near(result.rates, [0.0322, 0.0093, 0.0136])


def zero(losses, sample, **options):
    return 0.0


def rarely_nan(key, n):
    return jnp.sqrt(normal_examples(key, n) + 2.5)


@pytest.mark.parametrize(
    ("changes", "estimator", "message"),
    [
        ({"draw": lambda key, n: jnp.zeros(3)}, zero, "draw.*leading axis"),
        (
            {"draw": lambda key, n: np.array(normal_examples(key, n))},
            zero,
            "draw is not JAX-traceable",
        ),
        ({"draw": rarely_nan}, zero, "draw returned NaN"),
        ({"loss": lambda t, y: jnp.mean(y - t)}, zero, "loss.*one loss per example"),
        (
            {"loss": lambda t, y: jnp.log(t) + y, "prior": distributions.Normal()},
            zero,
            "loss returned NaN",
        ),
        ({"excess_risk": lambda t: jnp.ones(2)}, zero, "excess_risk.*one number"),
        ({"excess_risk": lambda t: t / t}, zero, "excess_risk returned NaN"),
        ({"excess_risk": None}, zero, "Nothing can be scored"),
        ({}, lambda *_, **__: jnp.zeros(2), r"'mine'.*shape \(2,\)"),
        ({}, lambda *_, **__: jnp.nan, "'mine' returned NaN"),
        (
            {},
            lambda *_, **__: mixjax.Estimate(params=jnp.zeros(2), combine="average"),
            "only losses",
        ),
        ({}, "gibbs", "needs a prior"),
        ({}, "erm", "needs a loss"),
    ],
)
@pytest.mark.slow
def test_a_broken_function_is_named(changes, estimator, message):
    given = {"draw": normal_examples, "excess_risk": jnp.square, "best": 0, **changes}
    with pytest.raises(mixjax.InputError, match=message):
        measure(mixjax.SampledProblem(**given), {"mine": estimator}, n=10, replicates=100)
