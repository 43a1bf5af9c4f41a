"""Rows and columns that hold numbers but are not data: totals, means and running ids."""

import re
from collections.abc import Iterable

import numpy as np

from mixjax._errors import InputError
from mixjax._tables.entries import SUMMARY

_AMBIGUOUS = re.compile(r"(s\.?d|s\.?e|sem|var|min|max|minimum|maximum)\W*", re.I)
"""These may be a state, a country or a person."""
_COMPARED = 16
_ROLE_NAMES = {
    "table.weight": re.compile(r"(sample[ _])?weights?", re.I),
    "table.count": re.compile(r"counts?|freq(uency)?", re.I),
    "table.target": re.compile(r"target|label|y_true|y_test|truth|observed|actual", re.I),
    "table.cluster": re.compile(r"cluster|group|fold|seed|subject", re.I),
}


def likely_role(name: str) -> str | None:
    """The key that a column of this name most likely belongs under."""
    return next((key for key, names in _ROLE_NAMES.items() if names.fullmatch(name)), None)


def is_whole(values: np.ndarray) -> bool:
    return bool(np.all(np.isfinite(values) & (values == np.round(values))))


def is_running(values: np.ndarray) -> bool:
    """Whether a column counts the rows: in steps of 1 or, if long, in any order or stride or with gaps."""
    if len(values) < 4 or not is_whole(values[:4]) or not is_whole(values):
        return False
    steps = np.diff(values)
    if len(values) >= 12 and np.all(steps > 0) and np.median(steps) == 1:
        return True
    if len(values) >= 12 and steps[0] > 0 and np.all(steps == steps[0]):
        return True
    return bool(np.all((np.diff(np.sort(values)) if len(values) >= 12 else steps) == 1))


def _rounding(row: np.ndarray) -> np.ndarray:
    places = next((k for k in range(9) if np.array_equal(np.round(row, k), row)), 9)
    return (0.51 * 10.0**-places if places >= 2 else 0) + 1e-6 * np.abs(row)


def _describes(row: np.ndarray, others: np.ndarray, extremes: bool) -> str | None:
    """Which measure of spread ``row`` is of ``others``. An example may well be an extreme."""
    if len(others) < 3 or not np.isfinite(row).all() or (is_whole(row) and not extremes):
        return None
    row, others = row[:_COMPARED], others[:, :_COMPARED]
    with np.errstate(invalid="ignore", over="ignore"):
        variances = [others.var(axis=0, ddof=ddof, dtype=float) for ddof in (0, 1)]
        measures: dict[str, Iterable[np.ndarray]] = {
            "standard deviation": np.sqrt(variances),
            "variance": variances,
            "standard error": np.sqrt(np.divide(variances, len(others))),
            "extreme": [others.min(axis=0), others.max(axis=0)] if extremes else [],
        }
        tolerance = _rounding(row)
        if not extremes and np.any(np.abs(row) < 20 * tolerance):  # too few digits to tell
            return None
        for name, candidates in measures.items():
            if any(np.all(np.abs(value - row) <= tolerance) for value in candidates):
                return name
    return None


def summarises(row: np.ndarray, others: np.ndarray) -> str | None:
    """Which of "sum" and "mean" ``row`` is of ``others``, to the decimals it was written with."""
    if len(others) < 2 or not np.isfinite(row).all():
        return None
    tolerance = _rounding(row)
    with np.errstate(invalid="ignore"):
        total = others.sum(axis=0, dtype=float)
        # Equal rows, or rows of zeros, would match by accident.
        if np.any(others[:1000] != others[0]) and np.all(
            np.abs(total / len(others) - row) <= tolerance
        ):
            return "mean" if np.any(np.ptp(others[:1000], axis=0) > 20 * tolerance) else None
        if np.all(np.abs(total - row) <= tolerance) and np.any(np.abs(row) > np.abs(others).max(0)):
            return "sum"
    return None


def refuse_totals(values: np.ndarray, labels: list[np.ndarray], row_numbers: np.ndarray) -> None:
    """Raise for a row that is labelled as a summary, or a last row that adds up like one."""
    last = len(values) - 1
    for column in labels:
        for row in [k for k, label in enumerate(column) if SUMMARY.fullmatch(label)][:20]:
            at_edge = row >= last - 2 or row == 0
            unique = np.count_nonzero(column == column[row]) == 1
            if unique and (at_edge or summarises(values[row], np.delete(values, row, axis=0))):
                raise InputError(
                    f"Row {row_numbers[row]} is labelled {column[row]!r}, so it looks like a totals "
                    "or summary row. Delete it or, if it is an example, rename it."
                )
    named = any(_AMBIGUOUS.fullmatch(column[last]) for column in labels)
    kind = last >= 3 and values.shape[1] > 1 and summarises(values[last], values[:last])
    if not kind and (named or values.shape[1] > 2):
        kind = _describes(values[last], values[:last], extremes=named and values.shape[1] > 2)
    # A few rows of small whole numbers add up by chance too often.
    if kind and (last >= 8 or not is_whole(values) or np.abs(values[last]).max() > 3):
        raise InputError(
            f"Row {row_numbers[last]} is the {kind} of the rows above, so it looks like a totals "
            "or summary row. Delete it or, if it is an example, move it up."
        )
