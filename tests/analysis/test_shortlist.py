"""The shortcuts that a large table takes."""

import numpy as np
import pytest

import mixjax
from mixjax._analysis import analysis as analysis_steps
from mixjax._engine import tuning


@pytest.mark.parametrize(
    "kind", ["spread", "a far rival binds", "tied", "copies", "infinite", "swamped"]
)
@pytest.mark.slow
def test_a_large_tables_shortlist_loses_no_rival(kind, monkeypatch):
    rng = np.random.default_rng(0)
    losses = rng.exponential(size=(300, 120)) + rng.uniform(0, 0.5, 120)
    best = losses.mean(axis=0).argmin()
    if kind == "a far rival binds":
        losses[:, 60:] = 5 + rng.normal(size=(300, 60)) * np.linspace(1, 20, 60)
    elif kind == "tied":
        losses[:, -1] = losses[::-1, best]
    elif kind == "copies":
        losses[:, 20:] = losses[:, [best]]
    elif kind == "infinite":
        losses[7, best - 1] = np.inf
    elif kind == "swamped":  # so that plain sums guess the wrong best
        losses[0] = 2.0**80
    whole = mixjax.analyze(losses, kind="loss")
    monkeypatch.setattr(tuning, "suits_numpy", lambda cells: cells < losses.size)
    monkeypatch.setattr(analysis_steps, "_EVERY_ETA_ENTRIES", 0)
    monkeypatch.setattr("mixjax._engine.placement._IN_PLACE_FROM", 0)
    large = mixjax.analyze(losses, kind="loss")
    assert (large.margin.c0, large.margin.binding) == (
        pytest.approx(whole.margin.c0, rel=1e-12),
        whole.margin.binding,
    )
    np.testing.assert_allclose(
        *([(p.difference, p.second_moment) for p in r.predictors] for r in (large, whole)), 1e-12
    )
    assert {large.best, large.binding} == {whole.best, whole.binding}
    assert (large.eta_star, large.rate.value) == pytest.approx(
        (whole.eta_star, whole.rate.value), rel=1e-12
    )


def test_the_comparison_is_against_the_true_best_where_plain_sums_guess_wrongly():
    losses = np.random.default_rng(0).integers(0, 9, (200, 3)) + np.array([2.0, 0, 1])
    losses[0] = 2.0**80  # it swamps a plain sum, and cancels in every difference
    found = mixjax.analyze(losses, kind="loss").to_frame()
    np.testing.assert_allclose(found.difference, (losses - losses[:, [1]]).mean(axis=0))
    assert (found.stderr == 0).tolist() == [False, True, False]
