"""``temper`` against sandwich covariances, simulations and every form of input."""

import numpy as np
import pytest
import xarray
from matplotlib.figure import Figure
from scipy import signal

import mixjax
from mixjax._engine import tuning
from mixjax._tempering.influence import effective_size
from tests.simulations import glm_posterior, glm_sample
from tests.truth import words


def fitted(seed, model, n=500, size=5, **options):
    rng = np.random.default_rng(seed)
    x, y, _ = glm_sample(rng, model, n, size)
    return glm_posterior(rng, model, x, y, **options)


@pytest.fixture(scope="module")
def overdispersed():
    return fitted(0, "overdispersed")


def test_the_estimate_is_the_dense_eigenvalue_in_any_blocks(overdispersed, monkeypatch):
    log_likelihood, _ = overdispersed
    values, vectors = np.linalg.eigh(np.cov(log_likelihood.T - log_likelihood.mean(axis=1)))
    monkeypatch.setattr(tuning, "CPU", tuning.Tuning(**{**vars(tuning.CPU), "block": 2000 * 130}))
    result = mixjax.temper(log_likelihood - 1e6)
    assert result.eta == pytest.approx(1 / values[-1], rel=1e-4)
    np.testing.assert_allclose(result.influence, vectors[:, -1] ** 2, atol=1e-4)
    assert result.lower < result.eta <= result.upper < 1
    assert (result.overconfident, result.advised_power) == (True, result.eta)


def test_real_counts_match_statsmodels_sandwich():
    import statsmodels.api as sm

    data = sm.datasets.randhie.load_pandas()
    x, y = sm.add_constant(data.exog.to_numpy()[::10, :6]), data.endog.to_numpy()[::10]
    model = sm.GLM(y, x, sm.families.Poisson())
    plain, robust = model.fit().cov_params(), model.fit(cov_type="HC0").cov_params()
    expected = 1 / np.linalg.eigvals(np.linalg.solve(plain, robust)).real.max()
    for power in (1, 0.3):
        log_likelihood, theta = glm_posterior(
            np.random.default_rng(1), "poisson", x, y, power, draws=4000
        )
        result = mixjax.temper(log_likelihood, power=power, params={"beta": theta})
        assert result.eta == pytest.approx(expected, rel=0.1)
        np.testing.assert_allclose(
            result.to_frame("parameters").corrected_sd, np.diag(robust) ** 0.5, rtol=0.1
        )


@pytest.mark.parametrize(
    ("model", "options"),
    [("normal", {"n": 200, "size": 20}), ("poisson", {"memory": 0.8}), ("logistic", {})],
)
def test_correct_models_keep_their_power(model, options):
    results = [mixjax.temper(fitted(seed, model, **options)[0]) for seed in range(15)]
    assert sum(result.overconfident for result in results) <= 1
    assert np.median([result.advised_power for result in results]) == 1
    assert "could have missed" in words(results[0])


def test_a_refit_at_the_advised_power_covers():
    rng, covered, again = np.random.default_rng(2), [], []
    for _ in range(12):
        x, y, truth = glm_sample(rng, "overdispersed")
        first = mixjax.temper(glm_posterior(rng, "poisson", x, y)[0])
        assert first.overconfident
        log_likelihood, theta = glm_posterior(rng, "poisson", x, y, first.advised_power)
        low, high = np.quantile(theta, [0.025, 0.975], axis=0)
        covered.append((low < truth) & (truth < high))
        again.append(mixjax.temper(log_likelihood, power=first.advised_power).overconfident)
    assert (np.mean(covered) >= 0.93, sum(again)) == (True, 0)


