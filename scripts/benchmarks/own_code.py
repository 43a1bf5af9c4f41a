"""What it costs to trace a user's functions at every call, and to keep them from jaxlib's fused sums."""

import functools
from collections.abc import Callable
from unittest import mock

import jax
import numpy as np

import mixjax
from benchmarks.harness import Row, Verdict, half_square, in_turns, ms, normal_mean, show
from mixjax._engine import safe_sums

COIN = mixjax.Problem([[0, 1], [1, 0]], weights=[3, 1])


def _own_gibbs(losses: jax.Array, sample: mixjax.Sample, **given: jax.Array) -> jax.Array:
    return jax.nn.softmax(-given["learning_rate"] * sample.totals)


def _excess(problem: mixjax.Problem, estimator: object, n: int, replicates: int) -> float:
    chosen = {"gibbs": {"_target_": estimator, "learning_rate": 0.1}}
    result = mixjax.measure_rates(lambda n: [problem], chosen, n=n, replicates=replicates)
    return result.rates[0]["excess"]


def _tracing(verdict: Verdict) -> None:
    points, y = np.linspace(-1, 1, 20), np.linspace(-2, 2, 20)
    table, rows = half_square(points[None], y[:, None]), []
    for work, own, beside, built_in in [
        (
            "`measure_rates` on a coin, your own Gibbs",
            lambda: _excess(COIN, _own_gibbs, 20, 1000),
            "the built-in one",
            lambda: _excess(COIN, "gibbs", 20, 1000),
        ),
        (
            "`critical_eta`, a `Grid` of 20 x 20",
            lambda: mixjax.critical_eta(mixjax.Grid(half_square, points, y)).eta,
            "its table",
            lambda: mixjax.critical_eta(table).eta,
        ),
    ]:
        ours, other = in_turns(own, built_in, repeats=20)
        verdict.expect(np.isclose(ours.value, other.value), f"{work} agrees")
        peer, more = f"{beside}, {ms(other.seconds)}", 1000 * (ours.seconds - other.seconds)
        rows.append(Row(work, ours.seconds, peer, more, "ms more", 5, 2))
    verdict.judge("Tracing afresh", rows)


def _with_fused_sums(call: Callable[[], float]) -> float:
    with mock.patch.object(safe_sums, "IS_AFFECTED", False):
        return call()


def _safe_sums() -> None:
    grid, weights = normal_mean(16, 10**6)
    table, rows = half_square(grid.params[None], grid.data[:, None]), []
    for work, losses, estimator, replicates in [
        ("Gibbs on a `Grid` of 16 x 1,000,000", grid, "gibbs", 1000),
        ("your own Gibbs on its table", table, _own_gibbs, 256),
    ]:
        problem = mixjax.Problem(losses, weights=weights)
        call = functools.partial(_excess, problem, estimator, 400, replicates)
        safe, fused = in_turns(call, functools.partial(_with_fused_sums, call), repeats=0)
        rows.append([work, ms(safe.seconds), ms(fused.seconds)])
    show("Without fused sums", ["work", "time", "with them"], rows)


def run(verdict: Verdict) -> None:
    _tracing(verdict)
    if safe_sums.IS_AFFECTED:
        _safe_sums()
