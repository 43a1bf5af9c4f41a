"""``mixjax paper``."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from mixjax._engine import checks
from mixjax._errors import InputError
from mixjax._paper.contents import STATEMENTS
from mixjax._paper.result import PaperChecks
from mixjax._paper.statement import Workload
from mixjax._runs.config import CommonConfig, parse
from mixjax._runs.runtime import Runtime, describe_devices
from mixjax._runs.work import Progress, Work


@dataclass(frozen=True)
class PaperConfig(CommonConfig):
    size: Literal["full", "small"]


def prepare(given: Mapping[str, object], runtime: Runtime) -> Work:
    config = parse(PaperConfig, given)
    if runtime.dtype != np.float64:
        raise InputError("The paper's checks need float64. Use precision=float64 device=cpu.")
    workload = Workload(config.size == "full", checks.seed(config.seed))

    def compute(folder: Path, progress: Progress) -> PaperChecks:
        verified = []
        for statement in STATEMENTS:
            progress.advance(0, statement.name)
            verified.append(statement.verify(workload))
            progress.advance()
        passed = all(statement.passed for statement in verified)
        return PaperChecks(
            passed=passed, statements=verified, config={}, device=describe_devices(None)
        )

    return Work({}, compute, len(STATEMENTS))
