"""``mixjax analyze``."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import jax
import numpy as np

from mixjax._analysis.analysis import STEPS, run_analysis
from mixjax._analysis.api import read_subject
from mixjax._analysis.grouping import require_declared_dependence
from mixjax._analysis.result import Analysis
from mixjax._analysis.subject import AnalysisSettings, Subject, subject_of
from mixjax._comparison.dependence import Timing
from mixjax._engine import checks
from mixjax._engine.fingerprint import fingerprint
from mixjax._engine.pinning import Moment
from mixjax._errors import InputError
from mixjax._problems.problem import Problem
from mixjax._runs.config import ProblemConfig, parse
from mixjax._runs.runtime import Runtime
from mixjax._runs.targets import MAX_N, configured_families
from mixjax._runs.work import Progress, Work, fingerprints


@dataclass(frozen=True)
class GapConfig:
    eta: float


@dataclass(frozen=True)
class AnalyzeConfig(ProblemConfig):
    gap: GapConfig
    alpha: float
    loss_range: list[float] | None
    kappa: float
    member: int
    serial: bool | Literal["auto"]
    anytime: bool
    horizon: int

    @property
    def timing(self) -> Timing:
        return Timing.checked(self.serial, self.anytime, self.horizon)


def _configured_member(config: AnalyzeConfig, runtime: Runtime) -> tuple[Subject, dict[str, str]]:
    """With the fingerprints of its parts."""
    config.refuse_table_keys("Give a FILE.")
    if config.problem.get("_target_") == "table":
        raise InputError("problem=table needs a table. Give a FILE.")
    families, sizes = configured_families(config.problem), np.ravel(config.n)
    if len(families) != 1 or len(sizes) != 1:
        raise InputError("analyze takes one problem and one n. To analyse several, sweep with -m.")
    n = checks.count("n", sizes[0], 1, MAX_N)
    members = families[0].members(n)
    label = members[0].label or families[0].name
    problem = members[checks.count("member", config.member, 0, len(members) - 1)]
    if not isinstance(problem, Problem):
        raise InputError(
            f"analyze needs a loss matrix with one distribution, which {label} has not. Use mixjax rates."
        )
    source = f"{label}, member {config.member} at n={n}"
    subject = subject_of(problem, config.loss_range, config.timing, runtime.dtype, source)
    parts = problem._definition(n, Moment())
    return subject, {f"the problem's {name}": fingerprint(part) for name, part in parts.items()}


def prepare(given: Mapping[str, object], runtime: Runtime) -> Work:
    config = parse(AnalyzeConfig, given)
    settings = AnalysisSettings.checked(config.gap.eta, config.alpha, config.kappa, config.seed)
    path, code = config.table["path"], dict[str, str]()
    if path is None:
        subject, code = _configured_member(config, runtime)
    else:
        configured_families(config.problem)  # unused, but a typo in it is still a typo
        subject = read_subject(
            path, config.table_keys, config.loss_range, config.timing, runtime.dtype
        )
        require_declared_dependence(subject, settings)

    def compute(folder: Path, progress: Progress) -> Analysis:
        def begin(step: str) -> None:
            progress.advance(STEPS.index(step) - progress.done, step)

        with jax.set_mesh(runtime.mesh):
            return run_analysis(subject, settings, begin)

    return Work(fingerprints(path) | code, compute, len(STEPS))
