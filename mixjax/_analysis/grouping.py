"""Refusing a verdict that rests on the independence of examples which clearly belong together."""

import numpy as np

from mixjax._analysis.subject import AnalysisSettings, Subject
from mixjax._comparison.compare import MAX_PREDICTORS, Comparison, compare_checked
from mixjax._comparison.dependence import Dependence
from mixjax._comparison.sample import observed_best
from mixjax._comparison.serial import is_autocorrelated
from mixjax._errors import InputError, quoted
from mixjax._tables.keys import key_text

_RIVALS = 8
_SHUFFLES, _LEVEL = 999, 0.005
"""With the 0.004 of ``is_autocorrelated``, under 1% of tables with shuffled labels are refused."""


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


def _centred_differences(
    subject: Subject, compared: Comparison, ruled_out: np.ndarray
) -> np.ndarray:
    """``[rival, row]`` in standard errors, for the rivals that were ruled out most narrowly."""
    table, counts = np.asarray(subject.losses), subject.row_masses
    clearness = compared.difference[ruled_out] / compared.stderr[ruled_out]
    rivals = ruled_out[np.argsort(clearness, kind="stable")[:_RIVALS]]
    seen = np.where(counts > 0, table[:, [compared.best, *rivals]].T, 0)
    centred = (seen[1:] - seen[0] - compared.difference[rivals, None]) * counts
    return centred / compared.stderr[rivals, None]


def require_declared_dependence(subject: Subject, settings: AnalysisSettings) -> None:
    """Refuse if taking an id as the cluster, or as the time, would clearly change who could be best."""
    if not (subject.shared_ids or subject.dated_ids) or len(subject.names) > MAX_PREDICTORS:
        return
    table, counts = np.asarray(subject.losses), subject.row_masses
    best = observed_best(table, counts)

    def compared_with(dependence: Dependence) -> Comparison:
        return compare_checked(
            table, counts, best, dependence, settings.alpha, settings.seed
        ).comparison

    compared = compared_with(subject.dependence)
    if not len(ruled_out := np.flatnonzero(~compared.plausible & np.isfinite(compared.difference))):
        return

    def restored_by(dependence: Dependence) -> str:
        restored = ruled_out[compared_with(dependence).plausible[ruled_out]]
        return quoted(subject.names[k] for k in restored)

    for name, steps in subject.dated_ids.items():
        sums = np.zeros((steps.max() + 1, table.shape[1]))
        np.add.at(sums, steps, table)
        if is_autocorrelated(sums) and (restored := restored_by(Dependence(steps, serial=True))):
            raise InputError(
                f"The id {name!r} reads as dates, and neighbouring ones are clearly alike. "
                f"Allowing for that, {restored} could be best too. Move it to "
                f"table.time={key_text(name)}, or set serial=false."
            )
    centred = _centred_differences(subject, compared, ruled_out)
    for name, codes in subject.shared_ids.items():
        restored = restored_by(Dependence(codes))
        if restored and _rows_are_alike(centred, codes, _LEVEL / len(subject.shared_ids)):
            raise InputError(
                f"Examples with one value of {name!r} are clearly alike. Counted as "
                f"{codes.max() + 1:,} groups, they leave {restored} in the running too. Set "
                f"table.cluster={key_text(name)} for a verdict that holds for new groups, or "
                "table.cluster=false if only these groups matter."
            )
