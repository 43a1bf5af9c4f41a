"""A wrong mean must not pass, and a right one must not be withheld."""

import dataclasses
import functools
import warnings

import jax
import jax.numpy as jnp
import pytest
from matplotlib.figure import Figure
from numpyro import distributions

import mixjax
from mixjax import families
from tests.problems import exact_posteriors as cases
from tests.truth import words

pytestmark = pytest.mark.slow


def measure(problem, estimators="gibbs", **options):
    return mixjax.measure_rates(lambda n: [problem], estimators, **options)


def right_row(result):
    """Within 2% of the exact sampler, beyond the noise."""
    (row, exact), (paired,) = result.rates, result.differences
    assert abs(paired["difference"]) < 0.02 * exact["excess"] + 3 * paired["stderr"]
    assert row["doubt"] is None
    return row


def mean_info(result, name):
    return next((row["mean"] for row in result.info if row["name"] == name), None)


@pytest.mark.filterwarnings("ignore:.*did not converge in . replicates")
def test_chains_get_the_value_of_a_narrow_mode_at_best():
    result = cases.narrow_mode(13, 100).measure(40, seed=1)
    row = right_row(result)
    assert row["coefficient"] == pytest.approx(6.5, abs=4 * row["coefficient_stderr"])
    assert mean_info(result, "weight_added") > 0.9


def test_a_narrow_mode_that_holds_half_the_mass_gets_half():
    n, width = 100, 1e-3
    result = cases.narrow_mode(2, n, width=width, height=0.45).measure(40)
    row = right_row(result)
    assert 0.3 < mean_info(result, "weight_added") < 0.7
    assert row["learning_coefficient"] is None
    assert "is not the learning coefficient" in words(result)


def test_a_narrow_mode_with_no_mass_changes_nothing():
    result = cases.narrow_mode(2, 100, width=1e-8, height=0.25).measure(40)
    assert right_row(result)["convergence"] == "above_half_dim"
    assert "above dim/2, which the limit cannot be" in words(result)
    assert mean_info(result, "weight_added") < 0.01


def test_a_mode_that_cannot_be_weighed_is_doubted_until_the_advice_is_followed():
    case = cases.narrow_mode(36, 60, width=0.004, height=0.75, mixing=0.2)
    with pytest.warns(RuntimeWarning, match="cannot weigh a separate mode.*Raise its particles"):
        case.measure(8)
    chosen = {"gibbs": {"particles": 1024}, "exact": case.exact}
    right_row(measure(case.problem, chosen, n=case.n, replicates=8))


def test_without_best_a_closed_form_shows_that_the_minimum_was_missed():
    problem = dataclasses.replace(cases.narrow_mode(2, 100, width=1e-6).problem, best=None)
    with pytest.warns(RuntimeWarning, match="excess_risk is 0.18 at the lowest point"):
        measure(problem, "erm", n=100, replicates=20)


@pytest.mark.parametrize("has_closed_form", [False, True])
def test_a_fitted_best_on_an_edge_is_sound_though_erm_has_next_to_no_excess(has_closed_form):
    problem = cases.positive_means(1, 200, on_edge=1).problem
    excess_risk = problem.excess_risk if has_closed_form else None
    problem = dataclasses.replace(problem, best=None, excess_risk=excess_risk)
    for seed in range(2):
        (row,) = measure(problem, "erm", n=200, replicates=20, seed=seed).rates
        assert (row["excess"], row["doubt"]) == (pytest.approx(0, abs=1e-7), None)


def test_erm_finds_a_narrow_minimum_at_best():
    """The first mean is 0 or 0.6, and the second is free."""
    problem = cases.narrow_mode(2, 100, width=1e-6, jumps=True).problem
    (row,) = measure(problem, "erm", n=100, replicates=100).rates
    assert row["excess"] == pytest.approx(1 / 200, abs=4 * row["stderr"])


def test_a_pull_from_the_prior_is_no_missed_mode_and_no_coefficient():
    result = cases.far_from_the_prior(3, 30).measure(40)
    row = right_row(result)
    assert mean_info(result, "weight_added") is None
    assert (row["learning_coefficient"], row["convergence"]) == (None, "not_half_dim")
    assert "has not reached dim/2" in words(result)
    axes = result.plot("learning_coefficient", Figure().subplots())
    assert axes.lines[0].get_ydata() == pytest.approx([row["coefficient"]])
    assert "not converged" in axes.get_legend().get_texts()[0].get_text()


