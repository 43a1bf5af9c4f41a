"""``read_table``. pandas loads only when it is called."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from mixjax._engine.types import Numbers
from mixjax._tables.options import Name, options_of
from mixjax._tables.table import LossTable
from mixjax.losses._own import OwnLoss

TableSource: TypeAlias = (
    str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | Mapping[str, object] | Numbers
)


def title_of(source: TableSource) -> str:
    if isinstance(source, list | tuple) and isinstance(source[0], str | os.PathLike):
        return f"{len(source)} files" if len(source) > 1 else Path(source[0]).name
    return Path(source).absolute().name if isinstance(source, str | os.PathLike) else "table"


def read_table(
    source: TableSource,
    *,
    kind: str | None = None,
    weight: Name | None = None,
    count: Name | None = None,
    id: Name | Sequence[Name] | None = None,
    cluster: Name | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: Name | None = None,
    predictor: Name | None = None,
    value: Name | None = None,
    repeats: str = "error",
    transpose: bool = False,
    target: Name | None = None,
    loss: str | OwnLoss | None = None,
    missing: str = "error",
    where: Mapping[Name, Name | Sequence[Name]] | None = None,
    columns: Name | Sequence[Name] | None = None,
    time: Name | None = None,
    level: Name | None = None,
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
        cluster: the column that groups dependent rows. False stops mixjax from choosing one.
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
        loss: with ``target``, the name of a loss in ``mixjax.losses``, or any function
            ``loss(y, prediction)`` of two numbers.
        missing: ``error``, ``drop_rows`` or ``drop_predictors``.
        where: keep only the rows that have this value, or one of these, in each of these columns.
        columns: keep only these predictors, whatever their names and values suggest.
        time: the column with the outcome's date.
        level: for the pinball loss, the quantile's level, or the column with each row's.

    Raises:
        InputError: naming the row, the column and the key that settles it.
    """
    keys = {key: given for key, given in locals().items() if key != "source"}
    from mixjax._tables.finish import finish
    from mixjax._tables.layout import parse_table

    return finish(parse_table(source, options_of(keys)), title_of(source))
