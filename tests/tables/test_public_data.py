"""The published answers of the tables in ../shared/data."""

import math

import numpy as np
import pandas as pd
import pytest

import mixjax
from tests.truth import shared


def solve(name, **options):
    table = mixjax.read_table(shared(f"data/{name}"), **options)
    critical = mixjax.critical_eta(table.losses, weights=table.weights)
    gap = mixjax.convexity_gap(table.losses, 1.0, weights=table.weights)
    assert gap.status == mixjax.Status.CONVERGED
    risk = np.average(table.losses[:, critical.best], weights=table.weights)
    return table, critical, gap, risk - gap.value


def test_blosum62():
    table, critical, _, _ = solve(
        "blosum62_losses.csv", kind="loss", id="pair", columns="all", weight="weight"
    )
    assert table.losses.shape == (400, 2)
    assert critical.eta == pytest.approx(0.317605957635731, rel=1e-12)


def test_loo():
    _, critical, gap, _ = solve("loo_elpd.csv", columns="all", kind="log_likelihood")
    np.testing.assert_allclose(gap.mixture, [0.2036076, 0.7963924, 0], atol=1e-7)
    np.testing.assert_allclose([critical.eta, gap.value], [0.5029213739, 0.01989287], atol=1e-10)


def test_eight_schools():
    table, critical, gap, _ = solve(
        "eight_schools_elpd.csv", id="school", columns="all", kind="log_likelihood"
    )
    assert gap.mixture[table.names.index("non_centered_eight")] == 1
    assert critical.eta == pytest.approx(32.3755669, abs=1e-7)


def test_tacks():
    table, critical, _, mix_loss = solve("tacks_likelihood.csv", kind="likelihood", weight="weight")
    assert table.losses.shape == (9, 299)
    assert "by position" in table.notes[0]
    np.testing.assert_allclose([mix_loss, critical.eta], [2.0008615715, 0.0559255266], atol=1e-10)


def test_flashr():
    table, _, gap, mix_loss = solve("flashr_likelihood.csv", columns="all", kind="likelihood")
    assert mix_loss == pytest.approx(0.7869479055, abs=1e-10)
    assert gap.mixture[table.names.index("V2")] == pytest.approx(0.25706, abs=1e-5)


def test_humaneval():
    layout = {"predictor": "model", "value": "pass1", "id": ["example_id"], "ignore": "rest"}
    table, critical, gap, _ = solve("humaneval_scores.jsonl", kind="score", **layout)
    assert table.losses.shape == (164, 29)
    assert (table.names[critical.best], table.names[critical.binding]) == (
        "Qwen1.5-110B",
        "dbrx-base",
    )
    np.testing.assert_allclose(
        [critical.eta, gap.value], [math.log(29 / 17), 0.0067606055], atol=1e-10
    )


def test_covid():
    path = shared("data/covid_forecasts.csv")
    key = ["location", "target_end_date", "target_type", "horizon"]
    layout = {
        "predictor": "model",
        "value": "predicted",
        "id": key,
        "target": "observed",
        "ignore": "rest",
    }
    data = pd.read_csv(path).dropna(subset="model")
    data["loss"] = (data.predicted - data.observed).abs()
    wide = data.pivot(index=key, columns="model", values="loss")
    with pytest.raises(
        ValueError, match=rf"'UMass-MechBayes': {wide['UMass-MechBayes'].isna().sum()}"
    ):
        mixjax.read_table(path, loss="absolute", **layout)
    table = mixjax.read_table(path, loss="absolute", missing="drop_rows", **layout)
    np.testing.assert_allclose(table.losses.mean(axis=0), wide.dropna()[list(table.names)].mean())
