"""A table whose rows are a sample, checked for the functions that draw inferences from it."""

from typing import NamedTuple

import numpy as np

from mixjax._engine import checks
from mixjax._engine.call import prepare_call
from mixjax._engine.compiling import kernel
from mixjax._engine.inputs import Losses, LossInput, unpack
from mixjax._engine.types import Numbers
from mixjax._kernels.excess import find_best

_find_best = kernel(find_best)


class Observed(NamedTuple):
    table: np.ndarray
    counts: np.ndarray
    """As floats."""
    contents: LossInput


def read_sample(losses: Losses, counts: Numbers | None, most_predictors: int = 2**31) -> Observed:
    """The table on the host, with how often each row was observed."""
    if isinstance(stored := unpack(losses).losses, np.ndarray):
        checks.require_size(*stored.shape)
    with prepare_call(losses) as call:
        counts = call.contents.counts_or(counts)
        checks.count("the number of predictors", call.source.shape[1], 1, most_predictors)
        table = np.asarray(call.matrix())
    checks.require_losses(table)
    counts = np.ones(len(table)) if counts is None else checks.real_array("counts", counts)
    counts = np.asarray(counts, float)
    checks.require_length("counts", counts, len(table), "outcome")
    checks.require_masses("counts", counts)
    remedy = "Counts are whole numbers of observations. Fractional weights are not a sample."
    checks.require("counts", counts, counts == np.round(counts), remedy)
    return Observed(table, counts, call.contents)


def observed_best(table: np.ndarray, counts: np.ndarray) -> int:
    """The empirical risk minimiser."""
    with prepare_call(table) as call:
        return int(call.run(_find_best, call.masses("counts", counts), reference=None))
