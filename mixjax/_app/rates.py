"""``mixjax rates``."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mixjax._app.folders import point_path, remembered
from mixjax._app.runtime import Runtime
from mixjax._app.targets import Resolver, digest
from mixjax._app.work import Outcome, Progress, Work, load_table, refuse_unused_table_keys
from mixjax._learn.problem import Problem
from mixjax._learn.rates import make_effort, plan_points, run_points
from mixjax._learn.specs import parse_estimators
from mixjax._report.publish import split_rates
from mixjax._report.store import Row


def _table_family(config: Row, runtime: Runtime) -> tuple[Callable, list[str]]:
    if config["table"]["path"] is None or len(config["problem"]) > 1:
        raise ValueError("problem=table needs table.path=FILE, and has no keys of its own.")
    table, losses = load_table(config["table"], runtime.dtype)
    problem = Problem(losses, weights=table.counts if table.weights is None else table.weights)
    return lambda n: [problem], list(table.notes)


def prepare(config: Row, runtime: Runtime) -> Work:
    resolver, inputs = Resolver(), {}
    notes: list[str] = []
    effort = make_effort(
        config["replicates"], config["seed"], dtype=runtime.dtype, mesh=runtime.mesh
    )
    estimators = parse_estimators(resolver.estimators(config))
    if config["problem"].get("_target_") == "table":
        family, notes = _table_family(config, runtime)
        families, inputs = [("table", family)], {"table file": digest(config["table"]["path"])}
    else:
        refuse_unused_table_keys(config["table"], "Add experiment=table or problem=table.")
        families = resolver.families(config["problem"], config["along"])
    points = [p for label, f in families for p in plan_points(label, f, config["n"], estimators)]
    if config["along"] != "n" and len({point.n for point in points}) > 1:
        raise ValueError(f"along={config['along']} needs a single sample size, as in n=[4096].")
    ends = list(itertools.accumulate(len(point.problems) for point in points))

    def compute(folder: Path, progress: Progress) -> Outcome:
        def remember(index: int, measure: Callable[[], Any]) -> Any:
            path = point_path(folder, index)
            progress.advance(0, f"{points[index].family}, n={points[index].n}")
            saved = runtime.leaders(path.exists())
            if not runtime.leads:  # the other hosts only lend their devices
                return {"rates": [], "members": []} if saved else measure()
            rows = remembered(path, measure)
            progress.advance(ends[index] - progress.done)
            return rows

        result = run_points(points, estimators, effort, remember=remember, advance=progress.advance)
        body, tables = split_rates(vars(result))
        return {**body, "notes": notes + result.notes}, dict(tables)

    return Work({**inputs, "source of": resolver.sources}, compute, ends[-1])
