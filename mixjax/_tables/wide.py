"""One row per example and one column per predictor, or the other way round."""

import numpy as np
import pandas as pd

from mixjax._errors import InputError
from mixjax._tables import vocabulary
from mixjax._tables.convert import score
from mixjax._tables.entries import Frame, as_text, listing, quoted
from mixjax._tables.examples import describe_rows
from mixjax._tables.options import ReadOptions
from mixjax._tables.parsed import ParsedTable
from mixjax._tables.roles import LABELS, Role, having
from mixjax._tables.selection import require_predictors
from mixjax._tables.totals import COMPARED, refuse_totals


def by_position(names: list[str]) -> str:
    return f"Predictors with blank headers are named by position, from 0: {listing(names, 3)}."


def read_wide(frame: Frame, roles: dict[str, Role], options: ReadOptions) -> ParsedTable:
    require_predictors(options, [name for name in frame.names if name not in options.named])
    wanted = set(options.columns or frame.names)
    positions = [
        k
        for k, (name, role) in enumerate(roles.items())
        if role.kind == "predictor" and name in wanted
    ]
    if not positions:
        raise InputError(
            f"No column holds numbers; the columns are {quoted(frame.names)}. Check table.sep and "
            "table.header_row."
        )
    guessed = [name for name in having(roles, *LABELS) if name not in options.named]
    if guessed and not options.columns:
        frame.notes.append(f"Read as labels, not as predictors: {quoted(guessed)}.")
    table = describe_rows(frame, roles, options)
    table.names = [frame.names[k] for k in positions]
    if unnamed := sorted(set(table.names) & set(frame.unnamed), key=lambda name: (len(name), name)):
        frame.notes.append(by_position(unnamed))
    sample = np.array([frame.numbers(k) for k in positions[:COMPARED]]).T
    if frame.may_have_totals:
        refuse_totals(sample, table.labels, frame.row_numbers)
    score(frame, positions, options, table)
    return table


def transposed(frame: Frame, roles: dict[str, Role], options: ReadOptions) -> Frame:
    """Turn a frame with one row per predictor. The first id, or else the first column, names them."""
    first = frame.names[0]
    is_named = (
        vocabulary.ID.plain.match(first) or vocabulary.MODEL.match(first) or first in frame.unnamed
    )
    ids = [
        name.strip()
        for name in options.id or ([first] if is_named or frame.parse(0).text.any() else [])
    ]
    ids.sort(key=lambda name: not frame.text(name).is_unique)
    labels = frame.text(ids[0]) if ids else frame.index
    # With so few rows, only a statistic's values are evidence enough against a column.
    left_out = [name for name in having(roles, "statistic") if name not in ids]
    skipped = {*ids, *left_out, *map(str, options.where)}
    examples = [k for k, name in enumerate(frame.names) if name not in skipped]
    entries = np.array([frame.columns[k].to_numpy(object) for k in examples], object)
    entries = entries.reshape(len(examples), len(frame.row_numbers))
    notes = [*frame.notes, "Transposed: row numbers below count the file's columns."]
    return Frame(
        names=[""] * entries.shape[1] if labels is None else as_text(labels).tolist(),
        columns=[pd.Series(column).infer_objects() for column in entries.T],
        row_numbers=np.array(examples) + 1,
        decimal=frame.decimal,
        index=pd.Series([frame.names[k] for k in examples]),
        notes=notes + ([f"Left out, as no examples: {quoted(left_out)}."] if left_out else []),
        unit="Transposed row",
    )
