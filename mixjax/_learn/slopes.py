"""The slope of a rate curve on log-log axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_Z95 = 1.959963984540054


def abscissa(rows: Sequence[dict[str, Any]], axis: str) -> np.ndarray:
    """The values of ``n``, ``log_size`` or ``n/log_size``."""
    n, log_size = (np.array([row[key] for row in rows], float) for key in ("n", "log_size"))
    return n / log_size if axis == "n/log_size" else {"n": n, "log_size": log_size}[axis]


def fit_slope(rows: Sequence[dict[str, Any]], axis: str) -> dict[str, float]:
    """Least squares, with a 95% interval for the Monte Carlo error of independent points."""
    x = np.log(abscissa(rows, axis))
    excess, stderr = (np.array([row[key] for row in rows]) for key in ("excess", "stderr"))
    lever = (x - x.mean()) / np.sum((x - x.mean()) ** 2)
    slope = float(np.sum(lever * np.log(excess)))
    width = _Z95 * float(np.sqrt(np.sum((lever * stderr / excess) ** 2)))
    return {"slope": slope, "low": slope - width, "high": slope + width}
