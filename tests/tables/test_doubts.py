"""The checks on values. Each refuses until `trust` names the column or row, and changes nothing else."""

import re

import numpy as np
import pandas as pd
import pytest

from mixjax import InputError, read_table

LOSSES = {"kind": "loss", "columns": "all"}
VALUES = pd.DataFrame(np.random.default_rng(0).random((6, 3)), list("uvwxyz"), list("abc"))


def trusted(source, cause, **keys):
    """The table, read with the `trust` that its refusal offers."""
    with pytest.raises(InputError, match=cause) as refusal:
        read_table(source, **keys)
    return read_table(
        source,
        **keys,
        trust=re.search(r"table\.trust=\[(.*)\]", str(refusal.value))[1]
        .replace("'", "")
        .split(","),
    )


@pytest.mark.parametrize("loss", ["square", "brier", "zero_one"])
def test_a_copy_of_the_outcome(loss):
    frame = pd.DataFrame({"y": [1, 0, 1, np.nan], "leak": [1, 0, 1, 0], "fair": [1, 1, 1, 0]})
    table = trusted(frame, "'leak' equals the outcome", target="y", loss=loss, columns="all")
    assert (table.names, table.losses[:, 0].tolist()) == (("leak", "fair"), [0, 0, 0])
    long = frame.reset_index().melt(["index", "y"])
    keys = {"predictor": "variable", "value": "value", "id": "index"}
    assert trusted(long, "'leak' equals", target="y", loss=loss, **keys).names == table.names


def probabilities(rng, rows):
    p = rng.beta(1, 1, rows)
    return pd.DataFrame({"y": rng.random(rows) < p, "sharp": p, "dull": (p + 0.5) / 2, "null": 0.5})


@pytest.mark.parametrize("loss", ["brier", "log", "square"])
def test_probabilities_of_the_other_class(loss):
    frame = probabilities(np.random.default_rng(0), 200)
    keys = {"target": "y", "loss": loss, "columns": "all"}
    table = trusted(frame.assign(y=~frame.y), "'sharp', 'dull', 1 - p", **keys)
    assert table.losses.mean(axis=0).argmin() == 2
    assert len(read_table(frame.assign(sharp=1 - frame.sharp), **keys).names) == 3  # one bad model


def test_probabilities_that_know_nothing_are_seldom_refused():
    rng, refused = np.random.default_rng(0), 0
    for _ in range(300):
        frame = probabilities(rng, rng.choice([8, 40, 400]))
        try:
            read_table(
                frame.assign(y=rng.permutation(frame.y)), target="y", loss="brier", columns="all"
            )
        except InputError:
            refused += 1
    assert refused <= 3


@pytest.mark.parametrize(
    ("label", "row"), [("Total", 2), ("North total", 2), ("Mean", 5), ("all", 0)]
)
def test_a_row_that_is_labelled_as_a_total(label, row):
    frame = VALUES.rename(index={VALUES.index[row]: label})
    table = trusted(frame, f"Row {row + 1} is labelled '{label}'", **LOSSES)
    np.testing.assert_array_equal(table.losses, VALUES)
    assert len(read_table(frame, trust=row + 1, **LOSSES).losses) == 6


def test_a_total_is_found_in_an_ignored_column_and_in_a_long_or_transposed_table():
    frame = VALUES.rename(index={"z": "Total"})
    assert len(trusted(frame.reset_index(), "Total", ignore="index", **LOSSES).losses) == 6
    assert len(trusted(frame.T, "Column 'Total'", transpose=True, **LOSSES).losses) == 6
    long = frame.reset_index().melt("index")
    keys = {"kind": "loss", "predictor": "variable", "value": "value", "id": "index"}
    assert len(trusted(long, "Total", **keys).losses) == 6


@pytest.mark.parametrize(
    ("label", "row"),
    [
        ("Summe", VALUES.sum().round(2)),
        ("", VALUES.mean()),
        ("SD", VALUES.std().round(4)),
        ("Max", VALUES.max()),
    ],
)
def test_a_last_row_that_sums_up_the_others(label, row):
    frame = pd.concat([VALUES, row.to_frame(label).T])
    assert len(trusted(frame, "Row 7 is the .* of those before it", **LOSSES).losses) == 7
    frame.iloc[-1] = [0.1, 0.9, 0.2]  # then it is a state, or a person
    assert len(read_table(frame, **LOSSES).losses) == 7


def test_a_bare_array_has_no_totals():
    rows = [[0.1, 0.9], [0.3, 0.5], [0.5, 0.7], [0.3, 0.7]]
    np.testing.assert_array_equal(read_table(np.array(rows), kind="loss").losses, rows)


def test_no_name_or_scale_keeps_a_declared_column_from_being_a_predictor():
    names = [
        "y",
        "target",
        "year",
        "weight",
        "fit_time",
        "rank",
        "step",
        "q",
        "cutoff",
        "mean",
        "id",
    ]
    for seed in range(60):
        rng = np.random.default_rng(seed)
        chosen = rng.choice(names, 4, replace=False).tolist()
        columns = [np.arange(30), rng.integers(2, size=30), 1e3 * rng.random(30), rng.random(30)]
        frame = pd.DataFrame(dict(zip(chosen, rng.permutation(columns), strict=True)))
        table = read_table(frame, **LOSSES)
        assert (table.names, table.times, table.clusters) == (tuple(chosen), None, None)
        np.testing.assert_array_equal(table.losses, frame)
