"""From a parsed table to the losses that the kernels take."""

from dataclasses import replace

import numpy as np

from mixjax._engine.numerics import ranks_of
from mixjax._errors import InputError, listing
from mixjax._tables.examples import first_row_of_each, row_means
from mixjax._tables.frame import codes_of
from mixjax._tables.missing import settle_missing
from mixjax._tables.parsed import ParsedTable
from mixjax._tables.table import Forecasts, LossTable
from mixjax._tables.times import dated_ids, known_dates


def _masses(table: ParsedTable) -> np.ndarray | None:
    """The rows' weights or counts."""
    frame, keys = table.frame, table.keys
    if not (name := keys.weight or keys.count):
        return None
    values = frame[name].values
    frame.refuse(name, ~np.isfinite(values) | (values < 0), "It must be a number, at least 0.")
    if not values.any():
        raise InputError(f"Column {name!r} is all zero. Correct it.")
    if keys.count:
        frame.refuse(name, values != np.round(values), "A count must be a whole number.")
    return values.astype(np.int64 if keys.count else float)


def _explain_infinite_losses(table: ParsedTable) -> None:
    if table.values.max() < np.inf:
        return
    is_infinite, rows = table.values == np.inf, table.frame.rows
    if (masses := _masses(table)) is not None:
        is_infinite[masses == 0] = False
    counts, firsts = is_infinite.sum(axis=0), rows[is_infinite.argmax(axis=0)]
    ruled_out = np.flatnonzero(counts)
    each = [f"{table.names[k]!r} on {counts[k]:,} (first: row {firsts[k]})" for k in ruled_out]
    found = f"The loss is infinite on some rows: {listing(each, 5)}. One such row rules a predictor out."
    if table.keys.loss == "log":
        found += (
            " It gave probability 0 to what happened. If the probabilities were rounded, export more digits; "
            "otherwise table.loss=brier ranks them with a bounded loss."
        )
    if len(hopeless := rows[is_infinite.all(axis=1)]):
        raise InputError(
            f"Row {hopeless[0]} has an infinite loss for every predictor. {found} "
            "Or remove the row, or add a predictor that covers it."
        )
    if counts.all():
        raise InputError(f"Every predictor has an infinite mean loss. {found}")
    if counts.any():
        table.frame.notes.append(found)


def _one_row_per_outcome(table: ParsedTable, outcomes: np.ndarray) -> ParsedTable:
    if outcomes.max() + 1 == len(outcomes):
        return table
    note = "The quantile levels of one outcome count as one example, with their mean loss."
    table.frame.notes.append(note)
    return replace(first_row_of_each(table, outcomes), values=row_means(table.values, outcomes))


def _shared_ids(table: ParsedTable) -> dict[str, np.ndarray]:
    """The ids that several examples share, unless the user has said how examples are grouped."""
    if table.keys.cluster or table.keys.has_no_clusters or table.keys.test_share:
        return {}
    ids = [c for c in table.ids if c.name not in (table.keys.level, *table.keys.time)]
    return {c.name: codes_of(c.text) for c in ids if 1 < len(c.distinct) < len(table.values)}


def finish(table: ParsedTable, title: str) -> LossTable:
    table, keys = settle_missing(table), table.keys
    _explain_infinite_losses(table)
    outcomes, forecasts = table.outcome_numbers, None
    if table.targets is not None and table.predictions is not None:
        own_loss = keys.scoring.own
        forecasts = Forecasts(table.targets, table.predictions, outcomes, table.levels, own_loss)
    table = _one_row_per_outcome(table, outcomes)
    masses, steps, lead = _masses(table), None, 1
    if table.times is not None:
        steps = ranks_of(table.times)
        if table.issued is not None:
            lead = int(np.max(steps + 1 - known_dates(table.times, table.issued)))
    return LossTable(
        losses=table.values,
        weights=masses if keys.weight else None,
        counts=masses if keys.count else None,
        clusters=table.frame.labels(keys.cluster).to_numpy(object) if keys.cluster else None,
        names=tuple(table.names),
        notes=tuple(table.frame.notes),
        source=title,
        kind=keys.scoring.name or str(keys.kind),
        times=steps,
        _lead=lead,
        _test_share=keys.test_share,
        _doubt=keys.doubt,
        _forecasts=forecasts,
        _shared_ids=_shared_ids(table),
        _dated_ids=dated_ids(table),
    )
