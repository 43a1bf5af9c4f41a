"""One point of a rate curve: every member of a family at one n, and then the worst one again."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixjax._core import checks
from mixjax._core.types import Numbers, PyTree
from mixjax._errors import InputError
from mixjax._problems.base import AnyProblem, Population
from mixjax._rates.simulate import EstimatorCall, Simulation, simulate
from mixjax._rates.specs import EstimatorSpec
from mixjax._rates.targets import Family
from mixjax._records.rates import Measured, MemberRow, PointRows, RateRow
from mixjax.estimators._bounds import excess_bound

MAX_N = 10**9
MAX_ORDERED_N = 10**6


class Point(NamedTuple):
    """The members of one family at one n."""

    family: str
    n: int
    problems: Sequence[AnyProblem]


def plan_points(
    label: str, family: Family, n: Numbers, specs: Sequence[EstimatorSpec] = ()
) -> list[Point]:
    """Build a family at every n, so that bad input is refused before any simulation."""
    limit = MAX_ORDERED_N if any(spec.estimator.ordered for spec in specs) else MAX_N
    sizes = sorted(checks.count("n", size, 1, limit) for size in np.array(n, object).reshape(-1))
    if not sizes or len(set(sizes)) < len(sizes):
        raise InputError(f"n is {sizes}. Give at least one sample size, and each only once.")
    points = []
    for size in sizes:
        made = family(size)
        problems = list(made) if isinstance(made, Sequence | Iterator) else [made]
        if not problems or not all(isinstance(problem, AnyProblem) for problem in problems):
            raise InputError(f"Family {label!r} must return a list of mixjax.Problem at n={size}.")
        points.append(Point(label, size, problems))
    return points


@dataclass(frozen=True)
class _Member:
    """One problem of a point, ready to simulate."""

    point: Point
    index: int
    population: Population
    loss_range: tuple[float, float]
    simulation: Simulation

    def settings(self, spec: EstimatorSpec) -> tuple[float, PyTree]:
        """The estimator's learning rate, which is infinite where it uses none, and its prior."""
        rate = math.inf
        if spec.schedule:
            rate = spec.schedule.at(spec.name, self.point.n, self.population.eta_star)
        given = spec.prior(self.point.problems[self.index]) if callable(spec.prior) else spec.prior
        return rate, self.population.prior(f"the prior of {spec.name!r}", given)

    def measure(
        self, specs: Sequence[EstimatorSpec], stage: int
    ) -> list[tuple[Measured, np.ndarray]]:
        """For each estimator, its row and every replicate's excess. Each stage has its own draws."""
        population, n = self.population, self.point.n
        settings = [self.settings(spec) for spec in specs]
        calls = [
            EstimatorCall(
                spec.name,
                spec.estimator.function,
                rate,
                population.scorer(spec.estimator._needs, prior, self.loss_range),
            )
            for spec, (rate, prior) in zip(specs, settings, strict=True)
        ]
        ordered = any(spec.estimator.ordered for spec in specs)
        stream = (n, population.stream, self.index, stage)
        excess = simulate(population, calls, self.simulation, n=n, ordered=ordered, stream=stream)
        return [
            (self._row(spec, rate, prior, values), values)
            for spec, (rate, prior), values in zip(specs, settings, excess, strict=True)
        ]

    def _row(self, spec: EstimatorSpec, rate: float, prior: PyTree, excess: np.ndarray) -> Measured:
        problem, rule, n = self.point.problems[self.index], spec.estimator._rule, self.point.n
        spread = excess.std(ddof=1) if np.isfinite(excess).all() else math.inf
        return {
            "family": self.point.family,
            "estimator": spec.name,
            "n": n,
            "member": self.index,
            "log_size": self.population.log_size,
            "eta_star": self.population.eta_star,
            "learning_rate": rate if spec.schedule or rule == "erm" else None,
            "excess": float(excess.mean()),
            "stderr": float(spread / math.sqrt(len(excess))),
            "exact": problem._exact_excess(rule, rate, prior, n) if rule else None,
        }


def _with_quantiles(row: Measured, excess: np.ndarray) -> MemberRow:
    low, median, high = np.quantile(excess, [0.05, 0.5, 0.95], method="inverted_cdf").tolist()
    return {**row, "q05": low, "q50": median, "q95": high}


def measure_point(
    point: Point,
    specs: Sequence[EstimatorSpec],
    simulation: Simulation,
    advance: Callable[[], object] = lambda: None,
) -> PointRows:
    """Simulate one point. Calls ``advance`` once per member."""
    populations = [problem._population(simulation.dtype) for problem in point.problems]
    lows, highs = zip(*(population.loss_range for population in populations), strict=True)
    members = [
        _Member(point, index, population, problem.loss_range or (min(lows), max(highs)), simulation)
        for index, (problem, population) in enumerate(zip(point.problems, populations, strict=True))
    ]
    survey: list[Measured] = []
    listed: list[MemberRow] = []
    for member in members:
        for row, excess in member.measure(specs, stage=0):
            survey.append(row)
            listed.append(_with_quantiles(row, excess))
        advance()
    worst: list[RateRow] = []
    for spec in specs:
        row = max((r for r in survey if r["estimator"] == spec.name), key=lambda r: r["excess"])
        member = members[row["member"]]
        if len(members) > 1:  # the largest of several noisy means is biased upwards
            ((row, _),) = member.measure([spec], stage=1)
        rule = spec.estimator._rule
        bound = excess_bound(rule, member.population, *member.settings(spec), point.n)
        worst.append({**row, "bound": bound})
    return PointRows(worst, listed)
