"""Which rows belong together: those of one example, of one outcome, of one event or of one group."""

import numpy as np
import pandas as pd

from mixjax._errors import InputError, quoted
from mixjax._tables.convert import quantile_levels
from mixjax._tables.frame import INDEX, Frame, codes_of, names_of
from mixjax._tables.options import key_text
from mixjax._tables.parsed import ParsedTable

_LONG_RUN, _MOST_GROUPINGS = 5, 8


def first_row_of_each(frame: Frame, examples: np.ndarray) -> Frame:
    """One row per example. A label that varies within one is left out, and a key's column must not."""
    firsts = np.unique(examples, return_index=True)[1]
    own_first, numbers = firsts[examples], frame.row_numbers
    for key in sorted(frame.options.keyed.keys() & {"target", "weight", "count", "cluster"}):
        column = frame.keyed(key)
        values = column.labels() if key == "cluster" else column.numbers()
        differs = (values != values[own_first]) & ~pd.isna(values) & ~pd.isna(values[own_first])
        if differs.any():
            row = differs.argmax()
            raise InputError(
                f"Rows {numbers[own_first[row]]} and {numbers[row]} are one example but differ in "
                f"{column.name!r}. Correct it, or add the column that tells them apart to table.id."
            )
    needed = {*frame.options.id, *frame.options.keyed.values()}
    others = [column for column in frame.labels if column.name not in needed]
    varying = [c for c in others if np.any(c.text.array != c.text.array[own_first])]
    return frame.without(varying).take(firsts)


def outcome_of_rows(table: ParsedTable) -> np.ndarray:
    """Numbers the outcomes. Rows that give different quantile levels of one outcome share its number."""
    frame, levels = table.frame, quantile_levels(table.frame)
    if levels is None or table.targets is None or np.ptp(levels) == 0:
        return np.arange(len(table.values))
    ids = [frame[name] for name in frame.options.id] if frame.options.predictor else frame.labels
    ids = [c for c in ids if c.name != frame.options.level and c.role.kind != "level"]
    repeated = [column.text for column in ids if column.has_repeats]
    outcomes = codes_of(table.targets, *repeated)
    if codes_of(outcomes, levels).max() + 1 < len(levels):
        raise InputError("It is unclear which rows are levels of one outcome. Give table.id.")
    return outcomes


def _fill_long_runs(events: np.ndarray, times: np.ndarray) -> bool:
    runs = pd.Series(np.unique(times, return_inverse=True)[1]).groupby(events)
    lengths = runs.nunique()
    return lengths.median() >= _LONG_RUN and (runs.max() - runs.min() + 1 == lengths).all()


def clusters_of(table: ParsedTable) -> np.ndarray | None:
    """``table.cluster``, or else groups that each have one outcome, and fill one long run of dates."""
    frame, options = table.frame, table.frame.options
    if options.cluster:
        return frame[options.cluster].labels()
    if table.targets is None or options.weight or not options.may_cluster or not table.times:
        return None
    labels = [c for c in frame.labels if c.name not in table.times and c.has_repeats]
    for columns in [*([column] for column in labels), labels] if labels else []:
        events = codes_of(*(column.text for column in columns))
        has_one_outcome = 0 < events.max() == codes_of(events, table.targets).max()
        if has_one_outcome and any(_fill_long_runs(events, t) for t in table.times.values()):
            frame.notes.append(
                f"Each value of {quoted(names_of(columns))} has one outcome, which was forecast on date "
                "after date. So its rows count as one cluster. table.cluster=false turns that off."
            )
            return events
    return None


def unused_groups(frame: Frame, time: str | None) -> dict[str, np.ndarray]:
    """The labels that rows share, by their names as a key would give them."""
    ids, rows = frame.options.id, len(frame.row_numbers)
    labels = [column for column in frame.labels if column.name not in (INDEX, time)]
    groups = {c.name: codes_of(c.text) for c in labels if 2 <= len(c.distinct) <= rows / 2}
    if frame.options.predictor and len(ids) > 1 and ids[0] in groups:
        frame.notes.append(
            f"The {rows:,} examples share {groups[ids[0]].max() + 1:,} values of {ids[0]!r}. If those "
            f"with one value depend on each other, set table.cluster={key_text(ids[0])}."
        )
    return {key_text(name): groups[name] for name in list(groups)[:_MOST_GROUPINGS]}
