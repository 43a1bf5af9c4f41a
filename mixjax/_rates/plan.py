"""Building every family at every n, so that bad input is refused before any simulation."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mixjax._engine import checks
from mixjax._engine.types import Numbers
from mixjax._errors import InputError
from mixjax._problems.base import AnyProblem
from mixjax._problems.worst_case import WorstCase
from mixjax._rates.rows import Statistic
from mixjax._rates.specs import EstimatorSpec
from mixjax._runs.targets import MAX_N, NamedFamily

MAX_ORDERED_N = 10**6


class Point(NamedTuple):
    """The members of one family at one n."""

    family: str
    n: int
    problems: Sequence[AnyProblem]
    parameters: Mapping[str, object]
    family_number: int
    """Its place among the experiment's families, of which several may share a name."""

    @property
    def is_searched(self) -> bool:
        return any(isinstance(problem, WorstCase) for problem in self.problems)


def _labelled(points: Sequence[Point]) -> list[Point]:
    """A family takes its first member's label, and keeps its settings if another has that too."""
    labels = {point.family: point.problems[0].label for point in reversed(points)}
    names = {}
    for name, label in labels.items():
        is_shared = list(labels.values()).count(label) > 1
        settings = name.partition(" ")[2] if is_shared else ""
        names[name] = f"{label} {settings}".strip() if label else name
    return [point._replace(family=names[point.family]) for point in points]


def plan_experiment(
    families: Sequence[NamedFamily],
    n: Numbers,
    specs: Sequence[EstimatorSpec],
    statistics: Sequence[Statistic],
) -> tuple[list[Point], list[EstimatorSpec]]:
    """Every point, and the estimators with the defaults that suit them."""
    limit = MAX_ORDERED_N if any(spec.estimator.ordered for spec in specs) else MAX_N
    sizes = sorted(checks.count("n", size, 1, limit) for size in np.array(n, object).reshape(-1))
    if not sizes or len(set(sizes)) < len(sizes):
        raise InputError(f"n is {sizes}. Give at least one sample size, and each only once.")
    points = [
        Point(family.name, size, family.members(size), family.parameters, number)
        for number, family in enumerate(families)
        for size in sizes
    ]
    for point in points:
        if point.is_searched and list(statistics) != ["mean"]:
            raise InputError(
                "A WorstCase is searched for the largest mean, which says little of the worst quantile. "
                "Use statistic=mean. For a quantile on a distribution that was found, give its row's "
                "distribution as the weights of a Problem."
            )
        for problem in point.problems:
            for spec in specs:
                spec.check(problem, point.n)
    if all(problem._form == "sampled" for point in points for problem in point.problems):
        specs = [spec.without_eta_star() for spec in specs]
    return _labelled(points), list(specs)
