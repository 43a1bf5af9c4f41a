"""The verdict from Python, and the forms in which losses may be given."""

import dataclasses
import json
import math

import jax
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import mixjax
from tests.truth import as_grid

COIN = np.array([[0.0, 1.0], [1.0, 0.0]])
FRAME = pd.DataFrame(COIN, columns=["heads", "tails"])
LOSSES = {"kind": "loss", "columns": "all"}
SEEN = [1500, 500]


@pytest.fixture(scope="module")
def analysis():
    return mixjax.analyze(
        FRAME.assign(seen=SEEN), count="seen", loss_range=(0, 1), gap_eta=3, **LOSSES
    )


def test_attributes_are_the_keys_of_the_stored_result(analysis, tmp_path):
    def assert_same(value, stored):
        if isinstance(stored, dict):
            for key, item in stored.items():
                assert_same(value[key] if type(value) is dict else getattr(value, key), item)
        elif isinstance(stored, list):
            for pair in zip(value, stored, strict=True):
                assert_same(*pair)
        else:
            assert value == (math.inf if stored == "inf" else stored)

    assert analysis.save(tmp_path) == tmp_path / "report.html"
    assert_same(analysis, json.loads((tmp_path / "result.json").read_text()))
    assert (analysis.best, analysis.eta_star) == ("heads", pytest.approx(math.log(3), rel=1e-14))
    assert analysis.gap.mixture["tails"] == pytest.approx(0.223802, abs=1e-6)
    assert mixjax.load(tmp_path) == analysis
    stored = pd.read_csv(tmp_path / "predictors.csv", index_col="name")
    pd.testing.assert_frame_equal(analysis.to_frame(), stored)
    with pytest.raises(mixjax.InputError, match="not empty"):
        analysis.save(tmp_path)
    with pytest.raises(mixjax.InputError, match="Load one run"):
        mixjax.load(tmp_path.parent)
    with pytest.raises(dataclasses.FrozenInstanceError):
        analysis.best = "tails"


def test_plots(analysis):
    assert [label.get_text() for label in analysis.plot().get_yticklabels()] == ["heads", "tails"]
    axes = Figure().subplots()
    assert analysis.plot("psi", axes) is axes
    eta, psi = axes.lines[0].get_data()
    np.testing.assert_allclose(psi, 0.75 * np.exp(-eta) + 0.25 * np.exp(eta))
    with pytest.raises(mixjax.InputError, match="intervals, psi, gap"):
        analysis.plot("pie")
    pyplot.close("all")


def test_every_kind_of_source_gives_one_verdict(analysis):
    scores = mixjax.read_table(
        (-FRAME).assign(seen=SEEN), kind="score", columns="all", count="seen"
    )
    assert mixjax.analyze(scores, loss_range=(-1, 0)).eta_lower_bound == analysis.eta_lower_bound
    population = mixjax.analyze(mixjax.Problem(FRAME, weights=SEEN))
    assert (population.best, population.eta_star) == (analysis.best, analysis.eta_star)
    assert population.to_frame().low.isna().all()
    assert "ranking is exact" in str(population)
    assert mixjax.analyze(COIN.tolist(), kind="loss").status == "TIE"
    with pytest.raises(mixjax.InputError, match="Did you mean 'count'"):
        mixjax.analyze(FRAME, counts="seen")
    with pytest.raises(mixjax.InputError, match="needs no reading"):
        mixjax.analyze(scores, kind="score")


CALLS = {
    "critical_eta": lambda x, **given: mixjax.critical_eta(x, **given).eta,
    "predictor_etas": mixjax.predictor_etas,
    "psi": lambda x, **given: mixjax.psi(x, 0.5, **given),
    "margin": lambda x, **given: mixjax.margin(x, **given).c0,
    "gap": lambda x, **given: mixjax.convexity_gap(x, 3, **given).value,
    "Problem": lambda x, **given: mixjax.critical_eta(mixjax.Problem(x, **given)).eta,
}
SAMPLE_CALLS = {
    "gibbs": lambda x, **given: mixjax.gibbs(x, 1e-3, **given),
    "two_part": lambda x, **given: mixjax.two_part(x, 1, **given),
    "compare": lambda x, **given: mixjax.compare(x, **given).high,
    "lower bound": lambda x, **given: mixjax.eta_lower_bound(x, loss_range=(0, 1), **given),
}
FRAMES = [FRAME, *(FRAME.astype(t) for t in ("Float64", "Int8", "boolean", "double[pyarrow]"))]


