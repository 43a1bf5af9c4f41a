"""``read_table``. pandas loads only when it is called."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class LossTable:
    """The result of ``read_table``."""

    losses: np.ndarray
    """``[example, predictor]``. Lower is better, whatever the cells were."""
    weights: np.ndarray | None
    counts: np.ndarray | None
    clusters: np.ndarray | None
    names: tuple[str, ...] = field(metadata={"static": True})
    notes: tuple[str, ...] = field(metadata={"static": True})
    """Everything that was skipped, dropped or named while reading."""


def read_table(
    source: Any,
    *,
    kind: str | None = None,
    weight: str | None = None,
    count: str | None = None,
    id: str | Sequence[str] | None = None,
    cluster: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    predictor: str | None = None,
    value: str | None = None,
    repeats: str = "error",
    transpose: bool = False,
    target: str | None = None,
    loss: str | None = None,
    missing: str = "error",
) -> LossTable:
    """Read a table of per-example results as a named loss matrix.

    Args:
        source: a CSV, TSV, xlsx, Parquet, ``.npy`` or JSON lines file, a data frame or an array.
        kind: ``loss``, ``score``, ``log_likelihood`` or ``likelihood``. A wide table defaults to
            ``loss``; a long one must say.
        weight: the column of row weights, for an exact population.
        count: the column of whole counts, for a sample.
        id: the columns that identify an example. ``[]`` says that no numeric column is an id.
        cluster: the column that groups dependent rows.
        sep: the separator of a text file.
        decimal: its decimal mark.
        encoding: its encoding, if not UTF-8.
        header_row: the header's row, counted from 1; 0 if there is none.
        sheet: the name of a workbook's sheet.
        predictor: in a long table, the column that names the predictor.
        value: in a long table, the column of values.
        repeats: ``error``, or ``mean`` to average the losses of a cell that a long table repeats.
        transpose: whether each predictor is a row.
        target: the column of true outcomes, when the cells are predictions.
        loss: with ``target``, the name of a loss in ``mixjax.losses``.
        missing: ``error``, ``drop_rows`` or ``drop_predictors``.

    Raises:
        ValueError: naming the row, the column and the key that settles it.
    """
    given = dict(locals())
    from mixjax._tables.layout import read_matrix
    from mixjax._tables.options import Options

    matrix = read_matrix(given.pop("source"), Options(**given))
    counts = matrix.extras.get("count")
    return LossTable(
        losses=matrix.values,
        weights=matrix.extras.get("weight"),
        counts=None if counts is None else counts.astype(np.int64),
        clusters=matrix.extras.get("cluster"),
        names=tuple(matrix.names),
        notes=tuple(matrix.notes),
    )
