"""``read_table``. pandas loads only when it is called."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from mixjax._engine.types import Numbers
from mixjax._tables.keys import Name, Names, keys_of
from mixjax._tables.table import LossTable
from mixjax.losses._own import OwnLoss

TableSource: TypeAlias = (
    str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | Mapping[str, object] | Numbers
)


def title_of(source: TableSource) -> str:
    if isinstance(source, list | tuple) and isinstance(source[0], str | os.PathLike):
        return f"{len(source)} files" if len(source) > 1 else Path(source[0]).name
    return Path(source).absolute().name if isinstance(source, str | os.PathLike) else "table"


def read_for(function: str, source: TableSource, table_keys: Mapping[str, object]) -> LossTable:
    """``read_table``, on behalf of the public ``function`` that a refusal should show."""
    from mixjax._tables.finish import finish
    from mixjax._tables.layout import parse_table
    from mixjax._tables.refusal import Caller

    caller = Caller(function, source, table_keys)
    return finish(parse_table(source, keys_of(table_keys), caller), title_of(source))


def read_table(
    source: TableSource,
    *,
    kind: str | None = None,
    target: Name | None = None,
    loss: str | OwnLoss | None = None,
    level: Name | None = None,
    columns: Names | None = None,
    ignore: Names | None = None,
    id: Names | None = None,
    time: Names | None = None,
    time_format: str | None = None,
    issued: Names | None = None,
    predictor: Name | None = None,
    value: Name | None = None,
    transpose: bool = False,
    weight: Name | None = None,
    count: Name | None = None,
    cluster: Name | None = None,
    where: Mapping[Name, Names] | None = None,
    repeats: str = "error",
    missing: str = "error",
    trust: Names | None = None,
    test_share: float | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: Name | None = None,
) -> LossTable:
    """Read a table of per-example results as a named loss matrix.

    The keywords declare what the table means, and every column must be named by one of them. Called
    with too few, this lists the columns and shows the call to complete.

    Args:
        source: a CSV, TSV, xlsx, Parquet, ``.npy`` or JSON lines file; several of them or a
            folder, with one predictor in each; a data frame or an array; a dict of arrays or of
            ArviZ's pointwise results; or scikit-learn's ``cv_results_``.
        kind: what the cells are: ``loss``, ``score``, ``log_likelihood`` or ``likelihood``.
        target: in place of ``kind``, the column of true outcomes, when the cells are predictions.
        loss: with ``target``, the name of a loss in ``mixjax.losses``, or any function
            ``loss(y, prediction)`` of two numbers.
        level: for the pinball loss, the quantile's level, or the column with each row's.
        columns: the predictors, or ``"all"`` for every column that no other keyword names.
        ignore: the columns to leave out, or ``"rest"`` for every one that no other keyword names.
        id: the columns that tell the examples apart.
        time: the column with the outcome's date, or several with the largest unit first.
        time_format: how the dates are written, for ``strptime``; or ``"number"``.
        issued: the column with the date on which each forecast was made.
        predictor: in a long table, the column that names the predictor.
        value: in a long table or in several files, the column of values.
        transpose: whether each predictor is a row. ``columns`` are then the examples.
        weight: the column of row weights, for an exact population.
        count: the column of whole counts, for a sample.
        cluster: the column that groups dependent rows, or False to say that no id does.
        where: keep only the rows that have this value, or one of these, in each of these columns.
        repeats: for rows that agree in their time and ids: ``error``, ``mean`` to average their
            losses, or ``keep`` if they are different examples.
        missing: ``error``, ``drop_rows`` or ``drop_predictors``.
        trust: columns, or rows by their label or number, that a check refused and that are right.
        test_share: if the rows are folds of a cross-validation, the share of the data in each test fold.
        sep: the separator of a text file.
        decimal: its decimal mark. The other mark may then group thousands.
        encoding: its encoding, if not UTF-8.
        header_row: the header's row, counted from 1; 0 if there is none.
        sheet: the name of a workbook's sheet.

    Raises:
        InputError: naming the row, the column and the key that settles it.

    Example:
        >>> import mixjax
        >>> scores = {"task": ["add", "sort"], "small": [1, 0], "large": [1, 1]}
        >>> mixjax.read_table(scores, kind="score", id="task", columns="all").names
        ('small', 'large')
    """
    return read_for("read_table", source, {k: v for k, v in locals().items() if k != "source"})
