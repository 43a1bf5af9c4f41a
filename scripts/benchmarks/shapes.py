"""The kernels on the shapes that the main table hides: tall, wide, tiny and nearly tied."""

import time

import jax
import jax.numpy as jnp
import numpy as np

import mixjax
from benchmarks.harness import (
    Row,
    Verdict,
    beside_one_read,
    clock,
    in_child,
    in_turns,
    ms,
    regression_grid,
)


@jax.jit
def plain_psi(losses: jax.Array, weights: jax.Array, etas: jax.Array) -> jax.Array:
    z = losses - losses[:, jnp.argmin(weights @ losses), None]
    return jax.lax.map(lambda eta: weights @ jnp.exp(-eta * z), etas)


def _is_the_root(losses: np.ndarray, weights: np.ndarray, eta: np.ndarray) -> bool:
    """Whether psi crosses 1 there: for each predictor, or with one eta for the highest curve."""
    z = losses - losses[:, [np.argmin(weights @ losses)]]
    rivals = (z < 0).any(axis=0)
    at = np.broadcast_to(eta, len(rivals))[rivals]
    below, above = (weights @ np.expm1(-z[:, rivals] * (at * (1 + s))) for s in (-1e-9, 1e-9))
    return bool(below.max() < 0 and (above.min() if np.ndim(eta) else above.max()) > 0)


def _psi(verdict: Verdict) -> Row:
    losses, weights = regression_grid()
    table, etas = jax.device_put(losses), np.geomspace(0.01, 2, 32)
    plain, ours = in_turns(
        lambda: plain_psi(table, weights, etas),
        lambda: mixjax.psi(table, etas, weights=weights),
        repeats=1,
    )
    verdict.expect(np.allclose(ours.value, plain.value, 1e-12, 0), "psi agrees with the plain sum")
    work, peer = "`psi`, 32 etas, 4,096 x 8,192", f"plain `jit`, {ms(plain.seconds)}"
    return Row(work, ours.seconds, peer, plain.seconds / ours.seconds, "times faster", 3, 6)


def _in_reads(verdict: Verdict, name: str, losses: np.ndarray, floor: float, goal: float) -> Row:
    table, weights = jax.device_put(losses), np.full(len(losses), 1 / len(losses))
    ours, read = beside_one_read(lambda: getattr(mixjax, name)(table), losses, weights)
    work = "`{}`, {:,} x {:,}".format(name, *losses.shape)
    eta = np.asarray(getattr(ours.value, "eta", ours.value))
    verdict.expect(_is_the_root(losses, weights, eta), f"{work}: psi crosses 1 there")
    return Row(
        work, ours.seconds, f"one read, {ms(read)}", ours.seconds / read, "reads", floor, goal
    )


def _noise(rows: int, columns: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, columns)) + rng.uniform(0, 1, columns)


def _cube(verdict: Verdict) -> Row:
    members, times = mixjax.families.hypercube(8192, m=13, kappa=np.inf), []
    for member, h in ((members[0], 0.5), (members[-1], 0.5 * 2.0**-13)):
        cube = member.losses
        table = np.take_along_axis(cube.losses, np.arange(2**13) >> cube.cells[:, None] & 1, 1)
        timing = clock(lambda t=table, w=member.weights: mixjax.critical_eta(t, weights=w).eta)
        verdict.expect(abs(timing.value / (2 * np.arctanh(h)) - 1) < 1e-10, "the cube's eta*")
        times.append(timing.seconds)
    work = "`critical_eta`, last member of the listed cube with m=13, kappa=inf, n=8192"
    return Row(work, times[1], f"the first, {ms(times[0])}", times[1] / times[0], "times", 5, 1)


def _small_tables() -> None:
    tables = [_noise(rows, 6) for rows in range(100, 500)]
    start = time.perf_counter()
    etas = [mixjax.critical_eta(table).eta for table in tables]
    seconds = time.perf_counter() - start
    checks = (_is_the_root(t, np.ones(len(t)), eta) for t, eta in zip(tables, etas, strict=True))
    print(seconds, int(all(checks)))


def _many_shapes(verdict: Verdict) -> Row:
    seconds, agree = map(float, in_child("-m", "benchmarks.shapes").lines[-1].split())
    verdict.expect(agree, "400 small tables: psi crosses 1 there")
    work = "`critical_eta`, 400 small tables of different heights, in a new process"
    return Row(work, seconds, "", seconds, "s", 60, 10)


def run(verdict: Verdict) -> None:
    grid = regression_grid()[0]
    rows = [
        _psi(verdict),
        _in_reads(verdict, "predictor_etas", grid, 100, 30),
        _in_reads(verdict, "critical_eta", grid, 4.5, 3),
        _in_reads(verdict, "critical_eta", _noise(1_000_000, 10), 15, 6),
        _in_reads(verdict, "critical_eta", _noise(20, 100_000), 15, 6),
        _in_reads(verdict, "critical_eta", _noise(24, 90_000), 15, 6),
        _cube(verdict),
        _many_shapes(verdict),
    ]
    verdict.judge("Every shape", rows)


if __name__ == "__main__":
    _small_tables()
