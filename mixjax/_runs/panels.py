"""The kinds of panel in the wandb workspace.

Curves are matched by pattern, since their names hold the estimator and the regime.
"""

from typing import TypeAlias

from wandb_workspaces.reports.v2 import LinePlot, MediaBrowser, ScatterPlot, SummaryMetric
from wandb_workspaces.reports.v2.interface import PanelTypes

Sections: TypeAlias = dict[str, list[PanelTypes]]


def curves(title: str, metric: str, x: str = "n", log_y: bool = True) -> LinePlot:
    return LinePlot(
        title=title,
        x=x,
        metric_regex=f"^{metric}",
        log_x=True,
        log_y=log_y,
        max_runs_to_show=50,
    )


def scatter(title: str, x: str, y: str) -> ScatterPlot:
    """One point per run."""
    return ScatterPlot(title=title, x=SummaryMetric(x), y=SummaryMetric(y))


def figures(*names: str) -> MediaBrowser:
    return MediaBrowser(title="Figures", media_keys=[f"figures/{name}" for name in names])
