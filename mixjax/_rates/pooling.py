"""Averaging the runs that differ only in their seed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixjax._rates.result import Rates
from mixjax._rates.rows import parameter_columns, parameter_names
from mixjax._rates.statistics import Z95
from mixjax._rates.verdicts import judge
from mixjax._runs.frames import as_frame, as_rows
from mixjax._runs.labels import differences, labels

_CURVE = ["family", "estimator", "statistic"]


def _named_rows(runs: Sequence[Rates]) -> dict[str, pd.DataFrame]:
    """Every run's rows by table, with each family named by the settings that set it apart."""
    tables: dict[str, list[dict[str, object]]] = {"rates": [], "slopes": [], "info": []}
    versions: dict[tuple[str, int], list[object]] = {}
    ignored = ("seed", "problem._target_")
    for label, swept, run in zip(
        labels(runs, ignored), differences(runs, ignored), runs, strict=True
    ):
        of_run = {
            key.removeprefix("problem."): value
            for key, value in swept.items()
            if key.startswith("problem.") and not isinstance(value, list)
        }
        for family in dict.fromkeys(row["family"] for row in run.rates):
            rows = [row for row in run.rates if row["family"] == family]
            name = f"{family} {label}".strip()
            seen = versions.setdefault((name, run.seed), [])
            first_curve = [r for r in rows if all(r.get(key) == rows[0].get(key) for key in _CURVE)]
            if first_curve not in seen:
                seen.append(first_curve)
            if repeat := seen.index(first_curve):  # alike in their settings, yet they disagree
                name += f" (run {repeat + 1})"
            columns = parameter_columns(of_run | run.parameters.get(family, {}))
            for table, named in tables.items():
                mine = (row for row in getattr(run, table) if row["family"] == family)
                named += [{**row, **columns, "family": name, "seed": run.seed} for row in mine]
    return {  # each seed has its own member and distribution
        table: as_frame(named).drop(
            columns=["member", "distribution", "misleading"], errors="ignore"
        )
        for table, named in tables.items()
    }


def _average(rows: pd.DataFrame, keys: list[str], error: str | None) -> pd.DataFrame:
    """Means over seeds. A second run with one seed is the same draws again, and counts once."""
    rows = rows.drop_duplicates([*_CURVE, *keys, "seed"]).drop(columns="seed")
    squares = {error: rows[error] ** 2} if error else {}
    groups = rows.assign(**squares).groupby([*_CURVE, *keys], sort=False, dropna=False)
    # Words and parameters are the same for every seed, or are worked out again from the means.
    fixed = [*_CURVE, *keys, *parameter_names(rows)]
    numbers = rows.select_dtypes("float").columns.difference(fixed)
    means = groups[list(numbers)].mean(skipna=False)
    pooled = groups.first().assign(**means, seeds=groups.size()).reset_index()
    if error:
        pooled[error] = np.sqrt(pooled[error] / pooled.seeds)
    return pooled


def pool(runs: Sequence[Rates]) -> dict[str, pd.DataFrame]:
    """The pooled ``rates``, ``slopes`` and ``info``. A quantile is averaged like any other value."""
    tables = _named_rows(runs)
    pooled = dict(tables)
    for name, keys, error in (("rates", [], "stderr"), ("info", ["name"], None)):
        if not tables[name].empty:
            rows = _average(tables[name], ["n", "log_size", *keys], error)
            rows = rows.iloc[np.lexsort([rows.n, pd.factorize(rows.family)[0]])]
            pooled[name] = rows[tables[name].columns.drop("seed")]
    if not (slopes := tables["slopes"]).empty:
        rows = _average(slopes, ["axis"], "stderr")
        rows = rows.assign(low=rows.slope - Z95 * rows.stderr, high=rows.slope + Z95 * rows.stderr)
        columns = [*slopes.columns.drop("seed"), "seeds"]
        pooled["slopes"] = as_frame([judge(row) for row in as_rows(rows)])[columns]
    return pooled
