"""A table whose rows are a sample, checked for the functions that draw inferences from it."""

from typing import Any

import jax
import numpy as np

from mixjax._core import checks
from mixjax._core.call import enter
from mixjax._core.excess import locate
from mixjax._core.grid import Grid

_locate = jax.jit(locate)


def read_sample(losses: Any, counts: Any, alpha: Any) -> tuple[np.ndarray, np.ndarray]:
    """The table on the host, and each row's count as a float."""
    if isinstance(losses, Grid):
        with enter(losses) as call:
            losses = np.asarray(call.source.map_blocks(lambda block: block))
    table = checks.real_array("losses", losses)
    checks.require_matrix(table)
    table = np.asarray(table)
    checks.require_losses(table)
    checks.between("alpha", alpha, 1e-12, 0.5, closed=True)
    counts = np.ones(len(table)) if counts is None else checks.real_array("counts", counts)
    counts = np.asarray(counts, float)
    checks.require_length("counts", counts, len(table), "outcome")
    checks.require_masses("counts", counts)
    remedy = "Counts are whole numbers of observations. Fractional weights are not a sample."
    checks.require("counts", counts, counts == np.round(counts), remedy)
    return table, counts


def observed_best(table: np.ndarray, counts: np.ndarray) -> int:
    """The empirical risk minimiser."""
    with enter(table) as call:
        return int(call.run(_locate, call.masses("counts", counts), reference=None))
