"""Missing entries: counted first, and dropped only on request."""

import numpy as np

from mixjax._errors import InputError
from mixjax._tables.entries import listing
from mixjax._tables.examples import finest_time
from mixjax._tables.options import ReadOptions
from mixjax._tables.parsed import ParsedTable


def _with_outcomes(table: ParsedTable, options: ReadOptions) -> ParsedTable:
    """Outcomes after the last known one, in time or in the file, are still pending."""
    unknown = np.isnan(table.extras.get("target", np.zeros(1)))
    if not unknown.any():
        return table
    if unknown.all():
        raise InputError(f"The outcome {options.target!r} is missing on every row. Fill it in.")
    time = finest_time(table)
    order = np.arange(len(unknown)) if time is None else table.times[time]
    is_last = np.arange(len(unknown)) > np.flatnonzero(~unknown)[-1]
    gaps = unknown & ~is_last & (order <= order[~unknown].max())
    if gaps.any() and options.missing != "drop_rows":
        raise InputError(
            f"The outcome {options.target!r} is missing on {gaps.sum():,} of {len(gaps):,} rows, first on "
            f"row {table.row_numbers[gaps.argmax()]}. Fill it in, or set table.missing=drop_rows."
        )
    why = "is missing" if gaps.any() else "is still pending"
    table.notes.append(
        f"Left out {unknown.sum():,} of {len(gaps):,} rows, whose outcome {options.target!r} {why}."
    )
    return table.rows(~unknown)


def settle_missing(matrix: ParsedTable, options: ReadOptions) -> ParsedTable:
    """Apply ``table.missing``, and note what it removed."""
    matrix, policy = _with_outcomes(matrix, options), options.missing
    absent = np.isnan(matrix.values)
    if not absent.any() and not matrix.unplaced:
        return matrix
    counts, rows = absent.sum(axis=0), absent.any(axis=1)
    ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    found = []
    if len(ranked):
        each = listing([f"{matrix.names[k]!r}: {counts[k]:,}" for k in ranked], 12)
        row, column = np.unravel_index(np.argmax(absent), absent.shape)
        first = f"row {matrix.row_numbers[row]}, predictor {matrix.names[column]!r}"
        found.append(
            f"Missing (empty or NaN) cells per predictor: {each}. The first is at {first}."
        )
    for k in ranked[:3] if matrix.ids else []:
        lacking = zip(*(matrix.labels[name][absent[:, k]] for name in matrix.ids), strict=True)
        found.append(
            f"{matrix.names[k]!r} lacks {listing([repr(', '.join(x)) for x in lacking], 4)}."
        )
    if matrix.unplaced:
        found.append(f"Rows with no predictor and no value: {matrix.unplaced:,}.")
    by_rows = f"{rows.sum():,} of {len(rows):,} examples"
    by_columns = f"{len(ranked):,} of {len(counts):,} predictors"
    if policy == "error":
        raise InputError(
            f"{' '.join(found)} Fill them in, or set table.missing=drop_rows (drops {by_rows}) "
            f"or table.missing=drop_predictors (drops {by_columns})."
        )
    dropping_rows = policy == "drop_rows"
    if rows.all() if dropping_rows else counts.all():
        raise InputError(
            f"{' '.join(found)} table.missing={policy} would leave nothing. Fill them in."
        )
    matrix.notes.append(f"{' '.join(found)} Dropped {by_rows if dropping_rows else by_columns}.")
    return matrix.rows(~rows) if dropping_rows else matrix.predictors(counts == 0)
