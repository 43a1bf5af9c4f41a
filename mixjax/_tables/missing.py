"""Missing entries: counted first, and dropped only on request."""

import numpy as np

from mixjax._errors import InputError, listing, quoted
from mixjax._tables.examples import example_names
from mixjax._tables.parsed import ParsedTable


def _with_outcomes(table: ParsedTable) -> ParsedTable:
    """Outcomes after the last known one, in time or in the file, are still pending."""
    if table.targets is None or not (unknown := np.isnan(table.targets)).any():
        return table
    frame, outcome = table.frame, f"outcome {table.keys.target!r}"
    if unknown.all():
        raise InputError(f"The {outcome} is missing on every row. Fill it in.")
    place = np.arange(len(unknown))
    time = place if table.times is None else table.times
    gaps = unknown & (place < place[~unknown].max()) & (time <= time[~unknown].max())
    if gaps.any() and table.keys.missing != "drop_rows":
        raise InputError(
            f"The {outcome} is missing on {gaps.sum():,} of {len(gaps):,} rows, first on "
            f"{frame.place(gaps.argmax())}. Fill it in, or set table.missing=drop_rows."
        )
    why = "is missing" if gaps.any() else "is still pending"
    frame.notes.append(f"Left out {unknown.sum():,} of {len(gaps):,} rows, whose {outcome} {why}.")
    return table.rows(~unknown)


def _describe(table: ParsedTable, absent: np.ndarray) -> str:
    frame, counts, found = table.frame, absent.sum(axis=0), []
    worst = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if len(worst):
        each = listing([f"{table.names[k]!r}: {counts[k]:,}" for k in worst], 12)
        row, column = np.unravel_index(np.argmax(absent), absent.shape)
        found.append(f"Missing (empty or NaN) cells per predictor: {each}.")
        first = f"{frame.place(row)}, predictor {table.names[column]!r}"
        found.append(f"The first is at {first}.")
    for k in worst[:3] if table.keys.predictor else []:
        lacking = zip(
            *(frame[name].text[absent[:, k]] for name in example_names(table)), strict=True
        )
        found.append(f"{table.names[k]!r} lacks {quoted(map(', '.join, lacking), 4)}.")
    if table.unplaced:
        found.append(f"Rows with no predictor and no value: {table.unplaced:,}.")
    return " ".join(found)


def settle_missing(table: ParsedTable) -> ParsedTable:
    """Apply ``table.missing``, and note what it removed."""
    table, policy = _with_outcomes(table), table.keys.missing
    absent = np.isnan(table.values)
    if not absent.any() and not table.unplaced:
        return table
    found, rows, predictors = _describe(table, absent), absent.any(axis=1), absent.any(axis=0)
    by_rows = f"{rows.sum():,} of {len(rows):,} examples"
    by_predictors = f"{predictors.sum():,} of {len(predictors):,} predictors"
    if policy == "error":
        raise InputError(
            f"{found} Fill them in, or set table.missing=drop_rows (drops {by_rows}) "
            f"or table.missing=drop_predictors (drops {by_predictors})."
        )
    drops_rows = policy == "drop_rows"
    if np.all(rows if drops_rows else predictors):
        raise InputError(f"{found} table.missing={policy} would leave nothing. Fill them in.")
    table.frame.notes.append(f"{found} Dropped {by_rows if drops_rows else by_predictors}.")
    return table.rows(~rows) if drops_rows else table.predictors(~predictors)
