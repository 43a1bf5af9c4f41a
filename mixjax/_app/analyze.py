"""``mixjax analyze``."""

from pathlib import Path
from typing import Any

import jax

from mixjax._app.runtime import Runtime
from mixjax._app.targets import Resolver, digest
from mixjax._app.work import Outcome, Progress, Work, load_table, refuse_unused_table_keys
from mixjax._core import checks
from mixjax._core.call import enter
from mixjax._core.sharding import describe_devices
from mixjax._learn.analysis import STEPS, Question, analyse
from mixjax._learn.point import in_precision
from mixjax._learn.problem import checked_range
from mixjax._learn.rates import plan_points
from mixjax._report.store import Row


def _range_of_losses(config: Row, losses: Any) -> Any:
    """Scores may be bounded as they are written, though the losses are their negatives."""
    if config["loss_range"] is None:
        return None
    low, high = checked_range(config["loss_range"])
    negated = config["table"]["kind"] in ("score", "log_likelihood")
    return (
        (-high, -low)
        if negated and not low <= losses.min() <= losses.max() <= high
        else (low, high)
    )


def _from_table(config: Row, runtime: Runtime) -> tuple[Row, Row]:
    options = config["table"]
    table, losses = load_table(options, runtime.dtype)
    is_sample = table.weights is None
    masses = table.counts if is_sample else table.weights
    examples = len(losses) if table.counts is None else int(table.counts.sum())
    notes = list(table.notes)
    if options["kind"] is None and options["loss"] is None and losses.max() < 0:
        notes.append(
            "Every cell is negative. If they are log-likelihoods, set table.kind=log_likelihood."
        )
    reading = {
        "source": Path(options["path"]).name,
        "kind": options["loss"] or options["kind"] or "loss",
        "examples": examples if is_sample else None,
        "clusters": None if table.clusters is None else len(set(table.clusters)),
        "notes": notes,
    }
    rows = {"masses": masses, "is_sample": is_sample, "clusters": table.clusters}
    return {"losses": losses, "names": table.names, **rows}, reading


def _from_problem(config: Row, runtime: Runtime, resolver: Resolver) -> tuple[Row, Row]:
    refuse_unused_table_keys(config["table"], "Give a FILE.")
    if config["problem"].get("_target_") == "table":
        raise ValueError("problem=table needs a table. Give a FILE.")
    families = resolver.families(config["problem"])
    points = [p for label, family in families for p in plan_points(label, family, config["n"], [])]
    if len(points) > 1:
        raise ValueError("analyze takes one problem and one n. To analyse several, sweep with -m.")
    ((label, n, members),) = points
    problem = members[checks.count("member", config["member"], 0, len(members) - 1)]
    losses = in_precision(problem.losses, runtime.dtype)
    with enter(losses) as call:
        names = [f"column_{k}" for k in range(call.source.shape[1])]
    source = f"{label}, member {config['member']} at n={n}"
    reading: Row = {
        "source": source,
        "kind": "loss",
        "examples": None,
        "clusters": None,
        "notes": [],
    }
    rows = {"masses": problem.weights, "is_sample": False, "clusters": None}
    return {"losses": losses, "names": names, **rows}, reading


def prepare(config: Row, runtime: Runtime) -> Work:
    resolver, path = Resolver(), config["table"]["path"]
    if path is not None:
        resolver.families(config["problem"])  # unused, but a typo in it is still a typo
    data, reading = (
        _from_problem(config, runtime, resolver) if path is None else _from_table(config, runtime)
    )
    question = Question(
        **data,
        gap_eta=config["gap"]["eta"],
        loss_range=_range_of_losses(config, data["losses"]),
        **{key: config[key] for key in ("alpha", "kappa", "seed")},
    )

    def compute(folder: Path, progress: Progress) -> Outcome:
        with jax.set_mesh(runtime.mesh):
            body = analyse(question, lambda step: progress.advance(int(step != STEPS[0]), step))
        psi = body["psi"]
        curves = [
            {"predictor": name, "eta": eta, "psi": value}
            for name, values in psi["curves"].items()
            for eta, value in zip(psi["eta"].tolist(), values.tolist(), strict=True)
        ]
        tables: Any = {"predictors": body["predictors"], "psi": curves, "gap": body["gap_curve"]}
        return {"reading": reading, **body, "device": describe_devices(runtime.mesh)}, tables

    return Work(
        {"table file": path and digest(path), "source of": resolver.sources}, compute, len(STEPS)
    )
