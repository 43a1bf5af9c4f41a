"""``mixjax paper``."""

from pathlib import Path

import numpy as np

from mixjax._app.runtime import Runtime
from mixjax._app.work import Outcome, Progress, Work
from mixjax._core import checks
from mixjax._core.sharding import describe_devices
from mixjax._paper.contents import STATEMENTS
from mixjax._paper.statement import Bench
from mixjax._report.store import Row


def prepare(config: Row, runtime: Runtime) -> Work:
    if config["size"] not in ("full", "small"):
        raise ValueError(f"size is {config['size']!r}. Give full or small.")
    if runtime.dtype != np.float64:
        raise ValueError("The paper's checks need float64. Use precision=float64 device=cpu.")
    bench = Bench(config["size"] == "full", checks.count("seed", config["seed"], 0, 2**63 - 1))

    def compute(folder: Path, progress: Progress) -> Outcome:
        verified = []
        for statement in STATEMENTS:
            progress.advance(0, statement.name)
            verified.append(statement.verify(bench))
            progress.advance()
        rows = [{"statement": s["name"], **check} for s in verified for check in s["checks"]]
        body = {"passed": all(s["passed"] for s in verified), "statements": verified}
        return {**body, "device": describe_devices(None)}, {"checks": rows}

    return Work({}, compute, len(STATEMENTS))
