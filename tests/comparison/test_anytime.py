"""Comparisons that are repeated as the rows arrive."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import signal

import mixjax
from mixjax._analysis.over_time import drift_of
from mixjax._analysis.subject import subject_of
from mixjax._comparison.dependence import Timing
from tests.comparison import cases
from tests.simulations import CAP, MONITORED, first_drop, forecast_losses
from tests.truth import INPUTS, words


def evidence(table, candidate, width):
    """The formula of Howard and others, term by term."""
    terms = []
    for rival in set(range(table.shape[1])) - {candidate}:
        z = table[:, candidate] - table[:, rival]
        z = z / width
        for b in [0.9, 0.7, *(0.5**k for k in range(1, 11))]:
            terms.append(np.exp(b * z.sum() - (-np.log(1 - b) - b) * (z @ z)))
    return np.mean(terms)


def test_a_predictor_is_out_exactly_when_the_evidence_reaches_one_over_alpha():
    table = np.minimum(forecast_losses(np.random.default_rng(0), 1, 1500, (1, 1, 1.2)), CAP)
    threshold, keys = 1 / evidence(table, 2, CAP), {"anytime": True, "loss_range": (0, CAP)}
    assert mixjax.compare(table, alpha=0.999 * threshold, **keys).plausible.tolist() == [1, 1, 1]
    assert mixjax.compare(table, alpha=1.001 * threshold, **keys).plausible.tolist() == [1, 1, 0]
    result = mixjax.analyze(table, kind="loss", **keys)
    assert 10 ** result.anytime.evidence["column_2"][-1] == pytest.approx(1 / threshold)
    assert len(result.plot("evidence", Figure().subplots()).lines) == 4


@pytest.mark.parametrize("case", MONITORED)
@pytest.mark.slow
def test_a_best_predictor_is_seldom_dropped_at_any_look(case):
    rng = np.random.default_rng(0)
    assert np.mean([first_drop(**MONITORED[case](rng)) < np.inf for _ in range(200)]) <= 0.05


@pytest.mark.slow
def test_a_worse_predictor_is_dropped_in_time():
    rng = np.random.default_rng(0)
    drops = [first_drop(forecast_losses(rng, 1, 2000, (1.2, 1, 1, 1))) for _ in range(400)]
    assert np.median(drops) <= 1100


def test_the_intervals_hold_among_many_predictors_in_any_units():
    rng, distances = np.random.default_rng(0), np.linspace(0, 0.3, 40)
    table = 1.0 * (rng.random((4000, 40)) < 0.3 + distances)
    for rows in (1, 50, 500, 4000):
        found = mixjax.compare(table[:rows], anytime=True, loss_range=(0, 1))
        assert rows == 1 or np.all((found.low <= distances) & (distances <= found.high))
    assert found.low[-1] > 0.15 and found.high[-1] < 0.45
    scaled = mixjax.compare(1e-60 * table, anytime=True, loss_range=(0, 1e-60))
    np.testing.assert_allclose(scaled.high, 1e-60 * found.high, rtol=1e-9)


def test_lasting_dependence_names_no_winner():
    errors = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(2000, 2)), axis=0)
    table, keys = np.minimum((errors * [1, 3]) ** 2, 50), {"anytime": True, "loss_range": (0, 50)}
    with pytest.warns(RuntimeWarning, match="longer horizon"):
        assert mixjax.compare(table, **keys).plausible.all()
    assert "such as horizon=4" in words(mixjax.analyze(table, kind="loss", **keys))
    followed = mixjax.analyze(table, kind="loss", horizon=16, **keys)
    assert followed.to_frame().plausible.tolist() == [True, False]
    assert "dependence that lasts for more than 16 dates" in words(followed)


def test_the_verdict_says_what_it_rests_on(tmp_path):
    rng = np.random.default_rng(0)
    days = pd.date_range("2030-01-01", periods=10).repeat(50)
    table = pd.DataFrame(
        {"date": days, "y": rng.integers(2, size=500), "a": rng.random(500), "b": 0.5}
    )
    keys = {"target": "y", "columns": "all", "anytime": True, "repeats": "keep"}
    exact = mixjax.analyze(table, loss="brier", time="date", **keys)
    assert exact.anytime.looks[-1] == 10  # however few the dates, each counts once
    assert (exact.anytime.is_exact, exact.anytime.has_unequal_dates) == (True, False)
    assert "It is exact" in words(exact)
    assert mixjax.load(exact.save(tmp_path / "run")) == exact
    assert "too early" not in words(exact)
    assert "too early" in words(
        mixjax.analyze(table, loss="brier", time="date", horizon=11, **keys)
    )
    ahead = table.assign(made=days - pd.Timedelta(days=3))
    assert (
        mixjax.analyze(ahead, loss="brier", time="date", issued="made", **keys).anytime.horizon == 3
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"horizon": 4}, "serves only anytime"),
        ({"anytime": True, "serial": False}, "Remove serial"),
        ({"anytime": True, "serial": True}, "Remove serial"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(keys, message):
    table = mixjax.read_table(np.eye(2), kind="loss")
    for function in (mixjax.compare, mixjax.analyze):
        with pytest.raises(mixjax.InputError, match=message):
            function(table, **keys)


def test_dates_of_unequal_size_count_equally_in_every_answer():
    path = INPUTS / "unequal_dates.csv"
    table = mixjax.read_table(path, kind="loss", time="date", id="series", columns="all")
    data = pd.read_csv(path)
    by_date = data.groupby("date")[["a", "b"]].mean().mean()
    assert (by_date.idxmin(), data[["a", "b"]].mean().idxmin()) == ("b", "a")
    keys = {"anytime": True, "loss_range": (0, 1.1)}
    result, compared = mixjax.analyze(table, **keys), mixjax.compare(table, **keys)
    assert result.to_frame().risk.to_dict() == pytest.approx(by_date.to_dict())
    assert (result.best, compared.best, compared.plausible.tolist()) == ("b", 1, [False, True])
    assert result.anytime.has_unequal_dates
    assert "Counting each date or cluster equally" in words(result)


def test_an_ordinary_verdict_in_time_names_anytime_and_a_leader_that_has_faded():
    table = forecast_losses(np.random.default_rng(0), 1, 800, (1, 2))
    steady = mixjax.analyze(table, kind="loss", serial=True)
    assert (steady.serial, steady.drift, "anytime=true" in words(steady)) == (True, None, True)
    assert not mixjax.analyze(table, kind="loss").serial
    table[600:] = table[600:, ::-1]
    faded = mixjax.analyze(table, kind="loss", serial=True)
    assert (faded.best, faded.drift.leader) == ("column_0", "column_1")
    assert "mixjax combine" in words(faded)


@pytest.mark.parametrize("horizon", [1, 12])
def test_a_stationary_leader_is_seldom_said_to_have_faded(horizon):
    rng, said = np.random.default_rng(0), 0
    for _ in range(200):
        table = forecast_losses(rng, horizon)
        subject = subject_of(mixjax.read_table(table, kind="loss"), None, Timing(serial=True), None)
        said += drift_of(subject, int(table.mean(axis=0).argmin()), 0) is not None
    assert said <= 10


def test_a_loss_with_no_range_of_its_own_needs_one():
    rng = np.random.default_rng(0)
    y = rng.random(400)
    table = {"y": y, "near": y + rng.normal(0, 0.02, 400), "far": 1 - y}
    keys = {"target": "y", "loss": "square", "columns": "all"}
    for source in (mixjax.read_table(table, **keys), mixjax.read_table(np.eye(2), kind="score")):
        for function in (mixjax.analyze, mixjax.compare):
            with pytest.raises(mixjax.InputError, match="anytime needs loss_range"):
                function(source, anytime=True)
    bounded = mixjax.analyze(table, anytime=True, loss_range=(0, 1), **keys)
    assert "With 95% confidence, near is" in words(bounded)
    stored = replace(bounded, anytime=replace(bounded.anytime, has_range=False))  # as 0.3.0 allowed
    assert "95%" not in stored._repr_html_()


def test_dates_and_clusters_cannot_both_arrive():
    frame, keys = cases.panel(np.random.default_rng(0))
    table = mixjax.read_table(frame, kind="loss", columns="all", **keys)
    with pytest.raises(mixjax.InputError, match="this table has both"):
        mixjax.compare(table, anytime=True, loss_range=(-20, 20))
