"""Columns whose names point to one role, while their values point to that role or to another."""

import numpy as np
import pandas as pd
import pytest

from mixjax import InputError, read_table

SQUARE = {"target": "actual", "loss": "square"}


@pytest.fixture
def read(tmp_path):
    def read_rows(rows, **keys):
        (tmp_path / "t.csv").write_text("\n".join(rows.split()))
        return read_table(tmp_path / "t.csv", **keys)

    return read_rows


@pytest.mark.parametrize(
    ("rows", "keys", "names"),
    [
        ("actual,last_week,ets 4,3,4.2 5,4,4.9 7,5,6.1", SQUARE, "last_week ets"),
        ("actual,avg_to_date 51200,50100 48700,50600 53100,50000", SQUARE, "avg_to_date"),
        ("end_date,a,b 45000,.1,.2 45019,.3,.1 45003,.2,.4", {}, "a b"),
        ("Date,a,b 45000.25,.1,.2 45000.5,.3,.1 45000.75,.2,.4", {}, "a b"),
        ("year,month,a,b 2022,11,.1,.2 2022,12,.3,.1 2023,1,.2,.4", {}, "a b"),
        ("actual,week,year 2010,1990,2100 2200,2010,1950 1900,2200,2150", SQUARE, "week year"),
        ("place,a,b US,.1,.2 06,.3,.1 36,.2,.4 US,.2,.3", {}, "a b"),
        ("measure,a,b item1,.1,.2 item2,.3,.1 item1,.2,.4", {}, "a b"),
        ("date,a,y 2024-01-01,.1,.2 2024-01-02,.3,.1", {}, "a y"),
        ("x,y 1.1,1.2 5.3,5.1 9.2,9.4", {}, "x y"),
    ],
)
def test_the_values_settle_which_columns_are_models(read, rows, keys, names):
    assert read(rows, **keys).names == tuple(names.split())


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("measure,a,b rmse,.1,.2 bias,.3,.1", "must not be averaged"),
        ("cutoff,a,b 700,.1,.2 700,.3,.1 706,.2,.4", r"table\.id=\[cutoff\]"),
        ("ds,y,a 2024-01-01,1.5,9.5 2024-01-02,2.5,0.5", r"table\.target=y"),
        ("system,a,b linux,.1,.2 mac,.3,.1 linux,.2,.4", r"id=\[COLUMN\].*'system' among the ids"),
    ],
)
def test_the_refusal_names_the_role(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(rows)


@pytest.mark.parametrize("keys", [{}, {"time": "month"}])
def test_months_are_ordered_within_their_years(keys):
    rng = np.random.default_rng(0)
    steps = rng.permutation(24)
    months = {"year": 2022 + steps // 12, "month": 1 + steps % 12}
    table = read_table(pd.DataFrame(months | {"a": rng.random(24), "b": rng.random(24)}), **keys)
    assert table.names == ("a", "b")
    np.testing.assert_array_equal(table.times, steps)


def test_a_clock_among_the_predictions_is_left_to_the_user():
    rising = np.arange(24) + 100
    frame = pd.DataFrame({"actual": rising, "last_week": rising - 7, "ets": rising + 0.5})
    with pytest.raises(InputError, match=r"table\.time=last_week.*table\.columns"):
        read_table(frame, **SQUARE)
    models = read_table(frame, columns=["last_week", "ets"], **SQUARE)
    assert (models.losses[0].tolist(), models.times) == ([49, 0.25], None)
    weeks = frame.drop(columns="last_week").assign(iso_week=np.arange(24) + 1)
    np.testing.assert_array_equal(read_table(weeks, **SQUARE).times, range(24))


def test_a_transposed_table_keeps_examples_of_any_name_and_scale(read):
    rows = "model,iris,weight,travel_time,rank,fit_time a,.1,.3,41.0,2,3.5 b,.2,.2,35.5,1,9.5"
    table = read(rows, transpose=True)
    np.testing.assert_array_equal(table.losses, [[0.1, 0.2], [0.3, 0.2], [41, 35.5]])
    assert "Kept as examples: 'weight'." in " ".join(table.notes)


def test_named_outcomes_beside_probabilities_get_a_note_and_beside_other_losses_none(read):
    assert "table.target=actual" in " ".join(read("actual,a,b yes,.9,.4 no,.2,.5 yes,.8,.3").notes)
    assert "outcome" not in " ".join(read("actual,a,b yes,1.9,.4 no,.2,.5 yes,.8,.3").notes)


def test_files_are_matched_by_their_unnamed_index(tmp_path):
    (tmp_path / "a.csv").write_text(",loss\n0,0.1\n1,0.5\n2,0.3\n")
    (tmp_path / "b.csv").write_text(",loss\n2,0.4\n0,0.2\n1,0.6\n")
    np.testing.assert_array_equal(read_table(tmp_path).losses, [[0.1, 0.2], [0.5, 0.6], [0.3, 0.4]])
