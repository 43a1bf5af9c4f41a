"""A second call of ``measure_rates``, whole, beside the three lines that a user would write instead."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import mixjax
from benchmarks.harness import Row, Verdict, clock, half_square, in_turns, ms, normal_mean
from mixjax import families

AT_ONCE = 16
_TIMED_REPLICATES = 256
"""The peer's time is in proportion to its replicates, so it runs this many, and is scaled."""


class Case(NamedTuple):
    name: str
    losses: np.ndarray | mixjax.Grid
    table: np.ndarray
    weights: np.ndarray
    n: int
    rate: float
    replicates: int
    floor: float = 1.5
    goal: float = 0.5


def _gaussian(outcomes: int, predictors: int, replicates: int, as_grid: bool = False) -> Case:
    grid, weights = normal_mean(outcomes, predictors)
    table = half_square(grid.params[None], grid.data[:, None])
    name = f"{outcomes} x {predictors:,}, {'a `Grid`' if as_grid else 'an array'}"
    return Case(name, grid if as_grid else table, table, weights, 400, 0.1, replicates)


def _cases() -> Iterator[Case]:
    yield _gaussian(16, 10**6, 1000)
    yield _gaussian(16, 10**6, 1000, as_grid=True)
    yield _gaussian(200, 10**5, 2000)
    table = np.random.default_rng(0).random((20, 600_000))
    yield Case("random losses, 20 x 600,000", table, table, np.full(20, 1 / 20), 30, 0.2, 1000)
    grid = families.regression_grid(1024, points=100)[0].losses
    table = np.array(jax.vmap(grid.column_fn, (0, None), 1)(grid.params, grid.data))
    name = "a regression `Grid`, 32 x 1,000,000"
    yield Case(name, grid, table, np.full(32, 1 / 32), 1024, 1.0, 10_000, 0.1, 0.02)


def _in_numpy(counts: np.ndarray, table: np.ndarray, excess: np.ndarray, rate: float) -> np.ndarray:
    totals = counts @ table
    totals -= totals.min(axis=1, keepdims=True)
    is_erm = rate == math.inf
    masses = totals == 0 if is_erm else np.exp(np.multiply(totals, -rate, out=totals), out=totals)
    return masses @ excess / masses.sum(axis=1)


@jax.jit
def _in_jax(counts: jax.Array, table: jax.Array, excess: jax.Array, rate: float) -> jax.Array:
    return jax.nn.softmax(-rate * counts @ table) @ excess


def _peer(case: Case, score: Callable, place: Callable) -> np.ndarray:
    risks = case.weights @ case.table
    table, excess = place(case.table), place(risks - risks.min())
    drawn = np.random.default_rng(1).multinomial(case.n, case.weights, _TIMED_REPLICATES)
    batches = drawn.astype(float).reshape(-1, AT_ONCE, len(case.weights))
    return np.concatenate([score(counts, table, excess, case.rate) for counts in batches])


def _own_gibbs(losses: jax.Array, sample: mixjax.Sample, **given: jax.Array) -> jax.Array:
    return jax.nn.softmax(-given["learning_rate"] * (sample.counts @ losses))


def _wide_row(case: Case, verdict: Verdict, estimator: object = "gibbs") -> Row:
    chosen = {"gibbs": {"_target_": estimator, "learning_rate": case.rate}}

    def ours() -> dict:
        def family(n: int) -> list[mixjax.Problem]:
            return [mixjax.Problem(case.losses, weights=case.weights)]

        return mixjax.measure_rates(family, chosen, n=case.n, replicates=case.replicates).rates[0]

    own = clock(ours, 3)
    peers = {
        "`jit`": clock(lambda: _peer(case, _in_jax, jnp.asarray), 1),
        "NumPy": clock(lambda: _peer(case, _in_numpy, np.asarray), 0),
    }
    name, peer = min(peers.items(), key=lambda pair: pair[1].seconds)
    error = math.hypot(own.value["stderr"], peer.value.std() / _TIMED_REPLICATES**0.5)
    verdict.expect(abs(own.value["excess"] - peer.value.mean()) < 4 * error, f"{case.name} agrees")
    seconds, work = (
        peer.seconds * case.replicates / _TIMED_REPLICATES,
        f"{case.name}, {case.replicates:,} replicates",
    )
    return Row(
        work,
        own.seconds,
        f"{name}, {ms(seconds)}",
        own.seconds / seconds,
        "times",
        case.floor,
        case.goal,
    )


def _hypercube_row(verdict: Verdict) -> Row:
    sizes, kappas = 2 ** np.arange(7, 14), (1, 2, math.inf)

    def ours() -> list[float]:
        estimators = {"erm": {}, "gibbs": {"learning_rate": "eta_star/2"}}  # as the peer has it
        runs = [
            mixjax.measure_rates(
                functools.partial(families.hypercube, kappa=k), estimators, n=sizes
            )
            for k in kappas
        ]
        return [run.rates[-1]["excess"] for run in runs]

    def worst(kappa: float, n: int, rng: np.random.Generator) -> np.ndarray:
        means = []
        for member in families.hypercube(n, kappa=kappa):
            risks = member.weights @ table
            counts = rng.multinomial(n, member.weights, 1000).astype(float)
            rates = (math.inf, math.log(member.weights[0] / member.weights[-1]) / 2)
            means.append([_in_numpy(counts, table, risks - risks.min(), r).mean() for r in rates])
        return np.max(means, axis=0)

    def in_numpy() -> list[float]:
        rng = np.random.default_rng(1)
        return [[worst(kappa, n, rng) for n in sizes][-1][1] for kappa in kappas]

    table = np.asarray(families.hypercube(128)[0].losses.listed())
    own, peer = in_turns(ours, in_numpy, repeats=0)
    verdict.expect(np.allclose(own.value, peer.value, rtol=0.1), "the hypercube agrees")
    work = "the hypercube, three kappas, with ERM too"
    return Row(
        work, own.seconds, f"NumPy, {ms(peer.seconds)}", own.seconds / peer.seconds, "times", 2, 1
    )


def run(verdict: Verdict) -> None:
    rows = [_wide_row(case, verdict) for case in _cases()]
    written = _gaussian(16, 10**6, 256)._replace(
        name="your own Gibbs, 16 x 1,000,000", floor=2, goal=1
    )
    rows += [_wide_row(written, verdict, _own_gibbs), _hypercube_row(verdict)]
    verdict.judge("Sweeps", rows)
