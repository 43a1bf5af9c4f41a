"""Would a label that nothing has used change who could be best, if its rows belong together?"""

import numpy as np

from mixjax._analysis.subject import AnalysisSettings, Subject
from mixjax._comparison.compare import Comparison, compare_checked
from mixjax._comparison.differences import Dependence
from mixjax._records.analysis import Grouping

_RIVALS = 8
_SHUFFLES, _LEVEL = 999, 0.008


def _rows_are_alike(centred: np.ndarray, codes: np.ndarray, level: float) -> bool:
    """A permutation test of whether the groups' sums vary more than those of random groups would."""

    def variation(groups: np.ndarray) -> float:
        return sum(float(np.sum(np.bincount(groups, column) ** 2)) for column in centred)

    observed, rng, as_large = variation(codes), np.random.default_rng(0), 0
    for _ in range(_SHUFFLES):
        as_large += variation(rng.permutation(codes)) >= observed * (1 - 1e-12)
        if as_large + 1 > level * (_SHUFFLES + 1):
            return False
    return True


def grouping_of(
    subject: Subject, compared: Comparison, settings: AnalysisSettings
) -> Grouping | None:
    """The first such label. With shuffled labels, at most 0.8% of tables have one."""
    ruled_out = np.flatnonzero(~compared.plausible & np.isfinite(compared.difference))
    if not subject.groups or not len(ruled_out):
        return None
    table, counts, best = np.asarray(subject.losses), subject.row_masses, int(compared.best)
    clearness = compared.difference[ruled_out] / compared.stderr[ruled_out]
    rivals = ruled_out[np.argsort(clearness, kind="stable")[:_RIVALS]]
    seen = np.where(counts > 0, table[:, [best, *rivals]].T, 0)
    centred = (seen[1:] - seen[0] - compared.difference[rivals, None]) * counts
    centred /= compared.stderr[rivals, None]
    for column, codes in subject.groups.items():
        if _rows_are_alike(centred, codes, _LEVEL / len(subject.groups)):
            grouped = compare_checked(
                table, counts, best, Dependence(codes), settings.alpha, settings.seed
            )
            if len(restored := np.flatnonzero(grouped.plausible & ~compared.plausible)):
                return Grouping(column, int(codes.max()) + 1, [subject.names[k] for k in restored])
    return None
