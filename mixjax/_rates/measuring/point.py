"""One point of a rate curve: every member of a family at one n, and then the worst one again."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from mixjax._montecarlo.simulate import Replicates, Simulation
from mixjax._problems.base import Population
from mixjax._rates.curves.prediction import predict
from mixjax._rates.measuring.member import Known, Member
from mixjax._rates.measuring.pipeline import Simulated, simulate
from mixjax._rates.measuring.plan import Point
from mixjax._rates.measuring.settling import (
    ALARMS,
    FOR_CHECKS_ONLY,
    SAMPLER,
    doubt_about_the_estimator,
    raised,
)
from mixjax._rates.measuring.specs import EstimatorSpec
from mixjax._rates.quantities.coefficient import measure_coefficient
from mixjax._rates.quantities.differences import decoded, difference_row, encoded, missing_pairs
from mixjax._rates.quantities.metrics import metric_row
from mixjax._rates.quantities.spread import quantiles
from mixjax._rates.rows import (
    EXCESS,
    NO_COEFFICIENT,
    NOT_SEARCHED,
    EstimatorRows,
    InfoRow,
    MemberRow,
    PointRows,
    Predicted,
    RateRow,
    Statistic,
)
from mixjax.estimators._bounds import excess_bound


def _unsettled(outcome: Simulated) -> str | None:
    needs, found = outcome.setting.spec.estimator._needs, outcome.found
    if doubt := doubt_about_the_estimator(found):
        return doubt
    explores = needs.searches or needs.samples_posterior
    return outcome.member.population.doubt_about_a_search(found.excess) if explores else None


@dataclass
class _Survey:
    """What the first simulation of every member showed of one estimator."""

    rows: list[MemberRow] = field(default_factory=list)
    doubt: str | None = None
    """The first doubt about a member's own definition."""
    unsettled: str | None = None
    """And the first about the estimator."""
    alarmed: dict[str, int] = field(default_factory=dict)
    """By alarm, the most replicates of one member that raised it."""

    def add(self, outcome: Simulated, statistics: Sequence[Statistic]) -> None:
        member, setting, found, _ = outcome
        self.doubt = self.doubt or member.population.doubt(found.excess)
        for statistic in statistics:
            self.rows.append({**member.row(setting, found, statistic), **quantiles(found.excess)})
        for name in ALARMS:
            self.alarmed[name] = max(int(raised(found, name).sum()), self.alarmed.get(name, 0))
        self.unsettled = self.unsettled or _unsettled(outcome)

    def worst_member(self, statistic: Statistic) -> int:
        own = [row for row in self.rows if row["statistic"] == statistic]
        return max(own, key=lambda row: row["excess"])["member"]

    def alarms(self) -> list[str]:
        return [
            ALARMS[name][1].format(count) for name, count in sorted(self.alarmed.items()) if count
        ]


def _rate_row(
    outcome: Simulated, statistic: Statistic, predicted: Predicted, doubt: str | None
) -> RateRow:
    member, setting, found, _ = outcome
    form, population, bound, limit = setting.spec.closed_form, setting.population, None, None
    if statistic == "mean" and form and not form.is_mean_over_time:
        bound = excess_bound(form, population, setting.rate, setting.prior)
        limit = population.limit(form, setting.rate, setting.prior)
    doubt = doubt or _unsettled(outcome)
    coefficient = (
        measure_coefficient(outcome, bool(doubt)) if statistic == "mean" else NO_COEFFICIENT
    )
    if coefficient["convergence"] == "changes_with_effort":
        doubt = SAMPLER.format("twice as many steps give another result")
    return {
        **member.row(setting, found, statistic),
        **predicted,
        "bound": bound,
        "limit": limit[0] if limit else None,
        "limit_stderr": limit[1] if limit else None,
        "eta_local_stderr": population.eta_local_stderr,
        "why_no_limit": population.why_no_limit,
        **coefficient,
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
            if name not in FOR_CHECKS_ONLY
        ]


def widest_range(populations: Iterable[Population]) -> tuple[float, float]:
    """The range of losses that an estimator is told, where a member states none."""
    lows, highs = zip(*(population.loss_range for population in populations), strict=True)
    return min(lows), max(highs)


