"""One row per example and predictor. Rows are matched by their ids, never by position."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixjax._engine.checks import require_size
from mixjax._errors import InputError, listing
from mixjax._tables.convert import quantile_levels, score
from mixjax._tables.entries import MISSING, without_point_zero
from mixjax._tables.examples import first_row_of_each
from mixjax._tables.frame import Frame, codes_of, names_of
from mixjax._tables.hints import identifying
from mixjax._tables.options import key_text
from mixjax._tables.parsed import ParsedTable
from mixjax._tables.totals import refuse_totals


def placed_rows(frame: Frame) -> tuple[Frame, int]:
    """The rows of the wanted predictors, and how many rows name no predictor at all."""
    options = frame.options
    predictors, values = frame.keyed("predictor").text, frame.keyed("value").text
    # "NA" is a predictor's name if it has a value anywhere.
    valued = predictors[~values.str.lower().isin(MISSING)].unique()
    unplaced = (predictors.str.lower().isin(MISSING) & ~predictors.isin(valued)).to_numpy()
    if unplaced.all():
        raise InputError(f"Column {options.predictor!r} names no predictor. Check table.predictor.")
    options.require_predictors(predictors[~unplaced].unique().tolist())
    wanted = predictors.isin(options.columns).to_numpy() if options.columns else True
    return replace(frame.take(~unplaced & wanted), index=None), int(unplaced.sum())


def _ids(frame: Frame) -> list[str]:
    """``table.id``, or else the only other column; and ``table.time``."""
    options, others = frame.options, names_of(frame.free)
    ids = list(dict.fromkeys(filter(None, [*(options.id or others), options.time])))
    if options.id:
        return ids
    if len(others) > 1 or not ids:
        recurring = [c for c in frame.free if 2 * len(c.distinct) <= len(frame.row_numbers)]
        guess = key_text(names_of(identifying(recurring)) or ["COLUMN"])
        raise InputError(
            f"Say which columns identify an example, as with table.id={guess}. "
            f"The other columns are: {listing(others) or 'none'}."
        )
    frame.notes.append(f"Matched examples by {' and '.join(map(repr, ids))}.")
    return ids


def _refuse_repeat(frame: Frame, a: int, b: int) -> None:
    """Two rows give one entry. The remedies name the coarsest column that tells them apart."""
    ids, name = frame.options.id, frame.keyed("predictor").text.iloc[a]
    telling = [column for column in frame.free if column.text.iloc[a] != column.text.iloc[b]]
    column, value = "COLUMN", "VALUE"
    if coarsest := min(telling, key=lambda c: len(c.distinct), default=None):
        column, value = key_text(coarsest.name), key_text(coarsest.text.iloc[a][:40])
    raise InputError(
        f"Rows {frame.row_numbers[a]} and {frame.row_numbers[b]} both give {name!r} on the example "
        f"{', '.join(frame[key].text.iloc[a] for key in ids)}. Keep one with "
        f"table.where={{{column}:{value}}}, or average them with table.repeats=mean. Or add {column} "
        f"to table.id, with table.cluster={key_text(ids[0])} unless they are independent."
    )


def _refuse_two_spellings(what: str, labels: list[tuple[str, ...]], present: np.ndarray) -> None:
    """Labels that differ only in case or in a ".0", where each has the entries that the other lacks."""
    seen: dict[tuple[str, ...], int] = {}
    for k in np.flatnonzero(~present.all(axis=1)).tolist():
        other = seen.setdefault(tuple(without_point_zero(x).casefold() for x in labels[k]), k)
        if other != k and not np.any(present[k] & present[other]):
            raise InputError(
                f"The {what} {', '.join(labels[other])!r} is also spelled {', '.join(labels[k])!r}, so "
                "their rows do not match. Use one spelling."
            )


def read_long(frame: Frame) -> ParsedTable:
    frame = replace(frame, options=replace(frame.options, id=tuple(_ids(frame))))
    ids = [frame[name].labels() for name in frame.options.id]
    levels = quantile_levels(frame)
    long = score(frame, [frame.keyed("value")])

    # Each row of the long table has its place in the wide one.
    rows = codes_of(*ids) if levels is None else codes_of(*ids, levels)
    columns, names = pd.factorize(frame.keyed("predictor").labels())
    firsts = np.unique(rows, return_index=True)[1]
    shape = (len(firsts), len(names))
    require_size(*shape)
    places = np.ravel_multi_index((rows, columns), shape)
    counts = np.bincount(places, minlength=shape[0] * shape[1]).reshape(shape)
    if counts.max() > 1:
        if frame.options.repeats == "error":
            _refuse_repeat(frame, *np.flatnonzero(places == counts.argmax())[:2])
        frame.notes.append(f"Averaged repeated losses in {np.sum(counts > 1):,} entries.")
    if not counts.all():
        _refuse_two_spellings("id", list(zip(*(x[firsts] for x in ids), strict=True)), counts > 0)
        _refuse_two_spellings("predictor", [(name,) for name in names], counts.T > 0)

    with np.errstate(invalid="ignore"):
        means = np.bincount(places, long.values[:, 0], counts.size).reshape(shape) / counts
    table = ParsedTable(means, list(names), first_row_of_each(long.frame, rows))
    refuse_totals(means, table.frame)
    table.targets = None if long.targets is None else long.targets[firsts]
    if long.predictions is not None and counts.max() == 1:  # a mean loss is no one prediction's
        table.predictions = np.full((*shape, *long.predictions.shape[2:]), np.nan)
        table.predictions[rows, columns] = long.predictions[:, 0]
    return table