@pytest.mark.parametrize(
    ("case", "half_dim", "coefficient"),
    [
        (lambda: cases.positive_means(1, 200, on_edge=1), 0.5, 1),
        (lambda: cases.positive_means(16, 400, on_edge=10, numpyro=True), 8, 13),
        (lambda: cases.in_a_disc(100), 1, 1.5),
        (lambda: cases.categories([5, 3, 2], 200), 1, 1),
        (lambda: cases.categories([5, 3, 0, 2, 0], 200, concentration=0.1), 2, 1.2),
        (lambda: cases.correlation(200), 0.5, 0.5),
    ],
    ids=["boundary", "orthant", "disc", "simplex", "sparse", "correlation"],
)
def test_a_constrained_class_gets_its_value_and_its_coefficient(case, half_dim, coefficient):
    """A bound that holds f* back adds 1 to the coefficient, and an empty category its concentration."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        result = case().measure(32)
    row = right_row(result)
    assert row["half_dim"] == half_dim
    allowed = 0.03 * coefficient + 4 * row["learning_coefficient_stderr"]
    assert row["learning_coefficient"] == pytest.approx(coefficient, abs=allowed)
    assert "is not the learning coefficient" not in words(result)


def test_erm_on_a_simplex_has_the_limit_of_its_dimension_and_a_mistyped_best_is_refused():
    problem = cases.categories([5, 3, 2], 200, numpyro=True).problem
    (row,) = measure(problem, "erm", n=200, replicates=200).rates
    assert row["limit"] == pytest.approx(1, rel=0.02)
    assert 200 * row["excess"] == pytest.approx(1, abs=4 * 200 * row["stderr"])
    with pytest.raises(mixjax.InputError, match="breaks a constraint"):
        measure(dataclasses.replace(problem, best=[0.5, 0.3, 0.3]), "erm", n=200)


def test_a_singular_minimum_is_fitted_and_a_given_best_is_judged_by_what_is_measured():
    """The excess risk is known in closed form, which the same samples are scored by too."""
    problem = cases.sine(200).problem

    def excess_risk(t):
        return t[0] ** 2 * (1 - jnp.exp(-2 * t[1] ** 2)) / 4

    def guess(loss, sample, **_):
        return jnp.array([sample.data[:, 1].mean() * 2, 3.0])

    def row(**changes):
        return measure(dataclasses.replace(problem, **changes), guess, n=20, replicates=99).rates[0]

    exact = row(loss=None, prior=None, excess_risk=excess_risk)["excess"]
    for best in (None, [0.06, 3.0]):
        found = row(best=best)
        assert found["doubt"] is None
        assert found["excess"] == pytest.approx(exact, abs=3 * found["evaluation_error"])
    assert found["evaluation_error"] > excess_risk([0.06, 3.0]) / 2
    with pytest.raises(mixjax.InputError, match=r"not the best.*beside an excess risk"):
        row(best=[0.2, 3.0])


def test_a_risk_with_no_minimum_is_refused():
    problem = mixjax.SampledProblem(
        lambda key, n: 1 + jax.random.normal(key, (n,)),
        loss=lambda t, y: -t * y,
        prior=distributions.Normal(),
    )
    with pytest.raises(mixjax.InputError, match=r"fit of f\* has not converged"):
        measure(problem, "ignore_data", n=10, replicates=10)


def unknown_scale(prior_sd):
    return mixjax.SampledProblem(
        lambda key, n: 2 * jax.random.normal(key, (n,)),
        loss=lambda theta, y: jnp.log(theta) + y**2 / (2 * theta**2),
        prior=distributions.Normal(2.0, prior_sd),
        excess_risk=lambda theta: jnp.log(theta / 2) + 2 / theta**2 - 0.5,
        best=2.0,
    )


def test_a_loss_that_is_nan_on_a_thousandth_of_the_prior_is_named_before_simulating():
    def estimator(loss, sample, **_):
        return jax.pure_callback(lambda x: pytest.fail("simulated"), sample.data[0], sample.data)

    with pytest.raises(
        mixjax.InputError, match=r"loss returned NaN at the parameter -0\.\d+, a draw"
    ):
        measure(unknown_scale(0.65), estimator, n=20)


@pytest.mark.parametrize("estimator", ["gibbs", "erm"])
def test_a_rarer_nan_is_still_blamed_on_the_loss(estimator):
    with pytest.raises(mixjax.InputError, match=r"^The problem's loss returned NaN"):
        measure(unknown_scale(0.47), estimator, n=5, replicates=20000)


def test_a_value_that_is_still_rising_with_n_is_not_called_the_coefficient():
    """A narrow prior holds a deep network far below its limit, as on 10,000 weights."""
    family = functools.partial(families.linear_network, widths=[8] * 5, rank=2, prior_sd=0.35)
    result = mixjax.measure_rates(family, "gibbs", n=500, replicates=8)
    (row,) = result.rates
    assert (row["learning_coefficient"], row["convergence"]) == (None, "changes_with_n")
    assert row["doubt"] is None
    assert "does not cover the distance to that limit" in words(result)
    assert "still changing with n" in words(result)
    assert result.to_frame().coefficient[0] == row["coefficient"] > 0
