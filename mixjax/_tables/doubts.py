"""The checks on a table's values. Each can only refuse, until ``table.trust`` names the column or row."""

import itertools
import re
from collections.abc import Iterable

import numpy as np

from mixjax._errors import InputError, quoted
from mixjax._tables.frame import Column, Frame
from mixjax._tables.keys import Keys, key_text
from mixjax._tables.numbers import is_whole
from mixjax._tables.parsed import ParsedTable

_COMPARED = 16
"""How many columns of a last row are compared with the others."""

_CLEARLY = 3
"""In standard errors."""
_TOTAL = r"(\w+ |sub-?)?totals?\W*"
_SUMMARY = (
    rf"{_TOTAL}|(sum|mean|average|avg|overall|median|all|variance|stdev|std\.? ?(dev|err|error)?"
    r"|standard (deviation|error))\W*"
)
"""An example may be called "all" or "mean", so these count only in the first and the last rows."""
_EXTREME = r"(min|max)(imum)?\W*"


def _trust(keys: Keys, names: Iterable[str]) -> str:
    return f"table.trust={key_text([*keys.trust, *names])}"


def _subject(frame: Frame, row: int) -> str:
    return f"{str(frame.rows.name).title()} {frame.rows[row]}"


def _labels(frame: Frame, keys: Keys) -> list[Column]:
    """The columns of text that say which example a row is."""
    named = {*keys.id, *keys.time, keys.cluster}
    own = [column for column in frame if column.name in named or column.is_index]
    return [column for column in own if not isinstance(column.cells, np.ndarray)]


def refuse_labelled_totals(frame: Frame, keys: Keys, ignored: list[Column]) -> None:
    """An ignored column may hold any text, so only its last cell is looked at."""
    last = len(frame.rows) - 1
    ends = sorted({0, *range(max(last - 2, 0), last + 1)})
    found: list[tuple[int, str]] = []
    for column in _labels(frame, keys):
        suspects = column.text[column.text.str.lower().str.contains("total", regex=False)]
        found += suspects[suspects.str.fullmatch(_TOTAL, case=False)].items()
        found += [
            (row, x) for row, x in column.text.iloc[ends].items() if re.fullmatch(_SUMMARY, x, re.I)
        ]
    for column in ignored[:_COMPARED]:
        label = column.text_at(last)
        if re.fullmatch(_SUMMARY, label, re.I) and (column.text == label).sum() == 1:
            found.append((last, label))
    if found := [(row, label) for row, label in found if not keys.trusts(label, frame.rows[row])]:
        labels = list(dict.fromkeys(label for _, label in found))
        raise InputError(
            f"{_subject(frame, found[0][0])} is labelled {labels[0]!r}, so it looks like a total "
            f"or summary of other rows. Delete it. If it is an example, set {_trust(keys, labels[:8])}."
        )


def _statistic(line: np.ndarray, others: np.ndarray, may_be_extreme: bool) -> str | None:
    """Which statistic ``line`` is of ``others[column, row]``, to the decimals that it was written with."""
    places = next((k for k in range(9) if np.array_equal(np.round(line, k), line)), 9)
    tolerance = (0.51 * 10.0**-places if places >= 2 else 0) + 1e-6 * np.abs(line)
    count, total, least, greatest = others.shape[1], others.sum(1), others.min(1), others.max(1)
    candidates = []
    # Each condition rules out a match by accident, as among equal rows or with too few digits.
    if np.any(greatest - least > 20 * tolerance):
        candidates.append(("mean", total / count))
    if np.any(np.abs(line) > np.maximum(greatest, -least)):
        candidates.append(("sum", total))
    if len(line) > 2 and not is_whole(line) and np.all(line > 20 * tolerance):
        squares = np.array([column.var() for column in others]) * count
        for variance in (squares / count, squares / (count - 1)):
            candidates += [
                ("spread", x) for x in (variance, variance**0.5, (variance / count) ** 0.5)
            ]
    if len(line) > 2 and may_be_extreme:
        candidates += [("least", least), ("greatest", greatest)]
    matches = [name for name, value in candidates if np.all(abs(value - line) <= tolerance)]
    return matches[0] if matches else None


