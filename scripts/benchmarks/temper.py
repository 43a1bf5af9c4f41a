"""``temper`` on 100,000 observations by 4,000 draws, which is 3 GiB of float64."""

import time

import numpy as np

import mixjax
from benchmarks.harness import Verdict, in_child, show

DRAWS, OBSERVATIONS, COEFFICIENTS = 4000, 100_000, 20
GIB = DRAWS * OBSERVATIONS * 8 / 2**30


def _regression() -> np.ndarray:
    """A normal model whose noise is twice as wide as it assumes, so that eta is 1/4."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(OBSERVATIONS, COEFFICIENTS)), 2 * rng.normal(size=OBSERVATIONS)
    covariance = np.linalg.inv(x.T @ x)
    values = rng.multivariate_normal(covariance @ (x.T @ y), covariance, DRAWS) @ x.T
    values -= y
    values *= values
    values *= -0.5
    return values


def run(verdict: Verdict) -> None:
    lines, _, _, memory = in_child("-m", "benchmarks.temper")
    seconds, eta = map(float, lines[-1].split())
    verdict.expect(0.2 < eta < 0.26, "temper finds eta = 1/4")
    verdict.expect(
        seconds <= 60 and memory <= 1.5 * GIB, "temper takes 60 s and 1.5 times the matrix"
    )
    row = [f"{seconds:.0f} s", f"{memory:.2f} GiB", f"{memory / GIB:.2f}", f"{eta:.3f}"]
    show("temper, 100,000 x 4,000", ["time", "peak memory", "times the matrix", "eta"], [row])


if __name__ == "__main__":
    log_likelihood, start = _regression(), time.perf_counter()
    eta = mixjax.temper(log_likelihood).eta
    print(time.perf_counter() - start, eta)
