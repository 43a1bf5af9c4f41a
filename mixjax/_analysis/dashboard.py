"""The command's part of the wandb workspace."""

from wandb_workspaces.reports.v2 import LinePlot

from mixjax._runs.panels import Sections, figures, scatter


def sections() -> Sections:
    return {
        "Analyses": [
            LinePlot(title="psi of the closest rivals", x="eta", metric_regex="^psi/"),
            scatter("The affordable rate against eta*", "critical_eta", "rate"),
            scatter(
                "The gain from averaging, and its lower limit", "ensemble/gain", "ensemble/low"
            ),
            figures("intervals", "gap"),
        ],
    }
