"""Refusing a verdict that rests on the independence of examples which clearly belong together."""

import numpy as np

from mixjax._analysis.subject import AnalysisSettings, Subject
from mixjax._comparison.compare import MAX_PREDICTORS, compare_checked
from mixjax._comparison.dependence import Dependence
from mixjax._comparison.differences import Differences
from mixjax._errors import InputError
from mixjax._tables.keys import key_text

_RIVALS = 8
_SHUFFLES, _LEVEL = 999, 0.005
_WIDER = 1.1
"""A standard error that is too small by this factor turns an error rate of 4.5% into 6%."""


def _rows_are_alike(centred: np.ndarray, codes: np.ndarray, level: float) -> bool:
    """A permutation test of whether the groups' sums vary more than those of random groups would."""

    def variation(groups: np.ndarray) -> float:
        return sum(float(np.sum(np.bincount(groups, column) ** 2)) for column in centred)

    observed, rng, as_large = variation(codes), np.random.default_rng(0), 0
    shuffles = max(_SHUFFLES, int(1 / level))
    for _ in range(shuffles):
        as_large += variation(rng.permutation(codes)) >= observed * (1 - 1e-12)
        if as_large + 1 > level * (shuffles + 1):
            return False
    return True


def _restores_a_predictor(
    subject: Subject, grouped: Dependence, best: int, settings: AnalysisSettings
) -> bool:
    table, counts = np.asarray(subject.losses), subject.row_masses
    before, after = (
        compare_checked(table, counts, best, dependence, settings.alpha, settings.seed).comparison
        for dependence in (subject.dependence, grouped)
    )
    return bool(np.any(after.plausible & ~before.plausible))


def require_declared_dependence(subject: Subject, settings: AnalysisSettings) -> None:
    """Refuse if an id's examples are clearly alike, and taking it as the cluster would widen the intervals.

    In a table with times, the intervals hold as they are for the future of these same groups. There it
    is refused only if new groups could have another winner.
    """
    if not (subject.is_sample and subject.shared_ids) or len(subject.names) > MAX_PREDICTORS:
        return
    table, counts, dependence = np.asarray(subject.losses), subject.row_masses, subject.dependence
    if dependence.doubt or (dependence.arrival and subject.has_times):
        return
    seen = counts > 0
    risks = counts[seen] @ (table if seen.all() else table[seen])
    leaders = np.argsort(risks, kind="stable")[: min(_RIVALS + 1, np.isfinite(risks).sum())]
    if len(leaders) < 2:
        return
    close = np.where(seen[:, None], table[:, leaders], 0)
    pairs = Differences(close, counts, dependence, 0)
    rivals, stderr = pairs.columns[1:], pairs.stderr(0)[1:]
    centred = ((close[:, rivals] - close[:, :1] - pairs.mean[rivals]) / stderr).T * counts
    for name, codes in subject.shared_ids.items():
        grouped = Dependence(codes)
        widening = np.max(Differences(close, counts, grouped, 0).stderr(0)[1:] / stderr, initial=0)
        if (
            widening > _WIDER
            and (
                not subject.has_times
                or _restores_a_predictor(subject, grouped, leaders[0], settings)
            )
            and _rows_are_alike(centred, codes, _LEVEL / len(subject.shared_ids))
        ):
            raise InputError(
                f"Examples with one value of {name!r} are clearly alike. Counted as "
                f"{codes.max() + 1:,} groups, they give standard errors up to {widening:.1f} times as large. "
                f"Set table.cluster={key_text(name)} for a verdict that holds for new groups, or "
                "table.cluster=false if only these groups matter."
            )
