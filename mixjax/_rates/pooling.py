"""Averaging the runs that differ only in their seed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixjax._records.frames import as_frame
from mixjax._records.rates import RatesRecord
from mixjax._records.run import labels

_CURVE = ["family", "estimator"]


def _named_rows(runs: Sequence[RatesRecord]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every run's points and slopes, with each family named by the settings that set it apart."""
    rates, slopes = [], []
    versions: dict[tuple[str, int], list[object]] = {}
    for label, run in zip(labels(runs, ("seed", "problem._target_")), runs, strict=True):
        for family in dict.fromkeys(row["family"] for row in run.rates):
            rows = [row for row in run.rates if row["family"] == family]
            name = f"{family} {label}".strip()
            seen = versions.setdefault((name, run.seed), [])
            first_curve = [row for row in rows if row["estimator"] == rows[0]["estimator"]]
            if first_curve not in seen:
                seen.append(first_curve)
            if repeat := seen.index(first_curve):  # alike in their settings, yet they disagree
                name += f" (run {repeat + 1})"
            tags = {"family": name, "seed": run.seed}
            rates += [{**row, **tags} for row in rows]
            slopes += [{**row, **tags} for row in run.slopes if row["family"] == family]
    return as_frame(rates), as_frame(slopes)


def _average(rows: pd.DataFrame, keys: list[str], error: str) -> pd.DataFrame:
    """Means over seeds. A second run with one seed is the same draws again, and counts once."""
    rows = rows.drop_duplicates([*keys, "seed"]).drop(columns="seed")
    groups = rows.assign(**{error: rows[error] ** 2}).groupby(keys, sort=False, dropna=False)
    pooled = groups.mean(skipna=False).assign(seeds=groups.size()).reset_index()
    pooled[error] = np.sqrt(pooled[error] / pooled.seeds)
    return pooled[[*rows.columns, "seeds"]]


def pool(runs: Sequence[RatesRecord]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The pooled points, by family and then n, and the pooled slopes."""
    rates, slopes = _named_rows(runs)
    rates = _average(rates.drop(columns="member"), [*_CURVE, "n", "log_size"], "stderr")
    rates = rates.iloc[np.lexsort([rates.n, pd.factorize(rates.family)[0]])]
    if not slopes.empty:
        slopes = _average(
            slopes.assign(width=slopes.high - slopes.slope), [*_CURVE, "axis"], "width"
        )
        width = slopes.pop("width")
        slopes = slopes.assign(low=slopes.slope - width, high=slopes.slope + width)
    return rates.drop(columns="seeds"), slopes
