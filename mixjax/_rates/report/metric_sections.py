"""The part of a report that shows the metrics: a figure of each, and their values at the largest n."""

import re

import pandas as pd

from mixjax._montecarlo.statistics import reach_95
from mixjax._rates.report.figures import X_LABELS, x_key
from mixjax._rates.report.names import colours_of
from mixjax._runs.document import Figure, Panel, Section, Series, show

_SPAN_FOR_LOGARITHM = 5


def metric_panel(rows: pd.DataFrame, estimators: list[str]) -> Panel:
    """For one metric. Its axis is logarithmic if its intervals are positive and far apart."""
    x, reach = x_key(rows), reach_95(rows.stderr, rows.replicates)
    rows = rows.assign(low=rows["mean"] - reach, high=rows["mean"] + reach)
    has_one_family, series = rows.family.nunique() == 1, []
    for number, ((family, name), curve) in enumerate(
        rows.groupby(["family", "estimator"], sort=False)
    ):
        label, colour = (
            (name, colours_of(estimators)[name])
            if has_one_family
            else (f"{name} on {family}", number)
        )
        series.append(
            Series(curve[x], curve["mean"], label, "joined", colour, curve.low, curve.high)
        )
    is_spread = rows.low.min() > 0 and rows["mean"].max() > _SPAN_FOR_LOGARITHM * rows["mean"].min()
    title = rows.family.iloc[0] if has_one_family else ""
    return Panel(X_LABELS[x], rows.label.iloc[0], series, title, "xy" if is_spread else "x")


def _figure(number: int, name: str, rows: pd.DataFrame, estimators: list[str]) -> Figure:
    """A user's name for a metric may be anything, so the file gets only its plain letters."""
    is_plain = re.fullmatch("[a-z][a-z0-9_]{0,60}", name)
    panels = [metric_panel(own, estimators) for _, own in rows.groupby("family", sort=False)]
    caption = (
        f"The mean {rows.label.iloc[0]}, with 95% intervals. It is measured on the distribution that has "
        "the estimator's largest excess risk, from the same samples."
    )
    return Figure(f"metric_{name if is_plain else number}", caption, panels, share_legend=True)


def metric_sections(metrics: pd.DataFrame, estimators: list[str]) -> list[Section]:
    if metrics.empty:
        return []
    by_name = metrics.groupby("metric", sort=False)
    figures = [_figure(k, str(name), rows, estimators) for k, (name, rows) in enumerate(by_name, 1)]
    last = metrics.drop_duplicates(["family", "estimator", "metric"], keep="last")
    table = [
        [
            *(row.family, row.estimator, str(row.n), row.metric, show(row.mean)),
            show(reach_95(row.stderr, row.replicates), 2),
        ]
        for row in last.itertuples()
    ]
    header = ["family", "estimator", "n", "metric", "mean", "± (95%)"]
    return [Section("Metrics", [], [header, *table], figures, printed=True)]