class _Measurement:
    """Adds estimators, and pairs of them, to what is known of one point."""

    def __init__(self, members: Sequence[Member], earlier: PointRows) -> None:
        self.members, self.statistics = members, members[0].simulation.statistics
        self.metrics = members[0].simulation.metrics
        self.family_range = widest_range(member.population for member in members)
        self.by_estimator, self.values = dict(earlier.by_estimator), decoded(earlier.values)
        self.outcomes: dict[tuple[str, int], Simulated] = {}
        """By estimator and member, on the draws that are reported."""

    def survey(
        self, specs: Sequence[EstimatorSpec], advance: Callable[[float], object]
    ) -> dict[str, _Survey]:
        surveys = {spec.name: _Survey() for spec in specs}
        for outcome in simulate([(m, specs) for m in self.members], self.family_range, 0, advance):
            surveys[outcome.setting.spec.name].add(outcome, self.statistics)
            if len(self.members) == 1:
                self._keep(outcome)
        return surveys

    def _keep(self, outcome: Simulated) -> None:
        key = (outcome.setting.spec.name, outcome.member.index)
        metrics = {name: reading.value for name, reading in outcome.found.metrics.items()}
        self.outcomes[key] = outcome
        self.values[key] = {EXCESS: outcome.found.excess, **metrics, **self.values.get(key, {})}

    def report_on(self, specs: Sequence[EstimatorSpec], wanted: set[tuple[str, int]]) -> None:
        """The largest of several noisy values is biased upwards, so several members get fresh draws."""
        wanted = wanted - self.outcomes.keys()
        tasks = [
            (m, [spec for spec in specs if (spec.name, m.index) in wanted]) for m in self.members
        ]
        stage = int(len(self.members) > 1)
        for outcome in simulate([task for task in tasks if task[1]], self.family_range, stage):
            self._keep(outcome)

    def add_rows(self, name: str, survey: _Survey, predicted: Predicted) -> None:
        rates: list[RateRow] = []
        info: list[InfoRow] = []
        for statistic in self.statistics:
            outcome = self.outcomes[name, survey.worst_member(statistic)]
            rates.append(_rate_row(outcome, statistic, predicted, survey.unsettled))
            info += _info_rows(rates[-1], outcome.found)
        precision = self.members[0].population.dtype.name
        self.by_estimator[name] = EstimatorRows(
            rates, survey.rows, info, survey.alarms(), [], survey.doubt, precision
        )

    def add_metrics(self, name: str) -> None:
        """Those that it lacks, on the samples of its first statistic."""
        own = self.by_estimator[name]
        rows = [
            metric_row(
                own.rates[0],
                metric,
                self.metrics[metric].label,
                self.outcomes[name, own.rates[0]["member"]].found.metrics[metric],
            )
            for metric in own.lacks(self.metrics)
        ]
        self.by_estimator[name] = dataclasses.replace(own, metrics=own.metrics + rows)


def unfinished(
    specs: Sequence[EstimatorSpec], rows: PointRows, metrics: Iterable[str]
) -> list[EstimatorSpec]:
    """Those that have no rows yet, or lack a metric. The minimax lower bound has no metrics."""
    return [
        spec
        for spec in specs
        if not (own := rows.by_estimator.get(spec.name))
        or (own.lacks(metrics) and not spec.is_floor)
    ]


def measure_point(
    point: Point,
    specs: Sequence[EstimatorSpec],
    simulation: Simulation,
    known: Known,
    earlier: PointRows,
    advance: Callable[[float], object] = lambda members: None,
) -> PointRows:
    """Simulate what ``earlier`` lacks of one point. ``advance`` hears how many more members are done.

    ``known`` holds the last point's populations, and is left with this one's.
    """
    members = [Member(point, index, simulation, known) for index in range(len(point.problems))]
    work = _Measurement(members, earlier)
    new = [spec for spec in specs if spec.name not in earlier.by_estimator]
    surveys = work.survey(new, advance)
    worst = {
        name: [row["member"] for row in rows.rates] for name, rows in earlier.by_estimator.items()
    }
    worst |= {
        name: list(map(own.worst_member, simulation.statistics)) for name, own in surveys.items()
    }
    pairs = missing_pairs(earlier, [spec.name for spec in specs], work.metrics)
    wanted = {(name, member) for name in surveys for member in worst[name]}
    wanted |= {
        (k, worst[k][0]) for k, own in earlier.by_estimator.items() if own.lacks(work.metrics)
    }
    for first, other, metric in pairs:
        keys = [(first, worst[first][0]), (other, worst[first][0])]
        wanted |= {key for key in keys if metric not in work.values.get(key, {})}
    work.report_on(specs, wanted)
    predicted = predict([member.population for member in members])
    for name, survey in surveys.items():
        work.add_rows(name, survey, predicted)
    for spec in specs:
        work.add_metrics(spec.name)
    differences = [
        difference_row(work.by_estimator[name].rates[0], other, metric, work.values)
        for name, other, metric in pairs
    ]
    known.clear()
    known.update(pair for member in members for pair in member.populations.items())
    return PointRows(work.by_estimator, earlier.differences + differences, encoded(work.values))
