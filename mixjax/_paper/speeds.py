"""Section 6: fast rates, and their failure."""

import functools
import math

import numpy as np
import pandas as pd

import mixjax
from mixjax._paper.result import Check, Dataset
from mixjax._paper.statement import Evidence, Workload, check, curve, statement
from mixjax._problems.base import ClosedForm
from mixjax.families import hypercube

_ESTIMATORS = {"erm": "ERM", "gibbs": "Gibbs"}
_SHARES = {"erm": math.inf, "gibbs": 1 / 2}
"""Each one's learning rate, over eta*."""


def _measure(workload: Workload, kappa: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The points and slopes of ERM and Gibbs on the hypercube.

    ``exact`` is worked out afresh at the rates of ``_SHARES``, so it holds whatever was simulated.
    """
    family = functools.partial(hypercube, kappa=kappa, m="log2" if workload.full else 4)
    if kappa not in workload.cube_rates:
        sizes = [2**k for k in range(7, 14, 1 if workload.full else 3)]
        found = mixjax.measure_rates(family, list(_ESTIMATORS), n=sizes, seed=workload.seed)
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


@statement(
    "Example 3",
    "Without one η > 0 for all n, the rate ln|F|/n can be out of reach, for 0/1 and for log loss.",
)
def example_3(workload: Workload) -> Evidence:
    ratios, etas, checks = [], [], []
    for kappa in (1, 2, math.inf):
        points, label = _measure(workload, kappa)[0], f"κ = {kappa:g}"
        erm = points[points.estimator == "erm"]
        ratio, eta = (erm.n * erm.excess / erm.log_size).to_numpy(), erm.eta_star.to_numpy()
        ratios.append(curve(erm.n, ratio, label))
        etas.append(curve(erm.n, eta, label))
        growth, fall = ratio[-1] / ratio[0], eta[-1] / eta[0]
        if kappa == 1:
            checks.append(check(f"{label}: growth of the ratio", growth, "<", 1.25))
        else:
            checks.append(check(f"{label}: growth of the ratio", growth, ">", 2.5))
            checks.append(check(f"{label}: η* at the last n / at the first", fall, "<", 0.6))
        checks += _against_exact(points, f"{label}, ")
    return Evidence(
        "ERM, and Gibbs at η*/2, on hypercubes with n from 128 to 8,192. Averaged over the cube's "
        "corners no estimator that picks from the class beats ERM, so its ratio n × excess / ln|F| "
        "binds them all. Example 2 carries this over to log loss.",
        checks,
        "The ratio grows exactly where the worst member's η* falls towards 0.",
        [
            Dataset("sample size n", "n × excess / ln|F|", ratios),
            Dataset("sample size n", "η*", etas),
        ],
    )
