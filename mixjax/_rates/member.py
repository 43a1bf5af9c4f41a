"""One member of a family at one n: its simulation, and the row that each result gives."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from mixjax._engine.types import PyTree
from mixjax._problems.base import AnyProblem, Population
from mixjax._rates.plan import Point
from mixjax._rates.rows import Measured, Statistic
from mixjax._rates.simulate import EstimatorCall, Replicates, Simulation, Trial
from mixjax._rates.specs import EstimatorSpec
from mixjax._rates.statistics import estimate
from mixjax.estimators._selection import gibbs

Known: TypeAlias = dict[Hashable, Population]
"""A problem that recurs at the next n keeps its eta* and excess risks."""


@dataclass(frozen=True)
class Setting:
    """One estimator on one member."""

    spec: EstimatorSpec
    problem: AnyProblem
    population: Population
    rate: float
    """Infinite where the estimator uses none."""
    prior: PyTree


class Member:
    """One problem of a point, ready to simulate."""

    def __init__(self, point: Point, index: int, simulation: Simulation, known: Known) -> None:
        self.point, self.index, self.simulation = point, index, simulation
        self.problem = point.problems[index]
        self.known = known
        self.populations: Known = {}
        self.population = self.population_of(self.problem)

    def population_of(self, problem: AnyProblem) -> Population:
        key = problem._identity
        if key not in self.populations:
            n, earlier = self.point.n, self.known.get(key)
            self.populations[key] = (earlier and earlier.at(n)) or problem._population(
                n, self.simulation.seed, self.simulation.dtype
            )
        return self.populations[key]

    def setting(self, spec: EstimatorSpec) -> Setting:
        problem, rate = spec.problem_for(self.problem), math.inf
        if spec.schedule:
            declared = problem._declared._declared_eta
            eta = self.population.eta_star if declared is None else declared
            rate = spec.schedule.at(spec.name, self.point.n, eta)
        population = self.population_of(problem)
        prior = population.prior(f"the prior of {spec.name!r}", spec.prior_on(problem._declared))
        return Setting(spec, problem, population, rate, prior)

    def trial(
        self, settings: Sequence[Setting], family_range: tuple[float, float], stage: int
    ) -> Trial:
        """Each stage has its own draws."""
        calls = []
        for s in settings:
            needs = s.spec.estimator._needs
            scorer = s.population.scorer(needs, s.prior, self.problem.loss_range or family_range)
            estimator, rate = s.spec.estimator, s.rate
            if s.spec.minimises and s.population.is_quick:  # one program then serves both
                estimator, rate = gibbs, math.inf
            numbers = s.population.numbers_in_memory(needs)
            calls.append(EstimatorCall(s.spec.name, estimator, rate, scorer, numbers))
        return Trial(
            self.population,
            calls,
            self.simulation,
            n=self.point.n,
            ordered=any(s.spec.estimator.ordered for s in settings),
            stream=(self.point.n, self.population.stream, self.index, stage),
        )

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
            "evaluation_error": population.evaluation_error(found.by_block),
            "exact": self._exact(setting) if statistic == "mean" else None,
        }
