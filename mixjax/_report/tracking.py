"""One wandb run per job. Nothing that goes wrong here may cost a result."""

import contextlib
import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mixjax._report.store import Row, number, plain

MODES = ("offline", "online", "disabled")
CURVES = ("excess", "exact", "bound", "eta_star")


def require_usable(mode: Any) -> None:
    """Refuse an unknown mode, or an online one that would stop to ask for a key."""
    if mode not in MODES:
        raise ValueError(f"wandb.mode is {mode!r}. Give one of {', '.join(MODES)}.")
    if mode == "online":
        require_login("wandb.mode=online", "Or keep wandb.mode=offline and use `wandb sync` later.")


def require_login(purpose: str, alternative: str = "") -> None:
    os.environ.setdefault("WANDB_SILENT", "true")
    import wandb

    if not wandb.login(prompt=False, verify=False):
        raise ValueError(
            f"{purpose} needs credentials. Run `wandb login` or set WANDB_API_KEY, and leave "
            f"WANDB_MODE unset. {alternative}".strip()
        )


@contextlib.contextmanager
def _harmless() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # wandb raises many kinds, and the run folder is what counts
        print(f"Warning: wandb failed ({error}). The run folder is unaffected.", file=sys.stderr)


def _log_table(run: Any, name: str, rows: list[Row]) -> None:
    import wandb

    text = ("name", "family", "estimator")
    data = [[number(v) if v == "inf" and k not in text else v for k, v in r.items()] for r in rows]
    run.log({name: wandb.Table(columns=list(rows[0]), data=data[: wandb.Table.MAX_ROWS])})


def _log_rates(run: Any, result: Row) -> None:
    several = len({row["family"] for row in result["rates"]}) > 1

    def name(metric: str, row: Row) -> str:
        return f"{metric}/{row['estimator']}" + f"/{row['family']}" * several

    one_n = len({row["n"] for row in result["rates"]}) == 1
    axis = "log_size" if one_n and result["slopes"] else "n"
    steps: dict[float, Row] = {}
    for row in result["rates"]:
        values = {name(key, row): number(row[key]) for key in CURVES if row[key] is not None}
        steps.setdefault(row[axis], {"n": row["n"], axis: row[axis]}).update(values)
    for key in CURVES:
        run.define_metric(f"{key}/*", step_metric=axis)
    for _, values in sorted(steps.items()):
        run.log(values)
    for slope in reversed(result["slopes"]):
        run.summary.update(
            {name(k, slope): slope[k] for k in ("slope", "theory") if slope[k] is not None}
        )
    if result["slopes"]:
        _log_table(run, "slopes", result["slopes"])
    run.define_metric("fit/slope", step_metric="fit/theory")
    for theory, slope in sorted((s["theory"], s["slope"]) for s in result["slopes"] if s["theory"]):
        run.log({"fit/theory": theory, "fit/slope": slope})


def _log_analysis(run: Any, result: Row) -> None:
    """Curves are logged by rank, so that no user's text becomes a metric's name."""
    run.define_metric("psi/*", step_metric="eta")
    curves = result["psi"]["curves"]
    for eta, *values in zip(result["psi"]["eta"], *curves.values(), strict=True):
        run.log({"eta": eta, **{f"psi/rival_{k}": number(v) for k, v in enumerate(values, 1)}})
    run.summary.update({key: result[key] for key in ("best", "binding", "status")})
    run.summary.update({f"rival_{k}": name for k, name in enumerate(curves, 1)})
    run.summary.update({"critical_eta": number(result["eta_star"]), "gap": result["gap"]["value"]})
    _log_table(run, "predictors", result["predictors"])


def _log_paper(run: Any, result: Row) -> None:
    run.summary.update({f"passed/{s['name']}": s["passed"] for s in result["statements"]})


class Tracker:
    """A job's wandb run, or nothing if wandb is disabled or has failed."""

    run: Any = None

    def progress(self, share: float) -> None:
        if self.run:
            with _harmless():
                self.run.log({"progress": share})

    def log_result(self, result: Row, folder: Path) -> None:
        if self.run:
            with _harmless():
                import wandb

                loggers = {"rates": _log_rates, "analyze": _log_analysis, "paper": _log_paper}
                loggers[result["command"]](self.run, result)
                images = sorted(folder.glob("*.png"))
                self.run.log({f"figures/{path.stem}": wandb.Image(str(path)) for path in images})


def sync_command(folder: Path) -> str | None:
    """The command that uploads the offline runs under ``folder``, if there are any."""
    if not any((folder / "wandb").glob("offline-run-*")):
        return None
    return f"wandb sync {shlex.quote(str(folder / 'wandb'))}/offline-run-*"


@contextlib.contextmanager
def track(config: Row, *, command: str, folder: Path, name: str, group: str) -> Iterator[Tracker]:
    """Open a run whose files go under ``folder``, and close it whatever happens."""
    tracker, options = Tracker(), config["wandb"]
    if options["mode"] != "disabled":
        with _harmless():
            if options["mode"] == "offline":
                os.environ["WANDB_ERROR_REPORTING"] = "false"
            import wandb

            tracker.run = wandb.init(
                **{**options, "group": options["group"] or group},
                name=name,
                job_type=command,
                dir=folder,
                config=plain(config),
                reinit="create_new",
                settings=wandb.Settings(silent=True, console="off", disable_git=True),
            )
    exit_code = 1
    try:
        yield tracker
        exit_code = 0
    finally:
        if tracker.run:
            with _harmless():
                tracker.run.finish(exit_code=exit_code)
