"""What the command logs to wandb."""

from __future__ import annotations

from typing import TYPE_CHECKING

import wandb

from mixjax._runs.wandb_tables import log_table

if TYPE_CHECKING:
    from mixjax._combining.result import Combination


def log_combination(run: wandb.Run, result: Combination) -> None:
    run.summary.update({f"baseline/{name}": mean for name, mean in result.baselines.items()})
    run.summary.update({"mean_loss": result.mean_loss, "versus_average": result.versus_average})
    log_table(run, "experts", [vars(expert) for expert in result.experts])
