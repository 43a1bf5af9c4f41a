"""``table.where`` and ``table.columns``: keeping only some rows, or some predictors."""

from collections.abc import Collection

import numpy as np

from mixjax._errors import InputError
from mixjax._tables.entries import Frame, quoted
from mixjax._tables.options import ReadOptions


def keep_rows(frame: Frame, options: ReadOptions) -> Frame:
    """A number matches however it is written, and text must match exactly."""
    if not options.where:
        return frame
    keep = np.ones(len(frame.row_numbers), bool)
    for column, given in options.where.items():
        at = frame.position("where", str(column))
        entries, matches = frame.text(at), np.zeros_like(keep)
        for wanted in given if isinstance(given, list | tuple) else [given]:
            found = (entries == str(wanted)).to_numpy()
            if isinstance(wanted, int | float):
                found = found | (frame.parse(at).values == wanted)
            if not found.any():
                raise InputError(
                    f"table.where wants {wanted!r} in {column!r}, which holds only "
                    f"{quoted(entries.unique())}."
                )
            matches |= found
        keep &= matches
    if not keep.any():
        raise InputError(f"No row has all of table.where={dict(options.where)}. Ask for less.")
    frame.notes.append(f"Kept the {keep.sum():,} of {len(keep):,} rows that match table.where.")
    return frame.take(keep)


def require_predictors(options: ReadOptions, known: Collection[str]) -> None:
    """Every name in ``table.columns`` must be among ``known``."""
    for name in options.columns or []:
        if name not in known:
            raise InputError(
                f"table.columns names {name!r}, but the predictors are {quoted(known, 12)}."
            )
