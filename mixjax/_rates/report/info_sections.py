"""What estimators reported about their own work, and tables of points."""

from collections.abc import Sequence

import pandas as pd

from mixjax._rates.report.figures import X_LABELS, x_key
from mixjax._rates.report.names import colours_of
from mixjax._rates.rows import UNLISTED
from mixjax._runs.document import Figure, Panel, Section, Series, show

_MOST_PANELS = 9
_NOT_SHOWN = (
    "member",
    "doubt",
    "condition",
    "averages",
    "distribution",
    "misleading",
    *UNLISTED,
)


def points_table(rows: pd.DataFrame, left_out: Sequence[str] = ()) -> list[list[str]]:
    """Columns that say nothing are left out."""
    shown = rows.drop(columns=[*_NOT_SHOWN, *left_out], errors="ignore").dropna(axis=1, how="all")
    if (shown.statistic == "mean").all():
        shown = shown.drop(columns="statistic")
    entries = shown.map(lambda entry: show(entry) if isinstance(entry, float) else str(entry))
    return [list(shown.columns), *entries.to_numpy().tolist()]


def _info_figure(info: pd.DataFrame) -> Figure:
    info = info[info.statistic == info.statistic.iloc[0]]
    several = info.family.nunique() > 1
    info = info.assign(curve=info.estimator + " on " + info.family if several else info.estimator)
    colours, x, panels = colours_of(info.curve), x_key(info), []
    for name, rows in list(info.groupby("name", sort=False))[:_MOST_PANELS]:
        is_flag = name in ("converged", "collapsed")
        series = [
            Series(c[x], c["mean"], label, "joined", colours[label])
            if is_flag
            else Series(c[x], c.q50, label, "joined", colours[label], c.q05, c.q95)
            for label, c in rows.groupby("curve", sort=False)
        ]
        log = "xy" if name == "learning_rate" else "x"
        panels.append(
            Panel(X_LABELS[x], name, series, log=log, ylim=(-0.05, 1.05) if is_flag else None)
        )
    caption = (
        "Medians over the replicates, in bands from the 5% to the 95% quantile. For converged and "
        "collapsed, the share of replicates. Infinite values are not drawn."
    )
    return Figure("info", caption, panels, share_legend=True)


def info_sections(info: pd.DataFrame) -> list[Section]:
    if info.empty:
        return []
    has_curves = info.duplicated(["family", "estimator", "statistic", "name"]).any()
    drawn = [_info_figure(info)] if has_curves else []
    return [Section("What the estimators reported", table=points_table(info), figures=drawn)]
