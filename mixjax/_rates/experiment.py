"""The rate experiment (equation 9): the worst mean excess risk in a family, against n."""

from collections.abc import Sequence

from mixjax._core.sharding import describe_devices
from mixjax._rates.point import Point
from mixjax._rates.simulate import Simulation
from mixjax._rates.slopes import fit_family
from mixjax._rates.specs import EstimatorSpec
from mixjax._records.rates import MemberRow, PointRows, RateRow, RatesRecord, SlopeRow


def summarise(
    measured: Sequence[tuple[Point, PointRows]],
    specs: Sequence[EstimatorSpec],
    simulation: Simulation,
) -> RatesRecord:
    """Join the points into curves, by family and then by estimator, and fit their slopes."""
    rates: list[RateRow] = []
    members: list[MemberRow] = []
    slopes: list[SlopeRow] = []
    notes: list[str] = []
    for family in dict.fromkeys(point.family for point, _ in measured):
        points, found = zip(*(pair for pair in measured if pair[0].family == family), strict=True)
        curves = [[r for f in found for r in f.rates if r["estimator"] == s.name] for s in specs]
        rates += [row for curve in curves for row in curve]
        members += [r for s in specs for f in found for r in f.members if r["estimator"] == s.name]
        fitted, remarks = fit_family(points, curves)
        slopes += fitted
        notes += remarks
    notes += [
        f"{spec.name}: no learning_rate was given or declared, so it got 1. A plain function does "
        "not inherit eta_star/2 from a built-in one that it calls."
        for spec in specs
        if spec.rate_is_assumed
    ]
    return RatesRecord(
        slopes=slopes,
        rates=rates,
        members=members,
        estimators=[spec.describe() for spec in specs],
        notes=notes,
        replicates=simulation.replicates,
        seed=simulation.seed,
        config={"seed": simulation.seed, "replicates": simulation.replicates},
        device=describe_devices(simulation.mesh),
    )
