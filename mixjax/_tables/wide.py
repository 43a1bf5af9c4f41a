"""One row per example and one column per predictor."""

import numpy as np
import pandas as pd

from mixjax._errors import InputError
from mixjax._tables import suspects
from mixjax._tables.columns import MEASURE, OR_ALL, is_counter, screen
from mixjax._tables.convert import Converter, from_kind, read_extras
from mixjax._tables.entries import (
    SUMMARY,
    Frame,
    Parsed,
    ParsedTable,
    as_text,
    is_decorated,
    listing,
)
from mixjax._tables.header import ID_NAME, PREDICTOR_NAME
from mixjax._tables.options import ReadOptions
from mixjax._tables.selection import require_predictors
from mixjax._tables.shapes import check_not_long

_MOST_NUMBERED = 8


def _is_text(frame: Frame, position: int, parsed: Parsed) -> bool:
    """Whether a column holds words, and not numbers of which some are faulty."""
    if not parsed.text.any():
        return False
    entries = as_text(frame.columns[position])[parsed.text]
    numbers, allowed = (
        np.count_nonzero(~np.isnan(parsed.values)),
        len(entries) if position == 0 else 0,
    )
    return bool(numbers <= allowed) and not is_decorated(entries.iloc[0])


def _check_shape(frame: Frame, ids: list[int], parsed: dict[int, Parsed]) -> None:
    """``parsed`` has the columns that no key names."""
    texts = [k for k, column in parsed.items() if _is_text(frame, k, column)]
    values = [k for k in parsed if k not in texts]
    # Small whole numbers may be losses, and then meet in every combination by chance.
    numbered = [
        k
        for k in values[:_MOST_NUMBERED]
        if suspects.is_whole(parsed[k].values)
        and not MEASURE.fullmatch(frame.names[k])
        and (ID_NAME.fullmatch(frame.names[k]) or len(np.unique(parsed[k].values)) > 2)
    ]
    if not (ids or texts or any(ID_NAME.fullmatch(frame.names[k]) for k in numbered)):
        return
    keys = {frame.names[k]: frame.columns[k] for k in [*ids, *texts, *numbered]}
    free = [frame.names[k] for k in texts or numbered]
    if note := check_not_long(keys, free, [frame.names[k] for k in values]):
        frame.notes.append(note)


def _is_label(
    frame: Frame, position: int, parsed: Parsed, options: ReadOptions, blank: bool
) -> bool:
    """Whether a column that no key names holds labels. Raises where that is unclear."""
    name, (values, text) = frame.names[position], parsed
    if text.any():
        if options.guess and PREDICTOR_NAME.fullmatch(name) and _is_text(frame, position, parsed):
            long = f"table.predictor={name} table.value=COLUMN table.id=[COLUMN]"
            raise InputError(
                f"Column {name!r} seems to name the predictors. For one row per predictor, set "
                f"table.transpose=true. For one row per value, set {long}."
            )
        return _is_text(frame, position, parsed)
    if not options.guess:
        return False
    if is_counter(name, values) or (ID_NAME.fullmatch(name) and np.isnan(values).all()):
        return True
    index = blank and position == 0
    distinct = (
        (index or ID_NAME.fullmatch(name))
        and suspects.is_whole(values)
        and len(np.unique(values)) == len(values)
    )
    if distinct and (not index or len(values) > 2 or values[0] < values[-1]):
        return True
    if key := suspects.likely_role(name):
        raise InputError(
            f"Column {name!r} does not look like a predictor. Set {key}={name}, or "
            f"table.id=[{name}] to leave it out. {OR_ALL}"
        )
    counting = index and suspects.is_whole(values) and values.max() > 1
    if counting or ID_NAME.fullmatch(name) or suspects.is_running(values):
        raise InputError(
            f"Column {name!r} looks like a running id. Set table.id=[{name}]. {OR_ALL}"
        )
    return False


