"""One file per predictor, as evaluation harnesses write them, stacked into one long table."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mixjax._errors import InputError
from mixjax._tables.entries import Frame, as_text, listing, without_point_zero
from mixjax._tables.files import FORMATS, is_table_folder, open_file
from mixjax._tables.hints import keys_for_one_file
from mixjax._tables.options import ReadOptions
from mixjax._tables.selection import keep_rows
from mixjax._tables.vocabulary import ID, LOSS

_SOURCE, _ROW = "(file)", "(row)"


def files_of(sources: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """Each folder stands for the table files in it, at any depth."""
    found = []
    for path in (Path(source).expanduser() for source in sources):
        if not path.is_dir() or is_table_folder(path):
            found.append(path)
            continue
        inside = [p for p in sorted(path.rglob("*")) if p.suffix.lower() in FORMATS and p.is_file()]
        visible = [
            p
            for p in inside
            if not any(part.startswith((".", "~$")) for part in p.relative_to(path).parts)
        ]
        if not visible:
            raise InputError(
                f"{path} holds no table. Give one file per predictor, as {', '.join(FORMATS)}."
            )
        found += visible
    return found


def _names(paths: list[Path]) -> list[str]:
    """Their folders' names if each has its own, or else their own, or else their paths."""
    paths = [path.absolute() for path in paths]
    root = Path(os.path.commonpath([path.parent for path in paths]))
    for names in (
        [path.parent.name for path in paths]
        if len(paths) > 1 and root not in (p.parent for p in paths)
        else [],
        [path.stem for path in paths],
        [path.relative_to(root).as_posix() for path in paths],
    ):
        if len(set(names)) == len(paths):
            return names
    raise InputError("A file is given twice. Give each predictor's file once.")


def _value_column(frame: Frame, options: ReadOptions) -> str:
    others = [k for k, name in enumerate(frame.names) if name and name not in options.named]
    numeric = [frame.names[k] for k in others if not frame.parse(k).text.any()]
    candidates = numeric or [frame.names[k] for k in others]
    if len(candidates) != 1:
        raise InputError(
            "With one file per predictor, say which column holds the values, as with "
            f"{keys_for_one_file(frame, options)}. The other columns are: {listing(candidates) or 'none'}."
        )
    return candidates[0]


def _one_file(path: Path, options: ReadOptions) -> tuple[pd.DataFrame, ReadOptions]:
    """Its columns, indexed by row number, and the options with the value's column settled."""
    frame = open_file(path, options)
    if not isinstance(frame, Frame):
        raise InputError("An array has no ids to match examples by. Save it as CSV or Parquet.")
    if not len(frame.row_numbers):
        raise InputError("It has a header but no rows. Export it again, or leave it out.")
    frame = keep_rows(frame, options)
    options = dataclasses.replace(options, value=options.value or _value_column(frame, options))
    for key, name in [*options.roles.items(), *(("id", name) for name in options.id or [])]:
        frame.position(key, name)
    named = zip(frame.names, frame.columns, strict=True)
    columns = {name: column.to_numpy(object) for name, column in named if name}
    for name in filter(None, [options.value, options.target]) if frame.decimal != "." else []:
        columns[name] = frame.numbers(
            frame.position("value", name)
        )  # the files need not agree on it
    return pd.DataFrame(columns, frame.row_numbers), options


def _shared_ids(parts: list[pd.DataFrame], options: ReadOptions) -> list[str]:
    """What to match rows by: a column that tells them apart, or else their order if the targets agree."""
    others = [
        name for name in parts[0] if name not in options.named and all(name in p for p in parts)
    ]
    ids = others if len(others) == 1 else [name for name in others if ID.plain.match(name)]
    if len(ids) == 1 and (options.repeats == "mean" or as_text(parts[0][ids[0]]).is_unique):
        return ids
    targets = [
        as_text(part[options.target]).map(without_point_zero).tolist()
        for part in parts
        if options.target
    ]
    if not targets or any(target != targets[0] for target in targets):
        why = "The targets differ between the files, so rows cannot be matched by order. " * bool(
            targets
        )
        remedy = f"Choose from {listing(others)}, or add one" if others else "Add one to each file"
        raise InputError(f"{why}table.id must name the columns that identify an example. {remedy}.")
    for part in parts:
        part[_ROW] = np.arange(len(part))
    return [_ROW]


def stack(paths: list[Path], options: ReadOptions) -> tuple[Frame, ReadOptions]:
    """One long frame, and the options with which to read it."""
    if options.predictor is not None or options.transpose:
        raise InputError("Each file is one predictor. Remove table.predictor and table.transpose.")
    names, parts = _names(paths), []
    for name, path in zip(names, paths, strict=True):
        try:
            part, options = _one_file(path, options)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        parts.append(
            part.assign(**{_SOURCE: name}).set_axis([f"{k} of {name}" for k in part.index])
        )
    ids, notes = (
        options.id or _shared_ids(parts, options),
        [f"Read one predictor per file: {listing(names)}."],
    )
    if ids == [_ROW]:
        notes.append("Matched the files row by row, since their targets agree on every row.")
    joined = pd.concat(parts, join="inner")
    columns = [column.reset_index(drop=True) for _, column in joined.items()]
    kind = options.kind or ("loss" if LOSS.search(str(options.value)) else None)
    options = dataclasses.replace(options, predictor=_SOURCE, id=ids, kind=kind, where={})
    return Frame(list(joined.columns), columns, np.array(joined.index), notes=notes), options
