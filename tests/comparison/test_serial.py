"""Rows that follow each other in time."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import fft, stats

import mixjax
from mixjax._analysis.api import read_subject
from mixjax._comparison.dependence import Timing
from mixjax._comparison.serial import is_autocorrelated
from tests.comparison import cases
from tests.simulations import forecast_losses
from tests.truth import INPUTS, words

LOSSES = {"kind": "loss", "columns": "all"}


def test_serial_errors_are_the_cosine_estimate():
    losses = forecast_losses(np.random.default_rng(5), 4, spreads=(1, 2))
    z = losses[:, 1] - losses[:, 0]
    error = math.sqrt(np.mean(fft.dct(z, norm="ortho")[1:26] ** 2) / 500)
    result = mixjax.compare(losses, serial=True)
    assert stats.skew(z) > 0  # so the test that rules the second out needs no allowance
    assert result.stderr[1] == pytest.approx(error, rel=1e-9)
    assert result.at_least[1] == pytest.approx(z.mean() - error * stats.t.ppf(0.955, 25), rel=1e-9)
    with pytest.warns(RuntimeWarning, match="allow for dependence in time"):
        assert mixjax.compare(losses).high[1] == result.high[1]
    with pytest.warns(RuntimeWarning, match="too narrow"):
        assert mixjax.compare(losses, serial=False).high[1] < result.high[1]


@pytest.mark.parametrize("horizon", [1, 12])
def test_equal_forecasters_are_kept(horizon):
    rng = np.random.default_rng(horizon)
    kept = [
        mixjax.compare(forecast_losses(rng, horizon), serial=True).plausible for _ in range(200)
    ]
    assert np.mean(kept) >= 0.92


def test_auto_fires_on_dependence_and_not_on_shuffles():
    rng = np.random.default_rng(6)
    losses = forecast_losses(rng, 4)
    assert is_autocorrelated(losses)
    for table in (losses, 1.0 * (losses > 12)):
        assert np.mean([is_autocorrelated(rng.permutation(table)) for _ in range(300)]) <= 0.01


def test_dates_order_the_rows_and_tie_series_together():
    losses = forecast_losses(np.random.default_rng(7), 4, spreads=(1, 1.1))
    dates = pd.date_range("2024-01-01", periods=500)
    one = pd.DataFrame(losses, columns=["a", "b"])
    expected = mixjax.compare(losses, serial=True).stderr
    panel = pd.concat([one.assign(shop=shop, day=dates.strftime("%d/%m/%Y")) for shop in "xyz"])
    long = panel.melt(["shop", "day"], var_name="model")
    tables = [
        mixjax.read_table(one.set_index(dates).sample(frac=1, random_state=0), **LOSSES),
        mixjax.read_table(panel, time="day", id="shop", **LOSSES),
        mixjax.read_table(
            long, kind="loss", predictor="model", value="value", id="shop", time="day"
        ),
    ]
    for table in tables:
        np.testing.assert_allclose(mixjax.compare(table).stderr, expected, rtol=1e-9)
        np.testing.assert_allclose(mixjax.analyze(table).to_frame().stderr, expected, rtol=1e-9)
    result = mixjax.analyze(tables[0], loss_range=(0, 1000))
    assert (result.serial, result.eta_lower_bound) == (True, None)
    dated = one.set_index(dates).assign(k=2 + np.arange(500) % 30)
    for keys, serial, is_in_time in [
        ({"cluster": "k"}, "auto", True),
        ({"count": "k"}, "auto", True),
        ({"count": "k"}, True, True),
        ({"weight": "k"}, "auto", False),
        ({"id": "k"}, False, False),
        ({"cluster": "k"}, False, False),
    ]:
        subject = read_subject(dated, LOSSES | keys, None, Timing(serial))
        assert subject.dependence.serial == is_in_time


def test_a_series_too_short_for_its_drift_gets_no_level_of_confidence():
    differences = cases.drift(np.random.default_rng(0), 4000, 0.97)
    short, long = (cases.series(differences[:dates])[0] for dates in (60, 4000))
    result = mixjax.analyze(short, time="day", **LOSSES)
    assert "drift too slowly" in words(result)
    assert "95%" not in result._repr_html_()
    with pytest.warns(RuntimeWarning, match="drift too slowly"):
        mixjax.compare(mixjax.read_table(short, time="day", **LOSSES))
    said = words(mixjax.analyze(long, time="day", **LOSSES))
    assert ("With 95% confidence" in said, "too slowly" in said) == (True, False)


def test_hourly_losses():
    result = mixjax.analyze(INPUTS / "hourly_losses.csv", time="time", **LOSSES)
    assert [p.plausible for p in result.predictors] == [True, True]
    assert result.to_frame().stderr.max() == pytest.approx(0.15, abs=0.03)
