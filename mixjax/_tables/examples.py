"""Which rows belong together: those of one example in a long table, repeats, and quantiles of one outcome.

Rows are matched by their time, the date of their issue, their quantile level and their ids.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixjax._engine.checks import require_size
from mixjax._errors import InputError
from mixjax._tables.frame import Frame, codes_of
from mixjax._tables.keys import Keys, matching
from mixjax._tables.numbers import MISSING, without_point_zero
from mixjax._tables.parsed import ParsedTable


def placed_rows(frame: Frame, keys: Keys) -> tuple[Frame, int]:
    """In a long table: the rows of the wanted predictors, and how many rows name no predictor at all."""
    predictors, values = frame[str(keys.predictor)].text, frame[str(keys.value)].text
    is_unplaced = predictors.str.lower().isin(MISSING).to_numpy()
    if is_unplaced.any():  # "NA" is a predictor's name if it has a value anywhere
        valued = predictors[~values.str.lower().isin(MISSING)].unique()
        is_unplaced = is_unplaced & ~predictors.isin(valued).to_numpy()
    if is_unplaced.all():
        raise InputError(f"Column {keys.predictor!r} names no predictor. Check table.predictor.")
    chosen = matching("columns", keys.columns, predictors[~is_unplaced].unique(), "predictors")
    keep = ~is_unplaced & (predictors.isin(chosen.values()).to_numpy() if chosen else True)
    return frame if keep.all() else frame.take(keep), int(is_unplaced.sum())


def first_row_of_each(
    table: ParsedTable, examples: np.ndarray, one_target: bool = True
) -> ParsedTable:
    """The rows of one example must agree in their weight, count and cluster, and usually their target."""
    frame, keys = table.frame, table.keys
    shared = {name: frame[name].values for name in (keys.weight, keys.count) if name}
    if keys.cluster:
        shared[keys.cluster] = codes_of(frame.labels(keys.cluster))
    if keys.target and table.targets is not None and one_target:
        shared[keys.target] = table.targets
    for name, values in shared.items():
        known = np.flatnonzero(~np.isnan(values))
        first_known = pd.Series(known).groupby(examples[known]).transform("first").to_numpy()
        if (differs := values[known] != values[first_known]).any():
            a, b = frame.rows[[first_known[differs.argmax()], known[differs.argmax()]]]
            raise InputError(
                f"Rows {a} and {b} are one example but differ in {name!r}. Correct it, or add the "
                "column that tells them apart to table.id."
            )
    first = table.rows(np.unique(examples, return_index=True)[1])
    if table.targets is None:
        return first
    return replace(first, targets=pd.Series(table.targets).groupby(examples).first().to_numpy())


def example_names(table: ParsedTable) -> list[str]:
    """The columns by which rows are matched."""
    keys = table.keys
    levels = [keys.level] if isinstance(keys.level, str) else []
    return list(dict.fromkeys([*(c.name for c in table.ids), *keys.time, *keys.issued, *levels]))


def _refuse_repeat(table: ParsedTable, a: int, b: int) -> None:
    frame, keys = table.frame, table.keys
    names = [*example_names(table), *filter(None, [keys.predictor])]
    shared = ", ".join(f"{name!r} is {frame[name].text.iloc[a]!r}" for name in names)
    remedies = [
        "If another column tells them apart, add it to table.id, or keep one of its values with table.where.",
        "If the times lack their year, give it too, as in table.time=[year,month]."
        * bool(keys.time),
        "If that column only describes the examples, move it to table.ignore."
        * (not keys.value and len(keys.id) == 1),
        "Otherwise, table.repeats=mean averages such rows, and table.repeats=keep says that they are "
        "different examples.",
    ]
    found = f"Rows {frame.rows[a]} and {frame.rows[b]} repeat one example: in both, {shared}."
    raise InputError(" ".join(filter(None, [found, *remedies])))


def _refuse_two_spellings(what: str, labels: list[tuple[str, ...]], present: np.ndarray) -> None:
    """Labels that differ only in case or in a ".0", where each has the entries that the other lacks."""
    seen: dict[tuple[str, ...], int] = {}
    for k in np.flatnonzero(~present.all(axis=1)).tolist():
        other = seen.setdefault(tuple(without_point_zero(x).casefold() for x in labels[k]), k)
        if labels[other] != labels[k] and not np.any(present[k] & present[other]):
            raise InputError(
                f"The {what} {', '.join(labels[other])!r} is also spelled {', '.join(labels[k])!r}, so "
                "their rows do not match. Use one spelling."
            )


def _occurrences(places: np.ndarray) -> np.ndarray:
    """How many earlier rows have the same place."""
    return pd.Series(places).groupby(places).cumcount().to_numpy()


def _outcomes(table: ParsedTable) -> np.ndarray | None:
    """A number for each row's outcome. None if nothing says which rows are of one."""
    keys, frame = table.keys, table.frame
    if not (keys.predictor or keys.id or keys.time or isinstance(keys.level, str)):
        if keys.repeats == "mean":
            raise InputError(
                "table.repeats=mean needs table.id or table.time, to know which rows repeat."
            )
        return None
    ids = [column.name for column in table.ids if column.name not in (keys.level, *keys.time)]
    labels = [frame.labels(name) if keys.predictor else frame[name].text for name in ids]
    times = [x for x in (table.times, table.issued) if x is not None]
    return codes_of(np.zeros(len(frame.rows), int), *labels, *times)


