"""Section 6: fast rates, and their failure."""

import functools
import math

import numpy as np
import pandas as pd

import mixjax
from mixjax._paper.result import Check, Dataset, Level
from mixjax._paper.statement import Evidence, Workload, check, curve, statement
from mixjax._problems.base import ClosedForm
from mixjax.families import hypercube, worst_case

_ESTIMATORS = {"erm": "ERM", "gibbs": "Gibbs"}
_SEARCHED = {"erm": "ERM", "minimax_floor": "the floor"}
_SHARES = {"erm": math.inf, "gibbs": 1 / 2}
"""Each one's learning rate, over eta*."""


def _measure(workload: Workload, kappa: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The points and slopes of ERM and Gibbs on the hypercube.

    ``exact`` is worked out afresh at the rates of ``_SHARES``, so it holds whatever was simulated.
    """
    family = functools.partial(hypercube, kappa=kappa, m="log2" if workload.full else 4)
    if kappa not in workload.cube_rates:
        sizes = [2**k for k in range(7, 14, 1 if workload.full else 3)]
        estimators = {"erm": {}, "gibbs": {"learning_rate": "eta_star/2"}}
        found = mixjax.measure_rates(family, estimators, n=sizes, seed=workload.seed)
        workload.cube_rates[kappa] = found
    result, exact = workload.cube_rates[kappa], []
    for row in result.to_frame().to_dict("records"):
        member, cells = family(row["n"])[row["member"]], round(row["log_size"] / math.log(2))
        rate = _SHARES[row["estimator"]] * row["eta_star"]
        exact.append(member._exact_excess(ClosedForm(), rate, np.full((cells, 2), 0.5), row["n"]))
    return result.to_frame().assign(exact=exact), result.to_frame("slopes")


def _against_exact(points: pd.DataFrame, prefix: str = "") -> list[Check]:
    distances = ((points.excess - points.exact).abs() / points.stderr).groupby(points.estimator)
    return [
        check(f"{prefix}{_ESTIMATORS[name]}: standard errors from its exact risk", worst, "≤", 5)
        for name, worst in distances.max(skipna=False).items()
    ]


@statement(
    "Equation 9",
    "For bounded loss, one η > 0 that serves every distribution gives Zhang's estimator a worst-case "
    "excess risk of order ln|F|/n.",
)
def equation_9(workload: Workload) -> Evidence:
    points, slopes = _measure(workload, 1)
    plain = (4 / math.log(3) + 2) * points.log_size / points.n
    curves = []
    for name, rows in points.groupby("estimator"):
        low, high = rows.excess - 1.96 * rows.stderr, rows.excess + 1.96 * rows.stderr
        curves.append(curve(rows.n, rows.excess, _ESTIMATORS[name], low, high))
        curves += [curve(rows.n, rows[known], known) for known in ("exact", "bound")]
    excess = points.excess.to_numpy()
    return Evidence(
        "ERM, and Gibbs at η*/2, on hypercubes that all have η* = ln 3.",
        [
            check(
                "largest excess / ((4/η* + 2B) ln|F|/n)", np.max(excess / plain.to_numpy()), "≤", 1
            ),
            check(
                "largest excess / the sharper bound drawn",
                np.max(excess / points.bound.to_numpy()),
                "≤",
                1,
            ),
            *(
                check(f"{s.estimator}: |slope + 1|", abs(s.slope + 1), "≤", 0.06)
                for s in slopes.itertuples()
            ),
            *_against_exact(points),
        ],
        "The worst mean excess risk, with its exact value and its bound.",
        [Dataset("sample size n", "mean excess risk", curves)],
    )


def _on_the_hypercube(workload: Workload, kappa: float) -> list[Check]:
    """Example 3 on distributions that were built by hand."""
    points, label = _measure(workload, kappa)[0], f"κ = {kappa:g}"
    erm = points[points.estimator == "erm"]
    ratio, eta = (erm.n * erm.excess / erm.log_size).to_numpy(), erm.eta_star.to_numpy()
    growth, fall = ratio[-1] / ratio[0], eta[-1] / eta[0]
    if kappa == 1:
        checks = [check(f"{label}: growth of the ratio", growth, "<", 1.25)]
    else:
        checks = [
            check(f"{label}: growth of the ratio", growth, ">", 2.5),
            check(f"{label}: η* at the last n / at the first", fall, "<", 0.6),
        ]
    return checks + _against_exact(points, f"{label}, ")


def _by_search(workload: Workload, kappa: float) -> tuple[list[Check], Dataset, Dataset]:
    """Example 3 from a class alone: the checks, the curves, and ERM's last distribution."""
    family = functools.partial(worst_case, kappa=kappa, m=4 if workload.full else 2)
    sizes = [2**k for k in range(7, 14)] if workload.full else [64, 256]
    result = mixjax.measure_rates(
        family, list(_SEARCHED), n=sizes, replicates=20_000, seed=workload.seed
    )
    expected, checks, curves = -1 / (2 - 1 / kappa), [], []
    for fit in result.slopes:
        name, rows = _SEARCHED[fit["estimator"]], result.to_frame()
        what = f"κ = {kappa:g}, by search, {name}: the slope's distance from {expected:.3g}"
        checks.append(check(what, abs(fit["slope"] - expected), "<", 0.05))
        rows = rows[rows.estimator == fit["estimator"]]
        curves.append(curve(rows.n, rows.excess, f"{name}, slope {fit['slope']:.2f}"))
    checks.append(
        check(f"κ = {kappa:g}, by search: slopes", len(result.slopes), "≥", len(_SEARCHED))
    )
    last = result.rates[len(sizes) - 1]
    counts = last["n"] * np.array(last["distribution"])
    outcomes = np.arange(len(counts))
    misleads = np.isin(outcomes, last["misleading"] or [])
    bars = [
        curve(outcomes[~misleads], counts[~misleads], "right label"),
        curve(outcomes[misleads], counts[misleads], "wrong label"),
    ]
    return (
        checks,
        Dataset(
            "sample size n",
            "worst mean excess risk found",
            curves,
            [],
            f"under {last['condition']}",
        ),
        Dataset(
            "outcome", "expected count", bars, [Level("y", 1)], f"worst for ERM, n={last['n']:,}"
        ),
    )


@statement(
    "Example 3",
    "Without one η > 0 for all n, the rate ln|F|/n can be out of reach, for 0/1 and for log loss.",
)
def example_3(workload: Workload) -> Evidence:
    checks, curves, distributions = [], [], []
    for kappa in (math.inf, 2, 1):
        of_search, found, distribution = _by_search(workload, kappa)
        checks += [*of_search, *_on_the_hypercube(workload, kappa)]
        curves.append(found)
        distributions.append(distribution)
    return Evidence(
        "A search among all distributions on a few points, for ERM's worst case and for the floor under "
        "every estimator that chooses a classifier. Then ERM, and Gibbs at η*/2, on hypercubes that were "
        "built by hand, where the ratio is n × excess / ln|F|. Example 2 carries this over to log loss.",
        checks,
        "Only under mixability does the floor fall like 1/n. Elsewhere the search finds points whose two "
        "labels nearly tie. Mixability forbids that, and leaves only points too rare to be seen often.",
        curves + distributions,
    )