def read_wide(frame: Frame, options: ReadOptions, blank: set[int]) -> ParsedTable:
    """``blank`` holds the positions of the columns that had no header."""
    converter = Converter(frame, options)
    ids = [frame.position("id", name) for name in options.id or []]
    taken = {*ids, *(frame.position(key, name) for key, name in options.roles.items())}
    taken |= {frame.position("where", str(name)) for name in options.where}
    require_predictors(options, [name for k, name in enumerate(frame.names) if k not in taken])
    free = sorted(set(range(len(frame.names))) - taken)
    unwanted = [k for k in free if options.columns and frame.names[k] not in options.columns]
    parsed = {k: converter.parse(k) for k in sorted({*free} - {*unwanted})}
    if options.finds_predictors:
        _check_shape(frame, ids, parsed)
    guessed = [
        k
        for k in parsed
        if not options.columns and _is_label(frame, k, parsed[k], options, k in blank)
    ]
    columns = {frame.names[k]: frame.numbers(k, parsed[k]) for k in parsed if k not in guessed}
    if options.finds_predictors and columns:
        edges, notes = screen(columns, has_target=options.target is not None)
        columns = {name: column for name, column in columns.items() if name not in edges}
        frame.notes += notes
    predictors = [k for k in parsed if frame.names[k] in columns]
    if not predictors:
        raise InputError(
            f"No column holds numbers; the columns are {listing([repr(n) for n in frame.names])}. "
            "Check table.sep and table.header_row."
        )
    values = np.ascontiguousarray(np.array(list(columns.values())).T)
    labels = [frame.columns[k] for k in ids + guessed + unwanted]
    if frame.index is not None:
        labels.append(frame.index)
    if frame.unit != "Fold":  # a search's scores are never added up
        suspects.refuse_totals(
            values, [as_text(c).to_numpy(object) for c in labels], frame.row_numbers
        )
    names = [frame.names[k] for k in predictors]
    suspect = options.guess and not options.columns and SUMMARY.fullmatch(names[-1])
    if suspect and (kind := suspects.summarises(values[:, -1], values[:, :-1].T)):
        raise InputError(
            f"Column {names[-1]!r} is the {kind} of the others. Leave it out with "
            f"table.id=[{names[-1]}]. {OR_ALL}"
        )
    if guessed:
        shown = listing([repr(frame.names[k]) for k in guessed])
        frame.notes.append(f"Read as labels, not as predictors: {shown}.")
    if unnamed := [frame.names[k] for k in predictors if k in blank]:
        frame.notes.append(_by_position(unnamed))
    losses = converter.to_losses(values, lambda row, column: frame.where(row, predictors[column]))
    matrix = ParsedTable(
        losses,
        names,
        frame.row_numbers,
        read_extras(frame, options, guessed + unwanted),
        frame.notes,
    )
    if converter.scored:
        matrix.extras["target"], matrix.predictions = converter.scored
    return matrix


def positional_name(position: int) -> str:
    return f"column_{position}"


def _by_position(names: list[str]) -> str:
    return f"Predictors with blank headers are named by position, from 0: {listing(names, 3)}."


def read_array(values: np.ndarray, options: ReadOptions) -> ParsedTable:
    """The same for a bare array, which may be large and is overwritten rather than copied."""
    names, numbers = [positional_name(k) for k in range(values.shape[1])], np.arange(len(values))
    for position in (0, -1):
        if options.guess and suspects.is_running(values[:, position]):
            name = names[position]
            raise InputError(f"{name} looks like a running id. Set table.id=[{name}]. {OR_ALL}")
    suspects.refuse_totals(values, [], numbers)
    losses = from_kind(values, options.kind, lambda r, c: f"Row {r}, column {names[c]!r}")
    return ParsedTable(losses, names, numbers, {}, [_by_position(names)])


def transposed(frame: Frame, options: ReadOptions) -> Frame:
    """Turn a frame with one row per predictor. The id or else the first column names them."""
    at = frame.position("id", options.id[0]) if options.id else 0
    first = frame.names[0]
    named = not first or ID_NAME.fullmatch(first) or PREDICTOR_NAME.fullmatch(first)
    labelled = bool(options.id or named or frame.parse(0).text.any())
    labels = frame.columns[at] if labelled else frame.index
    skipped = (
        {at, *(frame.position("id", name) for name in options.id or [])} if labelled else set()
    )
    examples = [k for k in range(len(frame.names)) if k not in skipped]
    entries = np.array([frame.columns[k].to_numpy(object) for k in examples], object)
    entries = entries.reshape(len(examples), len(frame.row_numbers))
    return Frame(
        names=[""] * entries.shape[1] if labels is None else as_text(labels).tolist(),
        columns=[pd.Series(column).infer_objects() for column in entries.T],
        row_numbers=np.array(examples) + 1,
        decimal=frame.decimal,
        index=pd.Series([frame.names[k] for k in examples]),
        notes=[*frame.notes, "Transposed: row numbers below count the file's columns."],
        unit="Transposed row",
    )
