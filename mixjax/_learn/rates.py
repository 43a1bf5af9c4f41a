"""The rate experiment (equation 9): the worst mean excess risk in a family, against n."""

import functools
import math
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from mixjax._core import checks
from mixjax._core.sharding import active_mesh, describe_devices
from mixjax._core.sources import static
from mixjax._learn.point import Effort, Row, measure_point
from mixjax._learn.problem import Family, Known, Problem, Theory
from mixjax._learn.simulate import MAX_ORDERED_N, is_ordered
from mixjax._learn.slopes import abscissa, fit_slope
from mixjax._learn.specs import Estimator, parse_estimators

MAX_N = 10**9
MAX_REPLICATES = 10**7

_LAST_IS_WORST = "the last member is the worst, so the true worst case may be larger"
_FEW_ERRORS = "few replicates erred, if any, so the mean may be far too low; raise replicates"


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Rates:
    """The result of ``measure_rates``. Each list of dicts makes a ``pandas.DataFrame``."""

    slopes: list[Row] = static()
    """``family, estimator, axis, slope, low, high, theory``."""
    rates: list[Row] = static()
    """The rows of ``rates.csv``: the worst member for each family, estimator and n."""
    members: list[Row] = static()
    """The rows of ``members.csv``."""
    estimators: list[Row] = static()
    notes: list[str] = static()
    """Why a curve has no slope, and anything else that a reader should know."""
    replicates: int = static()
    seed: int = static()
    device: Row = static()
    """The ``platform``, ``kind`` and ``count`` of the devices used."""

    def save(self, folder: str | os.PathLike[str]) -> os.PathLike[str]:
        """Write a run folder like that of ``mixjax rates``, and return the path of its report."""
        from mixjax._report.publish import save_rates

        return save_rates(folder, vars(self))


class Point(NamedTuple):
    """The members of one family at one n."""

    family: str
    n: int
    problems: Sequence[Problem]


def make_effort(replicates: Any, seed: Any, **options: Any) -> Effort:
    """Check the number of replicates and the seed."""
    replicates = checks.count("replicates", replicates, 2, MAX_REPLICATES)
    return Effort(replicates, checks.count("seed", seed, 0, 2**63 - 1), **options)


def plan_points(label: str, family: Family, n: Any, estimators: Sequence[Estimator]) -> list[Point]:
    """Build a family at every n, so that bad input is refused before any simulation."""
    limit = MAX_ORDERED_N if any(is_ordered(e.function) for e in estimators) else MAX_N
    sizes = sorted(checks.count("n", size, 1, limit) for size in np.array(n, object).reshape(-1))
    if not sizes or len(set(sizes)) < len(sizes):
        raise ValueError(f"n is {sizes}. Give at least one sample size, and each only once.")
    points = []
    for size in sizes:
        made = family(size)
        problems = list(made) if isinstance(made, Sequence | Iterator) else [made]
        if not problems or not all(isinstance(problem, Problem) for problem in problems):
            raise ValueError(f"Family {label!r} must return a list of mixjax.Problem at n={size}.")
        points.append(Point(label, size, problems))
    return points


def _is_fixed(points: Sequence[Point]) -> bool:
    """Whether one and the same problem is used at every n."""
    contents = [
        jax.tree.leaves([(p.losses, p.weights) for p in point.problems]) for point in points
    ]
    return all(len(point.problems) == 1 for point in points) and all(
        len(other) == len(contents[0]) and all(map(np.array_equal, contents[0], other))
        for other in contents[1:]
    )


def _axes(points: Sequence[Point], rows: Sequence[Row]) -> list[tuple[str, float | None]]:
    """The axes to fit a curve against, each with the slope that theory gives."""
    first = points[0].problems[0]
    theory: Theory | None = first.theory if isinstance(first, Known) else None
    if len({point.n for point in points}) == 1:
        return [("log_size", theory and -theory.slope)]
    if theory:
        return [(theory.axis, theory.slope)]
    sizes = abscissa(rows, "log_size")
    return [("n", None), *([("n/log_size", None)] if 0 < sizes.min() < sizes.max() else [])]


def _cautions(points: Sequence[Point], rows: Sequence[Row]) -> list[str]:
    """What could make one curve too low."""
    ends = [
        getattr(p.problems[r["member"]], "ends_ladder", False)
        for p, r in zip(points, rows, strict=True)
    ]
    rare = [3 * row["stderr"] >= row["excess"] and row["eta_star"] > 0 for row in rows]
    notes = []
    for flags, caution in ((ends, _LAST_IS_WORST), (rare, _FEW_ERRORS)):
        if sizes := sorted({row["n"] for row, flag in zip(rows, flags, strict=True) if flag}):
            at = ", ".join(map(str, sizes))
            notes.append(f"{rows[0]['family']}, {rows[0]['estimator']}, n={at}: {caution}.")
    return notes


