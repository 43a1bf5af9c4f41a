"""Gibbs on problems that are hard for a sampler, beside their exact posteriors on the same samples."""

import warnings

from benchmarks.harness import Verdict, show

from tests.problems import exact_posteriors as cases

SEEDS, REPLICATES = range(3), 32
CASES = {
    "a narrow mode at f\\*, 13 parameters": lambda: cases.narrow_mode(13, 100),
    "one with half the mass, 3 parameters": lambda: cases.narrow_mode(
        3, 100, width=1e-3, height=0.45
    ),
    "one with a third of the mass, 13 parameters": lambda: cases.narrow_mode(13, 100, height=0.3),
    "one between two jumps": lambda: cases.narrow_mode(2, 100, width=1e-3, jumps=True),
    "one among 36 correlated parameters": lambda: cases.narrow_mode(
        36, 60, height=0.75, mixing=0.2
    ),
    "a prior far from f\\*": lambda: cases.far_from_the_prior(3, 30),
    "f\\* at the end of a half-line": lambda: cases.positive_means(1, 200, on_edge=1),
    "7 of 10 parameters at their bounds": lambda: cases.positive_means(10, 200, on_edge=7),
    "f\\* on the edge of a disc": lambda: cases.in_a_disc(100),
    "20 categories, one of them empty": lambda: cases.categories(range(20), 400),
    "5 categories under a sparse prior": lambda: cases.categories(
        [5, 3, 0, 2, 0], 200, concentration=0.1
    ),
    "a precision matrix, under NumPyro's Wishart": lambda: cases.precision_matrix(200),
}


def run(verdict: Verdict) -> None:
    import jax

    jax.config.update("jax_enable_x64", True)
    warnings.simplefilter("ignore", RuntimeWarning)
    rows = []
    for name, make in CASES.items():
        case, errors, doubted = make(), [], 0
        for seed in SEEDS:
            result = case.measure(REPLICATES, seed)
            (ours, exact), (paired,) = result.rates, result.differences
            error, stderr = (paired[key] / exact["excess"] for key in ("difference", "stderr"))
            doubted += bool(ours["doubt"])
            errors.append(error)
            is_right = abs(error) < 0.03 + 3 * stderr
            verdict.expect(is_right or ours["doubt"], f"{name}, seed {seed}: right or doubted")
        rows.append(
            [name, f"{min(errors):+.1%} to {max(errors):+.1%}", f"{doubted} of {len(SEEDS)}"]
        )
    show("Gibbs's excess risk, against the exact posterior's", ["case", "error", "doubted"], rows)
