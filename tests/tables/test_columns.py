"""Columns that are not predictors, and tables of another shape than they are read as."""

import numpy as np
import pandas as pd
import pytest

import mixjax
from mixjax import InputError, read_table
from tests.truth import shared

RNG = np.random.default_rng(0)
LOSSES = pd.DataFrame(RNG.exponential(size=(40, 3)), columns=["ridge", "forest", "net"])
LONG = LOSSES.rename_axis("question").reset_index().melt("question", var_name="learner")
FILTERS = {"kind": "score", "predictor": "model", "value": "exact_match"}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("forecast_bands.csv", {}, "table.target=y"),
        ("label_column.csv", {}, "table.target=true_label"),
        ("one_model_pointwise.csv", {"kind": "log_likelihood"}, "one model.*one column per model"),
        ("loo_summary.csv", {"kind": "log_likelihood"}, "summary.*per-example rows"),
        ("loo_summary.csv", {"kind": "log_likelihood", "transpose": True}, "summary"),
        ("stan_draws.csv", {"kind": "log_likelihood"}, "mixjax temper.*leave-one-out"),
        ("mean_sd_cells.csv", {"kind": "score"}, "Row 2, column 'tree'"),
        ("two_filters.jsonl", {**FILTERS, "id": ["doc_id"]}, "filter:strict.*mean.*cluster=doc_id"),
    ],
)
def test_saved_forms_that_are_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        read_table(shared(f"inputs/{name}"), **options)


def test_saved_forms_that_are_read():
    bands = read_table(shared("inputs/forecast_bands.csv"), target="y", loss="square")
    assert bands.names == ("A", "B")
    assert mixjax.critical_eta(bands).eta == pytest.approx(0.560083, abs=1e-6)
    assert read_table(shared("inputs/wandb_chart.csv")).names == ("run-a - loss", "run-b - loss")
    both = {**FILTERS, "source": shared("inputs/two_filters.jsonl"), "id": ["doc_id", "filter"]}
    assert "table.cluster=doc_id" in read_table(**both).notes[0]
    clustered = mixjax.compare(read_table(**both, cluster="doc_id"))
    assert clustered.stderr[1] == pytest.approx(0.113, abs=5e-4)
    assert clustered.plausible.all()


@pytest.mark.parametrize(
    ("name", "values", "what"),
    [
        ("y", RNG.integers(2, size=40), "true outcome"),
        ("Gold Label", RNG.random(40), "true outcome"),
        ("fit_time", RNG.random(40), "duration"),
        ("decode_ms", 500 * RNG.random(40), "duration"),
        ("my_rank", RNG.integers(1, 4, 40), "rank"),
        ("train/step", np.cumsum(RNG.integers(1, 9, 40)), "counter"),
        ("k", np.arange(40) * 25, "running id"),
        ("net_std", RNG.random(40) / 100, "spread"),
    ],
)
def test_strong_evidence_is_refused_with_the_keys_that_settle_it(name, values, what):
    table = LOSSES.assign(**{name: values})
    with pytest.raises(InputError, match=rf"{what}.*table\.id=\['?{name}'?\].*table\.id=\[\]"):
        read_table(table)
    assert read_table(table, id=name).names == tuple(LOSSES)
    assert read_table(table, id=[]).names == tuple(table)


@pytest.mark.parametrize(
    ("name", "scale"), [("y", 1), ("real_time", 1), ("resnet_se", 1), ("anything", 1e-3)]
)
def test_weak_evidence_gets_a_note(name, scale):
    analysis = mixjax.analyze(LOSSES.assign(**{name: scale * RNG.exponential(size=40)}))
    assert repr(name) in analysis.reading.notes[0]
    assert f"Taken as predictors: ridge, forest, net and {name}." in str(analysis)


NAMES = """ridge ridge_std gpt-5 gpt-5-low gpt-5-high mean median max_pool min_pool label_smoothing rank-8
low_rank se_resnet two_step time_series f1 f2 mse mae x y z a_loss b_loss batch_norm size_l""".split()  # noqa: SIM905


def test_ordinary_tables_are_still_read():
    for seed in range(300):
        rng = np.random.default_rng(seed)
        names = rng.choice(NAMES, rng.integers(2, 7), replace=False).tolist()
        shape = (rng.choice([12, 30, 200]), len(names))
        values = [rng.exponential(size=shape), rng.integers(2, size=shape), rng.poisson(3, shape)]
        table = pd.DataFrame(values[seed % 3], columns=names)
        if seed % 2:
            table.insert(0, "topic", rng.choice(["law", "maths", "art"], shape[0]))
        assert read_table(table).names == tuple(names), seed


def test_columns_that_all_measure_one_thing_and_a_factorial_design_are_read():
    assert len(read_table(LOSSES.add_suffix("_time") * [1, 2, 100]).names) == 3
    design = LOSSES.assign(
        dataset=np.repeat(list("abcdefghij"), 4), prompt=np.tile(list("wxyz"), 10)
    )
    assert read_table(design).names == tuple(LOSSES)


@pytest.mark.parametrize(
    "table",
    [
        LONG,
        LONG.assign(question="q" + LONG.question.astype(str)).sample(frac=0.95, random_state=0),
        LONG.assign(other=RNG.random(120)),
        LONG.rename(columns={"value": "surprise"}),
    ],
)
def test_a_long_table_is_known_by_its_shape(table):
    with pytest.raises(InputError, match=r"long table.*predictor=learner.*id=\[question\]"):
        read_table(table)


def test_messages_name_the_ids():
    layout = {"predictor": "learner", "value": "value", "id": "question", "kind": "loss"}
    named = LONG.assign(question="q" + LONG.question.astype(str))
    with pytest.raises(InputError, match="'forest' lacks 'q1', 'q5'"):
        read_table(named.drop([41, 45]), **layout)
    for column, spelling, message in [
        ("question", "Q1", "id 'q1' is also spelled 'Q1'"),
        ("learner", "Forest", "predictor 'forest' is also spelled 'Forest'"),
    ]:
        changed = named.copy()
        changed.loc[41, column] = spelling
        with pytest.raises(InputError, match=message):
            read_table(changed, missing="drop_rows", **layout)
    assert len(read_table(named.replace({"q2": "Q1"}), **layout).losses) == 40


def test_an_id_column_left_empty_is_no_predictor(tmp_path):
    (tmp_path / "t.csv").write_text("id,a,b\n,0.5,1\n,2,0.25\n,1,3\n")
    table = mixjax.read_table(tmp_path / "t.csv")
    assert (table.names, table.losses.tolist()) == (("a", "b"), [[0.5, 1], [2, 0.25], [1, 3]])
