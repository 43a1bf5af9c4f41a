"""Columns that hold numbers but are not predictors.

A column's name is one witness and its values are another. Where both speak against it, the table is
refused with the key that settles it, or the column is left out if its role is certain. Where only one
does, the column stays and gets a note.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mixjax._errors import InputError
from mixjax._tables.entries import listing
from mixjax._tables.suspects import is_whole

OR_ALL = "If it is a predictor, set table.id=[] to say that no column is an id."
MEASURE = re.compile(
    r"(?i)(.*[ _.-])?(loss|error|err|score|value|result|metric|acc|accuracy|correct|reward|auc|precision"
    r"|recall|f1|r2|r?mse|mae|mape|nll|elpd|log_?lik(elihood)?|exact_match|pass@?\d*|prediction|pred)(e?s)?"
)

_FEWEST_ROWS, _MOST_ROWS = 8, 2000
_LOW, _HIGH = "lo|low|lower|min|lwr", "hi|high|upper|max|upr"
_EDGE = re.compile(
    rf"(?i)(?:(.*?)[ _.-]+)?(?:ci[ _.-]?)?(?:({_LOW})|{_HIGH})([ _.-]?(?:\d+%?|ci|bound))?"
)


def _words(pattern: str) -> re.Pattern[str]:
    """Matches a name that has one of these as a word."""
    return re.compile(rf"(?i)(?<![a-z0-9])({pattern})(?![a-z0-9])")


def _counts_up(values: np.ndarray) -> bool:
    return is_whole(values) and bool(np.all(np.diff(values) >= 0)) and len(np.unique(values)) > 2


class _Role(NamedTuple):
    what: str
    plain: re.Pattern[str]
    """Whole names that no predictor would have."""
    hint: re.Pattern[str]
    fits: Callable[[np.ndarray], bool] = lambda values: False
    """Whether the values bear out a hint, even if they are like the other columns'."""
    remedy: str = "Leave it out with table.id=[{name}]."


_TARGET, _DURATION, _RANK, _COUNTER, _SPREAD = _ROLES = [
    _Role(
        "the true outcome",
        re.compile(
            r"(?i)(true|actual|gold|ground|observed|class)[ _.-]?(label|class|truth|value|y)s?"
        ),
        re.compile(r"(?i)^(y|class|outcome|gold|true|obs)$|(?<![a-z])(label|target|truth)s?$"),
        remedy="Set table.target={name} with table.loss, or leave it out with table.id=[{name}].",
    ),
    _Role(
        "a duration or a cost",
        re.compile(
            r"(?i)((mean|std|avg|total)[ _.-])?((fit|score|train|training|wall|run|eval|inference)[ _.-]?time"
            r"|duration|latency|elapsed([ _.-]time)?|_runtime|_timestamp|seconds)"
            r"([ _.-]\(?(m?s|sec|seconds)\)?)?"
        ),
        _words("time|seconds|secs?|ms|duration|latency|runtime|cost|tokens|length|size|memory"),
    ),
    _Role(
        "a rank",
        re.compile(r"(?i)rank|rank[ _.-]test.*"),
        re.compile(r"(?i)(?<![a-z])(?<!low.)(?<!full.)rank(ing)?(?![a-z])(?![ _.=-]*\d)"),
        lambda values: is_whole(values) and len(np.unique(values)) == len(values),
    ),
    _Role(
        "a counter",
        re.compile(r"(?i)(global[ _.-]?|_)?step|epoch|iter(ation)?|trial"),
        _words("steps?|epochs?|iter(ation)?s?|trial|round|batch"),
        _counts_up,
    ),
    _Role("a spread", re.compile("(?!)"), _words("std|sd|se|sem|stdev|stderr|var|variance|ci")),
]


def is_counter(name: str, values: np.ndarray) -> bool:
    return bool(_COUNTER.plain.fullmatch(name)) and _COUNTER.fits(values)


def _bands(columns: dict[str, np.ndarray]) -> Iterator[tuple[str, str, bool]]:
    """Pairs named as the edges of an interval, and whether they enclose their column on every row."""
    edges: dict[tuple[str, str], dict[bool, str]] = {}
    for name in columns:
        if match := _EDGE.fullmatch(name):
            edges.setdefault((match[1] or "", match[3] or ""), {})[bool(match[2])] = name
    for (parent, _), pair in edges.items():
        if len(pair) == 2:
            low, high = columns[pair[True]], columns[pair[False]]
            middle = columns.get(parent, low)
            # Models of low and high effort, scored 0 or 1, may be in this order by chance.
            varied = len(low) >= _FEWEST_ROWS and len(np.unique(middle)) > 2
            if not np.any((low > middle) | (middle > high)):
                yield pair[True], pair[False], varied and parent in columns


def _stand_apart(values: np.ndarray) -> np.ndarray:
    """Which columns are on another scale than all the rest, or alone in being whole numbers."""
    sample = np.nan_to_num(values, posinf=0, neginf=0)
    whole = np.all(sample == np.round(sample), axis=0)
    order = np.argsort(size := np.abs(sample).mean(axis=0))
    apart = whole & (whole.sum() == 1)
    apart[order[0]] |= 10 * size[order[0]] < size[order[1]]
    apart[order[-1]] |= 10 * size[order[-2]] < size[order[-1]]
    return apart


def _refuse(name: str, role: _Role) -> InputError:
    return InputError(
        f"Column {name!r} looks like {role.what}, not a predictor. {role.remedy.format(name=name)} {OR_ALL}"
    )


def screen(columns: dict[str, np.ndarray], has_target: bool) -> tuple[list[str], list[str]]:
    """Intervals' edges, to leave out, and notes. Raises where only the user can decide."""
    bands, notes = list(_bands(columns)), []
    edges = [name for *pair, certain in bands if certain for name in pair]
    if edges:
        notes.append(f"Left out, as the edges of intervals: {listing([repr(n) for n in edges])}.")
    notes += [
        f"{low!r} and {high!r} may be the edges of an interval. If so, leave them out with table.id."
        for low, high, certain in bands
        if not certain
    ]
    left_out = set(edges)
    names = [name for name in columns if name not in left_out]
    if len(names) < 2:
        return edges, notes
    stride = -(-len(columns[names[0]]) // _MOST_ROWS)
    apart = _stand_apart(np.column_stack([columns[name][::stride] for name in names]))
    for role in (role for role in _ROLES if not (has_target and role is _TARGET)):
        hinted = [k for k, n in enumerate(names) if role.plain.fullmatch(n) or role.hint.search(n)]
        if len(hinted) == len(names):  # then that is what the predictors are compared by
            continue
        for k in hinted:
            name, is_forecast = names[k], role is _TARGET and bool(edges)
            if role.plain.fullmatch(name) or apart[k] or role.fits(columns[name]) or is_forecast:
                raise _refuse(name, role)
        if hinted:
            shown = listing([repr(names[k]) for k in hinted], 4)
            notes.append(f"Kept, though named like {role.what}: {shown}.")
    if len(names) > 2 and len(columns[names[0]]) >= _FEWEST_ROWS:
        notes += [
            f"{names[k]!r} is unlike the other columns. If it is no predictor, leave it out with table.id."
            for k in np.flatnonzero(apart)
        ]
    return edges, notes
