"""A column's values must bear its name out. Dates, outcomes and limits."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import mixjax

RNG = np.random.default_rng


def saved(tmp_path, frame):
    frame.to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


@pytest.mark.parametrize("name", ["last_week", "huber", "market_index", "mean_of_4", "year_ago"])
def test_a_model_may_have_a_suggestive_name(name):
    frame = pd.DataFrame(RNG(0).random((30, 3)), columns=[name, "ridge", "forest"])
    assert mixjax.read_table(frame).names == (name, "ridge", "forest")


def test_a_bare_array_has_no_roles():
    rows = [[0.1, 0.9], [0.3, 0.5], [0.5, 0.7], [0.3, 0.7]]
    np.testing.assert_array_equal(mixjax.read_table(np.array(rows)).losses, rows)
    counting = np.column_stack([np.arange(20.0), RNG(0).random(20)])
    np.testing.assert_array_equal(mixjax.read_table(counting).losses, counting)


def test_repeated_text_among_measurements_is_refused_and_codes_stay_ids(tmp_path):
    frame = pd.DataFrame({"fast": [0.11, "timeout"] * 5, "slow": RNG(0).random(10)})
    with pytest.raises(mixjax.InputError, match="'timeout' is not a number"):
        mixjax.read_table(saved(tmp_path, frame))
    frame = pd.DataFrame({"item": ["10014", "A3", "10015", "B7"], "a": [0.1, 0.4, 0.2, 0.9]})
    assert mixjax.read_table(saved(tmp_path, frame)).names == ("a",)


def test_a_missing_outcome_is_named_and_a_pending_one_is_left_out():
    frame = pd.DataFrame(RNG(0).random((12, 3)), columns=["sales", "a", "b"])
    frame.loc[10:, "sales"] = np.nan
    table = mixjax.read_table(frame, target="sales", loss="square")
    assert len(table.losses) == 10
    assert "still pending" in " ".join(table.notes)
    frame.loc[3, "sales"] = np.nan
    with pytest.raises(mixjax.InputError, match="outcome 'sales' is missing on 1 of 12"):
        mixjax.read_table(frame, target="sales", loss="square")


def test_a_bad_entry_in_a_long_table_is_no_second_header(tmp_path):
    (tmp_path / "t.csv").write_text("id,model,loss\nq1,a,oops\nq1,b,.2\nq2,a,.3\nq2,b,.1\n")
    with pytest.raises(mixjax.InputError, match=r"'oops' is not a number\. Correct it"):
        mixjax.read_table(tmp_path / "t.csv", predictor="model", value="loss", kind="loss")


@pytest.mark.parametrize(
    "write",
    [
        lambda d: d.strftime("%b %d, %Y"),
        lambda d: d.strftime("%d.%m.%y"),
        lambda d: d.strftime("%m/%d/%Y"),
        lambda d: d.strftime("%Y%m%d").astype(int),
        lambda d: (d - pd.Timestamp("1899-12-30")).days,
    ],
)
def test_every_form_of_date_gives_the_same_steps_in_any_order(write, tmp_path):
    steps = RNG(0).permutation(np.repeat(np.arange(60), 3))
    dates = pd.date_range("2020-01-01", periods=60)[steps]
    frame = pd.DataFrame({"date": write(dates), "a": RNG(1).random(180), "b": RNG(2).random(180)})
    table = mixjax.read_table(saved(tmp_path, frame))
    assert table.names == ("a", "b")
    np.testing.assert_array_equal(table.times, steps)


def test_dates_that_cannot_be_read_still_hold_their_rows_together():
    days = np.repeat([f"Tag {k} im Jahr" for k in range(30)], 4)
    frame = pd.DataFrame({"date": days, "a": RNG(1).random(120), "b": RNG(2).random(120)})
    table = mixjax.read_table(frame)
    np.testing.assert_array_equal(table.times, np.repeat(np.arange(30), 4))
    assert "taken to rise as they first appear" in " ".join(table.notes)


def test_an_infinite_log_loss_is_explained():
    frame = pd.DataFrame(
        {"won": [1, 0, 1, 1], "sure": [0, 1, 0.9, 0.8], "meek": [0.6, 0.4, 0.7, 0.5]}
    )
    assert "'sure' on 2" in " ".join(mixjax.read_table(frame, target="won", loss="log").notes)
    frame.loc[3, "meek"] = 0
    with pytest.raises(mixjax.InputError, match=r"Every predictor.*table\.loss=brier"):
        mixjax.read_table(frame, target="won", loss="log")


@pytest.mark.parametrize("function", [mixjax.analyze, mixjax.compare, mixjax.eta_lower_bound])
@pytest.mark.parametrize("one", [1.0, np.float32(1), 1])
def test_the_limit_comes_before_any_copy(function, one):
    tracemalloc.start()
    with pytest.raises(mixjax.InputError, match="the limit is"):
        function(np.broadcast_to(one, (2**19, 2**10)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**26


@pytest.mark.parametrize("function", [mixjax.analyze, mixjax.compare])
def test_tiny_losses_are_right_or_refused(function):
    losses = RNG(0).random((50, 3))
    plain, small = (function(losses * unit).to_frame().stderr for unit in (1, 1e-100))
    np.testing.assert_allclose(small, 1e-100 * plain, rtol=1e-12)
    for table in (losses * 1e-150, losses * 1e-160, losses * [1e-150, 1e-150, 1]):
        with pytest.raises(mixjax.InputError, match="Multiply them all"):
            function(table)


def test_a_damaged_workbook_gets_a_plain_message(tmp_path):
    whole = io.BytesIO()
    pd.DataFrame({"a": [1.5, 2], "b": [3, 4.5]}).to_excel(whole)
    (tmp_path / "t.xlsx").write_bytes(whole.getvalue()[:2000])
    with pytest.raises(mixjax.InputError, match="is damaged"):
        mixjax.read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize("other", [[True, False, True, True], [0.9, 0.4, 0.7, 0.8], [1, 0, 0, 1]])
def test_numbers_beside_named_classes_are_no_predictions(other):
    frame = pd.DataFrame({"y": ["cat", "dog"] * 2, "net": ["cat", "dog", "dog", "dog"], "x": other})
    table = mixjax.read_table(frame, target="y", loss="zero_one")
    assert (table.names, table.losses[:, 0].tolist()) == (("net",), [0, 0, 1, 0])
    long = frame.assign(model="net", item=list("abcd"))
    with pytest.raises(mixjax.InputError, match="none of the classes 'cat', 'dog'"):
        mixjax.read_table(
            long, target="y", loss="zero_one", predictor="model", value="x", id="item"
        )


def test_class_probabilities_keep_their_numbered_weeks():
    weeks, p = np.sort(RNG(0).integers(20, size=60)), RNG(1).random(60)
    frame = pd.DataFrame({"week": weeks, "y": ["a", "b"] * 30, "m_a": p, "m_b": 1 - p})
    table = mixjax.read_table(frame, target="y", loss="brier", id=[])
    np.testing.assert_array_equal(table.times, np.unique(weeks, return_inverse=True)[1])


def test_an_index_named_as_time_counts_even_from_zero():
    frame = pd.DataFrame(RNG(0).random((20, 2)), columns=["a", "b"])
    assert mixjax.read_table(frame).times is None
    np.testing.assert_array_equal(mixjax.read_table(frame.rename_axis("week")).times, range(20))


def test_an_id_is_no_yardstick_for_the_other_columns():
    frame = pd.DataFrame({"doc_id": np.arange(30) + 400, "resnet_se": RNG(0).random(30)})
    assert mixjax.read_table(frame).names == ("resnet_se",)
    with pytest.raises(mixjax.InputError, match="'decode_ms' looks like a duration"):
        mixjax.read_table(frame.assign(vit=RNG(1).random(30), decode_ms=500 * RNG(2).random(30)))


def test_predictions_may_be_named_after_their_training_loss():
    y = RNG(0).normal(size=30)
    frame = pd.DataFrame({"y": y, "mse": y / 10, "huber": y})
    assert mixjax.read_table(frame, target="y", loss="square").names == ("mse", "huber")


QUANTILES = pd.DataFrame(
    {"case": list("aabbcc"), "q": [0.25, 0.75] * 3, "y": [1, 1, 2, 2, 4, 4], "m": [0, 3] * 3}
)
PINBALL = {"target": "y", "loss": "pinball", "level": "q"}


def test_the_levels_of_one_outcome_count_once_even_if_listed_as_an_id():
    long = QUANTILES.assign(model="m")
    table = mixjax.read_table(long, predictor="model", value="m", id=["case", "q"], **PINBALL)
    assert table.losses[:, 0].tolist() == [(0.25 + 0.5) / 2, (0.5 + 0.25) / 2, (1 + 0.75) / 2]


def test_the_levels_of_one_outcome_must_share_its_weight():
    shared = mixjax.read_table(QUANTILES.assign(w=[1, 1, 2, 2, 3, 3]), weight="w", **PINBALL)
    assert shared.weights.tolist() == [1, 2, 3]
    with pytest.raises(mixjax.InputError, match="Rows 1 and 2 are one example but differ in 'w'"):
        mixjax.read_table(QUANTILES.assign(w=[1, 3] * 3), weight="w", **PINBALL)
