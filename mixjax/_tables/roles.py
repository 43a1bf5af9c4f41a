"""Each column's role. Its name is one witness and its values are another, and both must agree."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from mixjax._tables import vocabulary as names
from mixjax._tables.entries import Frame, is_decorated, is_whole, quoted
from mixjax._tables.options import ReadOptions
from mixjax._tables.times import could_be_times, keeps_time
from mixjax._tables.totals import statistic_of

Kind: TypeAlias = Literal[
    "predictor", "outcome", "id", "time", "group", "model", "metric", "level", "statistic", "keyed"
]
"""``model`` and ``metric`` hold each row's predictor and metric. ``keyed`` is one that a key names."""
LABELS: tuple[Kind, ...] = ("id", "time", "group", "model", "metric")

_FEWEST_ROWS, _MOST_ROWS = 8, 2000


class Role(NamedTuple):
    kind: Kind
    doubt: str = ""
    """What the column looks like, if only the user can say for sure that it is no predictor."""
    key: str = "id"
    """The key that would confirm that."""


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


def _could_be_index(values: np.ndarray) -> bool:
    return is_whole(values) and (values.max() > 1 or values.tolist() in ([0], [0, 1]))


class _Clue(NamedTuple):
    called: names.Names
    role: Role
    allows: Callable[[np.ndarray], bool] = lambda values: True
    """Whether the values bear out a plain name."""
    confirms: Callable[[np.ndarray], bool] = lambda values: False
    """Whether they bear out a suggestive one. So does being unlike the other columns."""


_CLUES = [
    _Clue(names.LEVEL, Role("level", "quantile levels", "level"), _are_levels),
    _Clue(names.DATE, Role("time"), lambda values: is_whole(values) and values.min() >= 10_000),
    _Clue(names.TIME, Role("time"), keeps_time),
    _Clue(names.ID, Role("id"), lambda v: _are_distinct_and_whole(v) or bool(np.isnan(v).all())),
    _Clue(names.ID, Role("id", "a running id"), is_whole),
    _Clue(names.Names(names.COUNTER.plain), Role("id"), _counts_up),
    _Clue(names.COUNTER, Role("id", "a counter"), is_whole, _counts_up),
    _Clue(names.OUTCOME, Role("outcome", "the true outcome", "target")),
    _Clue(names.WEIGHT, Role("statistic", "the rows' weights", "weight")),
    _Clue(names.COUNT, Role("statistic", "the rows' counts", "count"), is_whole),
    _Clue(names.GROUP, Role("group", "groups of rows", "cluster"), is_whole),
    _Clue(names.COST, Role("statistic", "a duration or a cost")),
    _Clue(names.RANK, Role("statistic", "a rank"), confirms=_are_distinct_and_whole),
    _Clue(names.SPREAD, Role("statistic", "a spread")),
]


def _holds_labels(frame: Frame, position: int) -> bool:
    """Whether a column holds words or codes, and not measurements of which some are faulty."""
    name, (values, is_text) = frame.names[position], frame.parse(position)
    if not is_text.any():
        return False
    words, numbers = frame.text(position)[is_text], values[~np.isnan(values)]
    if is_decorated(words.iloc[0]) and not names.TIME.plain.match(name):
        return False
    if not len(numbers) or names.ID.plain.match(name) or names.MODEL.match(name):
        return True
    is_mostly_words = len(words) >= len(numbers)
    if position > 0 or np.any(numbers != numbers.round(1)):
        return False
    are_codes = words.str.contains(r"\d").all() and is_whole(numbers) and numbers.max() > 1
    return bool(
        (is_mostly_words and (words.is_unique or are_codes)) or (are_codes and numbers.min() > 99)
    )


def are_metrics(labels: Sequence[str]) -> bool:
    return sum(bool(names.METRIC.fullmatch(label)) for label in labels) >= max(2, len(labels) / 2)


def _role_of_labels(frame: Frame, position: int) -> Role:
    name, distinct = frame.names[position], frame.text(position).unique()
    if names.MODEL.match(name):
        return Role("model")
    if names.METRIC_COLUMN.match(name) or are_metrics(distinct[:50]):
        return Role("metric")
    if could_be_times(name, distinct):
        return Role("time")
    return Role("id" if len(distinct) == len(frame.row_numbers) else "group")


def _edges(columns: dict[str, np.ndarray], notes: list[str]) -> Iterator[str]:
    """Pairs that are named as the edges of an interval, and enclose their column on every row."""
    pairs: dict[tuple[str, str], dict[bool, str]] = {}
    for name in columns:
        if match := names.EDGE.match(name):
            pairs.setdefault((match["of"], match["width"]), {})[bool(match["low"])] = name
    for (parent, _), pair in pairs.items():
        if len(pair) == 2:
            low, high = columns[pair[True]], columns[pair[False]]
            middle = columns.get(parent, low)
            if np.any((low > middle) | (middle > high)):
                continue
            # Models of low and high effort, scored 0 or 1, may be in this order by chance.
            if parent in columns and len(low) >= _FEWEST_ROWS and len(np.unique(middle)) > 2:
                yield from pair.values()
            else:
                notes.append(
                    f"{quoted(pair.values())} may be an interval's edges. If so, list them in table.id."
                )


