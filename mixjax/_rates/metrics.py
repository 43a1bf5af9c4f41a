"""What the command logs to wandb."""

import wandb

from mixjax._rates.result import Rates
from mixjax._rates.rows import InfoRow, RateRow, SlopeRow, curve_name
from mixjax._rates.statistics import reach_95
from mixjax._runs.frames import as_frame, as_rows
from mixjax._runs.wandb_tables import log_table

CURVES = (
    "excess",
    "stderr",
    "low",
    "high",
    "exact",
    "bound",
    "eta_star",
    "eta_n",
    "guarantee",
    "eta_local",
    "limit",
    "limit_stderr",
    "learning_coefficient",
    "learning_coefficient_stderr",
    "half_dim",
    "evaluation_error",
    "times_floor",
)
INFO = {"info": "mean", "info_q05": "q05", "info_q50": "q50", "info_q95": "q95"}


def log_rates(run: wandb.Run, result: Rates) -> None:
    rates = as_frame(result.rates)
    reach = reach_95(rates.stderr, rates.replicates)
    rates = rates.assign(low=rates.excess - reach, high=rates.excess + reach)
    several = rates.family.nunique() > 1

    def curve(row: RateRow | InfoRow | SlopeRow) -> str:
        name = curve_name(row["estimator"], row["statistic"])
        return f"{name}/{row['family']}" if several else name

    axis = "log_size" if rates.n.nunique() == 1 and result.slopes else "n"
    steps: dict[float, dict[str, object]] = {}
    for row in as_rows(rates):
        values = {f"{key}/{curve(row)}": row[key] for key in CURVES if row[key] is not None}
        steps.setdefault(row[axis], {"n": row["n"], axis: row[axis]}).update(values)
    for row in as_rows(as_frame(result.info)):
        name = f"{row['name']}/{curve(row)}"
        steps[row[axis]].update({f"{prefix}/{name}": row[key] for prefix, key in INFO.items()})
    for key in (*CURVES, *INFO):
        run.define_metric(f"{key}/*", step_metric=axis)
    for x in sorted(steps):
        run.log(steps[x])
    for slope in reversed(result.slopes):
        name = curve(slope)
        run.summary[f"slope/{name}"] = slope["slope"]
        run.summary.update({f"slope_low/{name}": slope["low"], f"slope_high/{name}": slope["high"]})
        for key in ("theory", "predicted", "pace", "agreement", "versus_guarantee"):
            if slope.get(key) is not None:
                run.summary[f"{key}/{name}"] = slope.get(key)
    if pairs := [(s["theory"], s["slope"]) for s in result.slopes if s["theory"] is not None]:
        theory, fitted = max(pairs, key=lambda pair: abs(pair[1] - pair[0]))
        run.summary.update({"furthest/theory": theory, "furthest/slope": fitted})
    log_table(run, "slopes", result._tables()["slopes"])
    if result.differences:
        log_table(run, "differences", result._tables()["differences"])
    run.define_metric("fit/slope", step_metric="fit/theory")
    for theory, fitted in sorted((s["theory"], s["slope"]) for s in result.slopes if s["theory"]):
        run.log({"fit/theory": theory, "fit/slope": fitted})
    run.define_metric("guaranteed/slope", step_metric="guaranteed/predicted")
    for predicted, fitted in sorted(
        (s["predicted"], s["slope"]) for s in result.slopes if s["predicted"]
    ):
        run.log({"guaranteed/predicted": predicted, "guaranteed/slope": fitted})
