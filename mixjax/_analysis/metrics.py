"""What the command logs to wandb."""

from __future__ import annotations

from typing import TYPE_CHECKING

import wandb

from mixjax._runs.wandb_tables import log_table

if TYPE_CHECKING:
    from mixjax._analysis.result import Analysis


def log_analysis(run: wandb.Run, result: Analysis) -> None:
    """Curves are logged by rank, so that no user's text becomes a metric's name."""
    run.define_metric("psi/*", step_metric="eta")
    curves = result.psi.curves
    for eta, *values in zip(result.psi.eta, *curves.values(), strict=True):
        run.log({"eta": eta, **{f"psi/rival_{k}": value for k, value in enumerate(values, 1)}})
    run.summary.update({"best": result.best, "binding": result.binding, "status": result.status})
    run.summary.update({f"rival_{k}": name for k, name in enumerate(curves, 1)})
    run.summary.update({"critical_eta": result.eta_star, "gap": result.gap.value})
    run.summary["serial"] = result.serial
    if result.rate:
        run.summary["rate"] = result.rate.value
    if result.ensemble:
        summary = {
            k: v for k, v in vars(result.ensemble).items() if k != "weights" and v is not None
        }
        run.summary.update({f"ensemble/{key}": value for key, value in summary.items()})
    log_table(run, "predictors", [vars(predictor) for predictor in result.predictors])
