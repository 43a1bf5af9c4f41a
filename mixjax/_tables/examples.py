"""What a table says of its rows: their masses, dates and labels, and which of them belong together."""

import numpy as np
import pandas as pd

from mixjax._errors import InputError
from mixjax._tables.convert import require
from mixjax._tables.entries import Frame, as_text
from mixjax._tables.options import ReadOptions
from mixjax._tables.parsed import ParsedTable
from mixjax._tables.roles import LABELS, Role, having
from mixjax._tables.times import could_be_times, steps_in_time

FEWEST_TIMES = 12
_LONG_RUN = 5


def describe_rows(frame: Frame, roles: dict[str, Role], options: ReadOptions) -> ParsedTable:
    """Everything but the values, for each row of ``frame``."""
    table = ParsedTable(np.empty((len(frame.row_numbers), 0)), [], frame.row_numbers, frame.notes)
    for key in options.roles.keys() & {"weight", "count", "cluster"}:
        at = frame.position(key, options.roles[key])
        table.extras[key] = frame.labels(at) if key == "cluster" else _masses(frame, key, at)
    labels = {name: frame.text(name) for name in having(roles, *LABELS)}
    dates = having(roles, "time")
    if frame.index is not None and not frame.index.equals(pd.Series(range(len(frame.index)))):
        labels.setdefault(str(frame.index.name or "the index"), as_text(frame.index))
    if options.cluster:
        labels[options.cluster] = frame.text(options.cluster.strip())
    dates += [
        n
        for n in labels
        if roles.get(n, Role("keyed")).kind == "keyed" and could_be_times(n, labels[n].unique())
    ]
    if options.time:
        labels[options.time] = pd.Series(frame.labels(frame.position("time", options.time)))
    for name in [options.time] if options.time else dates:
        table.times[name], is_read = steps_in_time(labels[name])
        if not is_read:
            frame.notes.append(
                f"The dates in {name!r} cannot be read, so they are taken to rise as they first appear."
            )
    table.labels = {name: column.to_numpy(object) for name, column in labels.items()}
    return table


def _masses(frame: Frame, key: str, at: int) -> np.ndarray:
    values = frame.numbers(at)[:, None]
    good = (values >= 0) & (values < np.inf) & ((values == np.round(values)) | (key == "weight"))
    remedy = f"A {key} must be a {'whole number' if key == 'count' else 'number'}, at least 0."
    require(values, ~good, lambda row, _: frame.where(row, at), remedy)
    if not values.any():
        raise InputError(f"Column {frame.names[at]!r} is all zero. Correct it.")
    return values[:, 0]


def codes_of(*columns: np.ndarray) -> np.ndarray:
    """A number for each distinct row of ``columns``, in order of first appearance."""
    rows = pd.DataFrame(dict(enumerate(columns)))
    return rows.groupby(list(rows), sort=False, dropna=False).ngroup().to_numpy()


def outcome_of_rows(table: ParsedTable) -> np.ndarray:
    """Numbers the outcomes. Rows that give different quantile levels of one outcome share its number."""
    levels = table.extras.get("level")
    if levels is None or np.ptp(levels) == 0:
        return np.arange(len(table.values))
    repeated = [
        table.labels[n]
        for n in table.ids or table.labels
        if pd.Series(table.labels[n]).duplicated().any()
    ]
    outcomes = codes_of(table.extras["target"], *repeated)
    if codes_of(outcomes, levels).max() + 1 < len(levels):
        raise InputError(
            "It is unclear which rows are levels of one outcome. Identify those with table.id."
        )
    return outcomes


def finest_time(table: ParsedTable) -> str | None:
    return max(table.times, key=lambda name: len(np.unique(table.times[name])), default=None)


def repeated_events(table: ParsedTable) -> list[str] | None:
    """Labels of which each group has one outcome, and fills one long unbroken run of some dates."""
    others = [name for name in table.labels if name not in table.times]
    others = [name for name in others if pd.Series(table.labels[name]).duplicated().any()]
    if "target" not in table.extras or not others:
        return None
    for names in [*([name] for name in others), others]:
        events = codes_of(*(table.labels[name] for name in names))
        if events.max() == 0 or codes_of(events, table.extras["target"]).max() > events.max():
            continue
        for steps in table.times.values():
            runs = pd.Series(np.unique(steps, return_inverse=True)[1]).groupby(events)
            lengths = runs.nunique()
            if lengths.median() >= _LONG_RUN and (runs.max() - runs.min() + 1 == lengths).all():
                return names
    return None
