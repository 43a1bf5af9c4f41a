"""From a parsed table to the losses that the kernels take."""

import numpy as np

from mixjax._errors import InputError
from mixjax._tables.entries import key_text, listing, quoted
from mixjax._tables.examples import (
    FEWEST_TIMES,
    codes_of,
    finest_time,
    outcome_of_rows,
    repeated_events,
)
from mixjax._tables.missing import settle_missing
from mixjax._tables.options import ReadOptions
from mixjax._tables.parsed import ParsedTable
from mixjax._tables.table import Forecasts, LossTable

_MOST_GROUPINGS = 8


def _explain_infinite_losses(table: ParsedTable, options: ReadOptions) -> None:
    counted = table.extras.get("weight", table.extras.get("count", np.ones(len(table.values)))) > 0
    if (
        table.values.max() < np.inf
        or not (is_infinite := (table.values == np.inf) & counted[:, None]).any()
    ):
        return
    counts, rows = is_infinite.sum(axis=0), table.row_numbers[is_infinite.argmax(axis=0)]
    each = [
        f"{table.names[k]!r} on {counts[k]:,} (first: row {rows[k]})"
        for k in np.flatnonzero(counts)
    ]
    found = f"The loss is infinite on some rows: {listing(each, 5)}. One such row rules a predictor out."
    if options.loss == "log":
        found += (
            " It gave probability 0 to what happened. If the probabilities were rounded, export more digits; "
            "otherwise table.loss=brier ranks them with a bounded loss."
        )
    if (hopeless := is_infinite.all(axis=1)).any():
        raise InputError(
            f"Row {table.row_numbers[hopeless.argmax()]} has an infinite loss for every predictor. {found} "
            "Or remove the row, or add a predictor that covers it."
        )
    if counts.all():
        raise InputError(f"Every predictor has an infinite mean loss. {found}")
    table.notes.append(found)


def _cluster_on_events(table: ParsedTable) -> None:
    if names := repeated_events(table):
        table.extras["cluster"] = codes_of(*(table.labels[name] for name in names))
        table.labels = {name: column for name, column in table.labels.items() if name not in names}
        table.notes.append(
            f"Each value of {quoted(names)} has one outcome, which was forecast on date after date. So its "
            "rows count as one cluster. table.cluster=false turns that off."
        )


def finish(table: ParsedTable, options: ReadOptions, title: str) -> LossTable:
    rows = table = settle_missing(table, options)
    _explain_infinite_losses(table, options)
    outcomes = outcome_of_rows(rows)
    if outcomes.max() + 1 < len(outcomes):
        table = rows.rows(np.unique(outcomes, return_index=True)[1])
        sums = np.column_stack([np.bincount(outcomes, column) for column in rows.values.T])
        table.values = sums / np.bincount(outcomes)[:, None]
        table.notes.append(
            "The quantile levels of one outcome count as one example, with their mean loss."
        )
    if options.may_cluster and not table.extras.keys() & {"cluster", "weight"}:
        _cluster_on_events(table)
    time, times = finest_time(table), None
    if time and (options.time or len(np.unique(table.times[time])) >= FEWEST_TIMES):
        times = np.unique(table.times[time], return_inverse=True)[1]
        table.notes.append(f"Read as times: {time!r}.")
    used = ("the index", options.cluster, None if times is None else time)
    groups = {name: codes_of(column) for name, column in table.labels.items() if name not in used}
    groups = {name: codes for name, codes in groups.items() if 0 < 2 * codes.max() < len(codes) - 1}
    if len(table.ids) > 1 and table.ids[0] in groups and "cluster" not in table.extras:
        table.notes.append(
            f"The {len(table.values):,} examples share {groups[table.ids[0]].max() + 1:,} values of "
            f"{table.ids[0]!r}. If those with one value depend on each other, set "
            f"table.cluster={key_text(table.ids[0])}."
        )
    forecasts = None
    if rows.predictions is not None:
        own = options.loss if callable(options.loss) else None
        forecasts = Forecasts(
            rows.extras["target"], rows.predictions, outcomes, rows.extras.get("level"), own
        )
    return LossTable(
        losses=table.values,
        weights=table.extras.get("weight"),
        counts=table.extras["count"].astype(np.int64) if "count" in table.extras else None,
        clusters=table.extras.get("cluster"),
        names=tuple(table.names),
        notes=tuple(table.notes),
        source=title,
        kind=options.loss_name or options.kind or "loss",
        times=times,
        _forecasts=forecasts,
        _groups={key_text(name): groups[name] for name in list(groups)[:_MOST_GROUPINGS]},
        _dates=table.times,
    )
