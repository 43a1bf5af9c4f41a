"""Folds of a cross-validation, which share their training data."""

import numpy as np
import pandas as pd
import pytest

import mixjax
from tests.comparison import recipes
from tests.simulations import first_is_kept, ridge_folds
from tests.truth import INPUTS, words


def test_the_error_is_that_of_nadeau_and_bengio():
    errors = ridge_folds(np.random.default_rng(0), 5, 2)
    found = mixjax.compare(mixjax.read_table(errors, kind="loss", test_share=0.2))
    variance = np.var(errors[:, 0] - errors[:, 1], ddof=1) * (1 / 10 + 0.2 / 0.8)
    assert found.stderr.max() == pytest.approx(variance**0.5)


def test_the_correction_keeps_an_equal_model():
    samples = [ridge_folds(np.random.default_rng(seed), 5, 5) for seed in range(200)]
    assert np.mean([first_is_kept(errors) for errors in samples]) < 0.85
    assert np.mean([first_is_kept(errors, test_share=0.2) for errors in samples]) >= 0.92


def test_a_dated_index_is_not_ignored_on_folds():
    folds = pd.DataFrame(np.eye(5, 2), pd.date_range("2025-01-01", periods=5))
    table = mixjax.read_table(folds, kind="loss", columns="all", test_share=0.2)
    with pytest.raises(mixjax.InputError, match=r"move any time to table\.ignore"):
        mixjax.compare(table)


@pytest.mark.slow
def test_the_manuals_held_out_rows_keep_an_equal_model():
    assert np.mean([recipes.ruled_out(recipes.held_out, seed) for seed in range(100)]) <= 0.08


def test_a_search_gets_no_confidence_without_its_test_share():
    path = INPUTS / "grid_search.csv"
    bare = mixjax.analyze(path, kind="score", loss_range=(0, 1))
    assert (bare.best, bare.eta_lower_bound, bare.rate) == ("{'k': 5}", None, None)
    assert all(p.plausible for p in bare.predictors)
    assert "give table.test_share" in words(bare)
    assert "confidence" not in bare._repr_html_()
    told = mixjax.analyze(path, kind="score", test_share=1 / 3)
    assert "With 95% confidence" in words(told)
    assert (told.doubt, "test_share" in words(told)) == (None, False)
    table = mixjax.read_table(path, kind="score")
    with pytest.warns(RuntimeWarning, match="test_share"):
        assert mixjax.compare(table).plausible.all()
    with pytest.raises(mixjax.InputError, match="independent rows"):
        mixjax.eta_lower_bound(table, loss_range=(-1, 0))
