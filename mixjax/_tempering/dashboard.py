"""The command's part of the wandb workspace."""

from mixjax._runs.panels import Sections, scatter


def sections() -> Sections:
    return {
        "Tempering": [
            scatter("The advised power against eta", "temper/eta", "temper/advised_power")
        ],
    }
