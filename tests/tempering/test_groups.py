"""``temper`` on hierarchical models, with and without ``latent``."""

import numpy as np
import pandas as pd
import pytest
import xarray

import mixjax
from tests.simulations import grouped_sample, random_intercepts
from tests.truth import words


def fit(seed, groups=40, size=15, slope_sd=0.0, **options):
    rng = np.random.default_rng(seed)
    return random_intercepts(rng, *grouped_sample(rng, groups, size, slope_sd), **options)


def test_the_corrected_sd_is_that_of_the_mean_of_the_groups():
    rng = np.random.default_rng(0)
    x, y = grouped_sample(rng, 40, 15)
    result = mixjax.temper(**random_intercepts(rng, x, y, draws=8000, tau=0.3))
    intercept = result.parameters[0]
    assert intercept.corrected_sd == pytest.approx(
        (y - 0.5 * x).mean(axis=1).std(ddof=1) / 40**0.5, rel=0.06
    )
    assert (intercept.affected, intercept.advised_sd) == (True, intercept.corrected_sd)
    assert (result.overconfident, result.advised_power) == (True, 1)
    assert (result.has_latent, "Report the advised intervals" in words(result)) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize(("groups", "size"), [(40, 15), (100, 4)])
def test_right_models_pass_and_wrong_ones_get_intervals_that_cover(groups, size):
    right = [mixjax.temper(**fit(seed, groups, size)) for seed in range(100)]
    wrong = [mixjax.temper(**fit(seed, groups, size, 0.6)) for seed in range(100)]
    assert np.mean([result.overconfident for result in right]) <= 0.05
    assert np.mean([result.overconfident for result in wrong]) >= 0.85
    assert np.mean([r.parameters[1].low < 0.5 < r.parameters[1].high for r in wrong]) >= 0.88


def test_without_latent_nothing_narrower_is_offered():
    given = fit(0)
    result = mixjax.temper(given["log_likelihood"], params=given["params"])
    intercept = result.parameters[0]
    assert intercept.corrected_sd < intercept.posterior_sd / 2
    assert intercept.advised_sd == intercept.posterior_sd
    assert "intercept" in result.unjudged
    assert "give latent" in words(result)
    assert "taking the rows as independent" in words(result)
    assert not any(parameter.affected for parameter in result.parameters)
    slope_alone = mixjax.temper(given["log_likelihood"], params={"slope": given["params"]["slope"]})
    assert slope_alone.unjudged == []
    with pytest.raises(mixjax.InputError, match=r"for 40 clusters.*as latent"):
        mixjax.temper(given["log_likelihood"], clusters=given["clusters"])


def test_latent_follows_the_sorted_labels_and_group_effects_are_not_global():
    given = fit(1, slope_sd=0.6)
    expected = mixjax.temper(**given).to_frame("parameters")
    order = np.random.default_rng(0).permutation(600)
    shuffled = {
        "log_likelihood": given["log_likelihood"][:, order],
        "clusters": given["clusters"][order].astype(str),  # "10" comes after "9"
        "params": {**given["params"], "u": given["latent"]},
    }
    pd.testing.assert_frame_equal(
        mixjax.temper(**given | shuffled).to_frame("parameters"), expected
    )


def test_latent_is_matched_by_label():
    given = fit(1, slope_sd=0.6)
    expected = mixjax.temper(**given).to_frame("parameters")
    codes, values = given["clusters"], given["latent"]
    numbers = np.random.default_rng(0).permutation(40) + 100
    names = np.array([f"county {number}" for number in numbers])

    def labelled(labels):
        return xarray.DataArray(values[None], {"g": labels}, ("chain", "draw", "g"))

    backwards = pd.Categorical(names[codes], ["unused", *names[::-1]])
    for clusters, latent in [
        (names[codes], labelled(names)),
        (numbers[codes].astype(str), labelled(numbers)),
        (codes, labelled(names)),
        (pd.Categorical(names[codes], names), values),
        (pd.Series(backwards), values[:, ::-1]),
        (backwards, np.column_stack([values[:, 0], values[:, ::-1]])),
        (backwards, labelled(names)),
        (names[codes], pd.DataFrame(values, columns=names)),
        (names[codes], dict(zip(names, values.T, strict=True))),
    ]:
        result = mixjax.temper(**given | {"clusters": clusters, "latent": latent})
        pd.testing.assert_frame_equal(result.to_frame("parameters"), expected)
    saved = {k: (("chain", "draw"), v[None]) for k, v in given["params"].items()}
    groups = {
        "posterior": xarray.Dataset({**saved, "effects": labelled(names)}),
        "log_likelihood": xarray.Dataset(
            {"y": (("chain", "draw", "i"), given["log_likelihood"][None])}
        ),
    }
    result = mixjax.temper(
        xarray.DataTree.from_dict(groups), clusters=names[codes], latent="effects"
    )
    pd.testing.assert_frame_equal(result.to_frame("parameters"), expected)
    with pytest.raises(mixjax.InputError, match="the same labels"):
        mixjax.temper(**given | {"clusters": numbers[codes], "latent": labelled(names)})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"clusters": None}, "needs clusters"),
        ({"params": None}, "global parameters"),
        ({"latent": np.zeros((2000, 39))}, "40 clusters"),
    ],
)
def test_what_latent_lacks_is_named(change, message):
    with pytest.raises(mixjax.InputError, match=message):
        mixjax.temper(**fit(0) | change)


def test_the_command_takes_latent_from_stan_or_from_files(mixjax_cli, tmp_path):
    given = fit(2, slope_sd=0.6, draws=1000)
    columns = {"lp__": 0, **given["params"]}
    columns |= {f"log_lik.{k + 1}": v for k, v in enumerate(given["log_likelihood"].T)}
    columns |= {f"log_effects.{k + 1}": v for k, v in enumerate(given["latent"].T)}
    pd.DataFrame(columns).to_csv("stan.csv", index=False)
    pd.DataFrame({"group": given["clusters"]}).to_csv("groups.csv", index=False)
    pd.DataFrame(given["params"]).to_csv("params.csv")
    np.save("rows.npy", given["log_likelihood"])
    np.save("latent.npy", given["latent"])
    expected = mixjax.temper(**given).parameters[1]
    for k, arguments in enumerate(
        [
            ["stan.csv", "latent=log_effects"],
            ["stan.csv", "latent=log_effects", "params=[intercept,slope]"],
            ["rows.npy", "latent=latent.npy", "params=params.csv"],
        ]
    ):
        done = mixjax_cli("temper", *arguments, "clusters=groups.csv", f"hydra.run.dir=run{k}")
        assert "Over new groups, the intervals of slope" in done.out, done.err
        assert mixjax.load(tmp_path / f"run{k}").parameters[1].advised_sd == pytest.approx(
            expected.advised_sd
        )
