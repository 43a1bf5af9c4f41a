"""One row per example and one column per predictor, or the other way round."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixjax._errors import InputError, listing, quoted
from mixjax._tables import vocabulary
from mixjax._tables.convert import score
from mixjax._tables.entries import is_whole
from mixjax._tables.frame import INDEX, LABELS, Column, Frame, column_of, frame_of, names_of
from mixjax._tables.options import ReadOptions
from mixjax._tables.parsed import ParsedTable
from mixjax._tables.roles import assign_roles
from mixjax._tables.totals import COMPARED, refuse_totals

_UNITS = "That row looks like units or a second header. Delete it, or set table.header_row."


def by_position(names: list[str]) -> str:
    return f"Predictors with blank headers are named by position, from 0: {listing(names, 3)}."


def read_wide(frame: Frame) -> ParsedTable:
    frame.options.require_predictors(names_of(frame.free))
    wanted = set(frame.options.columns or frame.columns)
    predictors = [column for column in frame.having("predictor") if column.name in wanted]
    if not predictors:
        remedy = "Check table.sep and table.header_row."
        raise InputError(f"No column holds numbers; they are {quoted(frame.columns)}. {remedy}")
    guessed = [column.name for column in frame.free if column.role.kind in LABELS]
    if guessed and not frame.options.columns:
        frame.notes.append(f"Read as labels, not as predictors: {quoted(guessed)}.")
    if unnamed := [column.name for column in predictors if not column.has_header]:
        frame.notes.append(by_position(unnamed))
    has_units = sum(column.is_text[0] and not column.is_text[1:].any() for column in frame) > 1
    sample = np.array([c.numbers(_UNITS if has_units else "") for c in predictors[:COMPARED]]).T
    if frame.options.may_have_totals:
        refuse_totals(sample, frame)
    return score(frame, predictors)


def _is_no_example(statistic: Column) -> bool:
    """Examples may have any name and any scale, so this takes more evidence than it does for a model."""
    name = statistic.name
    is_rank = vocabulary.RANK.plain.match(name) and is_whole(statistic.values)
    describes_others = vocabulary.AGGREGATE.search(name) or vocabulary.EDGE.match(name)
    return bool(is_rank or describes_others or vocabulary.COST.plain.match(name))


def transposed(frame: Frame) -> Frame:
    """Turn a frame with one row per predictor. The first id whose labels all differ names them."""
    options, first = frame.options, next(iter(frame))
    unturned = ReadOptions(id=options.id, where=options.where, guess=options.guess)
    frame.require(unturned.named)  # the other keys name what are still rows
    assign_roles(replace(frame, options=unturned))
    ids = [frame[name] for name in options.id]
    if not ids:
        ids = [column for column in frame.free if vocabulary.MODEL.match(column.name)]
        if vocabulary.ID.plain.match(first.name) or not first.has_header or first.is_text.any():
            ids.append(first)
    labels = min(ids, key=lambda column: column.has_repeats, default=frame.index)
    suspects = [c for c in frame.having("statistic") if c.name not in options.where]
    left_out = names_of(filter(_is_no_example, suspects))
    if left_out:
        frame.notes.append(f"Left out, as no examples: {quoted(left_out)}. table.id=[] keeps them.")
    if kept := [name for name in names_of(suspects) if name not in left_out]:
        frame.notes.append(
            f"Kept as examples: {quoted(kept)}. If they are none, add them to table.id."
        )
    frame.notes.append("Transposed: row numbers below count the file's columns.")
    skipped = {*names_of(ids), *left_out, *options.where}
    examples = {k: c for k, c in enumerate(frame, 1) if c.name not in skipped}
    rows = pd.Index(examples, name="Transposed row")
    entries = np.array([c.entries.to_numpy(object) for c in examples.values()], object)
    names = labels.text.tolist() if labels else [""] * len(frame.row_numbers)
    data = pd.DataFrame(entries.reshape(len(rows), len(names)), rows, names)
    turned = frame_of(data, replace(options, transpose=False, where={}, id=()), frame.notes)
    turned.index = column_of(INDEX, pd.Series(names_of(examples.values()), rows))
    return turned
