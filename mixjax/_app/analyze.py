"""``mixjax analyze``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import jax

from mixjax._analysis.analysis import STEPS, run_analysis
from mixjax._analysis.grouping import require_declared_dependence
from mixjax._analysis.subject import AnalysisSettings, Subject, subject_of
from mixjax._api.analysis import read_subject
from mixjax._app.config import ProblemConfig
from mixjax._app.runtime import Runtime
from mixjax._app.work import Progress, Work, fingerprints
from mixjax._comparison.dependence import Timing
from mixjax._engine import checks
from mixjax._errors import InputError
from mixjax._problems.problem import Problem
from mixjax._rates.plan import plan_experiment
from mixjax._rates.targets import Resolver
from mixjax._records.analysis import AnalysisRecord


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
    serial: bool | Literal["auto"] = "auto"
    anytime: bool = False
    horizon: int = 1

    @property
    def timing(self) -> Timing:
        return Timing.checked(self.serial, self.anytime, self.horizon)


def _configured_member(config: AnalyzeConfig, runtime: Runtime, resolver: Resolver) -> Subject:
    config.refuse_table_keys("Give a FILE.")
    if config.problem.get("_target_") == "table":
        raise InputError("problem=table needs a table. Give a FILE.")
    points, _ = plan_experiment(resolver.families(config.problem), config.n, [])
    if len(points) > 1:
        raise InputError("analyze takes one problem and one n. To analyse several, sweep with -m.")
    ((label, n, members, _),) = points
    problem = members[checks.count("member", config.member, 0, len(members) - 1)]
    if not isinstance(problem, Problem):
        raise InputError(f"analyze needs a loss matrix, which {label} has not. Use mixjax rates.")
    source = f"{label}, member {config.member} at n={n}"
    return subject_of(problem, config.loss_range, config.timing, runtime.dtype, source)


def prepare(config: AnalyzeConfig, runtime: Runtime) -> Work:
    settings = AnalysisSettings.checked(config.gap.eta, config.alpha, config.kappa, config.seed)
    resolver, path = Resolver(), config.table["path"]
    if path is None:
        subject = _configured_member(config, runtime, resolver)
    else:
        resolver.families(config.problem)  # unused, but a typo in it is still a typo
        subject = read_subject(
            path, config.table_keys, config.loss_range, config.timing, runtime.dtype
        )
        require_declared_dependence(subject, settings)

    def compute(folder: Path, progress: Progress) -> AnalysisRecord:
        def begin(step: str) -> None:
            progress.advance(STEPS.index(step) - progress.done, step)

        with jax.set_mesh(runtime.mesh):
            return run_analysis(subject, settings, begin)

    return Work(fingerprints(path, resolver), compute, len(STEPS))
