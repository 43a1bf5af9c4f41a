"""Averaging the runs that differ only in their seed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixjax._records.frames import as_frame
from mixjax._records.rates import RatesRecord
from mixjax._records.run import labels

_CURVE = ["family", "estimator", "statistic"]


def _named_rows(runs: Sequence[RatesRecord]) -> dict[str, pd.DataFrame]:
    """Every run's rows by table, with each family named by the settings that set it apart."""
    tables: dict[str, list[dict[str, object]]] = {"rates": [], "slopes": [], "info": []}
    versions: dict[tuple[str, int], list[object]] = {}
    for label, run in zip(labels(runs, ("seed", "problem._target_")), runs, strict=True):
        for family in dict.fromkeys(row["family"] for row in run.rates):
            rows = [row for row in run.rates if row["family"] == family]
            name = f"{family} {label}".strip()
            seen = versions.setdefault((name, run.seed), [])
            first_curve = [r for r in rows if all(r.get(key) == rows[0].get(key) for key in _CURVE)]
            if first_curve not in seen:
                seen.append(first_curve)
            if repeat := seen.index(first_curve):  # alike in their settings, yet they disagree
                name += f" (run {repeat + 1})"
            for table, named in tables.items():
                mine = (row for row in getattr(run, table) if row["family"] == family)
                named += [{**row, "family": name, "seed": run.seed} for row in mine]
    return {
        table: as_frame(named).drop(columns="member", errors="ignore")
        for table, named in tables.items()
    }


def _average(rows: pd.DataFrame, keys: list[str], error: str | None) -> pd.DataFrame:
    """Means over seeds. A second run with one seed is the same draws again, and counts once."""
    rows = rows.drop_duplicates([*_CURVE, *keys, "seed"]).drop(columns="seed")
    squares = {error: rows[error] ** 2} if error else {}
    groups = rows.assign(**squares).groupby([*_CURVE, *keys], sort=False, dropna=False)
    pooled = groups.mean(skipna=False).assign(seeds=groups.size()).reset_index()
    if error:
        pooled[error] = np.sqrt(pooled[error] / pooled.seeds)
    return pooled


def pool(runs: Sequence[RatesRecord]) -> dict[str, pd.DataFrame]:
    """The pooled ``rates``, ``slopes`` and ``info``. A quantile is averaged like any other value."""
    tables = _named_rows(runs)
    pooled = dict(tables)
    for name, keys, error in (("rates", [], "stderr"), ("info", ["name"], None)):
        if not tables[name].empty:
            rows = _average(tables[name], ["n", "log_size", *keys], error)
            rows = rows.iloc[np.lexsort([rows.n, pd.factorize(rows.family)[0]])]
            pooled[name] = rows[tables[name].columns.drop("seed")]
    if not (slopes := tables["slopes"]).empty:
        rows = _average(slopes.assign(width=slopes.high - slopes.slope), ["axis"], "width")
        rows = rows.assign(low=rows.slope - rows.width, high=rows.slope + rows.width)
        pooled["slopes"] = rows[[*slopes.columns.drop(["seed", "statistic"]), "seeds", "statistic"]]
    return pooled
