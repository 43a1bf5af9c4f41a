"""Each column's role. Its name is one witness and its values are another, and both must agree."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mixjax._errors import quoted
from mixjax._tables import vocabulary as names
from mixjax._tables.entries import is_decorated, is_whole
from mixjax._tables.frame import LABELS, PREDICTOR, Column, Frame, Role, names_of
from mixjax._tables.times import could_be_times, mark_numbered_times
from mixjax._tables.totals import COMPARED, statistic_of

_FEWEST_ROWS, _MOST_ROWS, _MOST_AGGREGATES = 8, 2000, 8


def _counts_up(values: np.ndarray) -> bool:
    return is_whole(values) and bool(np.all(np.diff(values) >= 0)) and len(np.unique(values)) > 2


def _are_distinct_and_whole(values: np.ndarray) -> bool:
    return is_whole(values) and len(np.unique(values)) == len(values)


def _are_levels(values: np.ndarray) -> bool:
    known = values[~np.isnan(values)]
    return bool(np.all((known > 0) & (known < 1))) and 0 < 2 * len(np.unique(known)) <= len(known)


def _is_running(values: np.ndarray) -> bool:
    """Whether a column counts the rows: in steps of 1 or, if long, in any order or stride or with gaps."""
    if len(values) < 4 or not is_whole(values):
        return False
    steps = np.diff(values)
    if len(values) < 12:
        return bool(np.all(steps == 1))
    rises_evenly = np.all(steps > 0) and (np.median(steps) == 1 or np.ptp(steps) == 0)
    return bool(rises_evenly or np.all(np.diff(np.sort(values)) == 1))


def _is_unnamed_index(column: Column) -> bool:
    if column.has_header or not is_whole(column.values):
        return False
    return column.values.max() > 1 or column.values.tolist() in ([0], [0, 1])


class _Clue(NamedTuple):
    called: names.Names
    role: Role
    allows: Callable[[np.ndarray], bool] = lambda values: True
    """Whether the values bear out a plain name."""
    confirms: Callable[[np.ndarray], bool] = lambda values: False
    """Whether they bear out a suggestive one. So does being unlike the other columns."""


_RUNNING_ID = Role("id", "a running id")
_OUTCOME = Role("outcome", "the true outcome", "target")
_MAYBE_THE_OUTCOME = _Clue(names.Names(suggestive=names.OUTCOME.suggestive), _OUTCOME)
_CLUES_TO_LABELS = [
    _Clue(names.LEVEL, Role("level", "quantile levels", "level"), _are_levels),
    _Clue(names.ID, Role("id"), lambda v: _are_distinct_and_whole(v) or bool(np.isnan(v).all())),
    _Clue(names.ID, _RUNNING_ID, lambda values: is_whole(values[~np.isnan(values)])),
    _Clue(names.Names(names.COUNTER.plain), Role("id"), _counts_up),
    _Clue(names.COUNTER, Role("id", "a counter"), is_whole, _counts_up),
]
_CLUES = [
    *_CLUES_TO_LABELS,
    _Clue(names.Names(names.OUTCOME.plain), _OUTCOME),
    _MAYBE_THE_OUTCOME,
    _Clue(names.WEIGHT, Role("statistic", "the rows' weights", "weight")),
    _Clue(names.COUNT, Role("statistic", "the rows' counts", "count"), is_whole),
    _Clue(names.GROUP, Role("group", "groups of rows", "cluster"), is_whole),
    _Clue(names.COST, Role("statistic", "a duration or a cost")),
    _Clue(names.RANK, Role("statistic", "a rank"), confirms=_are_distinct_and_whole),
    _Clue(names.SPREAD, Role("statistic", "a spread")),
]


def _holds_labels(column: Column, is_first: bool) -> bool:
    """Whether a column with text holds words or codes, and not measurements of which some are faulty."""
    words, numbers = column.text[column.is_text], column.values[~np.isnan(column.values)]
    if is_decorated(words.iloc[0]) and not names.TIME.suggestive.match(column.name):
        return False
    if not len(numbers) or names.ID.plain.match(column.name) or names.MODEL.match(column.name):
        return True
    if is_whole(numbers) and column.text[~column.is_text].str.match(r"0\d").any():  # codes, as 06
        return True
    if not is_first or np.any(numbers != numbers.round(1)):
        return False
    are_codes = words.str.contains(r"\d").all() and is_whole(numbers) and numbers.max() > 1
    if len(words) >= len(numbers):
        return words.is_unique or are_codes
    return are_codes and numbers.min() > 99


def are_metrics(labels: Sequence[str]) -> bool:
    return sum(bool(names.METRIC.fullmatch(label)) for label in labels) >= max(2, len(labels) / 2)


def _holds_metrics(column: Column) -> bool:
    labels = column.distinct[:50]
    if names.METRIC_COLUMN.suggestive.match(column.name):
        return any(map(names.METRIC.search, labels))
    return bool(names.METRIC_COLUMN.plain.match(column.name)) or are_metrics(labels)


def _role_of_label(column: Column) -> Role:
    """For a column that is known to be no predictor."""
    if not column.is_text.any():
        if names.LEVEL.plain.match(column.name) and _are_levels(column.values):
            return Role("level")
        is_time = names.TIME.suggestive.match(column.name) and is_whole(column.values)
        return Role("time" if is_time else "id")
    if names.MODEL.match(column.name):
        return Role("model")
    if _holds_metrics(column):
        return Role("metric")
    if could_be_times(column):
        return Role("time")
    return Role("group" if column.has_repeats else "id")


def _mark_edges(columns: list[Column], notes: list[str]) -> bool:
    """Finds pairs that are named as the edges of an interval, and enclose their column on every row."""
    pairs: dict[tuple[str, str], dict[str, Column]] = {}
    for column in columns:
        if match := names.EDGE.match(column.name):
            side = "low" if match["low"] else "high"
            pairs.setdefault((match["of"], match["width"]), {})[side] = column
    by_name, edges = {column.name: column for column in columns}, []
    for (parent, _), pair in pairs.items():
        if len(pair) < 2:
            continue
        middle = by_name.get(parent, pair["low"]).values
        if np.any((pair["low"].values > middle) | (middle > pair["high"].values)):
            continue
        # Models of low and high effort, scored 0 or 1, may be in this order by chance.
        if parent in by_name and len(middle) >= _FEWEST_ROWS and len(np.unique(middle)) > 2:
            pair["low"].role = pair["high"].role = Role("statistic")
            edges += names_of(pair.values())
        else:
            shown = quoted(names_of(pair.values()))
            notes.append(f"{shown} may be an interval's edges. If so, list them in table.id.")
    if edges:
        notes.append(f"Left out, as the edges of intervals: {quoted(edges)}.")
    return bool(edges)


def _unlike_the_rest(columns: list[Column]) -> list[Column]:
    """Those on another scale than all the rest, or alone in being whole numbers."""
    if len(columns) < 2:
        return []
    stride = -(-len(columns[0].values) // _MOST_ROWS)
    sample = np.nan_to_num([column.values[::stride] for column in columns], posinf=0, neginf=0)
    whole = np.all(sample == np.round(sample), axis=1)
    order = np.argsort(size := np.abs(sample).mean(axis=1))
    apart = whole & (whole.sum() == 1)
    apart[order[0]] |= 10 * size[order[0]] < size[order[1]]
    apart[order[-1]] |= 10 * size[order[-2]] < size[order[-1]]
    return [columns[k] for k in np.flatnonzero(apart)]


def _role_of_numbers(column: Column, clues: list[_Clue], stands_out: bool) -> Role:
    """That of the first clue which both its name and its values fit."""
    for called, role, allows, confirms in clues:
        if called.plain.match(column.name) and allows(column.values):
            return role
        if called.suggestive.search(column.name) and (stands_out or confirms(column.values)):
            return role
    return PREDICTOR


def _mark_aggregates(columns: list[Column]) -> None:
    """Finds those that are named as a mean, a sum or a spread, and are that of the others."""
    suspects = [column for column in columns if names.AGGREGATE.search(column.name)]
    for suspect in suspects[:_MOST_AGGREGATES]:
        others = [column.values[:COMPARED] for column in columns if column not in suspects]
        if others and (statistic := statistic_of(suspect.values, np.array(others))):
            suspect.role = Role("statistic", f"the {statistic} of the others")


def _predictors(columns: list[Column]) -> list[Column]:
    return [column for column in columns if column.role.kind == "predictor"]


def _notes_on_suspects(predictors: list[Column], clues: list[_Clue]) -> Iterator[str]:
    """For those that only their name, or only their values, speak against."""
    for clue in clues:
        hinted = [name for name in names_of(predictors) if clue.called.suggestive.search(name)]
        if 0 < len(hinted) < len(predictors):
            yield f"Kept, though named like {clue.role.doubt}: {quoted(hinted, 4)}."
    if len(predictors) > 2 and len(predictors[0].values) >= _FEWEST_ROWS:
        remedy = "If it is no predictor, set table.target or table.id."
        for column in _unlike_the_rest(predictors):
            yield f"{column.name!r} is unlike the other columns. {remedy}"


def _assign_to_numbers(columns: list[Column], frame: Frame) -> list[str]:
    notes: list[str] = []
    has_target, has_edges = frame.options.target is not None, _mark_edges(columns, notes)
    mark_numbered_times(_predictors(columns), [frame.keyed("target")] if has_target else [])
    for column in _predictors(columns):
        column.role = _role_of_numbers(column, _CLUES_TO_LABELS, stands_out=False)
    columns = _predictors(columns)  # an id is no yardstick for the others
    # A statistic that every column is named for is what the predictors are compared by.
    ignored = [c for c in _CLUES if c.role.kind == "statistic" and c.called.fit(names_of(columns))]
    ignored += [_MAYBE_THE_OUTCOME] if has_target else []
    clues = [clue for clue in _CLUES if clue not in ignored]
    unlike = _unlike_the_rest(columns)
    # Forecasting libraries call the outcome y, beside the dates in ds or beside a column of models.
    has_y = len(columns) > 1 and ("ds" in frame.columns or bool(frame.having("model")))
    for column in columns:
        is_outcome = has_edges and bool(names.OUTCOME.suggestive.search(column.name))
        is_outcome = is_outcome or (has_y and column.name == "y")
        column.role = _role_of_numbers(column, clues, stands_out=column in unlike or is_outcome)
        if column.role == PREDICTOR and _is_running(column.values):
            column.role = _RUNNING_ID
    if not has_target:
        _mark_aggregates(_predictors(columns))
    return [*notes, *_notes_on_suspects(_predictors(columns), clues)]


def assign_roles(frame: Frame) -> list[str]:
    """Sets each column's role, and returns notes.

    A key overrides any evidence, and leaves no doubt. A column that is a label already stays one.
    """
    options, numeric = frame.options, []
    keyed, named = options.keyed.values(), options.named
    for position, column in enumerate(frame):
        has_text = column.is_text.any()
        is_label = column.name in named or column.role.kind in LABELS
        if column.name in keyed:
            column.role = Role("keyed")
        elif is_label or (has_text and _holds_labels(column, position == 0)):
            column.role = _role_of_label(column)
        elif options.guess and position == 0 and _is_unnamed_index(column):
            column.role = Role("id") if _are_distinct_and_whole(column.values) else _RUNNING_ID
        elif options.guess and not has_text:
            numeric.append(column)
    notes = _assign_to_numbers(numeric, frame)
    chosen = set() if options.predictor else set(options.columns)
    for column in frame.free:
        if column.name in chosen:
            column.role = PREDICTOR
    return notes if options.finds_predictors else []
