"""The command's part of the wandb workspace."""

from mixjax._runs.panels import Sections, figures, scatter


def sections() -> Sections:
    return {
        "Combining": [
            scatter(
                "The combination's loss against the plain average's",
                "baseline/average",
                "mean_loss",
            ),
            scatter("Against the best fixed mix, in hindsight", "baseline/best_mix", "mean_loss"),
            figures("weights", "loss"),
        ],
    }
