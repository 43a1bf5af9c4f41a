"""One file per predictor, as evaluation harnesses write them, stacked into one long table."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mixjax._errors import InputError, listing
from mixjax._tables.files import FORMATS, is_one_table, open_file
from mixjax._tables.frame import Column, Frame, column_of, names_of
from mixjax._tables.hints import kind_named, value_keys
from mixjax._tables.options import ReadOptions
from mixjax._tables.roles import assign_roles
from mixjax._tables.vocabulary import ID

_FILE, _ROW = "(file)", "(row)"


def _visible_tables(folder: Path) -> list[Path]:
    inside = [p for p in sorted(folder.rglob("*")) if p.suffix.lower() in FORMATS and p.is_file()]
    hidden = {p for p in inside for x in p.relative_to(folder).parts if x.startswith((".", "~$"))}
    if len(hidden) == len(inside):
        raise InputError(f"{folder} holds no table. Save one per predictor, as {[*FORMATS]}.")
    return [path for path in inside if path not in hidden]


def files_of(sources: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """Each folder stands for the table files in it, at any depth."""
    paths = [Path(source).expanduser() for source in sources]
    return [file for p in paths for file in ([p] if is_one_table(p) else _visible_tables(p))]


def _predictor_names(paths: list[Path]) -> list[str]:
    """Their folders' names if each has its own, or else their own, or else their paths."""
    root = os.path.commonpath([path.absolute().parent for path in paths])
    paths = [path.absolute().relative_to(root) for path in paths]
    for names in ([p.parent.name for p in paths], [p.stem for p in paths], list(map(str, paths))):
        if len(set(names) - {""}) == len(paths):
            return names
    raise InputError("A file is given twice. Give each predictor's file once.")


def _one_file(path: Path, options: ReadOptions) -> Frame:
    """Its wanted rows. The frame's options name the column of values."""
    frame = open_file(path, options)
    if not isinstance(frame, Frame):
        raise InputError("An array has no ids to match examples by. Save it as CSV or Parquet.")
    frame = frame.wanted_rows()
    frame.require(options.named)
    if options.value:
        return frame
    classes = set(frame[options.target].distinct if options.target else [])
    headed = [column for column in frame.free if column.has_header]
    predicted = [column for column in headed if classes & set(column.text[column.is_text])]
    candidates = predicted or [column for column in headed if not column.is_text.any()] or headed
    if len(candidates) != 1:
        assign_roles(frame)
        raise InputError(
            "With one file per predictor, say which column holds the values, as with "
            f"{value_keys(frame, predicted or frame.having('predictor'))}. The other columns are: "
            f"{listing(names_of(candidates)) or 'none'}."
        )
    return replace(frame, options=replace(options, value=candidates[0].name))


def _agree(a: Column, b: Column) -> bool:
    """Numbers agree however they are written."""
    same_numbers = np.array_equal(a.values, b.values, equal_nan=True)
    return same_numbers and a.text[a.is_text].tolist() == b.text[b.is_text].tolist()


def _shared_id(files: list[Frame], shared: list[str], options: ReadOptions) -> str:
    """What to match rows by: a column that tells them apart, or else their order if the targets agree."""
    others = [name for name in shared if name not in options.named]
    others = [name for name in others if files[0][name].has_header] or others  # or else the index
    ids = [name for name in others if ID.plain.match(name)]
    if len(others) == 1:  # it is a second measurement if the files have few values in common
        a, b = (set(file[others[0]].distinct) for file in (files[0], files[-1]))
        ids = others if 2 * len(a & b) > min(len(a), len(b)) else ids
    if len(ids) == 1 and (options.repeats == "mean" or not files[0][ids[0]].has_repeats):
        return ids[0]
    remedy = f"Choose from {listing(others)}, or add one" if others else "Add one to each file"
    remedy = f"table.id must name the columns that identify an example. {remedy}."
    if options.target is None:
        raise InputError(remedy)
    first, *rest = (file[options.target] for file in files)
    if not all(_agree(first, target) for target in rest):
        raise InputError(f"The targets differ between the files, so order is no guide. {remedy}")
    return _ROW


def _joined(parts: list[Column], rows: pd.Index) -> Column:
    """The parts keep their values, since the files need not agree on a decimal mark."""
    entries = pd.Series(np.concatenate([part.entries.to_numpy(object) for part in parts]), rows)
    values = np.concatenate([part.values for part in parts])
    return Column(parts[0].name, entries, values, np.concatenate([part.is_text for part in parts]))


def stack(paths: list[Path], options: ReadOptions) -> Frame:
    if options.predictor is not None or options.transpose:
        raise InputError("Each file is one predictor. Remove table.predictor and table.transpose.")
    files = {}
    for name, path in zip(_predictor_names(paths), paths, strict=True):
        try:
            files[name] = _one_file(path, options)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        options = replace(options, value=files[name].options.value)
    frames = list(files.values())
    origins = [(name, number) for name, frame in files.items() for number in frame.row_numbers]
    rows = pd.Index([f"{number} of {name}" for name, number in origins], name="Row")
    shared = [name for name in frames[0].columns if all(name in f.columns for f in frames)]
    columns = {name: _joined([frame[name] for frame in frames], rows) for name in shared}
    source = pd.Series([name for name, _ in origins], rows)
    columns[_FILE] = column_of(_FILE, source)
    notes = [f"Read one predictor per file: {listing(files)}."]
    ids = options.id or (_shared_id(frames, shared, options),)
    if ids == (_ROW,):
        columns[_ROW] = column_of(_ROW, source.groupby(source).cumcount())
        notes.append("Matched the files row by row, since their targets agree on every row.")
    kind = options.kind or ("loss" if kind_named(str(options.value)) == "loss" else None)
    options = replace(options, predictor=_FILE, id=ids, kind=kind, where={})
    return Frame(columns, rows, options, notes)
