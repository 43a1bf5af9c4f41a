"""One file per predictor, as evaluation harnesses write them, stacked into one long table."""

import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mixjax._errors import InputError
from mixjax._tables.entries import Frame, listing
from mixjax._tables.files import FORMATS, is_table_folder, open_file
from mixjax._tables.options import ReadOptions
from mixjax._tables.selection import keep_rows

_SOURCE = "(file)"
_LOSS_NAME = re.compile(r"(?i)(.*[ _.-])?(loss|error|nll|mse|mae)(e?s)?")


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
            "With one file per predictor, say which columns identify an example, with table.id, and "
            f"which holds the values, with table.value. The other columns are: "
            f"{listing(candidates) or 'none'}."
        )
    return candidates[0]


def stack(paths: list[Path], options: ReadOptions) -> tuple[Frame, ReadOptions]:
    """One long frame, and the options with which to read it."""
    if options.predictor is not None or options.transpose:
        raise InputError("Each file is one predictor. Remove table.predictor and table.transpose.")
    names = _names(paths)
    parts: list[pd.DataFrame] = []
    for name, path in zip(names, paths, strict=True):
        try:
            frame = open_file(path, options)
            if not isinstance(frame, Frame):
                raise InputError(
                    "An array has no ids to match examples by. Save it as CSV or Parquet."
                )
            if not len(frame.row_numbers):
                raise InputError("It has a header but no rows. Export it again, or leave it out.")
            frame = keep_rows(frame, options)
            options = dataclasses.replace(
                options, value=options.value or _value_column(frame, options)
            )
            if not parts and options.id is None:
                others = [n for n in frame.names if n not in options.named]
                options = dataclasses.replace(options, id=others if len(others) == 1 else None)
            wanted = {
                **options.roles,
                **{f"id[{k}]": column for k, column in enumerate(options.id or [])},
            }
            columns = {
                column: frame.columns[frame.position(key, column)].to_numpy(object)
                for key, column in wanted.items()
            }
            if not options.id:
                raise InputError(
                    "Say which columns identify an example, with table.id=[COLUMN,...]."
                )
            if frame.decimal != ".":  # the files need not agree on it
                columns[str(options.value)] = frame.numbers(
                    frame.position("value", str(options.value))
                )
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        rows = [f"{number} of {name}" for number in frame.row_numbers]
        parts.append(pd.DataFrame({**columns, _SOURCE: name}, rows))
    joined = pd.concat(parts)
    note = f"Read one predictor per file: {listing(names)}."
    frame = Frame(
        list(joined.columns),
        [c.reset_index(drop=True) for _, c in joined.items()],
        np.array(joined.index),
        notes=[note],
    )
    kind = options.kind or ("loss" if _LOSS_NAME.fullmatch(str(options.value)) else None)
    return frame, dataclasses.replace(options, predictor=_SOURCE, kind=kind, where={})
