"""Section 6: fast rates, and their failure."""

import functools
import math
from typing import Any

import numpy as np

import mixjax
from mixjax._paper.statement import Bench, Check, Evidence, statement
from mixjax._problems.cube import hypercube
from mixjax._report.document import Panel, Series
from mixjax._report.rates_figures import column, excess_figure, grouped


def _measure(bench: Bench, kappa: float) -> Any:
    """ERM and Gibbs on the hypercube, measured once per run."""
    key = f"cube {kappa}"
    if key not in bench.shared:
        family = functools.partial(hypercube, kappa=kappa, m="log2" if bench.full else 4)
        sizes = [2**k for k in range(7, 14, 1 if bench.full else 3)]
        bench.shared[key] = mixjax.measure_rates(family, ["erm", "gibbs"], n=sizes, seed=bench.seed)
    return bench.shared[key]


@statement(
    "Equation 9",
    "For bounded loss, one η > 0 that serves every distribution gives Zhang's estimator a worst-case "
    "excess risk of order ln|F|/n.",
)
def equation_9(bench: Bench) -> Evidence:
    result = _measure(bench, 1)
    excess, bound, n, log_size = (
        column(result.rates, k) for k in ("excess", "bound", "n", "log_size")
    )
    plain = (4 / math.log(3) + 2) * log_size / n
    return Evidence(
        "ERM, and Gibbs at η*/2, on hypercubes that all have η* = ln 3.",
        [
            Check("largest excess / ((4/η* + 2B) ln|F|/n)", np.max(excess / plain), "≤", 1),
            Check("largest excess / the sharper bound drawn", np.max(excess / bound), "≤", 1),
            *(
                Check(f"{s['estimator']}: |slope + 1|", abs(s["slope"] + 1), "≤", 0.06)
                for s in result.slopes
            ),
        ],
        "The worst mean excess risk, with its exact value and its bound.",
        excess_figure(result.rates, result.slopes).panels,
    )


@statement(
    "Example 3",
    "Without one η > 0 for all n, the rate ln|F|/n can be out of reach, for 0/1 and for log loss.",
)
def example_3(bench: Bench) -> Evidence:
    ratios, etas, checks = [], [], []
    for colour, kappa in enumerate((1, 2, math.inf)):
        rows, label = grouped(_measure(bench, kappa).rates, "estimator")["erm"], f"κ = {kappa:g}"
        n, eta = column(rows, "n"), column(rows, "eta_star")
        ratio = n * column(rows, "excess") / column(rows, "log_size")
        ratios.append(Series(n, ratio, label, "joined", colour))
        etas.append(Series(n, eta, label, "joined", colour))
        growth, fall = ratio[-1] / ratio[0], eta[-1] / eta[0]
        checks += (
            [Check(f"{label}: growth of the ratio", growth, "<", 1.25)]
            if kappa == 1
            else [
                Check(f"{label}: growth of the ratio", growth, ">", 2.5),
                Check(f"{label}: η* at the last n / at the first", fall, "<", 0.6),
            ]
        )
        distance = np.abs(column(rows, "excess") - column(rows, "exact")) / column(rows, "stderr")
        checks.append(
            Check(f"{label}: standard errors from the exact minimax risk", distance.max(), "≤", 5)
        )
    return Evidence(
        "ERM on hypercubes with n from 128 to 8,192. Averaged over the cube's corners no estimator "
        "that picks from the class beats it, so its ratio n × excess / ln|F| binds them all. Example "
        "2 carries this over to log loss.",
        checks,
        "The ratio grows exactly where the worst member's η* falls towards 0.",
        [
            Panel("sample size n", y, s, log="xy")
            for y, s in (("n × excess / ln|F|", ratios), ("η*", etas))
        ],
    )
