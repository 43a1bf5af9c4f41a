"""One row per example and predictor. Rows are matched by their ids, never by position."""

import dataclasses

import numpy as np
import pandas as pd

from mixjax._engine.checks import require_size
from mixjax._errors import InputError
from mixjax._tables.convert import score
from mixjax._tables.entries import MISSING, Frame, key_text, listing, without_point_zero
from mixjax._tables.examples import codes_of, describe_rows
from mixjax._tables.hints import identifying
from mixjax._tables.options import ReadOptions
from mixjax._tables.parsed import ParsedTable
from mixjax._tables.roles import Role
from mixjax._tables.selection import require_predictors
from mixjax._tables.totals import refuse_totals


def placed_rows(frame: Frame, options: ReadOptions) -> tuple[Frame, int]:
    """The rows of the wanted predictors, and how many rows name no predictor at all."""
    predictors, values = (
        frame.text(frame.position(k, options.roles[k])) for k in ("predictor", "value")
    )
    # "NA" is a predictor's name if it has a value anywhere.
    valued = predictors[~values.str.lower().isin(MISSING)]
    unplaced = (predictors.str.lower().isin(MISSING) & ~predictors.isin(valued)).to_numpy()
    if unplaced.all():
        raise InputError(f"Column {options.predictor!r} names no predictor. Check table.predictor.")
    require_predictors(options, predictors[~unplaced].unique().tolist())
    wanted = predictors.isin(options.columns).to_numpy() if options.columns else True
    return dataclasses.replace(frame.take(~unplaced & wanted), index=None), int(unplaced.sum())


def _ids(frame: Frame, options: ReadOptions) -> list[str]:
    others = [name for name in frame.names if name not in options.named]
    given = [name.strip() for name in options.id or []]
    if not given and (len(others) > 1 or not (others or options.time)):
        guess = identifying(
            frame, [n for n in others if 2 * frame.text(n).nunique() <= len(frame.row_numbers)]
        )
        raise InputError(
            f"Say which columns identify an example, as with table.id={key_text(guess or ['COLUMN'])}. "
            f"The other columns are: {listing(others) or 'none'}."
        )
    if not given:
        frame.notes.append(
            f"Matched examples by {' and '.join(map(repr, filter(None, [*others, options.time])))}."
        )
    return list(dict.fromkeys(filter(None, [*(given or others), options.time])))


def _per_example(frame: Frame, name: str, values: np.ndarray, firsts: np.ndarray) -> None:
    """Raise unless a column has one value per example. ``firsts`` is each row's example's first."""
    differs = (values != values[firsts]) & ~pd.isna(values) & ~pd.isna(values[firsts])
    if differs.any():
        row = int(np.argmax(differs))
        raise InputError(
            f"Rows {frame.row_numbers[firsts[row]]} and {frame.row_numbers[row]} are one example but "
            f"differ in {name!r}. Correct it, or add the column that tells them apart to table.id."
        )


def _remedies(frame: Frame, options: ReadOptions, first_id: str, a: int, b: int) -> str:
    """For two rows that give one entry."""
    pairs = {name: frame.text(name).iloc[[a, b]] for name in frame.names}
    telling = [
        (frame.text(name).nunique(), key_text(name), key_text(pair.iloc[0][:40]))
        for name, pair in pairs.items()
        if name not in options.named and pair.nunique() == 2
    ]
    _, column, value = min(telling, default=(0, "COLUMN", "VALUE"))
    return (
        f"Keep one with table.where={{{column}:{value}}}, or average them with table.repeats=mean. Or "
        f"add {column} to table.id, with table.cluster={key_text(first_id)} unless they are independent."
    )


def _spelling(label: str) -> str:
    return without_point_zero(label).casefold()


def _refuse_two_spellings(what: str, labels: list[tuple[str, ...]], present: np.ndarray) -> None:
    """Labels that differ only in case or in a ".0", where each has the entries that the other lacks."""
    seen: dict[tuple[str, ...], int] = {}
    for k in np.flatnonzero(~present.all(axis=1)).tolist():
        other = seen.setdefault(tuple(map(_spelling, labels[k])), k)
        if other != k and not np.any(present[k] & present[other]):
            raise InputError(
                f"The {what} {', '.join(labels[other])!r} is also spelled {', '.join(labels[k])!r}, so "
                "their rows do not match. Use one spelling."
            )


def read_long(frame: Frame, roles: dict[str, Role], options: ReadOptions) -> ParsedTable:
    at, value_at = (frame.position(key, options.roles[key]) for key in ("predictor", "value"))
    ids = _ids(frame, options)
    keys = [frame.labels(frame.position("id", name)) for name in ids]
    long = describe_rows(frame, roles, options)
    long.labels |= dict(zip(ids, keys, strict=True))
    score(frame, [value_at], options, long)
    columns, names = pd.factorize(frame.labels(at))
    rows = codes_of(*keys, *([long.extras["level"]] if "level" in long.extras else []))
    firsts = np.unique(rows, return_index=True)[1]
    require_size(len(firsts), len(names))
    entries = rows * len(names) + columns
    repeats = np.bincount(entries, minlength=len(firsts) * len(names))
    if repeats.max() > 1 and options.repeats == "error":
        a, b = np.flatnonzero(entries == repeats.argmax())[:2]
        raise InputError(
            f"Rows {frame.row_numbers[a]} and {frame.row_numbers[b]} both give {names[columns[a]]!r} "
            f"on the example {', '.join(key[a] for key in keys)}. {_remedies(frame, options, ids[0], a, b)}"
        )
    if repeats.max() > 1:
        frame.notes.append(
            f"Averaged repeated losses in {np.count_nonzero(repeats > 1):,} entries."
        )
    present = repeats.reshape(-1, len(names)) > 0
    if not present.all():
        _refuse_two_spellings("id", list(zip(*(key[firsts] for key in keys), strict=True)), present)
        _refuse_two_spellings("predictor", [(name,) for name in names], present.T)
    for key in long.extras.keys() & options.roles.keys():
        _per_example(frame, options.roles[key], long.extras[key], firsts[rows])
    table = dataclasses.replace(long.rows(firsts), names=list(names), ids=ids, predictions=None)
    for name, labels in long.labels.items():
        if np.any(labels != labels[firsts[rows]]):  # it describes the rows, and not the examples
            del table.labels[name]
            table.times.pop(name, None)
    with np.errstate(invalid="ignore"):
        table.values = (np.bincount(entries, long.values[:, 0], len(repeats)) / repeats).reshape(
            present.shape
        )
    refuse_totals(table.values, table.labels, table.row_numbers)
    if (
        long.predictions is not None and repeats.max() == 1
    ):  # a mean of losses is no one prediction's
        table.predictions = np.full((*present.shape, *long.predictions.shape[2:]), np.nan)
        table.predictions[rows, columns] = long.predictions[:, 0]
    return table
