"""What each kind of result logs to a wandb run."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import wandb

from mixjax._commands import COMMANDS
from mixjax._records.analysis import AnalysisRecord
from mixjax._records.combination import CombinationRecord
from mixjax._records.frames import as_frame, as_rows
from mixjax._records.paper import PaperRecord
from mixjax._records.rates import InfoRow, RateRow, RatesRecord, SlopeRow, curve_name, rates_tables
from mixjax._records.run import Run
from mixjax._records.temper import TemperRecord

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
    "evaluation_error",
)
INFO = {"info": "mean", "info_q05": "q05", "info_q50": "q50", "info_q95": "q95"}


def _log_table(run: wandb.Run, name: str, rows: Sequence[Mapping[str, object]]) -> None:
    if rows:
        # A column has one type, and a statistic or a parameter may be a word or a number.
        texts = {k for row in rows for k, v in row.items() if isinstance(v, str)} | {"statistic"}
        data = [
            [str(v) if k in texts and v is not None else v for k, v in row.items()]
            for row in rows[: wandb.Table.MAX_ROWS]
        ]
        table = wandb.Table(columns=list(rows[0]), data=data)
        if run.offline:  # or wandb makes it an artifact, which lies in this machine's home folder
            table.bind_to_run(run, name, run.step)
        run.log({name: table})


def log_rates(run: wandb.Run, result: RatesRecord) -> None:
    rates = as_frame(result.rates)
    rates = rates.assign(
        low=rates.excess - 1.96 * rates.stderr, high=rates.excess + 1.96 * rates.stderr
    )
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
        for key in ("theory", "predicted", "pace", "agreement", "versus_guarantee"):
            if slope.get(key) is not None:
                run.summary[f"{key}/{name}"] = slope.get(key)
    if pairs := [(s["theory"], s["slope"]) for s in result.slopes if s["theory"] is not None]:
        theory, fitted = max(pairs, key=lambda pair: abs(pair[1] - pair[0]))
        run.summary.update({"furthest/theory": theory, "furthest/slope": fitted})
    _log_table(run, "slopes", rates_tables(result)["slopes"])
    run.define_metric("fit/slope", step_metric="fit/theory")
    for theory, fitted in sorted((s["theory"], s["slope"]) for s in result.slopes if s["theory"]):
        run.log({"fit/theory": theory, "fit/slope": fitted})
    run.define_metric("guaranteed/slope", step_metric="guaranteed/predicted")
    for predicted, fitted in sorted(
        (s["predicted"], s["slope"]) for s in result.slopes if s["predicted"]
    ):
        run.log({"guaranteed/predicted": predicted, "guaranteed/slope": fitted})


def log_analysis(run: wandb.Run, result: AnalysisRecord) -> None:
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
    _log_table(run, "predictors", [vars(predictor) for predictor in result.predictors])


def log_combination(run: wandb.Run, result: CombinationRecord) -> None:
    run.summary.update({f"baseline/{name}": mean for name, mean in result.baselines.items()})
    run.summary.update({"mean_loss": result.mean_loss, "versus_average": result.versus_average})
    _log_table(run, "experts", [vars(expert) for expert in result.experts])


def log_temper(run: wandb.Run, result: TemperRecord) -> None:
    keys = ("eta", "lower", "upper", "overconfident", "advised_power", "effective_draws")
    run.summary.update({f"temper/{key}": getattr(result, key) for key in keys})
    _log_table(run, "parameters", [vars(parameter) for parameter in result.parameters])


def log_paper(run: wandb.Run, result: PaperRecord) -> None:
    run.summary.update({f"passed/{s.name}": s.passed for s in result.statements})


def log_result(run: wandb.Run, result: Run, folder: Path) -> None:
    """Log a result, and the figures in its folder."""
    COMMANDS[result.command].metrics.load()(run, result)
    images = sorted(folder.glob("*.png"))
    run.log({f"figures/{path.stem}": wandb.Image(str(path)) for path in images})
