"""Which rows are one example: long tables, repeats, and the quantiles of one outcome."""

import numpy as np
import pandas as pd
import pytest

from mixjax import InputError, read_table

WIDE = pd.DataFrame(
    np.random.default_rng(0).random((6, 3)), ["NA", "x", "q1", "7", "y", "z"], ["a", "b b", "é"]
)
LONG = WIDE.rename_axis("item").reset_index().melt("item", var_name="model")
LAYOUT = {"predictor": "model", "value": "value", "id": "item", "kind": "loss"}


def assert_whole(table):
    assert table.names == tuple(WIDE)
    np.testing.assert_array_equal(table.losses, WIDE)


def test_long_tables_are_matched_by_id(tmp_path):
    shuffled = pd.concat([LONG[:6], LONG[6:12][::-1], LONG[12:].sample(frac=1, random_state=0)])
    shuffled.to_csv(tmp_path / "t.csv")
    assert_whole(read_table(tmp_path / "t.csv", **LAYOUT))
    assert_whole(read_table(shuffled.set_index(["item", "model"]), **LAYOUT))
    assert_whole(read_table(shuffled.set_index("item"), **LAYOUT | {"id": None}))
    assert_whole(
        read_table(LONG.assign(model=[*LONG.model[:-1], "e\N{COMBINING ACUTE ACCENT}"]), **LAYOUT)
    )
    assert read_table(LONG.replace({"a": "NA"}), **LAYOUT).names[0] == "NA"


@pytest.mark.parametrize(
    ("data", "keys", "message"),
    [
        (pd.concat([LONG, LONG]), {}, r"Rows 1 and 19 repeat.*table\.repeats=mean"),
        (LONG.drop([1, 2]), {}, "'a': 2.*'a' lacks 'x', 'q1'"),
        (LONG.assign(c=range(18)), {"cluster": "c"}, "differ in 'c'"),
        (LONG.assign(c=0.5), {"count": "c"}, "whole number"),
        (LONG, {"value": "typo"}, "the columns are"),
        (LONG.assign(value=["oops", *LONG.value[1:]]), {}, r"'oops' is not a number\. Correct it"),
        (
            LONG.assign(item=[*LONG.item[:-1], "Z"]),
            {"missing": "drop_rows"},
            "'z' is also spelled 'Z'",
        ),
        (
            LONG.assign(model=[*LONG.model[:-1], "É"]),
            {"missing": "drop_rows"},
            "'é' is also spelled 'É'",
        ),
    ],
)
def test_long_tables_refuse_to_guess(data, keys, message):
    with pytest.raises(InputError, match=message):
        read_table(data, **LAYOUT | keys)


def test_ids_that_differ_in_case_are_two_if_each_is_complete():
    assert len(read_table(LONG.replace({"x": "Q1"}), **LAYOUT).losses) == 6


@pytest.mark.parametrize("is_long", [False, True])
def test_repeats_are_refused_averaged_or_kept(is_long):
    frame = pd.DataFrame({"item": list("uvu"), "a": [1, 2, 5], "b": [0, 7, 1]})
    keys = {"kind": "loss", "id": "item", "columns": "all"}
    if is_long:
        frame, keys = frame.melt("item", var_name="model"), LAYOUT
    with pytest.raises(InputError, match="Rows 1 and 3 repeat one example: in both, 'item' is 'u'"):
        read_table(frame, **keys)
    assert read_table(frame, repeats="mean", **keys).losses.tolist() == [[3, 0.5], [2, 7]]
    assert read_table(frame, repeats="keep", **keys).losses.tolist() == [[1, 0], [2, 7], [5, 1]]


def test_a_saved_index_does_not_hide_a_repeated_time():
    frame = pd.DataFrame({"t": [1, 2, 1], "a": [1, 2, 5]}, [7, 8, 9])
    with pytest.raises(InputError, match="repeat"):
        read_table(frame, kind="loss", columns="all", time="t")


QUANTILES = pd.DataFrame(
    {"case": list("aabbcc"), "q": [0.25, 0.75] * 3, "y": [1, 1, 2, 2, 4, 4], "m": [0, 3] * 3}
)
PINBALL = {"target": "y", "loss": "pinball", "level": "q"}
MEANS = [(0.25 + 0.5) / 2, (0.5 + 0.25) / 2, (1 + 0.75) / 2]


def test_the_levels_of_one_outcome_count_once_even_if_listed_as_an_id():
    long = QUANTILES.assign(model="m")
    table = read_table(long, predictor="model", value="m", id=["case", "q"], **PINBALL)
    assert table.losses[:, 0].tolist() == MEANS


@pytest.mark.parametrize("noisy", [0.1 + 0.05, float(np.float32(0.15))])
def test_levels_that_differ_by_rounding_are_one(noisy):
    frame = pd.DataFrame(
        {"case": "a", "model": ["m", "n"], "q": [noisy, 0.15], "y": 1, "p": [0, -1]}
    )
    table = read_table(frame, predictor="model", value="p", id="case", **PINBALL)
    assert table.losses.tolist() == [[0.15, 0.3]]


def test_the_levels_of_one_outcome_must_share_its_weight():
    keys = PINBALL | {"weight": "w", "id": "case", "columns": "m"}
    shared = read_table(QUANTILES.assign(w=[1, 1, 2, 2, 3, 3]), **keys)
    assert (shared.weights.tolist(), shared.losses[:, 0].tolist()) == ([1, 2, 3], MEANS)
    with pytest.raises(InputError, match="Rows 1 and 2 are one example but differ in 'w'"):
        read_table(QUANTILES.assign(w=[1, 3] * 3), **keys)


def test_a_transposed_table_keeps_examples_of_any_name_and_scale():
    frame = pd.DataFrame(
        {"model": ["a", "b", "c"], "weight": [1, 3, 0], "rank": [2, 1, 0], "s": [9, 4, 0]}
    )
    keys = {"kind": "loss", "transpose": True, "id": "model", "columns": "all", "ignore": "s"}
    table = read_table(frame, where={"model": ["a", "b"]}, **keys)
    assert (table.names, table.losses.tolist()) == (("a", "b"), [[1, 3], [2, 1]])
    table = read_table(frame, **keys | {"kind": None, "target": "a", "loss": "absolute"})
    assert (table.names, table.losses.tolist()) == (("b", "c"), [[2, 1], [1, 2]])
