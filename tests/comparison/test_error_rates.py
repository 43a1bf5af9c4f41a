"""The level and the power of a comparison, where differences are skewed or rows depend on each other."""

import numpy as np
import pytest
from scipy import stats

import mixjax
from mixjax._comparison.skewness import Moments
from tests.comparison import cases
from tests.truth import words

LOSSES = {"kind": "loss", "columns": "all"}
EQUAL = cases.SKEWED | cases.DEPENDENT


@pytest.mark.parametrize("name", EQUAL)
@pytest.mark.slow
def test_an_equal_model_is_seldom_ruled_out(name):
    samples = 50 if "rivals" in name else 200
    assert cases.share_ruled_out(EQUAL[name], samples) <= 0.08


@pytest.mark.parametrize(
    "name", ["normal, 10 rows", "0/1", "squared errors", "shifted exponentials"]
)
@pytest.mark.slow
def test_ordinary_losses_keep_nine_tenths_of_the_power(name):
    case = cases.ORDINARY[name]
    assert cases.share_ruled_out(case, 150) >= 0.9 * cases.share_by_t_test(case, 150) > 0.4


@pytest.mark.parametrize("scale", [1e-110, 1, 1e130])
def test_the_skewness_of_each_pair_is_scipys_in_any_units(scale):
    rng = np.random.default_rng(0)
    distinct, counts = rng.lognormal(size=(300, 5)), rng.integers(1, 4, 300)
    table, moments = distinct.repeat(counts, axis=0), Moments(5, np.array([3, 1]), scale)
    for part in np.array_split(np.arange(300), 2):
        moments.add(scale * (distinct[part] - table.mean(axis=0)), counts[part])
    for found, leader in zip(moments.skewness(), (3, 1), strict=True):
        expected = stats.skew(np.delete(table - table[:, [leader]], leader, axis=1))
        np.testing.assert_allclose(np.delete(found, leader), expected / len(table) ** 0.5)


def test_the_verdict_says_when_a_few_rows_carry_the_variance(tmp_path):
    b = np.random.default_rng(0).random(100)
    b[[10, 50, 70]] = 10
    lead = 3.5 * stats.sem(b)
    kept = mixjax.analyze(cases.pair(b.mean() + lead, b), **LOSSES)
    assert (kept.predictors[0].plausible, kept.kept_for_skewness) == (True, ["a"])
    assert "A t test would rule out a." in words(kept)
    assert mixjax.load(kept.save(tmp_path)) == kept
    for a, is_plausible in ((b.mean() + lead / 5, True), (b.mean() + 3 * lead, False)):
        result = mixjax.analyze(cases.pair(a, b), **LOSSES)
        assert (result.predictors[0].plausible, "t test" in words(result)) == (is_plausible, False)
    # The same rare losses are no reason to keep the model that has them.
    assert mixjax.compare(cases.pair(b.mean() - lead, b)).plausible.tolist() == [True, False]


def test_as_many_examples_as_advised_separate_skewed_losses():
    rng = np.random.default_rng(0)
    b = np.where(np.arange(100) % 33 == 1, 10, rng.random(100))
    losses = cases.pair(b.mean() + 3.5 * stats.sem(b), b).to_numpy()
    needed = int(mixjax.compare(losses).examples_needed[0])

    def power(examples):
        counts = rng.multinomial(examples, np.full(100, 0.01), 200)
        return np.mean([not mixjax.compare(losses, counts=seen).plausible[0] for seen in counts])

    assert power(needed // 2) < 0.8 <= power(needed)


def test_clusters_and_time_are_both_allowed_for():
    for effects, alone in [
        ({"by_date": 1, "by_store": 0}, {"time": "day", "id": "store"}),
        ({"by_date": 0, "by_store": 1}, {"id": "day", "cluster": "store", "repeats": "keep"}),
    ]:
        frame, keys = cases.panel(np.random.default_rng(0), **effects)
        both, one = (
            mixjax.compare(mixjax.read_table(frame, **LOSSES, **given)).stderr.max()
            for given in (keys, alone)
        )
        assert both == pytest.approx(one, rel=0.05)
        assert both > 4 * stats.sem(frame.a - frame.b)
    assert "a series in time of 960 examples in 8 clusters" in words(
        mixjax.analyze(frame, **LOSSES, **keys)
    )
    timed = mixjax.read_table(frame, time="day", id="store", **LOSSES)
    assert mixjax.compare(timed, clusters=frame.store).stderr.max() == both


def test_a_small_lead_in_total_log_likelihood_is_no_evidence():
    steady = np.random.default_rng(0).normal(size=200) * 1e-3
    for total, is_plausible in ((3.5, True), (4.5, False)):
        table = cases.pair(steady - total / 200, 0.0)
        a = cases.compared(table, {"kind": "log_likelihood"})
        assert (a.plausible, a.high >= 4 / 200) == (is_plausible, True)
        assert not is_plausible or a.examples_needed * a.difference >= 4
        assert not cases.compared(table, {"kind": "score"}).plausible


@pytest.mark.slow
def test_the_interval_for_an_averages_gain_covers_on_a_panel():
    rng, covered = np.random.default_rng(0), []
    for _ in range(60):
        frame, keys = cases.panel(rng)
        frame = frame.assign(y=0.0, b=frame.b + cases.drift(rng, 120, 0.8)[frame.day])
        found = mixjax.analyze(frame, target="y", loss="square", columns="all", **keys).ensemble
        covered.append(found.low <= (1 + 1 / (1 - 0.8**2)) / 2 <= found.high)
    assert np.mean(covered) >= 0.85
