"""Draws in the orders and shapes that samplers write."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray

import mixjax
from tests.simulations import glm_posterior, glm_sample
from tests.truth import INPUTS


@pytest.fixture(scope="module")
def copies():
    """``[draw, 70, 4]``: 70 observations, each counted four times. And the coefficients."""
    rng = np.random.default_rng(3)
    x, y, _ = glm_sample(rng, "normal", n=70, size=2)
    values, theta = glm_posterior(rng, "normal", x.repeat(4, axis=0), y.repeat(4), draws=400)
    return values.reshape(400, 70, 4), theta


LABELS = np.arange(70).repeat(4).reshape(70, 4)


def answer(result):
    return pytest.approx([result.eta, result.upper, result.effective_draws], rel=1e-3)


def numbers(result):
    return [result.eta, result.upper, result.effective_draws]


def as_tree(values, theta):
    coords = {"chain": [0, 1], "draw": np.arange(200)}
    groups = {
        "log_likelihood": {"y": (("chain", "draw", "a", "b"), values.reshape(2, 200, 70, 4))},
        "posterior": {"beta": (("chain", "draw", "k"), theta.reshape(2, 200, 2))},
    }
    return xarray.DataTree.from_dict({k: xarray.Dataset(v, coords) for k, v in groups.items()})


def extract(tree, group):
    import arviz

    if arviz.__version__.startswith("0."):
        tree = arviz.InferenceData(
            **{name: node.to_dataset() for name, node in tree.children.items()}
        )
    return arviz.extract(tree, group=group, keep_dataset=True)


def test_shaped_clusters_are_matched_by_index_in_every_source(copies, tmp_path):
    values, theta = copies
    expected = mixjax.temper(values.reshape(400, -1), clusters=LABELS.ravel())
    assert expected.overconfident
    by_column = [(a, b) for b in range(4) for a in range(70)]
    stan = pd.DataFrame({f"log_lik.{a + 1}.{b + 1}": values[:, a, b] for a, b in by_column})
    stan.to_csv(tmp_path / "stan.csv", index=False)
    from_r = pd.DataFrame({f"log_lik[{a + 1},{b + 1}]": values[:, a, b] for a, b in by_column})
    bookkeeping = {".chain": np.arange(400) // 200 + 1, ".iteration": np.arange(400) % 200 + 1}
    from_r = from_r.assign(mu=theta[:, 0], **bookkeeping, **{".draw": np.arange(400) + 1})
    from_r.sample(frac=1, random_state=0).to_csv(tmp_path / "r.csv")
    tree = as_tree(values, theta)
    tree["log_likelihood"].to_dataset().to_netcdf(tmp_path / "group.nc", engine="h5netcdf")
    extracted = extract(tree, "log_likelihood")
    sources = [tree, tree["log_likelihood"], extracted, extracted["y"], {"y": values}]
    for source in sources + [tmp_path / name for name in ("stan.csv", "r.csv", "group.nc")]:
        result = mixjax.temper(source, clusters=LABELS)
        assert numbers(result) == answer(expected)
    assert [p.name for p in mixjax.temper(tmp_path / "r.csv").parameters] == ["mu"]
    turned = xarray.DataArray(LABELS.T, dims=("b", "a"))
    assert numbers(mixjax.temper(tree, clusters=turned)) == answer(expected)
    for source in (tmp_path / "stan.csv", tree):
        with pytest.raises(mixjax.InputError, match=r"Give clusters in the shape \(70, 4\)"):
            mixjax.temper(source, clusters=LABELS.ravel())


def test_shuffled_extracts_are_put_back_in_order(copies):
    tree = as_tree(*copies)
    values, params = (
        extract(tree, group).isel(sample=np.random.default_rng(seed).permutation(400))
        for seed, group in enumerate(["log_likelihood", "posterior"])
    )
    pd.testing.assert_frame_equal(
        mixjax.temper(values, params=params).to_frame("parameters"),
        mixjax.temper(tree).to_frame("parameters"),
    )


def test_params_settle_what_a_bare_arrays_axes_are(copies):
    values, theta = copies
    expected = mixjax.temper(values.reshape(400, -1))
    assert numbers(mixjax.temper(values, params=theta)) == answer(expected)
    by_chain = values.reshape(4, 100, 280)
    assert mixjax.temper(by_chain).eta == pytest.approx(expected.eta, rel=1e-3)
    wide = np.tile(values[:100], (1, 2, 10))
    for source in (values, wide, {"y": wide}, by_chain.swapaxes(0, 1)):
        with pytest.raises(mixjax.InputError, match=r"could be \[chain, draw, observation\]"):
            mixjax.temper(source)


@pytest.mark.parametrize("options", [{}, {"index": False}, {"index": False, "header": False}])
def test_a_plain_matrix_as_pandas_saves_it(copies, tmp_path, options):
    values = copies[0].reshape(400, -1)
    pd.DataFrame(values).to_csv(tmp_path / "m.csv", **options)
    result = mixjax.temper(tmp_path / "m.csv")
    assert (result.n_draws, result.n_observations) == (400, 280)
    assert numbers(result) == answer(mixjax.temper(values))


@pytest.mark.parametrize(
    ("name", "save", "keys"),
    [
        ("m.csv", lambda data, path: data.to_csv(path, sep=";", decimal=","), {}),
        ("m.tsv", lambda data, path: data.to_csv(path, sep="\t", lineterminator="\r\n"), {}),
        (
            "m.txt",
            lambda data, path: data.to_csv(path, sep="\t", encoding="utf-16"),
            {"encoding": "utf-16"},
        ),
        ("m.csv", lambda data, path: path.write_text("Draws\n\n" + data.to_csv() + ",,\n"), {}),
        (
            "m.csv",
            lambda data, path: data.set_axis(range(1, 41), axis=1).to_csv(path, index=False),
            {},
        ),
        ("m.xlsx", lambda data, path: data.to_excel(path, startrow=2), {}),
    ],
)
def test_draws_as_spreadsheets_save_them(tmp_path, name, save, keys):
    data = pd.read_csv(INPUTS / "r_loglik_matrix.csv", index_col=0).iloc[:, :40]
    save(data, tmp_path / name)
    assert mixjax.temper(tmp_path / name, **keys).eta == pytest.approx(
        mixjax.temper(data.to_numpy()).eta, rel=1e-12
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("smc_weighted_draws.csv", "Resample them"),
        ("parameter_draws.csv", "pointwise log-likelihoods"),
    ],
)
def test_draws_that_cannot_be_used_are_told_why(name, message):
    with pytest.raises(mixjax.InputError, match=message):
        mixjax.temper(INPUTS / name)


def test_resampled_draws_show_that_the_weighted_model_is_right(tmp_path):
    data = pd.read_csv(INPUTS / "smc_weighted_draws.csv")
    chosen = data.sample(1000, replace=True, weights=np.exp(data[".log_weight"]), random_state=0)
    chosen.filter(like="log_lik").to_csv(tmp_path / "resampled.csv")
    assert mixjax.temper(tmp_path / "resampled.csv").advised_power == 1


def test_padding_is_left_out_and_any_other_nan_is_named(copies):
    values = copies[0].copy()
    values[:, :10, 3] = np.nan
    is_real = ~np.isnan(values[0])
    result = mixjax.temper({"y": values}, clusters=np.where(is_real, LABELS, np.nan))
    assert numbers(result) == answer(mixjax.temper(values[:, is_real], clusters=LABELS[is_real]))
    assert "padding: 10 observations" in result.notes[0]
    np.testing.assert_array_equal(np.array(result.influence) > 0, is_real.ravel())
    values[207, 12, 1] = np.nan
    with pytest.raises(
        mixjax.InputError, match=r"observation \[12, 1\] in draw 7 of chain 1 is nan"
    ):
        mixjax.temper(as_tree(values, copies[1]))


def test_saved_warm_up_is_refused_with_a_number_that_cures_it():
    path = INPUTS / "gq_with_warmup.csv"
    with pytest.raises(mixjax.InputError, match="not settled") as refusal:
        mixjax.temper(path)
    followed = mixjax.temper(path, warmup=int(re.search(r"warmup=(\d+)", str(refusal.value))[1]))
    assert followed.advised_power == 1
    assert mixjax.temper(path, warmup=100).eta == pytest.approx(0.99, abs=0.005)
    assert mixjax.temper(INPUTS / "r_loglik_matrix.csv").advised_power == 1


def test_warm_up_is_found_in_any_chain(copies):
    values = copies[0].reshape(2, 200, -1).copy()
    values[1, :6] *= 3
    for given in (values, values.reshape(400, -1)):
        with pytest.raises(mixjax.InputError, match="not settled"):
            mixjax.temper(given)


def test_likelihoods_and_huge_values_are_refused(copies):
    values = copies[0].reshape(400, -1)
    narrow = values - values.min()  # as the log-densities are in other units
    for wrong in (np.exp(values - values.max()), -values + values.max(), narrow):
        with pytest.raises(mixjax.InputError, match=r"Take the logarithm.*trust=true"):
            mixjax.temper(wrong)
    assert numbers(mixjax.temper(narrow, trust=True)) == answer(mixjax.temper(values))
    with pytest.raises(mixjax.InputError, match="of size under"):
        mixjax.temper(values * 1e200)
