"""``convexity_gap`` on 1,000 x 500 tables at eta = 1."""

import numpy as np
from scipy.optimize import minimize

import mixjax
from benchmarks.harness import Verdict, clock, in_turns, ms, show


def expectation_maximisation(p: np.ndarray) -> np.ndarray:
    mixture = np.full(p.shape[1], 1 / p.shape[1])
    for _ in range(5000):
        mixture *= (1 / (p @ mixture)) @ p / len(p)
        mixture[mixture < 1e-200] = 0  # subnormal weights would slow it down unfairly
    return mixture


def slsqp(p: np.ndarray) -> np.ndarray:
    def objective(mixture: np.ndarray) -> tuple[float, np.ndarray]:
        mix = np.maximum(p @ mixture, 1e-300)
        return -np.log(mix).mean(), -(1 / mix) @ p / len(p)

    size = p.shape[1]
    total = {"type": "eq", "fun": lambda x: x.sum() - 1, "jac": lambda x: np.ones(size)}
    settings = {
        "bounds": [(0, 1)] * size,
        "constraints": total,
        "options": {"maxiter": 200, "ftol": 1e-14},
    }
    return minimize(objective, np.full(size, 1 / size), jac=True, method="SLSQP", **settings).x


def certificate(p: np.ndarray, mixture: np.ndarray) -> float:
    """The same bound on the error for every method, computed here."""
    mixture = np.maximum(mixture, 0) / np.maximum(mixture, 0).sum()
    return max(float(np.log(((1 / (p @ mixture)) @ p).max() / len(p))), 0)


def _compare(verdict: Verdict, name: str, losses: np.ndarray) -> list[list[str]]:
    p = np.exp(losses.min(axis=1, keepdims=True) - losses)
    ours, em = in_turns(
        lambda: mixjax.convexity_gap(losses, 1.0).mixture,
        lambda: expectation_maximisation(p),
        repeats=15,
    )
    error = certificate(p, ours.value)
    verdict.expect(ours.seconds < 0.1, f"gap, {name}: under 0.1 s")
    rows = [[name, "mixjax", ms(ours.seconds), f"{error:.0e}"]]
    for peer, timing, floor in (
        ("5,000 EM steps", em, 10),
        ("SLSQP", clock(lambda: slsqp(p), 0), 100),
    ):
        theirs, lead = (
            certificate(p, timing.value),
            np.log(p @ ours.value / (p @ timing.value)).mean(),
        )
        verdict.expect(timing.seconds >= floor * ours.seconds, f"gap, {name}: {floor} times {peer}")
        verdict.expect(error < theirs, f"gap, {name}: a smaller error than {peer}")
        verdict.expect(-1e-12 <= lead <= theirs + 1e-12, f"gap, {name}: {peer} agrees")
        rows.append(
            [
                "",
                peer,
                f"{ms(timing.seconds)} ({timing.seconds / ours.seconds:.0f}x)",
                f"{theirs:.0e}",
            ]
        )
    return rows


def run(verdict: Verdict) -> None:
    rng = np.random.default_rng(0)
    y = rng.normal(size=(1000, 1)) + rng.choice([-2, 0, 1.5], (1000, 1))
    tables = {
        "normal location grid": (y - np.linspace(-4, 4, 500)) ** 2 / 2,
        "independent losses": rng.exponential(size=(1000, 500)),
    }
    rows = [row for name, losses in tables.items() for row in _compare(verdict, name, losses)]
    show("convexity_gap", ["table", "method", "time", "error bound"], rows)
