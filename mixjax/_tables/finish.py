"""From a parsed table to the losses that the kernels take."""

from dataclasses import replace

import numpy as np

from mixjax._errors import InputError, listing
from mixjax._tables.convert import quantile_levels
from mixjax._tables.examples import clusters_of, first_row_of_each, outcome_of_rows, unused_groups
from mixjax._tables.frame import Frame
from mixjax._tables.missing import settle_missing
from mixjax._tables.parsed import ParsedTable
from mixjax._tables.table import Forecasts, LossTable

_FEWEST_TIMES = 12


def _masses(frame: Frame) -> np.ndarray | None:
    """The rows' weights or counts."""
    if not (name := frame.options.weight or frame.options.count):
        return None
    column, values = frame[name], frame[name].numbers()
    column.refuse(~np.isfinite(values) | (values < 0), "It must be a number, at least 0.")
    if not values.any():
        raise InputError(f"Column {name!r} is all zero. Correct it.")
    if frame.options.count:
        column.refuse(values != np.round(values), "A count must be a whole number.")
    return values.astype(np.int64 if frame.options.count else float)


def _explain_infinite_losses(table: ParsedTable) -> None:
    if table.values.max() < np.inf:
        return
    is_infinite, rows = table.values == np.inf, table.frame.row_numbers
    if (masses := _masses(table.frame)) is not None:
        is_infinite[masses == 0] = False
    counts, firsts = is_infinite.sum(axis=0), rows[is_infinite.argmax(axis=0)]
    ruled_out = np.flatnonzero(counts)
    each = [f"{table.names[k]!r} on {counts[k]:,} (first: row {firsts[k]})" for k in ruled_out]
    found = f"The loss is infinite on some rows: {listing(each, 5)}. One such row rules a predictor out."
    if table.frame.options.loss == "log":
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
    sums = np.column_stack([np.bincount(outcomes, column) for column in table.values.T])
    frame = first_row_of_each(table.frame, outcomes)
    table = table.rows(np.unique(outcomes, return_index=True)[1])
    note = "The quantile levels of one outcome count as one example, with their mean loss."
    frame.notes.append(note)
    return replace(table, values=sums / np.bincount(outcomes)[:, None], frame=frame)


def _time(table: ParsedTable) -> str | None:
    """The column of dates that the intervals should allow for."""
    time, is_given = table.finest_time, table.frame.options.time
    if time is None or not (is_given or len(np.unique(table.times[time])) >= _FEWEST_TIMES):
        return None
    table.frame.notes.append(f"Read as times: {time!r}.")
    return time


def finish(table: ParsedTable, title: str) -> LossTable:
    options = table.frame.options
    table = settle_missing(table)
    _explain_infinite_losses(table)
    outcomes, forecasts = outcome_of_rows(table), None
    if table.targets is not None and table.predictions is not None:
        own, levels = options.scoring.own, quantile_levels(table.frame)
        forecasts = Forecasts(table.targets, table.predictions, outcomes, levels, own)
    table = _one_row_per_outcome(table, outcomes)
    masses, clusters, time = _masses(table.frame), clusters_of(table), _time(table)
    groups = unused_groups(table.frame, time) if clusters is None else {}
    return LossTable(
        losses=table.values,
        weights=masses if options.weight else None,
        counts=masses if options.count else None,
        clusters=clusters,
        names=tuple(table.names),
        notes=tuple(table.frame.notes),
        source=title,
        kind=options.scoring.name or options.kind or "loss",
        times=np.unique(table.times[time], return_inverse=True)[1] if time else None,
        _forecasts=forecasts,
        _groups=groups,
        _dates=table.times,
    )
