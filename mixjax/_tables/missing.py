"""Missing entries: counted first, and dropped only on request."""

import numpy as np

from mixjax._errors import InputError
from mixjax._tables.entries import ParsedTable, listing


def settle_missing(matrix: ParsedTable, policy: str) -> ParsedTable:
    """Apply ``table.missing``, and note what it removed."""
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
        lacking = zip(*(labels[absent[:, k]] for labels in matrix.ids), strict=True)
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
    notes = [
        *matrix.notes,
        f"{' '.join(found)} Dropped {by_rows if dropping_rows else by_columns}.",
    ]
    kept_rows = np.flatnonzero(~rows) if dropping_rows else np.arange(len(rows))
    kept_columns = np.arange(len(counts)) if dropping_rows else np.flatnonzero(counts == 0)
    kept = np.ix_(kept_rows, kept_columns)
    return ParsedTable(
        matrix.values[kept],
        [matrix.names[k] for k in kept_columns],
        matrix.row_numbers[kept_rows],
        {key: column[kept_rows] for key, column in matrix.extras.items()},
        notes,
        predictions=None if matrix.predictions is None else matrix.predictions[kept],
    )
