"""Ids that group the examples, quantiles, users' own losses, and what the report tells its reader to do."""

import re

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog, minimize_scalar

import mixjax
from mixjax._analysis.grouping import require_declared_dependence
from mixjax._analysis.subject import AnalysisSettings, subject_of
from mixjax._comparison.dependence import Timing
from tests.comparison import cases
from tests.truth import INPUTS, words


def patients(rng):
    """Equal models, whose difference varies from one patient to the next."""
    effect = rng.normal(size=12)
    effect = np.repeat(effect - effect.mean() + 0.35, 40)  # one standard error from 0, by chance
    names = np.repeat([f"p{k}" for k in range(12)], 40)
    frame = pd.DataFrame(
        {"the patient": names, "a": effect + rng.normal(size=480), "b": rng.normal(size=480)}
    )
    return frame.sample(frac=1, random_state=rng).reset_index(drop=True)


PATIENTS = {"kind": "loss", "columns": "all", "id": "the patient", "repeats": "keep"}


def test_an_id_whose_examples_are_alike_is_refused_until_cluster_is_given():
    frame = patients(np.random.default_rng(3))
    with pytest.raises(mixjax.InputError, match=r"table\.cluster='the patient'"):
        mixjax.analyze(frame, **PATIENTS)
    assert mixjax.analyze(frame, cluster="the patient", **PATIENTS).to_frame().plausible.all()
    assert not mixjax.analyze(frame, cluster=False, **PATIENTS).to_frame().plausible.all()
    with pytest.raises(mixjax.InputError, match="clearly alike"):  # though the winner is plain
        mixjax.analyze(frame.assign(a=frame.a + 5), **PATIENTS)


def test_in_time_an_id_is_refused_only_if_new_groups_could_have_another_winner():
    frame, keys = cases.panel(np.random.default_rng(0), by_date=0, by_store=1)
    frame["a"] -= frame.a.mean() - 0.3
    keys = {"kind": "loss", "columns": "all", "time": "day", "id": "store"}
    with pytest.raises(mixjax.InputError, match=r"table\.cluster=store"):
        mixjax.analyze(frame, **keys)
    assert mixjax.analyze(frame, cluster="store", **keys).predictors[0].plausible
    assert not mixjax.analyze(frame.assign(a=frame.a + 5), **keys).predictors[0].plausible


def test_saying_that_no_id_groups_the_examples_leaves_the_time_in_force():
    keys = {
        "target": "approved",
        "loss": "brier",
        "time": "issued",
        "id": "project",
        "columns": "all",
    }
    result = mixjax.analyze(INPUTS / "repeated_event_forecasts.csv", cluster=False, **keys)
    assert (result.serial, result.reading.clusters) == (True, None)


@pytest.mark.parametrize(
    "keys",
    [
        {"id": ["day", "store"]},
        {"id": ["day", "store"], "cluster": "store"},
        {"id": "store", "cluster": "day", "repeats": "keep"},
    ],
)
def test_dates_that_are_not_the_time_are_refused_however_plain_the_winner(keys):
    frame = cases.panel(np.random.default_rng(0), stores=2)[0].sample(frac=1, random_state=0)
    frame = frame.assign(a=frame.a + 50, day=pd.to_datetime(frame.day, unit="D"))
    keys = {"kind": "loss", "columns": "all", **keys}
    table = mixjax.read_table(frame, **keys)
    for function in (mixjax.analyze, mixjax.compare):
        with pytest.raises(mixjax.InputError, match=r"table\.time=day.*table\.trust=day"):
            function(table)
        for timing in ({"serial": True}, {"anytime": True, "loss_range": (-99, 99)}):
            with pytest.raises(mixjax.InputError, match=r"table\.time"):
                function(table, **timing)
    with pytest.raises(mixjax.InputError, match=r"table\.time=day|has clusters"):
        mixjax.eta_lower_bound(table, loss_range=(-99, 99))
    trusted = mixjax.compare(mixjax.read_table(frame, trust="day", **keys))
    assert trusted.high[0] == mixjax.compare(table, serial=False).high[0]


@pytest.mark.slow
def test_dates_that_are_moved_to_the_time_give_intervals_that_cover():
    rng, covered = np.random.default_rng(1), []
    for _ in range(200):
        frame = cases.panel(rng, stores=1)[0].sample(frac=1, random_state=0)
        a = cases.compared(frame.assign(a=frame.a + 5), {"time": "day", "id": "store"})
        covered.append(a.low <= 5 <= a.high)
    assert np.mean(covered) >= 0.92


@pytest.mark.slow
def test_shuffled_labels_are_seldom_refused():
    rng, settings, refused = np.random.default_rng(0), AnalysisSettings(1, 0.05, 1, 0), 0
    for _ in range(600):
        frame = patients(rng)
        frame["the patient"] = rng.permutation(frame["the patient"].to_numpy())
        subject = subject_of(mixjax.read_table(frame, **PATIENTS), None, Timing(), None)
        try:
            require_declared_dependence(subject, settings)
        except mixjax.InputError:
            refused += 1
    assert refused <= 6


