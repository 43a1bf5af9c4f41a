"""Columns that say when each row happened."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixjax._tables import vocabulary as names
from mixjax._tables.entries import is_whole

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_LIKE_A_DATE = re.compile(
    rf"[12]\d{{3}}(-?q[1-4]$|[-/][01]\d$|[-/.]\d+[-/.]\d)|\d+[-/.]\d+[-/.]\d\d|(.*\W)?{_MONTH}\W.*\d\d",
    re.I,
)


def keeps_time(values: np.ndarray) -> bool:
    """Whether numbers step as a clock does: evenly, and in order or equally often."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 3 or not is_whole(values):
        return False
    is_even = np.mean(np.diff(distinct) == np.median(np.diff(distinct))) >= 0.75
    is_balanced = len(distinct) >= 8 and counts.min() == counts.max()
    return bool(is_even and (is_balanced or np.mean(np.diff(values) >= 0) >= 0.9))


def _instants(labels: Sequence[str]) -> np.ndarray | None:
    """As numbers, if pandas can read them all. 01/02/24 gets the reading that leaves the smallest gaps."""
    for form in ("ISO8601", "mixed"):
        readings = []
        for day_first in (False, True) if form == "mixed" else (False,):
            with warnings.catch_warnings(action="ignore"):
                found = pd.to_datetime(
                    labels, format=form, dayfirst=day_first, errors="coerce", utc=True
                )
            if not found.isna().any():
                readings.append(found.as_unit("us").asi8)
        if readings:
            return min(readings, key=lambda instants: np.sum(np.diff(np.sort(instants)) ** 2.0))
    return None


def could_be_times(name: str, labels: Sequence[str]) -> bool:
    """For distinct labels: whether they read as dates, or the name says so and they hold digits."""
    if names.TIME.plain.match(name):
        return 2 * sum(bool(re.search(r"\d", label)) for label in labels[:50]) > len(labels[:50])
    return bool(_LIKE_A_DATE.match(labels[0])) and _instants(labels[:50]) is not None


def steps_in_time(labels: pd.Series) -> tuple[np.ndarray, bool]:
    """Each row's rank in time, and whether that was read. If not, it is the order of first appearance."""
    codes, distinct = pd.factorize(labels)
    instants = np.asarray(pd.to_numeric(distinct, errors="coerce"), float)
    read = _instants(distinct) if np.isnan(instants).any() else instants
    if read is None:
        return codes, False
    return np.unique(read, return_inverse=True)[1][codes], True
