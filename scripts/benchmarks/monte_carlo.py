"""The Monte Carlo loop: Gibbs on a 256 x 4,096 table."""

import sys

import numpy as np

import mixjax
from benchmarks.harness import Verdict, clock, in_child, ms, show

ROWS, REPLICATES, RATE = 256, 2000, 0.05
LOSSES = np.random.default_rng(0).random((ROWS, 4096))
EXCESS = LOSSES.mean(axis=0) - LOSSES.mean(axis=0).min()


def _excess(totals: np.ndarray) -> np.ndarray:
    totals -= totals.min(axis=-1, keepdims=True)
    totals *= -RATE
    np.exp(totals, out=totals)
    return totals @ EXCESS / totals.sum(axis=-1)


def python_loop(n: int) -> float:
    rng, scores = np.random.default_rng(1), []
    for _ in range(REPLICATES):
        totals = np.zeros(LOSSES.shape[1])
        for row in rng.integers(ROWS, size=n):
            totals += LOSSES[row]
        scores.append(_excess(totals))
    return float(np.mean(scores))


def vectorised_numpy(n: int) -> float:
    counts = np.random.default_rng(2).multinomial(n, np.full(ROWS, 1 / ROWS), REPLICATES)
    return float(_excess(counts.astype(float) @ LOSSES).mean())


def ours(n: int, replicates: int = REPLICATES) -> dict:
    """The whole public call, which also finds eta* and the bound."""
    chosen = {"gibbs": {"learning_rate": RATE}}
    return mixjax.measure_rates(
        lambda n: [mixjax.Problem(LOSSES)], chosen, n=n, replicates=replicates
    ).rates[0]


def run(verdict: Verdict) -> None:
    rows, times = [], []
    for n in (10**3, 10**5, 10**8):
        timing, numpy = clock(lambda n=n: ours(n), 9), clock(lambda n=n: vectorised_numpy(n), 9)
        loop = clock(lambda n=n: python_loop(n), 0) if n == 1000 else None
        for peer in filter(None, (numpy, loop)):
            error = abs(peer.value - timing.value["excess"])
            verdict.expect(
                error <= 6 * timing.value["stderr"] + 1e-15, f"Monte Carlo agrees at n={n}"
            )
        verdict.expect(timing.seconds <= numpy.seconds, f"Monte Carlo is as fast as NumPy at n={n}")
        rows.append(
            [
                f"{n:,}",
                ms(timing.seconds),
                ms(numpy.seconds),
                ms(loop.seconds) if loop else "not run",
            ]
        )
        times.append(timing.seconds)
    verdict.expect(max(times) < 2 * min(times), "Monte Carlo's cost is flat in n")
    show("Monte Carlo, 2,000 replicates", ["n", "mixjax", "vectorised NumPy", "Python loop"], rows)
    peaks = {r: in_child("-m", "benchmarks.monte_carlo", str(r))[2] for r in (2000, 200_000)}
    verdict.expect(peaks[200_000] < 1.2 * peaks[2000], "Monte Carlo's memory is flat in replicates")
    show(
        "Its memory", ["replicates", "peak"], [[f"{r:,}", f"{m:.2f} GiB"] for r, m in peaks.items()]
    )


if __name__ == "__main__":
    ours(1000, int(sys.argv[1]))
