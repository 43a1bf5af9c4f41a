"""``critical_eta`` on 4,096 x 8,192 tables."""

import importlib.util

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import brentq

import mixjax
from benchmarks.harness import TOP, Verdict, beside_one_read, clock, ms, regression_grid, show

ROWS, COLUMNS = 4096, 8192


def make_tables() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    rng, uniform = np.random.default_rng(0), np.full(ROWS, 1 / ROWS)
    densities = rng.gamma(2, size=(ROWS, COLUMNS))
    densities /= densities.sum(axis=0)
    noise = rng.normal(size=(ROWS, COLUMNS))
    noise += np.linspace(1, 0.1, COLUMNS) - noise.mean(axis=0)
    noise[:, 0] = 0
    falling = noise.take(np.argsort(-mixjax.predictor_etas(noise)), axis=1)
    return {
        "regression grid": regression_grid(),
        "log loss, every eta_f = 1": (-np.log(densities), densities[:, 77].copy()),
        "sorted by falling eta_f": (falling, uniform),
        "the same, shuffled": (falling.take(rng.permutation(COLUMNS), axis=1), uniform),
    }


@jax.jit
def plain_bisection(losses: jax.Array, weights: jax.Array) -> jax.Array:
    z = losses - losses[:, jnp.argmin(weights @ losses), None]

    def halve(_: int, bracket: tuple) -> tuple:
        low, high = bracket
        middle = (low + high) / 2
        above = jnp.sum(weights[:, None] * jnp.expm1(-middle * z), axis=0).max() > 0
        return jnp.where(above, low, middle), jnp.where(above, middle, high)

    return jax.lax.fori_loop(0, 45, halve, (0.0, TOP))[0]


def per_column_brentq(columns: np.ndarray, weights: np.ndarray) -> float:
    base, smallest = columns[np.argmin(columns @ weights)], np.inf
    for z in (column - base for column in columns):

        def curve(eta: float, z: np.ndarray = z) -> float:
            return np.log1p(weights @ np.expm1(-eta * z)) / eta

        if curve(TOP) > 0:
            smallest = min(smallest, brentq(curve, 1e-9, TOP, xtol=1e-13))
    return smallest


def _against_peers(
    verdict: Verdict, name: str, losses: np.ndarray, weights: np.ndarray
) -> list[str]:
    on_device, columns = jax.device_put((losses, weights)), np.ascontiguousarray(losses.T)
    ours, read = beside_one_read(
        lambda: mixjax.critical_eta(on_device[0], weights=weights).eta, losses, weights
    )
    from_numpy = clock(lambda: mixjax.critical_eta(losses, weights=weights).eta)
    peers = {
        "plain bisection": (clock(lambda: plain_bisection(*on_device), 1), 30),
        "brentq": (clock(lambda: per_column_brentq(columns, weights), 0), 1),
    }
    if importlib.util.find_spec("numba"):
        from benchmarks.compiled_loop import running_minimum, shuffled_shares

        orders = shuffled_shares(COLUMNS)
        peers["Numba"] = (clock(lambda: running_minimum(columns, weights, orders), 5), 2)
    verdict.expect(from_numpy.value == ours.value, f"{name}: NumPy and JAX input agree")
    verdict.expect(ours.seconds <= 12 * read, f"{name}: at most 12 reads")
    for peer, (timing, floor) in peers.items():
        verdict.expect(abs(timing.value / ours.value - 1) < 1e-9, f"{name}: {peer} agrees")
        verdict.expect(timing.seconds >= floor * ours.seconds, f"{name}: {floor} times {peer}")
    # The solve must stream the table twice: once for the risks, and once for psi.
    peak = 1e9 * verdict.peak_bandwidth if verdict.peak_bandwidth else losses.nbytes / read
    share = 2 * losses.nbytes / ours.seconds / peak
    entries = [
        f"{ms(t.seconds)} ({t.seconds / ours.seconds:.{int(t.seconds < 10 * ours.seconds)}f}x)"
        for t, _ in peers.values()
    ]
    return [
        name,
        ms(ours.seconds),
        ms(from_numpy.seconds),
        ms(read),
        f"{ours.seconds / read:.1f}",
        f"{share:.0%}",
        *entries,
        *["not installed"] * ("Numba" not in peers),
    ]


def _variants(verdict: Verdict, losses: np.ndarray, weights: np.ndarray) -> list[list[str]]:
    rng, table = np.random.default_rng(1), jax.device_put(losses)
    exact = mixjax.critical_eta(table, weights=weights)
    holes = rng.random(losses.shape) < 0.001
    holes[:, [exact.best, exact.binding]] = False
    infinite, narrow = jax.device_put((np.where(holes, np.inf, losses), losses.astype(np.float32)))
    batch = np.vstack([weights, rng.dirichlet(np.ones(ROWS), 7)])
    mapped = jax.jit(jax.vmap(lambda x, w: mixjax.critical_eta(x, weights=w).eta, (None, 0)))
    jax.clear_caches()
    calls = {
        "as above": (lambda: mixjax.critical_eta(table, weights=weights).eta, 0),
        "0.1% of cells infinite": (
            lambda: mixjax.critical_eta(infinite, weights=weights).eta,
            1e-9,
        ),
        "`epsilon=0.01`": (
            lambda: mixjax.critical_eta(table, weights=weights, epsilon=0.01).eta,
            None,
        ),
        "`vmap` over 8 weightings": (lambda: mapped(table, batch)[0], 1e-9),
        "float32": (lambda: mixjax.critical_eta(narrow, weights=weights).eta, 1e-3),
    }
    rows = []
    for name, (call, rtol) in calls.items():
        timing = clock(call, 7)
        ratio = timing.value / exact.eta
        verdict.expect(ratio >= 1 if rtol is None else abs(ratio - 1) <= rtol, f"{name}: agrees")
        rows.append([name, ms(timing.seconds), f"{max(timing.first - timing.seconds, 0):.1f} s"])
    return rows


def run(verdict: Verdict) -> None:
    tables = make_tables()
    header = [
        "table",
        "mixjax",
        "from NumPy",
        "one read",
        "reads",
        "bandwidth",
        "plain bisection",
        "`brentq`",
        "Numba",
    ]
    show(
        "critical_eta, float64", header, [_against_peers(verdict, k, *v) for k, v in tables.items()]
    )
    show(
        "The regression grid, varied",
        ["case", "time", "compile"],
        _variants(verdict, *tables["regression grid"]),
    )
