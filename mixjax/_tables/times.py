"""Columns that say when each row happened."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixjax._tables import vocabulary as names
from mixjax._tables.entries import is_whole
from mixjax._tables.frame import Column, Frame, Role

_LONG_CLOCK = 8
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_LIKE_A_DATE = re.compile(
    rf"[12]\d{{3}}(-?q[1-4]$|[-/][01]\d$|[-/.]\d+[-/.]\d)|\d+[-/.]\d+[-/.]\d\d|(.*\W)?{_MONTH}\W.*\d\d",
    re.I,
)


def _keeps_time(values: np.ndarray) -> bool:
    """Whether numbers step as a clock does: evenly, and in order or equally often."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 3 or not is_whole(values):
        return False
    is_even = np.mean(np.diff(distinct) == np.median(np.diff(distinct))) >= 0.75
    is_balanced = len(distinct) >= 8 and counts.min() == counts.max()
    return bool(is_even and (is_balanced or np.mean(np.diff(values) >= 0) >= 0.9))


def _mark_time(column: Column, low: float, high: float) -> None:
    """For numbers that are named like times, in a table whose other numbers lie in this range."""
    name, values = column.name, column.values
    stands_apart = not low <= np.median(values) <= high
    are_dates = names.DATE.match(name) and values.min() >= 10_000
    are_years = name.lower() == "year" and is_whole(values) and values.min() > 1000
    if stands_apart or names.TIME.plain.match(name):
        if are_dates or _keeps_time(values) or (are_years and stands_apart):
            column.role = Role("time")
    elif _keeps_time(values) and len(column.distinct) >= _LONG_CLOCK:  # last_week may be a model
        column.role = Role("time", "dates", "time")


def mark_numbered_times(columns: list[Column], targets: list[Column]) -> None:
    """Finds those of some numeric columns that say when each row happened."""
    named = [column for column in columns if names.TIME.suggestive.match(column.name)]
    if not named:
        return
    rest = [c for c in columns if c not in named and not names.ID.plain.match(c.name)]
    others = np.array([column.values for column in [*rest, *targets]])
    others = others[np.isfinite(others)]
    low, high = others.min(initial=np.inf), others.max(initial=-np.inf)
    for column in named:
        _mark_time(column, low, high)
    if any(column.name.lower() == "year" and column.role.kind == "time" for column in named):
        for column in named:
            if column.name.lower() in names.CALENDAR and is_whole(column.values):
                column.role = Role("time")


def _instants(labels: Sequence[str]) -> np.ndarray | None:
    """As numbers, if pandas can read them all. 01/02/24 gets the reading that leaves the smallest gaps."""
    readings = []
    for form, day_first in (("ISO8601", False), ("mixed", False), ("mixed", True)):
        with warnings.catch_warnings(action="ignore"):
            found = pd.to_datetime(labels, "coerce", dayfirst=day_first, utc=True, format=form)
        if not found.isna().any():
            readings.append(found.as_unit("us").asi8)
            if form == "ISO8601":
                break
    return min(readings, key=lambda times: np.sum(np.diff(np.sort(times)) ** 2.0), default=None)


def could_be_times(column: Column) -> bool:
    """Whether its labels read as dates, or its name says so and most of them hold digits."""
    labels = column.distinct[:50]
    if names.TIME.suggestive.match(column.name):
        return 2 * sum(bool(re.search(r"\d", label)) for label in labels) > len(labels)
    return bool(_LIKE_A_DATE.match(labels[0])) and _instants(labels) is not None


def _coarser_parts(frame: Frame, column: Column) -> list[Column]:
    """The columns that a part of the calendar needs for its order, as a month needs its year."""
    parts = {c.name.lower(): c for c in frame.labels if is_whole(c.values)}
    if column.name.lower() not in names.CALENDAR or "year" not in parts:
        return []
    coarser = names.CALENDAR[: names.CALENDAR.index(column.name.lower())]
    return [parts[unit] for unit in coarser if unit in parts]


def read_times(frame: Frame) -> dict[str, np.ndarray]:
    """For ``table.time``, or else each column of dates: each row's rank in time."""
    options, ranks = frame.options, {}
    unsure = [c for c in frame.labels if c is frame.index or c.name == options.cluster]
    dates = frame.having("time") + list(filter(could_be_times, unsure))
    for column in [frame[options.time]] if options.time else dates:
        codes, distinct = pd.factorize(column.labels() if options.time else column.text)
        numbers = np.asarray(pd.to_numeric(distinct, errors="coerce"), float)
        instants = _instants(distinct) if np.isnan(numbers).any() else numbers
        if instants is None:
            assumed = "so they are taken to rise as they first appear"
            frame.notes.append(f"The dates in {column.name!r} cannot be read, {assumed}.")
            instants = np.arange(len(distinct))
        rank = np.unique(instants, return_inverse=True)[1][codes]
        if coarser := _coarser_parts(frame, column):
            parts = [*(part.values for part in coarser), rank]
            rank = np.unique(parts, axis=1, return_inverse=True)[1].ravel()
        ranks[column.name] = rank
    return ranks
