"""One point of a rate curve: every member of a family at one n, and then the worst one again."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from mixjax._engine.types import PyTree
from mixjax._problems.base import AnyProblem, Population
from mixjax._rates.plan import Point
from mixjax._rates.prediction import predict
from mixjax._rates.simulate import EstimatorCall, Pending, Replicates, Simulation, Trial
from mixjax._rates.specs import EstimatorSpec
from mixjax._rates.statistics import estimate, quantiles
from mixjax._records.rates import (
    Context,
    InfoRow,
    Measured,
    MemberRow,
    PointRows,
    RateRow,
    Statistic,
)
from mixjax.estimators._bounds import excess_bound
from mixjax.estimators._selection import gibbs

Known = dict[Hashable, Population]
"""A problem that recurs at the next n keeps its eta* and excess risks."""
Item = TypeVar("Item")

# For the names in an estimator's info that raise an alarm: the value that does, and what it means.
_ALARMS = {
    "converged": (False, "it did not converge in {:,} replicates, whose outputs still count"),
    "collapsed": (True, "its particles collapsed in {:,} replicates; raise particles or steps"),
}


@dataclass(frozen=True)
class _Setting:
    """One estimator on one member."""

    spec: EstimatorSpec
    problem: AnyProblem
    population: Population
    rate: float
    """Infinite where the estimator uses none."""
    prior: PyTree


class _Member:
    """One problem of a point, ready to simulate."""

    def __init__(self, point: Point, index: int, simulation: Simulation, known: Known) -> None:
        self.point, self.index, self.simulation = point, index, simulation
        self.problem = point.problems[index]
        self.known, self.populations = known, Known()
        self.population = self.population_of(self.problem)

    def population_of(self, problem: AnyProblem) -> Population:
        key = problem._identity
        if key not in self.populations:
            n, earlier = self.point.n, self.known.get(key)
            self.populations[key] = (earlier and earlier.at(n)) or problem._population(
                n, self.simulation.seed, self.simulation.dtype
            )
        return self.populations[key]

    def setting(self, spec: EstimatorSpec) -> _Setting:
        problem, rate = spec.problem_for(self.problem), math.inf
        if spec.schedule:
            rate = spec.schedule.at(spec.name, self.point.n, self.population.eta_star)
        population = self.population_of(problem)
        prior = population.prior(f"the prior of {spec.name!r}", spec.prior_on(problem))
        return _Setting(spec, problem, population, rate, prior)

    def trial(
        self, settings: Sequence[_Setting], family_range: tuple[float, float], stage: int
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

    def _exact(self, setting: _Setting) -> float | None:
        stated, form = self.problem.exact or {}, setting.spec.closed_form
        if setting.spec.name in stated:
            return float(stated[setting.spec.name])
        if form is None:
            return None
        return setting.problem._exact_excess(form, setting.rate, setting.prior, self.point.n)

    def row(
        self, setting: _Setting, found: Replicates, statistic: Statistic
    ) -> tuple[Measured, Context]:
        spec, population = setting.spec, self.population
        excess, stderr = estimate(found.excess, statistic)
        measured: Measured = {
            "family": self.point.family,
            "estimator": spec.name,
            "n": self.point.n,
            "member": self.index,
            "log_size": population.log_size,
            "eta_star": population.eta_star,
            "learning_rate": setting.rate if spec.schedule or spec.minimises else None,
            "excess": excess,
            "stderr": stderr,
            "exact": self._exact(setting) if statistic == "mean" else None,
        }
        error = population.evaluation_error(found.by_block)
        return measured, {
            "statistic": statistic,
            "eta_local": population.eta_local,
            "evaluation_error": error,
        }


def _info_rows(row: RateRow, found: Replicates) -> list[InfoRow]:
    with np.errstate(invalid="ignore"):
        return [
            {
                "family": row["family"],
                "estimator": row["estimator"],
                "n": row["n"],
                "member": row["member"],
                "log_size": row["log_size"],
                "statistic": row["statistic"],
                "name": name,
                "mean": float(values.mean()),
                **quantiles(values),
            }
            for name, values in found.info.items()
        ]


def _one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Make each item before the previous one is used, so that their background work overlaps."""
    current = next(items)
    for following in items:
        yield current
        current = following
    yield current


def measure_point(
    point: Point,
    specs: Sequence[EstimatorSpec],
    simulation: Simulation,
    known: Known,
    advance: Callable[[float], object] = lambda members: None,
) -> PointRows:
    """Simulate one point. ``advance`` hears how many more members are done.

    ``known`` holds the last point's populations, and is left with this one's.
    """
    members = [_Member(point, index, simulation, known) for index in range(len(point.problems))]
    lows, highs = zip(*(member.population.loss_range for member in members), strict=True)
    family_range = min(lows), max(highs)
    survey: list[MemberRow] = []
    affected: dict[tuple[str, str], int] = {}
    doubts: list[str] = []

    def prepared(member: _Member) -> tuple[_Member, list[_Setting], Trial]:
        settings = [member.setting(spec) for spec in specs]
        return member, settings, member.trial(settings, family_range, 0)

    trials = _one_ahead(map(prepared, members))
    for member, settings, results in _one_ahead((m, s, t.run(advance)) for m, s, t in trials):
        last = dict(zip(specs, results(), strict=True))
        for setting in settings:
            found = last[setting.spec]
            doubts += filter(None, [member.population.doubt(found.excess)])
            for statistic in simulation.statistics:
                measured, context = member.row(setting, found, statistic)
                survey.append({**measured, **quantiles(found.excess), **context})
            for name in _ALARMS.keys() & found.info.keys():
                count = int(np.sum((found.info[name] != 0) == _ALARMS[name][0]))
                affected[setting.spec.name, name] = max(
                    count, affected.get((setting.spec.name, name), 0)
                )

    def again(spec: EstimatorSpec, statistic: Statistic) -> tuple[_Member, _Setting, Pending]:
        rows = [r for r in survey if (r["estimator"], r["statistic"]) == (spec.name, statistic)]
        member = members[max(rows, key=lambda row: row["excess"])["member"]]
        setting = member.setting(spec)
        if len(members) == 1:
            return member, setting, lambda: [last[spec]]
        # The largest of several noisy values is biased upwards.
        return member, setting, member.trial([setting], family_range, 1).run()

    predicted = predict([member.population for member in members])
    doubt = doubts[0] if doubts else None
    worst: list[RateRow] = []
    info: list[InfoRow] = []
    curves = list(itertools.product(specs, simulation.statistics))
    for (spec, statistic), (member, setting, results) in zip(
        curves, _one_ahead(itertools.starmap(again, curves)), strict=True
    ):
        (found,), bound, limit = results(), None, None
        if statistic == "mean" and spec.closed_form and not spec.closed_form.is_mean_over_time:
            bound = excess_bound(
                spec.closed_form, setting.population, setting.rate, setting.prior, point.n
            )
            limit = setting.population.limit(spec.closed_form, setting.rate, setting.prior)
        measured, context = member.row(setting, found, statistic)
        worst.append(
            {**measured, "bound": bound, **context, **predicted, "limit": limit, "doubt": doubt}
        )
        info += _info_rows(worst[-1], found)
    alarms = [
        f"{point.family}, {estimator}, n={point.n}: {_ALARMS[name][1].format(count)}."
        for (estimator, name), count in sorted(affected.items())
        if count
    ]
    known.clear()
    known.update(pair for member in members for pair in member.populations.items())
    return PointRows(worst, survey, info, alarms)
