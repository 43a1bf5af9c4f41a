"""A refusal's remedy is followed word for word, through Hydra's grammar, to the right result."""

import re

import numpy as np
import pandas as pd
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

import mixjax
from tests.truth import shared

KEY = re.compile(r"table\.\w+=(?:\[[^\]]*\]|\{[^}]*\}|'[^']*'|[\w/-]+)")


def follow(source, **keys):
    """Adds the keys of each refusal's first remedy, until the table is read."""
    for _ in range(3):
        try:
            return mixjax.analyze(source, **keys)
        except mixjax.InputError as error:
            remedy = next(s for s in re.split(r"\. (?=[A-Z])", str(error)) if KEY.search(s))
        for given in OverridesParser.create().parse_overrides(KEY.findall(remedy)):
            keys[given.key_or_group.removeprefix("table.")] = given.value()
    raise AssertionError(f"Three remedies were not enough: {keys}")


def risks(result):
    return result.to_frame().risk.sort_values()


@pytest.mark.parametrize(
    ("name", "keys", "leader", "means"),
    [
        ("quantile_forecasts.csv", {}, "calibrated", [2.43, 4.383]),
        (
            "quantile_forecasts.csv",
            {"predictor": "model", "value": "predicted", "target": "observed", "id": ["week"]},
            "calibrated",
            [2.43, 4.383],
        ),
        ("long_with_metric.csv", {}, "big_net", [1.409]),
        (
            "long_with_metric.csv",
            {"predictor": "model", "value": "value", "kind": "loss"},
            "big_net",
            [1.409],
        ),
        ("fold_columns.csv", {}, "ets", [2.108, 2.968, 5.016]),
        ("oof_no_id", {}, "forest", [0.818, 3.642]),
    ],
)
def test_the_messages_alone_lead_to_the_right_means(name, keys, leader, means):
    result = follow(shared(f"inputs/{name}"), **keys)
    assert result.best == leader
    np.testing.assert_allclose(risks(result)[: len(means)], means, atol=6e-4)


def test_bands_lead_to_the_two_forecasts():
    result = follow(shared("inputs/forecast_bands.csv"))
    assert sorted(risks(result).index) == ["A", "B"]
    assert result.eta_star == pytest.approx(0.560083, abs=1e-6)


def test_a_question_under_two_filters_counts_once():
    result = follow(shared("inputs/two_filters.jsonl"), serial=False)  # its answers are sorted
    assert (result.best, result.reading.examples) == ("A", 40)
    assert result.to_frame().stderr["B"] == pytest.approx(0.113, abs=1e-3)
    assert result.to_frame().plausible.all()


@pytest.mark.parametrize(
    ("measure", "leader"), [("mae", "low"), ("accuracy", "high"), ("log_lik", "high")]
)
def test_the_hint_knows_which_way_is_better(measure, leader):
    values = np.random.default_rng(0).random(40) + np.repeat([0, 1], 20)
    long = {"model": np.repeat(["low", "high"], 20), "item": np.arange(40) % 20, measure: values}
    assert follow(pd.DataFrame(long)).best == leader


def test_files_of_a_negated_loss_must_say_their_kind(tmp_path):
    for name, values in {"good": [-1.5, -0.5], "bad": [-4.5, -2.5]}.items():
        pd.DataFrame({"id": ["u", "v"], "neg_log_loss": values}).to_csv(tmp_path / f"{name}.csv")
    with pytest.raises(mixjax.InputError, match="Say what the values are"):
        mixjax.read_table(tmp_path)
    assert mixjax.analyze(tmp_path, kind="score").best == "good"


def test_a_table_of_metrics_is_a_summary():
    with pytest.raises(mixjax.InputError, match=r"summary\. Give per-example rows"):
        mixjax.analyze(shared("inputs/models_by_metrics.csv"))


def test_an_event_that_was_forecast_again_and_again_counts_once():
    path = shared("inputs/repeated_event_forecasts.csv")
    result = mixjax.analyze(path, target="approved", loss="brier")
    assert result.reading.clusters == 4
    assert result.to_frame().plausible.all()
    assert "table.cluster=false" in str(result)
    assert "table.predictor" not in str(result)
    unclustered = mixjax.analyze(path, target="approved", loss="brier", cluster=False)
    assert unclustered.reading.clusters is None
