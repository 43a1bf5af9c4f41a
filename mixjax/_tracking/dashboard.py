"""A wandb workspace for the metrics that ``metrics`` logs."""

from typing import TYPE_CHECKING

from mixjax._errors import InputError
from mixjax._tracking.tracker import require_login

if TYPE_CHECKING:
    from wandb_workspaces.reports.v2.interface import PanelTypes
    from wandb_workspaces.workspaces import Workspace


def build_workspace(entity: str, project: str) -> "Workspace":
    """Curves are matched by pattern, since their names hold the estimator and the regime."""
    import wandb_workspaces.reports.v2 as panels
    import wandb_workspaces.workspaces as workspaces

    def against_n(title: str, metric: str) -> panels.LinePlot:
        return panels.LinePlot(
            title=title,
            x="n",
            metric_regex=f"^{metric}/",
            log_x=True,
            log_y=True,
            max_runs_to_show=50,
        )

    rates: list[PanelTypes] = [
        against_n("Excess risk by regime", "excess"),
        against_n("With its 95% interval", "(low|excess|high)"),
        against_n("Exact excess risk", "exact"),
        against_n("Upper bound", "bound"),
        against_n("eta* of the worst member", "eta_star"),
        against_n("What the estimators reported: medians", "info_q50"),
        panels.ScatterPlot(
            title="ERM: slope against theory",
            x=panels.SummaryMetric("theory/erm"),
            y=panels.SummaryMetric("slope/erm"),
        ),
        panels.LinePlot(title="Every slope against theory", x="fit/theory", y=["fit/slope"]),
        panels.MediaBrowser(title="Figures", media_keys=["figures/excess_risk", "figures/ratio"]),
        panels.LinePlot(title="Progress", y=["progress"]),
    ]
    tables: list[PanelTypes] = [
        panels.LinePlot(title="psi of the closest rivals", x="eta", metric_regex="^psi/"),
        panels.MediaBrowser(title="Figures", media_keys=["figures/intervals", "figures/gap"]),
    ]
    sections = [
        workspaces.Section(name=name, panels=listed, is_open=True)
        for name, listed in (("Rates", rates), ("Analyses", tables))
    ]
    return workspaces.Workspace(entity=entity, project=project, name="mixjax", sections=sections)


def save_dashboard(path: str) -> str:
    """Save the workspace to the service, and return its address."""
    parts = path.split("/")
    if len(parts) != 2 or not all(parts):
        raise InputError(f"Give the wandb project as ENTITY/PROJECT, not {path!r}.")
    require_login("mixjax dashboard")
    workspace = build_workspace(*parts)
    try:
        return workspace.save().url
    except Exception as error:  # the service's client raises many kinds
        raise InputError(
            f"wandb did not save the workspace ({error}). Check that {path} exists."
        ) from error