def _unlike_the_rest(columns: dict[str, np.ndarray]) -> set[str]:
    """Those on another scale than all the rest, or alone in being whole numbers."""
    if len(columns) < 2:
        return set()
    sample = np.column_stack([v[:: -(-len(v) // _MOST_ROWS)] for v in columns.values()])
    sample = np.nan_to_num(sample, posinf=0, neginf=0)
    whole = np.all(sample == np.round(sample), axis=0)
    order = np.argsort(size := np.abs(sample).mean(axis=0))
    apart = whole & (whole.sum() == 1)
    apart[order[0]] |= 10 * size[order[0]] < size[order[1]]
    apart[order[-1]] |= 10 * size[order[-2]] < size[order[-1]]
    return {name for name, is_apart in zip(columns, apart, strict=True) if is_apart}


def _roles_of_numbers(
    columns: dict[str, np.ndarray], has_target: bool, notes: list[str]
) -> dict[str, Role]:
    """The columns that are no predictors. One that only a single witness speaks against gets a note."""
    found = dict.fromkeys(_edges(columns, notes), Role("statistic"))
    if has_edges := bool(found):
        notes.append(f"Left out, as the edges of intervals: {quoted(found)}.")
    rest = {name: values for name, values in columns.items() if name not in found}
    unlike = _unlike_the_rest(rest)
    for clue in _CLUES:
        plain = [name for name in rest if clue.called.plain.match(name)]
        hinted = [name for name in rest if clue.called.suggestive.search(name)]
        is_outcome = clue.role.kind == "outcome"
        if clue.role.kind == "statistic" and len({*plain, *hinted}) == len(rest):
            continue  # then that is what the predictors are compared by
        found |= {
            name: clue.role for name in plain if name not in found and clue.allows(rest[name])
        }
        for name in (
            name for name in hinted if name not in found and not (is_outcome and has_target)
        ):
            if name in unlike or clue.confirms(rest[name]) or (is_outcome and has_edges):
                found[name] = clue.role
    rest = {name: values for name, values in rest.items() if name not in found}
    found |= {name: Role("id", "a running id") for name in rest if _is_running(rest[name])}
    aggregates = [] if has_target else [name for name in rest if names.AGGREGATE.search(name)]
    parts = (
        [values for name, values in rest.items() if name not in {*aggregates, *found}]
        if aggregates
        else []
    )
    for name in aggregates[:_FEWEST_ROWS] if parts else []:
        if statistic := statistic_of(rest[name], np.array(parts)):
            found[name] = Role("statistic", f"the {statistic} of the others")
    kept = {name: values for name, values in rest.items() if name not in found}
    for clue in _CLUES:
        hinted = [name for name in kept if clue.called.suggestive.search(name)]
        if 0 < len(hinted) < len(kept) and not (clue.role.kind == "outcome" and has_target):
            notes.append(f"Kept, though named like {clue.role.doubt}: {quoted(hinted, 4)}.")
    if len(kept) > 2 and len(next(iter(kept.values()))) >= _FEWEST_ROWS:
        odd = sorted(_unlike_the_rest(kept))
        notes += [
            f"{name!r} is unlike the other columns. If it is no predictor, set table.target or table.id."
            for name in odd
        ]
    return found


def assign_roles(frame: Frame, options: ReadOptions) -> dict[str, Role]:
    """By name. A key overrides any evidence, and leaves no doubt."""
    keyed = {frame.names[frame.position(key, name)] for key, name in options.roles.items()}
    listed = {frame.names[frame.position("id", name)] for name in options.id or []}
    listed |= {frame.names[frame.position("where", str(name))] for name in options.where}
    chosen = set() if options.predictor else set(options.columns or [])
    roles, numbers = {}, {}
    for k, name in enumerate(frame.names):
        values, is_text = frame.parse(k)
        if name in keyed:
            roles[name] = Role("keyed")
        elif _holds_labels(frame, k) or (name in listed and is_text.any()):
            roles[name] = _role_of_labels(frame, k)
        elif name in listed:
            is_level = names.LEVEL.plain.match(name) and _are_levels(values)
            is_time = names.TIME.plain.match(name) and is_whole(values)
            roles[name] = Role("level" if is_level else "time" if is_time else "id")
        elif options.guess and k == 0 and name in frame.unnamed and _could_be_index(values):
            roles[name] = Role("id", "" if _are_distinct_and_whole(values) else "a running id")
        elif options.guess and not is_text.any():
            numbers[name] = values
    notes = frame.notes if options.finds_predictors else []
    roles |= _roles_of_numbers(numbers, options.target is not None, notes)
    roles |= dict.fromkeys(chosen - keyed - listed, Role("predictor"))
    return {name: roles.get(name, Role("predictor")) for name in frame.names}


def having(roles: dict[str, Role], *kinds: Kind) -> list[str]:
    return [name for name, role in roles.items() if role.kind in kinds]
