"""Whether an estimator's own search or sampler has settled, judged from its ``info`` on all replicates."""

import math

import numpy as np
from scipy.special import stdtrit

from mixjax._rates.simulate import Replicates

# For the names in an estimator's info that raise an alarm: the value that does, and what it means.
ALARMS = {
    "converged": (False, "it did not converge in {:,} replicates"),
    "collapsed": (True, "its particles collapsed in {:,} replicates; raise particles or steps"),
}

_MOST_UNSETTLED = 0.1
_MOST_DRIFT, _FALSE_ALARM = 0.03, 0.0005
_SAMPLER = "sampler has not settled: {}. Raise its particles or steps"
_SEARCH = (
    "search has not settled: it did not converge in {:,} replicates. Raise n, or give the problem a prior "
    "with bounded support, so that a minimum exists"
)


def raised(found: Replicates, alarm: str) -> np.ndarray:
    """For each replicate."""
    if alarm not in found.info:
        return np.zeros(len(found.excess), bool)
    return (found.info[alarm] != 0) == ALARMS[alarm][0]


def _matters(excess: np.ndarray, is_unsettled: np.ndarray) -> bool:
    """If they are many, or move the mean by over a standard error."""
    if not is_unsettled.any() or is_unsettled.mean() > _MOST_UNSETTLED:
        return bool(is_unsettled.any())
    rest = excess[~is_unsettled]
    with np.errstate(invalid="ignore"):
        return bool(abs(excess.mean() - rest.mean()) > rest.std() / math.sqrt(len(rest)))


def _misses_best(found: Replicates, scale: float, dim: int) -> np.ndarray:
    """Where f* has a far higher density than the draws. At a regular mode, that lead is about dim / 2."""
    with np.errstate(invalid="ignore"):
        lead = scale * found.info["training_excess"] + found.info["prior_lead_of_best"]
    return lead > dim + 6 * math.sqrt(dim) + 10


def _drifts(drift: np.ndarray, variance: np.ndarray) -> bool:
    """A drift that no one replicate shows may be clear in all together.

    The variance of the log-likelihood is about the learning coefficient, and so says what is large.
    """
    reach = -stdtrit(len(drift) - 1, _FALSE_ALARM) * drift.std(ddof=1) / math.sqrt(len(drift))
    return bool(abs(drift.mean()) > max(reach, _MOST_DRIFT * max(variance.mean(), 0.5)))


def doubt_about_the_estimator(found: Replicates, scale: float, dim: int | None) -> str | None:
    """``scale`` is n times the learning rate."""
    is_unsettled = raised(found, "converged") | raised(found, "collapsed")
    is_sampler = "collapsed" in found.info or "r_hat" in found.info
    if _matters(found.excess, is_unsettled):
        count = int(is_unsettled.sum())
        return (
            _SAMPLER.format(f"it failed its checks in {count:,} replicates")
            if is_sampler
            else _SEARCH.format(count)
        )
    if (
        dim
        and "prior_lead_of_best" in found.info
        and _matters(found.excess, misses := _misses_best(found, scale, dim))
    ):
        return _SAMPLER.format(f"it missed the mode at f* in {misses.sum():,} replicates")
    if "loss_variance" in found.info and _drifts(found.info["drift"], found.info["loss_variance"]):
        return _SAMPLER.format("its later draws have another loss than its earlier ones")
    return None
