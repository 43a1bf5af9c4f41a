"""The rate experiment (equation 9): the worst mean excess risk in a family, against n."""

import itertools
from collections.abc import Sequence
from typing import TypeVar

from mixjax._rates.curves import fit_curves
from mixjax._rates.plan import Point
from mixjax._rates.result import Rates
from mixjax._rates.rows import (
    Expectation,
    InfoRow,
    MemberRow,
    PointRows,
    RateRow,
    Statistic,
)
from mixjax._rates.simulate import Simulation
from mixjax._rates.specs import EstimatorSpec
from mixjax._rates.theory import expectation
from mixjax._runs.runtime import describe_devices
from mixjax._runs.settings import plain_dict

Row = TypeVar("Row", RateRow, MemberRow, InfoRow)


def _of_curve(tables: Sequence[list[Row]], curve: tuple[str, Statistic]) -> list[Row]:
    return [row for rows in tables for row in rows if (row["estimator"], row["statistic"]) == curve]


def summarise(
    measured: Sequence[tuple[Point, PointRows]],
    specs: Sequence[EstimatorSpec],
    simulation: Simulation,
) -> Rates:
    """Join the points into curves, by family and then by estimator, and fit their slopes."""
    rates: list[RateRow] = []
    members: list[MemberRow] = []
    info: list[InfoRow] = []
    expectations: list[Expectation] = []
    for family in dict.fromkeys(point.family for point, _ in measured):
        points, found = zip(*(pair for pair in measured if pair[0].family == family), strict=True)
        for spec, statistic in itertools.product(specs, simulation.statistics):
            curve = (spec.name, statistic)
            rates += _of_curve([point.rates for point in found], curve)
            members += _of_curve([point.members for point in found], curve)
            info += _of_curve([point.info for point in found], curve)
        expectations += [expectation(family, points[0].problems[0], spec) for spec in specs]
    estimators = [spec.describe() for spec in specs]
    curves = fit_curves(rates, expectations, estimators)
    notes, warnings = curves.notes, curves.warnings
    alarms = [alarm for _, rows in measured for alarm in rows.alarms]
    doubts = {row["family"]: row["doubt"] for row in rates if row["doubt"]}
    warnings += [*alarms, *(f"{family}: {doubt}." for family, doubt in doubts.items())]
    notes += alarms
    notes += [spec.note for spec in specs if spec.note]
    return Rates(
        slopes=curves.slopes,
        rates=rates,
        members=members,
        estimators=estimators,
        expectations=expectations,
        info=info,
        atoms=[atom for _, rows in measured for atom in rows.atoms],
        notes=list(dict.fromkeys(notes)),
        warnings=warnings,
        replicates=simulation.replicates,
        seed=simulation.seed,
        parameters={p.family: plain_dict(p.parameters) for p, _ in measured if p.parameters},
        config={"seed": simulation.seed, "replicates": simulation.replicates},
        device=describe_devices(simulation.mesh),
    )
