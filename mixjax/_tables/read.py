"""``read_table``. pandas loads only when it is called."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import jax
import numpy as np

from mixjax._engine.display import Readable
from mixjax._engine.inputs import HoldsLosses, LossInput
from mixjax._engine.types import Numbers
from mixjax._tables.options import Column, ReadOptions, name_of, names_of

TableSource: TypeAlias = (
    str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | Mapping[str, object] | Numbers
)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False)
class LossTable(Readable, HoldsLosses):
    """The result of ``read_table``. Any function takes it in place of ``losses``."""

    losses: np.ndarray
    """``[example, predictor]``. Lower is better, whatever the entries were."""
    weights: np.ndarray | None
    counts: np.ndarray | None
    clusters: np.ndarray | None
    names: tuple[str, ...] = field(metadata={"static": True})
    notes: tuple[str, ...] = field(metadata={"static": True})
    """Everything that was skipped, dropped or named while reading."""
    source: str = field(default="table", metadata={"static": True})
    """The file's name."""
    kind: str = field(default="loss", metadata={"static": True})
    """What the entries were: their ``kind``, or the ``loss`` that scored them."""
    times: np.ndarray | None = None
    """Each row's step in time, counted from 0, if a column holds times."""
    _scored: tuple[np.ndarray, np.ndarray] | None = field(default=None, repr=False)
    """The targets and predictions, as the loss took them."""

    def _loss_input(self) -> LossInput:
        return LossInput(
            self.losses, self.weights, self.counts, self.clusters, self.names, times=self.times
        )


def _title(source: TableSource) -> str:
    if isinstance(source, list | tuple) and isinstance(source[0], str | os.PathLike):
        return f"{len(source)} files" if len(source) > 1 else Path(source[0]).name
    return Path(source).absolute().name if isinstance(source, str | os.PathLike) else "table"


def read_table(
    source: TableSource,
    *,
    kind: str | None = None,
    weight: Column | None = None,
    count: Column | None = None,
    id: Column | Sequence[Column] | None = None,
    cluster: Column | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: Column | None = None,
    predictor: Column | None = None,
    value: Column | None = None,
    repeats: str = "error",
    transpose: bool = False,
    target: Column | None = None,
    loss: str | None = None,
    missing: str = "error",
    where: Mapping[Column, Column | Sequence[Column]] | None = None,
    columns: Column | Sequence[Column] | None = None,
) -> LossTable:
    """Read a table of per-example results as a named loss matrix.

    Args:
        source: a CSV, TSV, xlsx, Parquet, ``.npy`` or JSON lines file; several of them or a
            folder, with one predictor in each; a data frame or an array; a dict of arrays or of
            ArviZ's pointwise results; or scikit-learn's ``cv_results_``.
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
        repeats: ``error``, or ``mean`` to average the losses of an entry that a long table repeats.
        transpose: whether each predictor is a row.
        target: the column of true outcomes, when the entries are predictions.
        loss: with ``target``, the name of a loss in ``mixjax.losses``.
        missing: ``error``, ``drop_rows`` or ``drop_predictors``.
        where: keep only the rows that have this value, or one of these, in each of these columns.
        columns: keep only these predictors.

    Raises:
        InputError: naming the row, the column and the key that settles it.
    """
    from mixjax._tables.layout import read_matrix

    options = ReadOptions(
        kind=kind,
        weight=name_of(weight),
        count=name_of(count),
        id=names_of(id),
        cluster=name_of(cluster),
        sep=sep,
        decimal=decimal,
        encoding=encoding,
        header_row=header_row,
        sheet=name_of(sheet),
        predictor=name_of(predictor),
        value=name_of(value),
        repeats=repeats,
        transpose=transpose,
        target=name_of(target),
        loss=loss,
        missing=missing,
        where=where or {},
        columns=names_of(columns),
    )
    matrix = read_matrix(source, options)
    counts, times = matrix.extras.get("count"), matrix.extras.get("time")
    return LossTable(
        losses=matrix.values,
        weights=matrix.extras.get("weight"),
        counts=None if counts is None else counts.astype(np.int64),
        clusters=matrix.extras.get("cluster"),
        names=tuple(matrix.names),
        notes=tuple(matrix.notes),
        source=_title(source),
        kind=matrix.kind,
        times=None if times is None else np.unique(times, return_inverse=True)[1],
        _scored=None
        if matrix.predictions is None
        else (matrix.extras["target"], matrix.predictions),
    )
