"""Whole experiments on an accelerator. Each gives its rate of work, and whether its answer is right."""

import functools
import importlib.util
from collections.abc import Callable

import mixjax
from benchmarks.harness import clock, normal_mean
from mixjax import families

Finding = dict[str, float | str | bool]


def _finding(seconds: float, amount: float, unit: str, is_right: object) -> Finding:
    return {
        "seconds": seconds,
        "per_second": amount / seconds,
        "unit": unit,
        "is_right": bool(is_right),
    }


def _normal_mean(predictors: int) -> mixjax.Problem:
    """eta* is 1/4, and at the rate 1/8, n times Gibbs's excess is 6."""
    # Much closer than 4e-5, the differences between neighbours' risks would be lost in rounding.
    grid, weights = normal_mean(32, predictors + 1, reach=2e-5 * predictors)
    return mixjax.Problem(grid, weights=weights)


def _grid(scale: int) -> Finding:
    problem = _normal_mean(10**5 * scale)
    timing = clock(lambda: mixjax.critical_eta(problem).eta, 1)
    return _finding(timing.seconds, 32 * 10**5 * scale, "entries", abs(timing.value - 0.25) < 1e-3)


def _wide_loop(scale: int) -> Finding:
    problem, replicates = _normal_mean(10**5), 100 * scale
    chosen = {"gibbs": {"learning_rate": 1 / 8}}
    timing = clock(
        lambda: mixjax.measure_rates(lambda n: [problem], chosen, n=200, replicates=replicates), 1
    )
    (row,) = timing.value.rates
    is_right = abs(row["excess"] - 6 / 200) < 5 * row["stderr"]
    return _finding(timing.seconds, replicates * row["kept"], "replicates x predictors", is_right)


def _narrow_loop(scale: int) -> Finding:
    """Drawing is most of the work."""
    cube, replicates = functools.partial(families.cube, h=1e-4), 10**4 * scale
    timing = clock(lambda: mixjax.measure_rates(cube, "erm", n=10**8, replicates=replicates), 1)
    (row,) = timing.value.rates
    return _finding(
        timing.seconds,
        replicates,
        "replicates",
        abs(row["excess"] - row["exact"]) < 5 * row["stderr"],
    )


def _search(scale: int) -> Finding:
    """On m points, ERM's worst excess tends to 0.17 sqrt(m / n)."""
    family = functools.partial(families.worst_case, m=5)
    timing = clock(lambda: mixjax.measure_rates(family, "erm", n=1024, replicates=20_000), 1)
    share = timing.value.rates[0]["excess"] / (0.17 * (5 / 1024) ** 0.5)
    return _finding(timing.seconds, 1, "searches", 0.93 < share < 1.03)


def experiments() -> dict[str, Callable[[int], Finding]]:
    """Each takes a scale, which is 1 on a CPU."""
    found = {
        "critical_eta on a Grid": _grid,
        "Monte Carlo on a wide Grid": _wide_loop,
        "Monte Carlo on a small cube": _narrow_loop,
    }
    if importlib.util.find_spec("optax") is None:
        print("The worst-case search needs optax, and is skipped.")
        return found
    return found | {"the worst-case search": _search}
