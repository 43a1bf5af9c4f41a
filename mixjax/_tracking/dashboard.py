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

    def curves(title: str, metric: str, x: str = "n", log_y: bool = True) -> panels.LinePlot:
        return panels.LinePlot(
            title=title,
            x=x,
            metric_regex=f"^{metric}",
            log_x=True,
            log_y=log_y,
            max_runs_to_show=50,
        )

    def scatter(title: str, x: str, y: str) -> panels.ScatterPlot:
        """One point per run."""
        return panels.ScatterPlot(title=title, x=panels.SummaryMetric(x), y=panels.SummaryMetric(y))

    def figures(*names: str) -> panels.MediaBrowser:
        return panels.MediaBrowser(
            title="Figures", media_keys=[f"figures/{name}" for name in names]
        )

    listed: dict[str, list[PanelTypes]] = {
        "Rates": [
            curves("Excess risk by regime", "excess/"),
            curves("With its 95% interval", "(low|excess|high)/"),
            curves("Exact excess risk", "exact/"),
            curves("Upper bound", "bound/"),
            curves("eta* of the worst member", "eta_star/"),
            curves("The eta that n examples afford", "eta_n/"),
            curves("psi's guarantee, up to a constant", "guarantee/"),
            panels.LinePlot(
                title="Every slope against psi's prediction",
                x="guaranteed/predicted",
                y=["guaranteed/slope"],
            ),
            curves("What the estimators reported: medians", "info_q50/"),
            scatter("The slope furthest from theory", "furthest/theory", "furthest/slope"),
            panels.LinePlot(title="Every slope against theory", x="fit/theory", y=["fit/slope"]),
            figures("excess_risk", "ratio", "slope"),
            panels.LinePlot(title="Progress", y=["progress"]),
        ],
        "Class size": [curves("Excess risk against ln |F|", "excess/", x="log_size")],
        "Aggregation": [
            curves("Excess risk, which an average can make negative", "excess/", log_y=False),
            curves("Quantiles of the excess risk", "excess/[^/]+@q"),
        ],
        "Sampled problems": [
            curves("eta_local", "eta_local/"),
            curves("The error of the sample that stands in for the risk", "evaluation_error/"),
        ],
        "Analyses": [
            panels.LinePlot(title="psi of the closest rivals", x="eta", metric_regex="^psi/"),
            scatter("The affordable rate against eta*", "critical_eta", "rate"),
            scatter(
                "The gain from averaging, and its lower limit", "ensemble/gain", "ensemble/low"
            ),
            figures("intervals", "gap"),
        ],
        "Tempering": [
            scatter("The advised power against eta", "temper/eta", "temper/advised_power")
        ],
    }
    sections = [
        workspaces.Section(name=name, panels=shown, is_open=True) for name, shown in listed.items()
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
