"""Learning coefficients of linear networks, beside their exact values and an exact sampler."""

import functools

from benchmarks.harness import Verdict, show

import mixjax
from mixjax import families
from tests.problems.exact_networks import alternating


def exact_coefficient(widths: list[int], rank: int) -> float:
    """For one hidden layer that is neither too wide nor too narrow (Aoyagi and Watanabe, 2005)."""
    first, hidden, last = widths
    both = hidden + rank
    return (
        2 * both * (first + last) - (first - last) ** 2 - both**2 + (first + last + both) % 2
    ) / 8


def _coefficient(
    widths: list[int], rank: int, n: int, replicates: int, prior_sd: float = 1
) -> dict:
    family = functools.partial(families.linear_network, widths=widths, rank=rank, prior_sd=prior_sd)
    return mixjax.measure_rates(family, "gibbs", n=n, replicates=replicates).rates[0]


def _against_the_exact_sampler(verdict: Verdict) -> None:
    rows = []
    for widths, rank in (([5, 4, 5], 2), ([10, 5, 10], 2)):
        family = functools.partial(families.linear_network, widths=widths, rank=rank)
        result = mixjax.measure_rates(family, ["gibbs", alternating], n=500, replicates=32)
        (paired,), exact = result.differences, result.rates[1]["excess"]
        verdict.expect(abs(paired["difference"]) < 0.03 * exact, f"{widths} agrees within 3%")
        rows.append(
            [str(widths), f"{paired['difference'] / exact:+.1%} ± {paired['stderr'] / exact:.1%}"]
        )
    show("Gibbs's excess risk, against an exact sampler's", ["widths", "difference"], rows)


def run(verdict: Verdict) -> None:
    _against_the_exact_sampler(verdict)
    found = {(6, hidden, 6): _coefficient([6, hidden, 6], 3, 1000, 128) for hidden in (3, 4, 5, 6)}
    wanted = {widths: (exact_coefficient(list(widths), 3), 0.5) for widths in found}
    deep = (10, 10, 10, 10)
    found[deep], wanted[deep] = _coefficient(list(deep), 2, 2000, 8, 0.5), (36.5, 0.05 * 36.5)
    rows = []
    for widths, row in found.items():
        value, (target, tolerance) = row["coefficient"], wanted[widths]
        verdict.expect(value and abs(value - target) < tolerance, f"{widths} is near {target}")
        rows.append(
            [
                str(widths),
                f"{row['half_dim']:g}",
                f"{value:.2f} ± {row['coefficient_stderr']:.2f}",
                row["convergence"],
            ]
        )
    show("Learning coefficients", ["widths", "dim/2", "measured", "checks"], rows)