def holders():
    frame = FRAME.assign(seen=SEEN)
    weighted = [
        mixjax.read_table(frame, weight="seen", **LOSSES),
        mixjax.Problem(FRAME, weights=SEEN),
    ]
    return mixjax.read_table(frame, count="seen", **LOSSES), weighted


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_distribution_comes_with_its_losses(call):
    counted, weighted = holders()
    expected = call(COIN, weights=SEEN)
    for found in [*(call(x, weights=SEEN) for x in FRAMES), *map(call, [counted, *weighted])]:
        np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(call(counted, weights=[1, 9]), call(COIN, weights=[1, 9]))


@pytest.mark.parametrize("call", SAMPLE_CALLS.values(), ids=SAMPLE_CALLS)
def test_counts_come_with_their_losses_and_weights_are_not_counts(call):
    counted, weighted = holders()
    expected = call(COIN, counts=SEEN)
    for found in [*(call(x, counts=SEEN) for x in [*FRAMES, *weighted]), call(counted)]:
        np.testing.assert_array_equal(found, expected)
    for population in weighted:
        with pytest.raises(mixjax.InputError, match="not counts"):
            call(population)


def test_names_and_clusters_reach_compare():
    frame = pd.DataFrame(np.random.default_rng(0).random((40, 2)), columns=["a", "b"])
    groups = np.arange(40) // 4
    table = mixjax.read_table(frame.assign(site=groups), cluster="site", **LOSSES)
    result = mixjax.compare(table)
    assert result.to_frame().high["b"] == mixjax.compare(frame.to_numpy(), clusters=groups).high[1]
    assert result.names == mixjax.compare(frame).names == ("a", "b")
    with pytest.raises(mixjax.InputError, match="has clusters"):
        mixjax.eta_lower_bound(table, loss_range=(0, 1))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.assign(id=["x", "y"]), "Column 'id'"),
        (FRAME.astype("Float64").mask(COIN == 1), r"losses\[0, 1\] is NaN or missing.*'tails'"),
        (FRAME[[]], "at least one of each"),
    ],
)
def test_bad_frames(frame, message):
    with pytest.raises(mixjax.InputError, match=message):
        mixjax.critical_eta(frame)


def test_a_grid_too_large_to_store_is_refused_at_once():
    huge = mixjax.Grid(lambda t, y: (t - y) ** 2, np.linspace(0, 1, 9000), np.linspace(0, 1, 10**6))
    sample = mixjax.Sample(np.ones(10**6), np.zeros(4, int), (0, 1))
    for call in (
        mixjax.compare,
        mixjax.analyze,
        SAMPLE_CALLS["lower bound"],
        lambda x: mixjax.estimators.safe_bayes(
            x, sample, key=0, learning_rate=1, prior=np.ones(9000)
        ),
    ):
        with pytest.raises(mixjax.InputError, match="1,000,000 x 9,000 entries"):
            call(huge)
    assert mixjax.compare(as_grid(COIN), counts=SEEN).plausible.tolist() == [True, False]


def test_reprs():
    critical = mixjax.critical_eta(COIN, weights=SEEN)
    assert repr(critical) == (
        "CriticalEta(eta=1.09861, lower=1.09861, upper=1.09861, best=0, binding=1, status=CONVERGED)"
    )
    assert "losses=float64[2, 2], weights=[1500, 500]" in repr(holders()[1][1])
    comparison = mixjax.compare(FRAME, counts=SEEN)
    assert repr(comparison).startswith("Comparison(best='heads')")
    assert "(2,)" in repr(jax.tree.map(np.shape, comparison))


def test_rates_as_rows_frames_and_plots(tmp_path):
    result = mixjax.measure_rates(mixjax.families.bernoulli, ["erm"], n=[9, 16], replicates=50)
    assert json.loads(json.dumps(result.members)) == result.members
    assert {type(row) for row in result.rates + result.slopes} == {dict}
    assert result.to_frame().excess.tolist() == pd.DataFrame(result.rates).excess.tolist()
    assert f"{result.slopes[0]['slope']:.3f}" in repr(result)
    line = result.plot(ax=Figure().subplots()).lines[0]
    np.testing.assert_array_equal(line.get_xydata(), result.to_frame()[["n", "excess"]])
    assert mixjax.load(result.save(tmp_path)) == result
