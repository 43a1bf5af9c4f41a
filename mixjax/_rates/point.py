"""One point of a rate curve: every member of a family at one n, and then the worst one again."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mixjax._problems.base import Population
from mixjax._rates.member import Known, Member, Setting
from mixjax._rates.plan import Point
from mixjax._rates.prediction import predict
from mixjax._rates.rows import (
    NOT_SEARCHED,
    InfoRow,
    MemberRow,
    PointRows,
    Predicted,
    RateRow,
    Statistic,
)
from mixjax._rates.simulate import Pending, Replicates, Simulation, Trial
from mixjax._rates.specs import EstimatorSpec
from mixjax._rates.statistics import quantiles
from mixjax.estimators._bounds import excess_bound

# For the names in an estimator's info that raise an alarm: the value that does, and what it means.
_ALARMS = {
    "converged": (False, "it did not converge in {:,} replicates, whose outputs still count"),
    "collapsed": (True, "its particles collapsed in {:,} replicates; raise particles or steps"),
}


class _Outcome(NamedTuple):
    """What one estimator did on one member."""

    member: Member
    setting: Setting
    found: Replicates


def _simulate(
    tasks: Sequence[tuple[Member, Sequence[EstimatorSpec]]],
    family_range: tuple[float, float],
    stage: int,
    advance: Callable[[float], object] = lambda members: None,
) -> Iterator[_Outcome]:
    """Each member with its estimators, in turn.

    Three tasks are under way at once. While one's results are used, the device works on the next, and
    the host draws samples for the one after that.
    """
    settings: dict[int, list[Setting]] = {}
    drawing: dict[int, Trial] = {}
    running: dict[int, Pending] = {}
    for newest in range(len(tasks) + 2):
        middle, oldest = newest - 1, newest - 2
        if newest < len(tasks):
            member, specs = tasks[newest]
            settings[newest] = [member.setting(spec) for spec in specs]
            drawing[newest] = member.trial(settings[newest], family_range, stage)
        if middle in drawing:
            running[middle] = drawing.pop(middle).run(advance)
        if oldest in running:
            for setting, found in zip(settings.pop(oldest), running.pop(oldest)(), strict=True):
                yield _Outcome(tasks[oldest][0], setting, found)


@dataclass
class _Survey:
    """What the first simulation of every member showed."""

    rows: list[MemberRow] = field(default_factory=list)
    doubt: str | None = None
    """The first doubt about a member's own definition."""
    alarmed: dict[tuple[str, str], int] = field(default_factory=dict)
    """By estimator and alarm, the most replicates of one member that raised it."""
    latest: dict[EstimatorSpec, _Outcome] = field(default_factory=dict)

    def add(self, outcome: _Outcome, statistics: Sequence[Statistic]) -> None:
        member, setting, found = self.latest[outcome.setting.spec] = outcome
        self.doubt = self.doubt or member.population.doubt(found.excess)
        for statistic in statistics:
            self.rows.append({**member.row(setting, found, statistic), **quantiles(found.excess)})
        for name in _ALARMS.keys() & found.info.keys():
            count = int(np.sum((found.info[name] != 0) == _ALARMS[name][0]))
            key = (setting.spec.name, name)
            self.alarmed[key] = max(count, self.alarmed.get(key, 0))

    def worst_member(self, spec: EstimatorSpec, statistic: Statistic) -> int:
        own = [r for r in self.rows if (r["estimator"], r["statistic"]) == (spec.name, statistic)]
        return max(own, key=lambda row: row["excess"])["member"]

    def alarms(self, point: Point) -> list[str]:
        return [
            f"{point.family}, {estimator}, n={point.n}: {_ALARMS[name][1].format(count)}."
            for (estimator, name), count in sorted(self.alarmed.items())
            if count
        ]


def _rate_row(
    outcome: _Outcome, statistic: Statistic, predicted: Predicted, doubt: str | None
) -> RateRow:
    member, setting, found = outcome
    form, population, bound, limit = setting.spec.closed_form, setting.population, None, None
    if statistic == "mean" and form and not form.is_mean_over_time:
        bound = excess_bound(form, population, setting.rate, setting.prior, member.point.n)
        limit = population.limit(form, setting.rate, setting.prior)
    measured = member.row(setting, found, statistic)
    return {
        **measured,
        **predicted,
        "bound": bound,
        "limit": limit,
        "doubt": doubt,
        **NOT_SEARCHED,
        "fingerprint": member.population.fingerprint if len(member.point.problems) == 1 else None,
        "ends_ladder": member.problem._ends_ladder,
    }


def _info_rows(row: RateRow, found: Replicates) -> list[InfoRow]:
    with np.errstate(invalid="ignore"):
        return [
            {
                "family": row["family"],
                "estimator": row["estimator"],
                "statistic": row["statistic"],
                "n": row["n"],
                "member": row["member"],
                "log_size": row["log_size"],
                "name": name,
                "mean": float(values.mean()),
                **quantiles(values),
            }
            for name, values in found.info.items()
        ]


def widest_range(populations: Iterable[Population]) -> tuple[float, float]:
    """The range of losses that an estimator is told, where a member states none."""
    lows, highs = zip(*(population.loss_range for population in populations), strict=True)
    return min(lows), max(highs)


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
    members = [Member(point, index, simulation, known) for index in range(len(point.problems))]
    family_range, survey = widest_range(member.population for member in members), _Survey()
    for outcome in _simulate([(member, specs) for member in members], family_range, 0, advance):
        survey.add(outcome, simulation.statistics)

    curves = list(itertools.product(specs, simulation.statistics))
    outcomes = iter([survey.latest[spec] for spec, _ in curves])
    if len(members) > 1:  # the largest of several noisy values is biased upwards
        worst = [(members[survey.worst_member(spec, level)], [spec]) for spec, level in curves]
        outcomes = _simulate(worst, family_range, 1)
    predicted = predict([member.population for member in members])
    rates: list[RateRow] = []
    info: list[InfoRow] = []
    for (_, statistic), outcome in zip(curves, outcomes, strict=True):
        rates.append(_rate_row(outcome, statistic, predicted, survey.doubt))
        info += _info_rows(rates[-1], outcome.found)
    known.clear()
    known.update(pair for member in members for pair in member.populations.items())
    return PointRows(rates, survey.rows, info, survey.alarms(point))
