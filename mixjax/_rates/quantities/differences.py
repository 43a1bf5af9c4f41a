"""Paired differences between estimators, and the replicates' values that are kept to add more."""

import base64
import itertools
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from mixjax._montecarlo.statistics import mean_if_defined
from mixjax._rates.rows import EXCESS, DifferenceRow, PointRows, RateRow

Values: TypeAlias = dict[tuple[str, int], dict[str, np.ndarray]]
"""By estimator and member, and then by quantity, each replicate's value."""

MOST_KEPT = 20_000
"""With more replicates, an estimator is simulated again when a new one is paired with it."""


def missing_pairs(
    rows: PointRows, names: Sequence[str], metrics: Iterable[str]
) -> list[tuple[str, str, str]]:
    """Each is an estimator, another one, and a quantity."""
    known = {(row["estimator"], row["other"], row["metric"]) for row in rows.differences}
    return [wanted for wanted in every_pair(names, metrics) if wanted not in known]


def every_pair(names: Sequence[str], metrics: Iterable[str]) -> list[tuple[str, str, str]]:
    pairs = list(itertools.combinations(names, 2))
    return [(name, other, metric) for metric in (EXCESS, *metrics) for name, other in pairs]


def difference_row(worst: RateRow, other: str, metric: str, values: Values) -> DifferenceRow:
    """On the member of the row ``worst``. Two infinite values count as equal."""
    own, theirs = (values[name, worst["member"]][metric] for name in (worst["estimator"], other))
    gaps = np.subtract(own, theirs, out=np.zeros(len(own)), where=own != theirs)
    difference, stderr = mean_if_defined(gaps)
    return {
        "family": worst["family"],
        "n": worst["n"],
        "log_size": worst["log_size"],
        "member": worst["member"],
        "estimator": worst["estimator"],
        "other": other,
        "metric": metric,
        "difference": difference,
        "stderr": stderr,
        "replicates": len(gaps),
    }


def encoded(values: Values) -> dict[str, dict[int, dict[str, str]]]:
    texts: dict[str, dict[int, dict[str, str]]] = {}
    for (name, member), by_quantity in values.items():
        if len(by_quantity[EXCESS]) <= MOST_KEPT:
            texts.setdefault(name, {})[member] = {
                key: base64.b64encode(own.astype("<f8").data).decode()
                for key, own in by_quantity.items()
            }
    return texts


def decoded(texts: dict[str, dict[int, dict[str, str]]]) -> Values:
    return {
        (name, member): {
            key: np.frombuffer(base64.b64decode(text, validate=True), "<f8")
            for key, text in own.items()
        }
        for name, by_member in texts.items()
        for member, own in by_member.items()
    }
