"""Rows and columns that only summarise the others."""

import numpy as np

from mixjax._errors import InputError
from mixjax._tables import vocabulary as names
from mixjax._tables.entries import is_whole
from mixjax._tables.frame import Frame

COMPARED = 16


def statistic_of(line: np.ndarray, others: np.ndarray, extremes: bool = False) -> str | None:
    """Which statistic ``line`` is of ``others``, to the decimals that it was written with."""
    line, others = line[:COMPARED], others[:, :COMPARED]
    if len(others) < 2 or not np.isfinite(line).all() or not np.isfinite(others).all():
        return None
    places = next((k for k in range(9) if np.array_equal(np.round(line, k), line)), 9)
    tolerance = (0.51 * 10.0**-places if places >= 2 else 0) + 1e-6 * np.abs(line)
    candidates = []
    # Each condition rules out a match by accident, as among equal rows or with too few digits.
    if np.any(np.ptp(others, axis=0) > 20 * tolerance):
        candidates.append(("mean", others.mean(axis=0)))
    if np.any(np.abs(line) > np.abs(others).max(axis=0)):
        candidates.append(("sum", others.sum(axis=0)))
    if len(others) > 2 and len(line) > 2 and not is_whole(line) and np.all(line > 20 * tolerance):
        for ddof in (0, 1):
            spread = others.std(axis=0, ddof=ddof)
            candidates += [("spread", x) for x in (spread, spread**2, spread / len(others) ** 0.5)]
    if extremes:
        candidates += [("extreme", others.min(axis=0)), ("extreme", others.max(axis=0))]
    matches = [name for name, value in candidates if np.all(abs(value - line) <= tolerance)]
    return matches[0] if matches else None


def refuse_totals(values: np.ndarray, frame: Frame) -> None:
    """Raise for a row that is labelled as a summary, or a last row that adds up like one."""
    last, columns, row_numbers = len(values) - 1, [c.text for c in frame.labels], frame.row_numbers
    for column in columns:
        for row in np.flatnonzero(column.str.match(names.SUMMARY.pattern, case=False))[:20]:
            label, at_edge = column.iloc[row], row >= last - 2 or row == 0
            is_unique = (column == label).sum() == 1
            if is_unique and (at_edge or statistic_of(values[row], np.delete(values, row, axis=0))):
                raise InputError(
                    f"Row {row_numbers[row]} is labelled {label!r}, so it looks like a totals "
                    "or summary row. Delete it or, if it is an example, rename it."
                )
    named = values.shape[1] > 2 and any(names.SUMMARY_OR_NAME.match(c.iloc[last]) for c in columns)
    kind = last >= 3 and values.shape[1] > 1 and statistic_of(values[last], values[:last], named)
    # A few rows of small whole numbers add up by chance too often.
    if kind and (last >= 8 or not is_whole(values) or np.abs(values[last]).max() > 3):
        raise InputError(
            f"Row {row_numbers[last]} is the {kind} of the rows above, so it looks like a totals "
            "or summary row. Delete it or, if it is an example, move it up."
        )
