"""What the command logs to wandb."""

from __future__ import annotations

from typing import TYPE_CHECKING

import wandb

from mixjax._runs.wandb_tables import log_table

if TYPE_CHECKING:
    from mixjax._tempering.result import Tempering


def log_temper(run: wandb.Run, result: Tempering) -> None:
    keys = ("eta", "lower", "upper", "overconfident", "advised_power", "effective_draws")
    run.summary.update({f"temper/{key}": getattr(result, key) for key in keys})
    log_table(run, "parameters", [vars(parameter) for parameter in result.parameters])
