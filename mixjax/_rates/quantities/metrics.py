"""The mean of each metric over the replicates."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from mixjax._montecarlo.statistics import mean_if_defined
from mixjax._rates.rows import MetricRow, RateRow

if TYPE_CHECKING:
    from mixjax._montecarlo.metering import Reading


def metric_row(worst: RateRow, name: str, label: str, reading: Reading) -> MetricRow:
    """On the samples of the row ``worst``. An error in the risk of f* is common to all of them."""
    mean, stderr = mean_if_defined(reading.value)
    return {
        "family": worst["family"],
        "estimator": worst["estimator"],
        "n": worst["n"],
        "log_size": worst["log_size"],
        "member": worst["member"],
        "metric": name,
        "label": label,
        "mean": mean,
        "stderr": math.hypot(stderr, reading.shift.mean()),
        "replicates": len(reading.value),
    }
