"""What a reader sees in a drawn figure."""

import io

import matplotlib.image
import numpy as np
import pytest

from mixjax._report.document import Figure, Panel, Series
from mixjax._report.figures import render


def curve_height(y, log):
    """The share of the picture's rows that the blue curve reaches."""
    panel = Panel("n", "eta", [Series([1, 10, 100], y, "", "line", 0)], log=log)
    pixels = matplotlib.image.imread(io.BytesIO(render(Figure("f", "", [panel]))["png"]))
    return (pixels[..., 2] - pixels[..., 0] > 0.5).any(axis=1).mean()


@pytest.mark.parametrize("log", ["", "xy"])
def test_rounding_noise_is_drawn_flat_and_a_trend_is_not(log):
    assert 0 < curve_height(0.25 + 1e-11 * np.array([1, -2, 3]), log) < 0.02
    assert curve_height([0.25, 0.1, 0.02], log) > 0.6
