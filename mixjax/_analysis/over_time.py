"""What the order of the rows adds to an analysis: the evidence as it grew, and a leader that has faded."""

import numpy as np

from mixjax._analysis.result import Drift, Monitoring
from mixjax._analysis.subject import Subject
from mixjax._comparison.anytime import Monitor
from mixjax._comparison.compare import compare_checked

_PLOTTED, _LOOKS = 8, 200
_RECENT_SHARES, _FEWEST_DATES, _LEVEL = (1 / 4, 1 / 10), 20, 0.03


def monitoring_of(monitor: Monitor, subject: Subject) -> Monitoring:
    names = subject.names
    horizon = monitor.arrival.horizon
    looks, evidence = np.empty(0, int), {}
    if not monitor.is_waiting and monitor.size > 1:
        looks = np.unique(np.linspace(1, monitor.count, _LOOKS).round().astype(int))
        evidence = {
            names[monitor.columns[k]]: (monitor.log_evidence(k, looks) / np.log(10)).tolist()
            for k in monitor.leaders[:_PLOTTED]
        }
    return Monitoring(
        horizon=horizon,
        has_range=True,
        waits_for=horizon if monitor.is_waiting else None,
        is_autocorrelated=bool(monitor.is_autocorrelated),
        looks=(horizon * looks).tolist(),
        evidence=evidence,
        has_unequal_dates=subject.dependence.row_weights is not None,
    )


def drift_of(subject: Subject, best: int, seed: int) -> Drift | None:
    """Whether the latest dates alone rule the leader out. On a stationary table, under 3% do."""
    codes, table = subject.dependence.codes, np.asarray(subject.losses)
    if codes is None or not subject.dependence.serial:
        return None
    for share in _RECENT_SHARES:
        if (dates := int(share * (codes.max() + 1))) < _FEWEST_DATES:
            break
        is_recent = codes > codes.max() - dates
        recent, counts = table[is_recent], subject.row_masses[is_recent]
        if not counts.any():
            break
        leader = int(np.argmin(counts[counts > 0] @ recent[counts > 0]))
        if leader != best:
            level, dependence = _LEVEL / len(_RECENT_SHARES), subject.dependence.of_rows(is_recent)
            compared = compare_checked(recent, counts, leader, dependence, level, seed).comparison
            if not compared.plausible[best]:
                return Drift(subject.names[leader], dates)
    return None
