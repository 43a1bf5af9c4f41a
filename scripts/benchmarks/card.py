"""The kernels on a table that fills an accelerator, beside plain ``jit``. The result is one JSON file.

docs/gpu.md says which of the floors a card has met. On a CPU only the errors are judged.
"""

import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import mixjax
from benchmarks.card_experiments import experiments
from benchmarks.harness import TOP, Verdict, clock, ms, show
from mixjax._engine.memory import device_bytes

RESULT = Path("gpu-benchmark.json")
ETAS = np.geomspace(0.01, 2, 8, dtype=np.float32)

_SECONDS, _FURTHER_SECONDS = 240, 150
"""Work that has not started by then is reported as missed, so that the whole run stays short."""
_TABLE_SHARE, _CPU_BYTES = 1 / 8, 2**24
"""The float64 check needs a copy of twice the size, and plain ``jit`` may store as much again."""
_COLUMNS = {"square": 2**15, "tall": 16, "wide": 2**24}


def _excess(table: jax.Array) -> jax.Array:
    return table - table[:, jnp.argmin(table.mean(axis=0)), None]


def _plain_psi(table: jax.Array) -> jax.Array:
    z = _excess(table)
    return jax.lax.map(lambda eta: jnp.exp(-eta * z).mean(axis=0), jnp.asarray(ETAS, z.dtype))


def _plain_margin(table: jax.Array) -> jax.Array:
    z = _excess(table)
    square = (z * z).mean(axis=0)
    return jnp.where(square > 0, z.mean(axis=0) / square, np.inf).min()


def _plain_etas(table: jax.Array) -> jax.Array:
    z = _excess(table)

    def halve(_: int, bracket: tuple) -> tuple:
        middle = (bracket[0] + bracket[1]) / 2
        above = jnp.expm1(-middle[None] * z).sum(axis=0) > 0
        return jnp.where(above, bracket[0], middle), jnp.where(above, middle, bracket[1])

    zero = jnp.zeros_like(z[0])
    low, high = jax.lax.fori_loop(0, 30, halve, (zero, zero + TOP))
    return jnp.where(high < TOP, low, np.inf)


class Kernel(NamedTuple):
    ours: Callable[[jax.Array], jax.Array]
    plain: Callable[[jax.Array], jax.Array]
    passes: int
    """The fewest reads of the table that the work needs."""
    least_speed: float
    """As a multiple of plain ``jit``'s, which checks no input and settles no tie."""


KERNELS = {
    "critical_eta": Kernel(
        lambda x: mixjax.critical_eta(x).eta, lambda x: _plain_etas(x).min(), 2, 3
    ),
    "psi": Kernel(lambda x: mixjax.psi(x, ETAS), _plain_psi, 1 + len(ETAS), 0.4),
    "margin": Kernel(lambda x: mixjax.margin(x).c0, _plain_margin, 2, 0.4),
    "predictor_etas": Kernel(mixjax.predictor_etas, _plain_etas, 2, 1),
}


def _table(rows: int, columns: int) -> jax.Array:
    """Made on the device. Column 0 is f*, and the others' roots lie from about 0.2 to 4."""

    def make() -> jax.Array:
        noise = jax.random.uniform(jax.random.key(0), (rows, columns), np.float32, -1.7, 1.7)
        table = noise - noise.mean(axis=0) + jnp.linspace(0.7, 0.1, columns, dtype=np.float32)
        return table.at[:, 0].set(0)

    return jax.jit(make)()


def _error(found: jax.Array, exact: jax.Array) -> float:
    """The largest relative error, where the peer has an answer. Its bracket ends at ``TOP``."""
    found, exact = np.asarray(found, float), np.asarray(exact, float)
    is_known = np.isfinite(exact)
    return float(np.max(abs(found[is_known] / exact[is_known] - 1)))


def _measure(kernel: Kernel, table: jax.Array, peak: float) -> dict[str, float]:
    ours = clock(lambda: kernel.ours(table), 3)
    plain = jax.jit(kernel.plain)
    return {
        "seconds": ours.seconds,
        "first_call_seconds": ours.first,
        "speed_over_plain_jit": clock(lambda: plain(table), 3).seconds / ours.seconds,
        "share_of_bandwidth": kernel.passes * table.nbytes / ours.seconds / peak,
        "error_against_float64": _error(ours.value, plain(table.astype(np.float64))),
    }


def run(verdict: Verdict) -> None:
    device, deadline = jax.devices()[0], time.perf_counter() + _SECONDS
    is_cpu = device.platform == "cpu"
    entries = int(_CPU_BYTES if is_cpu else _TABLE_SHARE * device_bytes(device)) // 4
    report = {"card": device.device_kind, "jax": jax.__version__, "mixjax": mixjax.__version__}
    results, peak = [], verdict.peak_bandwidth and 1e9 * verdict.peak_bandwidth
    for shape, most_columns in _COLUMNS.items():
        columns = min(most_columns, math.isqrt(entries) if shape == "square" else entries // 64)
        table = _table(entries // columns, columns)
        peak = peak or table.nbytes / clock(lambda table=table: table.sum()).seconds
        for name, kernel in KERNELS.items():
            work = f"{name}, {len(table):,} x {columns:,}"
            if time.perf_counter() > deadline:
                verdict.missed.append(f"{work}: no time was left")
                continue
            found = _measure(kernel, table, peak)
            results.append({"work": work, **found})
            verdict.expect(found["error_against_float64"] < 2e-4, f"{work}: float64 agrees")
            is_fast = found["speed_over_plain_jit"] >= kernel.least_speed
            verdict.expect(
                is_cpu or is_fast, f"{work}: {kernel.least_speed} times plain jit's speed"
            )
            source = "rated" if verdict.peak_bandwidth else "a plain sum's"
            report |= {"bandwidth_gb_s": peak / 1e9, "bandwidth_is": source, "results": results}
            RESULT.write_text(json.dumps({**report, "missed": verdict.missed}, indent=2))
        table.delete()
    whole = {}
    for work, measure in experiments().items():
        if time.perf_counter() > deadline + _FURTHER_SECONDS:
            verdict.missed.append(f"{work}: no time was left")
            continue
        whole[work] = measure(1 if is_cpu else 1000)
        verdict.expect(whole[work]["is_right"], f"{work}: the known answer")
        report |= {"experiments": whole}
        RESULT.write_text(json.dumps({**report, "missed": verdict.missed}, indent=2))
    rows = [[k, ms(v["seconds"]), f"{v['per_second']:.2g} {v['unit']}"] for k, v in whole.items()]
    show("Whole calls, in float64", ["work", "time", "each second"], rows)
    RESULT.write_text(json.dumps({**report, "missed": verdict.missed}, indent=2))
    show(
        f"{device.device_kind}, float32; written to {RESULT}",
        ["work", "time", "over plain jit", "bandwidth", "error"],
        [
            [
                row["work"],
                ms(row["seconds"]),
                f"{row['speed_over_plain_jit']:.1f}x",
                f"{row['share_of_bandwidth']:.0%}",
                f"{row['error_against_float64']:.0e}",
            ]
            for row in results
        ],
    )