def test_the_quantile_ensemble_solves_the_linear_programme():
    rng, levels = np.random.default_rng(0), np.tile([0.1, 0.5, 0.9], 60)
    y, spread = np.repeat(rng.normal(size=60), 3), np.tile([-1.28, 0, 1.28], 60)
    x = np.column_stack([0.3 * spread + 0.2, 2 * spread - 0.1])
    frame = pd.DataFrame(
        {"case": np.repeat(np.arange(60), 3), "q": levels, "y": y, "a": x[:, 0], "b": x[:, 1]}
    )
    result = mixjax.analyze(
        frame, columns="all", target="y", loss="pinball", level="q", id=["case"]
    )
    exact = linprog(
        np.r_[0, 0, levels, 1 - levels],
        A_eq=np.vstack([np.c_[x, np.eye(180), -np.eye(180)], np.r_[1, 1, np.zeros(360)]]),
        b_eq=np.r_[y, 1],
    )
    assert result.reading.examples == 60
    np.testing.assert_allclose(list(result.ensemble.weights.values()), exact.x[:2], atol=2e-3)


def two_forecasts(seed, noise=(1, 1), rows=400):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=rows)
    return {
        "y": y,
        "a": y + noise[0] * rng.normal(size=rows),
        "b": y + noise[1] * rng.normal(size=rows),
    }


@pytest.mark.slow
def test_a_loss_of_ones_own_is_ranked_and_averaged_if_it_is_convex():
    table = two_forecasts(0, (1, 1.5))
    result = mixjax.analyze(
        table, columns="all", target="y", loss=lambda y, p: 1000 * jnp.log(jnp.cosh(y - p))
    )

    def risk(w):
        return 1000 * np.log(np.cosh(table["y"] - w * table["a"] - (1 - w) * table["b"])).mean()

    np.testing.assert_allclose(result.to_frame().risk, [risk(1), risk(0)], rtol=1e-12)
    assert result.ensemble.weights["a"] == pytest.approx(
        minimize_scalar(risk, bounds=(0, 1)).x, abs=1e-4
    )
    capped = mixjax.analyze(
        table, columns="all", target="y", loss=lambda y, p: jnp.minimum(abs(y - p), 1)
    )
    assert capped.ensemble.verdict == "needs_predictions"


def test_the_report_gives_one_action_and_weights_only_when_they_are_advised():
    seen = set()
    for seed, noise, rows in [
        (0, (1, 1), 400),
        (0, (0.1, 30), 4000),
        *((k, (1, 4), 60) for k in range(8)),
    ]:
        result = mixjax.analyze(
            two_forecasts(seed, noise, rows), columns="all", target="y", loss="square"
        )
        text, found = words(result), result.ensemble
        is_averaged = found.verdict == "yes" or (found.verdict == "unclear" and found.gain > 0)
        assert text.count("the weights") == is_averaged
        assert (f"Use {result.best} alone" in text) != is_averaged
        alone = {name: float(name == result.best) for name in "ab"}
        assert result.to_frame().weight.to_dict() == (found.weights if is_averaged else alone)
        assert "against the one model" in text
        assert not re.search(r"by -\d|rate to use", text)
        seen.add((found.verdict, is_averaged))
    assert seen == {("yes", True), ("no", False), ("unclear", True), ("unclear", False)}


def test_copies_of_rows_in_a_cluster_afford_no_lower_rate():
    table = pd.DataFrame(np.random.default_rng(0).random((200, 3)), columns=list("abc"))
    alone = mixjax.analyze(table, kind="loss", columns="all").rate
    copies = pd.concat([table.assign(g=range(200))] * 10, ignore_index=True)
    rate = mixjax.analyze(copies, kind="loss", columns="all", cluster="g").rate
    assert (alone.examples, rate.examples) == (None, pytest.approx(199))
    assert rate.value == pytest.approx(alone.value, rel=0.01)
    assert rate.weights == pytest.approx(alone.weights, abs=0.01)


def test_a_faded_leader_is_not_advised():
    table = np.random.default_rng(0).random((400, 2)) + np.array([0, 0.3])
    steady = mixjax.analyze(table, kind="loss", serial=True)
    assert "Use column_0 alone" in str(steady)
    assert steady.to_frame().weight.tolist() == [1, 0]
    table[360:, 0] += 1
    faded = mixjax.analyze(table, kind="loss", serial=True)
    said = words(faded)
    assert faded.to_frame().weight.tolist() == [0, 1]
    assert "Use column_0 alone" not in said
    assert "use column_1, which leads of late" in said


def test_rows_that_are_wrongly_declared_independent_get_no_level_of_confidence():
    table = np.random.default_rng(0).random((40, 2)).repeat(10, axis=0)
    assert "With 95% confidence" in str(mixjax.analyze(table, kind="loss"))
    table[:, 1] += 1
    declared = mixjax.analyze(table, kind="loss", serial=False, loss_range=(0, 2))
    assert "95%" not in declared._repr_html_()
    assert declared.eta_lower_bound is None