def _fit_family(
    points: Sequence[Point], rates: Sequence[Row], estimators: Sequence[Estimator]
) -> tuple[list[Row], list[str]]:
    family, slopes, notes = points[0].family, [], []
    if len(points) == 1:
        notes.append(f"{family}: one sample size gives no slope.")
    elif _is_fixed(points):
        notes.append(
            f"{family}: this is one fixed finite problem. Its excess risk decays exponentially in "
            "n, not as a power, so no slope is reported."
        )
    sloped = not notes
    for estimator in estimators:
        rows = [r for r in rates if (r["family"], r["estimator"]) == (family, estimator.name)]
        if len(rows) < len(points):  # a helping host, which keeps no saved points
            continue
        notes += _cautions(points, rows)
        if not sloped:
            continue
        if odd := [row for row in rows if not 0 < row["excess"] < math.inf]:
            notes.append(
                f"{family}, {estimator.name}: no slope, because the mean excess risk is "
                f"{odd[0]['excess']:g} at n={odd[0]['n']}."
            )
            continue
        for axis, theory in _axes(points, rows):
            if axis == "log_size" and len({row["log_size"] for row in rows} - {0.0}) < len(rows):
                notes.append(f"{family}, {estimator.name}: no slope, as the class does not grow.")
                continue
            names = {"family": family, "estimator": estimator.name, "axis": axis}
            slopes.append({**names, **fit_slope(rows, axis), "theory": theory})
    return slopes, notes


def run_points(
    points: Sequence[Point],
    estimators: Sequence[Estimator],
    effort: Effort,
    *,
    remember: Callable[[int, Callable[[], Any]], Any] = lambda index, compute: compute(),
    advance: Callable[[], Any] = lambda: None,
) -> Rates:
    """Measure every point and fit the slopes. ``remember`` may supply a point's saved result."""
    rates, members, notes, slopes = [], [], [], []
    for index, point in enumerate(points):
        compute = functools.partial(
            measure_point, point.problems, point.n, estimators, effort, advance
        )
        measured = remember(index, compute)
        rates += [{"family": point.family, **row} for row in measured["rates"]]
        members += [{"family": point.family, **row} for row in measured["members"]]
    families = list(dict.fromkeys(point.family for point in points))
    for family in families:
        fitted, remarks = _fit_family([p for p in points if p.family == family], rates, estimators)
        slopes += fitted
        notes += remarks
    names = [estimator.name for estimator in estimators]
    for table in (rates, members):
        table.sort(key=lambda row: (families.index(row["family"]), names.index(row["estimator"])))
    described = [estimator.describe() for estimator in estimators]
    settings = (effort.replicates, effort.seed, describe_devices(effort.mesh))
    return Rates(slopes, rates, members, described, notes, *settings)


def measure_rates(
    family: Family, estimators: Any, *, n: Any, replicates: int = 1000, seed: int = 0
) -> Rates:
    """Measure how fast estimators learn: the worst mean excess risk in a family, against n.

    Every member is simulated once, and the worst again on fresh draws. All estimators see the same
    samples. Inside ``jax.set_mesh``, replicates are split over the mesh's devices.

    Args:
        family: ``family(n)`` returns a list of ``Problem``.
        estimators: a list of built-in names (``erm``, ``gibbs``, ``two_part``, ``safe_bayes``,
            ``ignore_data``) and functions ``(losses, sample, *, key, learning_rate, prior)``. Or a
            mapping from a name to either, or to ``{"_target_": ..., "learning_rate": ...,
            "prior": ...}``.
        n: the sample sizes.
        replicates: samples per member.
        seed: repeats a run within one release.

    Example:
        >>> import mixjax
        >>> def coins(n):  # the two sides get closer as n grows
        ...     return [mixjax.Problem([[0, 1], [1, 0]], weights=[n**0.5 + 1, n**0.5 - 1])]
        >>> result = mixjax.measure_rates(coins, ["erm"], n=[100, 1000, 10000], replicates=20000)
        >>> round(result.slopes[0]["slope"], 1)
        -0.5
    """
    effort = make_effort(replicates, seed, mesh=active_mesh())
    parsed = parse_estimators(estimators)
    if not callable(family):
        raise ValueError(
            "family must be a function of n. For one problem, pass lambda n: [problem]."
        )
    label = getattr(getattr(family, "func", family), "__name__", "family").strip("<>")
    with jax.set_mesh(None):  # the members are small, so only the replicates are split
        result = run_points(plan_points(label, family, n, parsed), parsed, effort)
    for note in result.notes:
        if _LAST_IS_WORST in note:
            warnings.warn(note, RuntimeWarning, stacklevel=2)
    return result