def _widened(
    table: ParsedTable, rows: np.ndarray, columns: np.ndarray, names: list[str]
) -> ParsedTable:
    """Each row of a long table goes to its place in the wide one, where repeats are averaged."""
    shape = (rows.max() + 1, len(names))
    require_size(*shape)
    places = np.ravel_multi_index((rows, columns), shape)
    counts = np.bincount(places, minlength=shape[0] * shape[1]).reshape(shape)
    wide = first_row_of_each(table, rows)
    if not counts.all():
        ids = zip(*(wide.frame[name].text for name in example_names(table)), strict=True)
        _refuse_two_spellings("id", list(ids), counts > 0)
        _refuse_two_spellings("predictor", [(name,) for name in names], counts.T > 0)
    with np.errstate(invalid="ignore"):
        means = np.bincount(places, table.values[:, 0], counts.size).reshape(shape) / counts
    predictions = None
    if table.predictions is not None and counts.max() == 1:  # a mean loss is no one prediction's
        predictions = np.full((*shape, *table.predictions.shape[2:]), np.nan)
        predictions[rows, columns] = table.predictions[:, 0]
    frame = wide.frame.without([str(table.keys.predictor)])
    return replace(wide, values=means, names=names, predictions=predictions, frame=frame)


def row_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return (
        np.column_stack([np.bincount(groups, column) for column in values.T])
        / np.bincount(groups)[:, None]
    )


def by_example(table: ParsedTable) -> ParsedTable:
    """With one row for each example and quantile level, and one column for each predictor."""
    if (outcomes := _outcomes(table)) is None:
        return table
    keys, frame = table.keys, table.frame
    levels = [] if table.levels is None else [table.levels]
    columns, names = np.zeros(len(outcomes), int), table.names
    if keys.predictor:
        columns, distinct = pd.factorize(frame.labels(keys.predictor))
        names = distinct.tolist()
    places = codes_of(outcomes, *levels, columns)
    repeats = len(places) - places.max() - 1
    if repeats and keys.repeats == "error":
        second = _occurrences(places).astype(bool).argmax()
        _refuse_repeat(table, int(np.argmax(places == places[second])), int(second))
    if repeats and keys.repeats == "keep":
        outcomes, repeats = codes_of(outcomes, _occurrences(places)), 0
    if repeats:
        frame.notes.append(
            f"Averaged the losses of rows that repeat an example: {repeats:,} of {len(places):,}."
        )
    table = replace(table, outcomes=outcomes if levels else None)
    if keys.predictor:
        return _widened(table, codes_of(outcomes, *levels), columns, names)
    if not repeats:
        return table
    first = first_row_of_each(table, places, one_target=False)
    return replace(first, values=row_means(table.values, places), predictions=None)
