"""Paired differences between estimators, and the replicates' values that are kept to add more."""

import base64
import itertools
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from mixjax._rates.rows import DifferenceRow, PointRows, RateRow
from mixjax._rates.statistics import estimate

Values: TypeAlias = dict[tuple[str, int], np.ndarray]
"""By estimator and member, each replicate's excess risk."""

MOST_KEPT = 20_000
"""With more replicates, an estimator is simulated again when a new one is paired with it."""


def missing_pairs(rows: PointRows, names: Sequence[str]) -> list[tuple[str, str]]:
    known = {(row["estimator"], row["other"]) for row in rows.differences}
    return [pair for pair in itertools.combinations(names, 2) if pair not in known]


def difference_row(worst: RateRow, other: str, values: Values) -> DifferenceRow:
    """On the member of the row ``worst``. Two infinite risks count as equal."""
    own, theirs = (values[name, worst["member"]] for name in (worst["estimator"], other))
    gaps = np.subtract(own, theirs, out=np.zeros(len(own)), where=own != theirs)
    is_defined = not (gaps.max() == np.inf and gaps.min() == -np.inf)
    difference, stderr = estimate(gaps, "mean") if is_defined else (None, np.inf)
    return {
        "family": worst["family"],
        "n": worst["n"],
        "log_size": worst["log_size"],
        "member": worst["member"],
        "estimator": worst["estimator"],
        "other": other,
        "difference": difference,
        "stderr": stderr,
        "replicates": len(gaps),
    }


def encoded(values: Values) -> dict[str, dict[int, str]]:
    texts: dict[str, dict[int, str]] = {}
    for (name, member), excess in values.items():
        if len(excess) <= MOST_KEPT:
            texts.setdefault(name, {})[member] = base64.b64encode(
                excess.astype("<f8").data
            ).decode()
    return texts


def decoded(texts: dict[str, dict[int, str]]) -> Values:
    return {
        (name, member): np.frombuffer(base64.b64decode(text, validate=True), "<f8")
        for name, by_member in texts.items()
        for member, text in by_member.items()
    }