def refuse_a_summing_row(columns: Iterable[np.ndarray], frame: Frame, keys: Keys) -> None:
    """Refuse a last row that is the sum, mean or spread of the others, in the predictors' ``columns``."""
    cells, last = np.array(list(itertools.islice(columns, _COMPARED))), len(frame.rows) - 1
    if last < 3 or len(cells) < 2 or not np.isfinite(cells).all():
        return
    labels = [column.text_at(last) for column in _labels(frame, keys)]
    may_be_extreme = any(re.fullmatch(_EXTREME, label, re.I) for label in labels)
    with np.errstate(over="ignore", invalid="ignore"):
        statistic = _statistic(cells[:, last], cells[:, :last], may_be_extreme)
    # A few rows of small whole numbers add up by chance too often.
    is_chance = last < 8 and is_whole(cells) and np.abs(cells[:, last]).max() <= 3
    if statistic and not is_chance and not keys.trusts(frame.rows[last], *labels):
        name = next(filter(None, labels), str(frame.rows[last]))
        raise InputError(
            f"{_subject(frame, last)} is the {statistic} of those before it, so it looks like a "
            f"summary of them. Delete it. If it is an example, set {_trust(keys, [name])}."
        )


def _as_numbers(table: ParsedTable) -> np.ndarray | None:
    """``[row, predictor]``: the predictions on the outcome's scale, as a probability of 1 is."""
    if table.predictions is None or table.predictions.ndim == 2:
        return table.predictions
    return table.predictions[..., 1] if table.predictions.shape[2] == 2 else None


def refuse_copies_of_the_outcome(table: ParsedTable) -> None:
    if (y := table.targets) is None or table.predictions is None:
        return
    guesses = _as_numbers(table)
    if guesses is None:
        guesses = np.where(table.predictions.max(axis=2) == 1, table.predictions.argmax(axis=2), -1)
    is_known = ~np.isnan(table.values)
    is_copy = np.all((guesses == y[:, None]) | ~is_known, axis=0)
    # A newcomer may well be right on its few rows.
    is_copy &= 2 * is_known.sum(axis=0) > np.count_nonzero(~np.isnan(y))
    if copies := [
        table.names[k] for k in np.flatnonzero(is_copy) if not table.keys.trusts(table.names[k])
    ]:
        remedy = (
            "Leave it out with table.ignore."
            if not table.keys.value
            else "Leave it out of table.columns."
        )
        raise InputError(
            f"{quoted(copies)} equals the outcome {table.keys.target!r} on every row, so it looks "
            f"like a copy of it. {remedy} If it is a real prediction, set "
            f"{_trust(table.keys, copies)}."
        )


def refuse_complements(table: ParsedTable) -> None:
    """Refuse probabilities of one of two classes, if most models clearly mean the other class."""
    y, p, keys = table.targets, _as_numbers(table), table.keys
    if y is None or p is None or keys.scoring.outcomes == "signs" or keys.loss == "zero_one":
        return
    if not np.isin(y[~np.isnan(y)], (0, 1)).all() or np.any((p < 0) | (p > 1)) or keys.level:
        return
    gains = np.nan_to_num((2 * y[:, None] - 1) * (1 - 2 * p))  # the fall in squared error
    name = keys.weight or keys.count
    masses = np.nan_to_num(np.abs(table.frame[name].values)) if name else np.ones(len(y))
    errors = np.sqrt((masses**2 if keys.weight else masses) @ gains**2)
    flipped = [table.names[k] for k in np.flatnonzero(masses @ gains > _CLEARLY * errors)]
    doubted = [name for name in flipped if not keys.trusts(name, keys.target)]
    if doubted and 2 * len(flipped) > len(table.names):
        raise InputError(
            f"For {quoted(flipped)}, 1 - p would clearly score better than p. So these look like "
            f"probabilities of class 0, where mixjax needs the probability that {keys.target!r} is 1. "
            f"Replace each p by 1 - p. If they are right as they are, set {_trust(keys, doubted)}."
        )
