"""Missing outcomes, infinite and tiny losses, named classes, and the limit on size."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import mixjax

RNG = np.random.default_rng


def analyze_losses(losses):
    return mixjax.analyze(losses, kind="loss")


def test_a_missing_outcome_is_named_and_a_pending_one_is_left_out():
    frame = pd.DataFrame(RNG(0).random((12, 3)), columns=["sales", "a", "b"])
    frame.loc[10:, "sales"] = np.nan
    table = mixjax.read_table(frame, target="sales", loss="square", columns="all")
    assert len(table.losses) == 10
    assert "still pending" in " ".join(table.notes)
    frame.loc[3, "sales"] = np.nan
    with pytest.raises(mixjax.InputError, match="outcome 'sales' is missing on 1 of 12"):
        mixjax.read_table(frame, target="sales", loss="square", columns="all")


def test_an_infinite_log_loss_is_explained():
    frame = pd.DataFrame(
        {"won": [1, 0, 1, 1], "sure": [0, 1, 0.9, 0.8], "meek": [0.6, 0.4, 0.7, 0.5]}
    )
    assert "'sure' on 2" in " ".join(
        mixjax.read_table(frame, target="won", loss="log", columns="all").notes
    )
    frame.loc[3, "meek"] = 0
    with pytest.raises(mixjax.InputError, match=r"Every predictor.*table\.loss=brier"):
        mixjax.read_table(frame, target="won", loss="log", columns="all")


@pytest.mark.parametrize("function", [analyze_losses, mixjax.compare, mixjax.eta_lower_bound])
@pytest.mark.parametrize("one", [1.0, np.float32(1), 1])
def test_the_limit_comes_before_any_copy(function, one):
    tracemalloc.start()
    with pytest.raises(mixjax.InputError, match="the limit is"):
        function(np.broadcast_to(one, (2**19, 2**10)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**26


@pytest.mark.parametrize("function", [analyze_losses, mixjax.compare])
def test_tiny_losses_are_right_or_refused(function):
    losses = RNG(0).random((50, 3))
    plain, small = (function(losses * unit).to_frame().stderr for unit in (1, 1e-100))
    np.testing.assert_allclose(small, 1e-100 * plain, rtol=1e-12)
    for table in (losses * 1e-150, losses * 1e-160, losses * [1e-150, 1e-150, 1]):
        with pytest.raises(mixjax.InputError, match="Multiply them all"):
            function(table)


@pytest.mark.parametrize("other", [[True, False, True, True], [0.9, 0.4, 0.7, 0.8], [1, 0, 0, 1]])
def test_numbers_beside_named_classes_are_no_predictions(other):
    frame = pd.DataFrame({"y": ["cat", "dog"] * 2, "net": ["cat", "dog", "eel", "dog"], "x": other})
    keys = {"target": "y", "loss": "zero_one", "columns": "all"}
    with pytest.raises(mixjax.InputError, match="'x' holds none of the classes 'cat', 'dog'"):
        mixjax.read_table(frame, **keys)
    table = mixjax.read_table(frame, ignore="x", **keys)
    assert (table.names, table.losses[:, 0].tolist()) == (("net",), [0, 0, 1, 0])


def test_a_models_name_claims_its_class_columns():
    p = np.array([0.25, 0.5])
    frame = pd.DataFrame({"y": ["a", "b"], "m_a": p, "m_b": 1 - p, "m_big_a": 0.5, "m_big_b": 0.5})
    keys = {"target": "y", "loss": "log"}
    assert mixjax.read_table(frame, columns="all", **keys).names == ("m", "m_big")
    table = mixjax.read_table(frame, columns="M", ignore="rest", **keys)
    assert (table.names, table.losses[:, 0].tolist()) == (("m",), [np.log(4), np.log(2)])
    with pytest.raises(mixjax.InputError, match="No key names 'seconds'"):
        mixjax.read_table(frame.assign(seconds=0.5), columns="all", **keys)


@pytest.mark.parametrize(
    ("kind", "cells", "loss_range"),
    [
        ("score", [3, 2], (2, 3)),
        ("log_likelihood", [0, -1], (-1, 0)),
        ("likelihood", [1, np.exp(-1)], (np.exp(-1), 1)),
    ],
)
def test_the_range_is_that_of_the_cells(kind, cells, loss_range):
    def bound(kind, cells, loss_range):
        coin = {"heads": cells, "tails": cells[::-1], "n": [1500, 500]}
        return mixjax.analyze(
            coin, kind=kind, columns="all", count="n", loss_range=loss_range
        ).eta_lower_bound

    assert bound(kind, cells, loss_range) == pytest.approx(bound("loss", [0, 1], (0, 1)), rel=1e-9)
    with pytest.raises(mixjax.InputError, match="loss_range"):
        bound(kind, cells, (-loss_range[1], -loss_range[0]))
