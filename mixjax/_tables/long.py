"""One row per example and predictor. Rows are matched by their ids, never by position."""

import dataclasses

import numpy as np
import pandas as pd

from mixjax._errors import InputError
from mixjax._tables import suspects
from mixjax._tables.convert import Converter, read_extras
from mixjax._tables.entries import (
    MISSING,
    Frame,
    ParsedTable,
    as_text,
    listing,
    require_size,
    without_point_zero,
)
from mixjax._tables.options import ReadOptions
from mixjax._tables.selection import require_predictors


def _id_positions(frame: Frame, options: ReadOptions) -> list[int]:
    others = [name for name in frame.names if name not in options.named]
    if not options.id and len(others) != 1:
        raise InputError(
            "Say which columns identify an example, with table.id=[COLUMN,...]. "
            f"The other columns are: {listing(others) or 'none'}."
        )
    if not options.id:
        frame.notes.append(f"Matched examples by {others[0]!r}.")
    return [frame.position("id", name) for name in options.id or others]


def _per_example(frame: Frame, name: str, values: np.ndarray, firsts: np.ndarray) -> None:
    """Raise unless a column has one value per example. ``firsts`` is each row's example's first."""
    differs = (values != values[firsts]) & ~pd.isna(values) & ~pd.isna(values[firsts])
    if differs.any():
        row = int(np.argmax(differs))
        raise InputError(
            f"Rows {frame.row_numbers[firsts[row]]} and {frame.row_numbers[row]} are one example but "
            f"differ in {name!r}. Correct it, or add the column that tells them apart to table.id."
        )


def _remedies(frame: Frame, options: ReadOptions, first_id: int, a: int, b: int) -> str:
    """For two rows that give one entry."""
    pairs = {n: as_text(c.iloc[[a, b]]) for n, c in zip(frame.names, frame.columns, strict=True)}
    telling = [
        (frame.columns[k].astype("str").nunique(), name, pair.iloc[0])
        for k, (name, pair) in enumerate(pairs.items())
        if name not in options.named and pair.nunique() == 2
    ]
    _, column, value = min(telling, default=(0, "COLUMN", "VALUE"))
    return (
        f"Keep one with table.where={{{column}:{value[:40]}}}, or average them with table.repeats=mean. Or "
        f"add {column} to table.id, with table.cluster={frame.names[first_id]} unless they are independent."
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


def read_long(frame: Frame, options: ReadOptions) -> ParsedTable:
    at, value_at = (frame.position(key, options.roles[key]) for key in ("predictor", "value"))
    ids = _id_positions(frame, options)
    predictors = as_text(frame.columns[at])
    valued = ~as_text(frame.columns[value_at]).str.lower().isin(MISSING)
    # "NA" is a predictor's name if it has a value anywhere; otherwise the row names no predictor.
    unplaced = (
        predictors.str.lower().isin(MISSING) & ~predictors.isin(predictors[valued])
    ).to_numpy()
    if unplaced.all():
        raise InputError(f"Column {options.predictor!r} names no predictor. Check table.predictor.")
    require_predictors(options, predictors[~unplaced].unique().tolist())
    wanted = predictors.isin(options.columns).to_numpy() if options.columns else True
    frame = dataclasses.replace(frame.take(~unplaced & wanted), index=None)
    converter = Converter(frame, options)
    values = frame.numbers(value_at, converter.parse(value_at))[:, None].copy()
    losses = converter.to_losses(values, lambda row, _: frame.where(row, value_at))[:, 0]
    columns, names = pd.factorize(frame.labels(at))
    keys = [frame.labels(position) for position in ids]
    rows, examples = pd.factorize(pd.MultiIndex.from_arrays(keys))
    require_size(len(examples), len(names))
    firsts = np.unique(rows, return_index=True)[1]
    entries = rows * len(names) + columns
    repeats = np.bincount(entries, minlength=len(examples) * len(names))
    if repeats.max() > 1 and options.repeats == "error":
        a, b = np.flatnonzero(entries == repeats.argmax())[:2]
        raise InputError(
            f"Rows {frame.row_numbers[a]} and {frame.row_numbers[b]} both give {names[columns[a]]!r} "
            f"on the example {', '.join(examples[rows[a]])}. {_remedies(frame, options, ids[0], a, b)}"
        )
    shared = len(ids) > 1 and len(set(keys[0])) < len(examples)
    if shared and options.cluster is None:
        first = frame.names[ids[0]]
        frame.notes.append(
            f"The {len(examples):,} examples share {len(set(keys[0])):,} values of {first!r}. If those "
            f"with one value depend on each other, set table.cluster={first}."
        )
    if repeats.max() > 1:
        frame.notes.append(f"Averaged repeated losses in {np.count_nonzero(repeats > 1):,} cells.")
    present = repeats.reshape(-1, len(names)) > 0
    if not present.all():
        _refuse_two_spellings("id", list(examples), present)
        _refuse_two_spellings("predictor", [(name,) for name in names], present.T)
    extras = read_extras(frame, options, ids)
    if options.target is not None:
        _per_example(frame, options.target, converter.target[:, 0], firsts[rows])
    for key in extras.keys() & options.roles.keys():
        _per_example(frame, options.roles[key], extras[key], firsts[rows])
    with np.errstate(invalid="ignore"):
        matrix = (np.bincount(entries, losses, len(repeats)) / repeats).reshape(-1, len(names))
    numbers = frame.row_numbers[firsts]
    suspects.refuse_totals(matrix, [key[firsts] for key in keys], numbers)
    extras = {key: column[firsts] for key, column in extras.items()}
    result = ParsedTable(matrix, list(names), numbers, extras, frame.notes, int(unplaced.sum()))
    result.ids = [key[firsts] for key in keys]
    if converter.scored and repeats.max() == 1:  # the mean of several losses is no one prediction's
        y, predictions = converter.scored
        result.extras["target"] = y[firsts]
        result.predictions = np.full((*matrix.shape, *predictions.shape[2:]), np.nan)
        result.predictions[rows, columns] = predictions[:, 0]
    return result
