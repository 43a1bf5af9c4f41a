"""Unused labels, quantiles, users' own losses, and what the report tells its reader to do."""

import re

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog, minimize_scalar

import mixjax
from mixjax._analysis.grouping import grouping_of
from mixjax._analysis.subject import AnalysisSettings, Timing, subject_of


def patients(rng):
    """Equal models, whose difference varies from one patient to the next."""
    effect = rng.normal(size=12)
    effect = np.repeat(effect - effect.mean() + 0.35, 40)  # one standard error from 0, by chance
    names = np.repeat([f"p{k}" for k in range(12)], 40)
    frame = pd.DataFrame(
        {"the patient": names, "a": effect + rng.normal(size=480), "b": rng.normal(size=480)}
    )
    return frame.sample(frac=1, random_state=rng).reset_index(drop=True)


def test_a_label_that_changes_the_answer_is_named_with_a_key_that_works():
    frame = patients(np.random.default_rng(3))
    result = mixjax.analyze(frame)
    assert not result.to_frame().plausible.all()
    assert "table.cluster='the patient'" in " ".join(str(result).split())
    followed = mixjax.analyze(frame, cluster="the patient")
    assert followed.to_frame().plausible.all()
    assert followed.grouping is None
    assert "clearly alike" not in str(followed)


@pytest.mark.slow
def test_shuffled_labels_are_seldom_named():
    rng, settings, named = np.random.default_rng(0), AnalysisSettings(1, 0.05, 1, 0), 0
    for _ in range(300):
        frame = patients(rng)
        frame["the patient"] = rng.permutation(frame["the patient"].to_numpy())
        table = mixjax.read_table(frame)
        subject = subject_of(table, None, Timing(serial=False), None)
        named += grouping_of(subject, mixjax.compare(table.losses), settings) is not None
    assert named <= 3


def test_the_quantile_ensemble_solves_the_linear_programme():
    rng, levels = np.random.default_rng(0), np.tile([0.1, 0.5, 0.9], 60)
    y, spread = np.repeat(rng.normal(size=60), 3), np.tile([-1.28, 0, 1.28], 60)
    x = np.column_stack([0.3 * spread + 0.2, 2 * spread - 0.1])
    frame = pd.DataFrame(
        {"case": np.repeat(np.arange(60), 3), "q": levels, "y": y, "a": x[:, 0], "b": x[:, 1]}
    )
    result = mixjax.analyze(frame, target="y", loss="pinball", level="q", id=["case"])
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
    result = mixjax.analyze(table, target="y", loss=lambda y, p: 1000 * jnp.log(jnp.cosh(y - p)))

    def risk(w):
        return 1000 * np.log(np.cosh(table["y"] - w * table["a"] - (1 - w) * table["b"])).mean()

    np.testing.assert_allclose(result.to_frame().risk, [risk(1), risk(0)], rtol=1e-12)
    assert result.ensemble.weights["a"] == pytest.approx(
        minimize_scalar(risk, bounds=(0, 1)).x, abs=1e-4
    )
    capped = mixjax.analyze(table, target="y", loss=lambda y, p: jnp.minimum(abs(y - p), 1))
    assert capped.ensemble.verdict == "needs_predictions"


def test_the_report_gives_one_action_and_weights_only_when_they_are_advised():
    seen = set()
    for seed, noise, rows in [
        (0, (1, 1), 400),
        (0, (0.1, 30), 4000),
        *((k, (1, 4), 60) for k in range(8)),
    ]:
        result = mixjax.analyze(two_forecasts(seed, noise, rows), target="y", loss="square")
        text, found = " ".join(str(result).split()), result.ensemble
        is_averaged = found.verdict == "yes" or (found.verdict == "unclear" and found.gain > 0)
        assert text.count("the weights") == is_averaged
        assert (f"Use {result.best} alone" in text) != is_averaged
        assert "against the one model" in text
        assert not re.search(r"by -\d|rate to use", text)
        seen.add((found.verdict, is_averaged))
    assert seen == {("yes", True), ("no", False), ("unclear", True), ("unclear", False)}
