"""A refusal's remedy is followed word for word, through Hydra's grammar, to the right result."""

import re

import numpy as np
import pandas as pd
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

import mixjax
from tests.truth import shared

KEY = re.compile(r"table\.\w+=(?:\[[^\]]*\]|\{[^}]*\}|'[^']*'|[\w./-]*\w)")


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


@pytest.mark.parametrize(
    ("rows", "means"),
    [
        (
            "model,date,y,yhat a,2024-01-01,10.5,10 a,2024-01-02,11.5,12 "
            "b,2024-01-01,10.5,7.5 b,2024-01-02,11.5,8.5",
            {"a": 0.25, "b": 9},
        ),
        (
            "wflow_id,id,.metric,.estimate lm,F1,rmse,.4 lm,F1,rsq,.7 lm,F2,rmse,.6 lm,F2,rsq,.6 "
            "rf,F1,rmse,.2 rf,F1,rsq,.9 rf,F2,rmse,.4 rf,F2,rsq,.8",
            {"rf": 0.3, "lm": 0.5},
        ),
        (
            "Resample,lm~RMSE,lm~Rsquared,rf~RMSE,rf~Rsquared F1,1.1,.7,.5,.8 F2,1.3,.6,.7,.9",
            {"rf~RMSE": 0.6, "lm~RMSE": 1.2},
        ),
        (
            "model_id,place,output_type_id,value,oracle_value a,N,.25,1,2 a,N,.75,3,2 a,S,.25,3,4 "
            "a,S,.75,5,4 b,N,.25,0,2 b,N,.75,4,2 b,S,.25,2,4 b,S,.75,6,4",
            {"a": 0.25, "b": 0.5},
        ),
        ("id,a,b NA,.1,.2 0,.3,.4 1,.2,.3", {"a": 0.2, "b": 0.3}),
        ("a_auc,a_rmse,b_auc,b_rmse .7,1.1,.8,.5 .6,1.3,.9,.7", {"b_auc": -0.85, "a_auc": -0.65}),
        (
            "label,m_0,m_1,m_2,n_0,n_1,n_2 0,1,0,0,.5,.5,0 1,0,1,0,0,.5,.5 2,0,0,1,.5,0,.5",
            {"m": 0, "n": 0.5},
        ),
        ("label,m_cat,m_dog,n_cat,n_dog cat,1,0,.5,.5 dog,0,1,.5,.5", {"m": 0, "n": 0.5}),
        ("y_true,a,b cat,cat,dog dog,dog,dog cat,cat,cat dog,dog,cat", {"a": 0, "b": 0.5}),
        (
            "model,place,date,loss a,US,2024-01-01,.1 a,06,2024-01-01,.3 a,US,2024-01-02,.1 "
            "a,06,2024-01-02,.3 b,US,2024-01-01,.5 b,06,2024-01-01,.9 b,US,2024-01-02,.5 "
            "b,06,2024-01-02,.9",
            {"a": 0.2, "b": 0.7},
        ),
        (
            "a_step,a,b_step,b,c_step,c,d_step,d 0,.1,1,.2,2,.3,3,.4 10,.3,11,.4,12,.5,13,.6 "
            "20,.2,21,.3,22,.4,23,.5",
            {"a": 0.2, "b": 0.3, "c": 0.4, "d": 0.5},
        ),
    ],
)
def test_the_messages_lead_through_other_exports(tmp_path, rows, means):
    (tmp_path / "t.csv").write_text("\n".join(rows.split()))
    assert risks(follow(tmp_path / "t.csv")).to_dict() == pytest.approx(means)


def test_a_score_is_not_scored_again_against_the_target(tmp_path):
    for name, right in {"good": [1, 1, 1], "bad": [0, 1, 0]}.items():
        samples = pd.DataFrame({"doc_id": [0, 1, 2], "target": [0, 1, 0], "acc": right})
        samples.to_json(tmp_path / f"{name}.jsonl", orient="records", lines=True)
    assert risks(follow(tmp_path)).to_dict() == pytest.approx({"good": -1, "bad": -1 / 3})
