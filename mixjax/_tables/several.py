"""One file per predictor, as evaluation harnesses write them, stacked into one long table."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mixjax._errors import InputError, listing
from mixjax._tables.files import FORMATS, is_one_table, open_file
from mixjax._tables.frame import Cells, Column, Frame, text_cells
from mixjax._tables.keys import Keys, folded
from mixjax._tables.meaning import (
    require_enough_keys,
    spelled_as_in,
    wanted_rows,
    without_the_ignored,
)
from mixjax._tables.refusal import Caller, Undeclared
from mixjax._tables.scores import has_named_classes, with_numbers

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


def _one_file(path: Path, keys: Keys, caller: Caller) -> Frame:
    """Its wanted rows, with the columns called as the keys call them. Each file has its own decimal mark."""
    frame = open_file(path, keys)
    if not isinstance(frame, Frame):
        raise InputError("An array has no ids to match examples by. Save it as CSV or Parquet.")
    present = set(map(folded, frame.columns))
    if keys.target and folded(keys.target) not in present:
        raise InputError(
            f"It has no column {keys.target!r}; its columns are {listing(frame.columns)}. The "
            "outcome must be in the same table as its predictions, since several files are one "
            "predictor each. Join them."
        )
    keys = replace(keys, ignore=tuple(name for name in keys.ignore if folded(name) in present))
    own = spelled_as_in(frame, keys)
    require_enough_keys(frame, own, caller, is_several=True)
    frame, _ = without_the_ignored(wanted_rows(frame, own), own, caller, [], is_several=True)
    if not has_named_classes(frame, own):
        frame = with_numbers(frame, own, [str(own.value)])
    called = {folded(name): name for name in keys.named}
    columns = [replace(c, name=called.get(folded(c.name), c.name)) for c in frame]
    return replace(frame, columns={column.name: column for column in columns})


def _stacked(parts: list[Column]) -> Cells:
    if all(isinstance(part.cells, np.ndarray) for part in parts):
        return np.concatenate([part.values for part in parts])
    return text_cells(pd.concat([part.text for part in parts]))


def _ids(frames: list[Frame], keys: Keys) -> tuple[list[pd.Series], str]:
    """Where no key names an id: each file's labels to match its rows by, and a note that says so."""
    indexes = [next((column.text for column in frame if column.is_index), None) for frame in frames]
    labels = [index for index in indexes if index is not None]
    are_indexed = len(labels) == len(frames)
    targets = [frame[keys.target].text for frame in frames] if keys.target else []
    targets_agree = bool(targets) and all(own.equals(targets[0]) for own in targets)
    if are_indexed and (not targets_agree or all(set(own) == set(labels[0]) for own in labels)):
        return labels, "Matched the files by their row labels."
    if targets_agree:
        positions = [pd.Series(np.arange(len(frame.rows))).astype("str") for frame in frames]
        return positions, "Matched the files row by row, since their targets agree on every row."
    reason = "The targets differ between the files, so their order is no guide. " * bool(targets)
    raise InputError(
        f"{reason}Name the columns that tell the examples apart in table.id. If there is none, add "
        "one to each file."
    )


def stack(paths: list[Path], keys: Keys, caller: Caller) -> tuple[Frame, Keys]:
    """The long table, and the keys that describe it."""
    if keys.predictor is not None or keys.transpose:
        raise InputError("Each file is one predictor. Remove table.predictor and table.transpose.")
    files = {}
    for name, path in zip(_predictor_names(paths), paths, strict=True):
        try:
            files[name] = _one_file(path, keys, caller)
        except Undeclared as error:
            raise error.about(path.name if len({p.name for p in paths}) > 1 else name) from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
    frames = list(files.values())
    origins = [(name, number) for name, frame in files.items() for number in frame.rows]
    kept = [name for name, key in keys.named.items() if key not in ("ignore", "where")]
    columns = [Column(name, _stacked([frame[name] for frame in frames])) for name in kept]
    columns.append(Column(_FILE, text_cells([name for name, _ in origins])))
    notes = [f"Read one predictor per file: {listing(files)}."]
    notes += dict.fromkeys(note for frame in frames for note in frame.notes)
    if not (keys.id or keys.time):
        labels, note = _ids(frames, keys)
        columns.append(Column(_ROW, text_cells(pd.concat(labels))))
        keys, notes = replace(keys, id=(_ROW,)), [*notes, note]
    rows = pd.Index([f"{number} of {name}" for name, number in origins], name="row")
    frame = Frame({column.name: column for column in columns}, rows, keys.decimal, notes=notes)
    return frame, replace(keys, predictor=_FILE, ignore=(), where={})