def test_copied_observations_are_found_through_their_clusters():
    rng = np.random.default_rng(3)
    x, y, _ = glm_sample(rng, "normal", n=125, size=2)
    log_likelihood, _ = glm_posterior(rng, "normal", x.repeat(4, axis=0), y.repeat(4))
    assert not mixjax.temper(log_likelihood).overconfident
    result = mixjax.temper(log_likelihood, clusters=np.arange(500) // 4)
    assert (result.overconfident, result.eta) == (True, pytest.approx(0.25, rel=0.3))
    assert (len(result.influence), sum(result.influence)) == (500, pytest.approx(1))


def test_the_effective_size_of_an_autoregression():
    series = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=200_000))
    assert effective_size(series) == pytest.approx(200_000 / 9, rel=0.1)


def write_stan(path, columns, warmup):
    rows = [",".join(map(repr, row)) for row in np.column_stack(list(columns.values())).tolist()]
    head = [
        "# method = sample (Default)",
        f"#     save_warmup = {str(warmup).lower()}",
        ",".join(columns),
    ]
    junk = [",".join(["9"] * len(columns))] * 3 if warmup else []
    path.write_text(
        "\r\n".join([*head, *junk, "# Adaptation terminated", "# 1, 1", *rows, "", "# Elapsed"])
    )


def test_every_form_of_input_gives_one_answer(overdispersed, tmp_path):
    log_likelihood, theta = overdispersed
    by_chain = log_likelihood.reshape(4, 500, 500)
    groups = {
        "log_likelihood": xarray.Dataset(
            {"y": (("row", "chain", "draw"), by_chain.transpose(2, 0, 1))}
        ),
        "posterior": xarray.Dataset({"b": (("chain", "draw", "k"), theta.reshape(4, 500, 5))}),
    }
    tree = xarray.DataTree.from_dict(groups)
    tree.to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")
    np.save(tmp_path / "fit.npy", by_chain)
    for k, chain in enumerate(np.split(np.arange(2000), 2)):
        columns = {"lp__": chain, "b.1": theta[chain, 0]} | {
            f"log_lik.{i + 1}": log_likelihood[chain, i] for i in range(500)
        }
        write_stan(tmp_path / f"chain_{k}.csv", columns, warmup=bool(k))
    expected = mixjax.temper(log_likelihood, params=theta)
    for source in (by_chain, {"y": log_likelihood}, tmp_path / "fit.npy"):
        assert mixjax.temper(source).upper == pytest.approx(expected.upper, rel=1e-4)
    for source in (tree, tmp_path / "fit.nc", sorted(tmp_path.glob("*.csv"))):
        result = mixjax.temper(source)
        assert result.upper == pytest.approx(expected.upper, rel=1e-4)
        assert result.parameters[0].corrected_sd == pytest.approx(
            expected.parameters[0].corrected_sd, rel=1e-4
        )
    assert mixjax.load(result.save(tmp_path / "run")) == result
    np.testing.assert_allclose(
        result.plot(ax=Figure().subplots()).lines[0].get_ydata(), 100 * result.to_frame().influence
    )


def latent_effects(rng):
    y = rng.normal(0, 2**0.5, 500)
    return -((y - rng.normal(y / 2, 0.5**0.5, (2000, 500))) ** 2) / 2


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (np.transpose, "looks transposed"),
        (lambda x: x[:50], "too few draws"),
        (lambda x: x[:20].repeat(100, axis=0), "effective draws"),
        (lambda x: x[:, :8], "too few observations: 8"),
        (lambda x: np.where(np.arange(500) == 7, -np.inf, x), "observation 7 in draw 0 is -inf"),
        (lambda x: latent_effects(np.random.default_rng(0)), "latent parameter"),
        (lambda x: 0 * x, "do not vary"),
        (lambda x: x.sum(axis=1), "per draw and observation"),
        (lambda x: {"y": x, "z": x}, r"var_name to one of \['y', 'z'\]"),
        (lambda x: np.broadcast_to(x[0, 0], (10**5, 10**5)), "the limit"),
    ],
)
def test_what_cannot_be_answered_is_named(overdispersed, spoil, message):
    with pytest.raises(mixjax.InputError, match=message):
        mixjax.temper(spoil(overdispersed[0]))
