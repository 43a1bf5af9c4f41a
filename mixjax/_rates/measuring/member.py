"""One member of a family at one n: its simulation, and the row that each result gives."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from mixjax._engine.types import PyTree
from mixjax._montecarlo.running import EstimatorCall
from mixjax._montecarlo.simulate import Replicates, Simulation, Trial
from mixjax._montecarlo.statistics import estimate
from mixjax._problems.base import AnyProblem, Population, Rerun, Shortcut
from mixjax._problems.streaming import streamed
from mixjax._rates.measuring.plan import Point
from mixjax._rates.measuring.specs import EstimatorSpec
from mixjax._rates.rows import Measured, Statistic
from mixjax.estimators._estimator import Estimator, Traits
from mixjax.estimators._selection import gibbs

Known: TypeAlias = dict[Hashable, Population]
"""A problem that recurs at the next n keeps its eta* and excess risks."""

_STREAMED = Estimator(streamed, _traits=Traits(is_built_in=True))
_NEGLIGIBLE = 1e-3
"""As a share of the standard error."""


@dataclass(frozen=True)
class Setting:
    """One estimator on one member."""

    spec: EstimatorSpec
    problem: AnyProblem
    population: Population
    rate: float
    """Infinite where the estimator uses none."""
    prior: PyTree
    shortcut: Shortcut | None
    rerun: Rerun = field(default_factory=Rerun)

    def leaves_out_too_much(self, found: Replicates) -> bool:
        """An estimator that chooses is also safe if hardly any run would differ in even one replicate."""
        if not (self.shortcut and self.shortcut.error and (form := self.spec.closed_form)):
            return False
        chooses = form.takes_mode or self.shortcut.rate == math.inf
        if chooses and self.shortcut.left_out * len(found.excess) <= _NEGLIGIBLE:
            return False
        return self.shortcut.error > _NEGLIGIBLE * estimate(found.excess, "mean")[1]


class Member:
    """One problem of a point, ready to simulate."""

    def __init__(self, point: Point, index: int, simulation: Simulation, known: Known) -> None:
        self.point, self.index, self.simulation = point, index, simulation
        self.problem = point.problems[index]
        self.known = known
        self.populations: Known = {}
        self.population = self.population_of(self.problem)

    def population_of(self, problem: AnyProblem) -> Population:
        n, simulation = self.point.n, self.simulation
        key = problem._identity, simulation.dtype_at(n)
        if key not in self.populations:
            earlier = self.known.get(key)
            self.populations[key] = (earlier and earlier.at(n)) or simulation.population(problem, n)
        return self.populations[key]

    def setting(self, spec: EstimatorSpec, thoroughness: float = 1) -> Setting:
        """The error of leaving predictors out is bounded only for the mean, so a quantile gets all."""
        problem = spec.problem_for(self.problem)
        rate = spec.rate_on(self.problem, self.population, self.point.n)
        population = self.population_of(problem)
        prior = population.prior(f"the prior of {spec.name!r}", spec.prior_on(problem._declared))
        thoroughness = thoroughness if self.simulation.statistics == ("mean",) else math.inf
        form = spec.closed_form
        metrics, shortcut = self.simulation.metrics, None
        if form and all(metric.is_built_in for metric in metrics.values()):
            shortcut = population.shortcut(form, rate, prior, thoroughness, bool(metrics))
        return Setting(spec, problem, population, rate, prior, shortcut)

    def _call(self, setting: Setting, family_range: tuple[float, float]) -> EstimatorCall:
        spec, population, rate = setting.spec, setting.population, setting.rate
        if short := setting.shortcut:
            return EstimatorCall(
                spec.name, _STREAMED, short.rate, short.scorer, short.numbers_in_memory
            )
        estimator, needs = (
            spec.estimator,
            spec.estimator._needs._replace(
                rerun=setting.rerun, has_metrics=bool(self.simulation.metrics)
            ),
        )
        scorer = population.scorer(needs, setting.prior, self.problem.loss_range or family_range)
        if spec.minimises and population.is_quick:  # one program then serves both
            estimator, rate = gibbs, math.inf
        return EstimatorCall(
            spec.name, estimator, rate, scorer, population.numbers_in_memory(needs)
        )

    def trials(
        self,
        settings: Sequence[Setting],
        family_range: tuple[float, float],
        stage: int,
        first: int | None = None,
    ) -> list[Trial]:
        """Each stage has its own draws, which are the same in all these trials. ``first`` keeps only that
        many of the replicates.

        Sums round by the size of a batch, so no estimator's batch may be cut to suit another's.
        """
        simulation = replace(self.simulation, replicates=first or self.simulation.replicates)
        groups: dict[Hashable, list[EstimatorCall]] = {}
        for setting in settings:
            call = self._call(setting, family_range)
            layout = simulation.layout(self.population, call)
            # One estimator that must run alone would hold the others to one core.
            groups.setdefault(call.name if layout.cores > 1 else layout, []).append(call)
        return [
            Trial(
                self.population,
                calls,
                simulation,
                n=self.point.n,
                ordered=any(call.estimator.ordered for call in calls),
                stream=(self.point.n, self.population.stream, self.index, stage),
            )
            for calls in groups.values()
        ]

    def _exact(self, setting: Setting) -> float | None:
        stated, form = self.problem.exact or {}, setting.spec.closed_form
        if setting.spec.name in stated:
            return float(stated[setting.spec.name])
        if form is None:
            return None
        return setting.problem._exact_excess(form, setting.rate, setting.prior, self.point.n)

    def row(self, setting: Setting, found: Replicates, statistic: Statistic) -> Measured:
        spec, population = setting.spec, self.population
        excess, stderr = estimate(found.excess, statistic)
        return {
            "family": self.point.family,
            "estimator": spec.name,
            "statistic": statistic,
            "n": self.point.n,
            "member": self.index,
            "log_size": population.log_size,
            "eta_star": population.eta_star,
            "eta_local": population.eta_local,
            "learning_rate": setting.rate if spec.schedule or spec.minimises else None,
            "excess": excess,
            "stderr": stderr,
            "replicates": len(found.excess),
            "evaluation_error": population.evaluation_error(found.by_block),
            "kept": setting.shortcut.kept if setting.shortcut else None,
            "pruning_error": setting.shortcut.error if setting.shortcut else None,
            "exact": self._exact(setting) if statistic == "mean" else None,
        }
