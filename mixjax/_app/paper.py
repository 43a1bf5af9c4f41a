"""``mixjax paper``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from mixjax._app.config import CommonConfig
from mixjax._app.runtime import Runtime
from mixjax._app.work import Progress, Work
from mixjax._engine import checks
from mixjax._engine.sharding import describe_devices
from mixjax._errors import InputError
from mixjax._paper.contents import STATEMENTS
from mixjax._paper.statement import Workload
from mixjax._records.paper import PaperRecord


@dataclass(frozen=True)
class PaperConfig(CommonConfig):
    size: Literal["full", "small"]


def prepare(config: PaperConfig, runtime: Runtime) -> Work:
    if runtime.dtype != np.float64:
        raise InputError("The paper's checks need float64. Use precision=float64 device=cpu.")
    workload = Workload(config.size == "full", checks.seed(config.seed))

    def compute(folder: Path, progress: Progress) -> PaperRecord:
        verified = []
        for statement in STATEMENTS:
            progress.advance(0, statement.name)
            verified.append(statement.verify(workload))
            progress.advance()
        passed = all(statement.passed for statement in verified)
        return PaperRecord(
            passed=passed, statements=verified, config={}, device=describe_devices(None)
        )

    return Work({}, compute, len(STATEMENTS))
