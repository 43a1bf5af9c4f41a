"""``play`` beside a NumPy loop and a bare scan of MLpol, and ``combine`` on a large table."""

import tempfile

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

import mixjax
from benchmarks.harness import Row, Verdict, clock, in_child, in_turns, ms


def _numpy_loop(losses: np.ndarray) -> np.ndarray:
    experts = losses.shape[1]
    regret, variance, largest, history = (
        np.zeros(experts),
        np.zeros(experts),
        0.0,
        np.empty_like(losses),
    )
    for t, row in enumerate(losses):
        ahead = np.maximum(regret, 0)
        masses = ahead / (largest + variance) if ahead.any() else np.ones(experts)
        history[t] = masses / masses.sum()
        r = history[t] @ row - row
        regret, variance, largest = regret + r, variance + r**2, max(largest, (r**2).max())
    return history


@jax.jit
def _bare_scan(losses: Array) -> Array:
    def step(state: tuple[Array, ...], row: Array) -> tuple[tuple[Array, ...], Array]:
        regret, variance, largest = state
        masses = jnp.where(regret.max() > 0, jnp.maximum(regret, 0) / (largest + variance), 1)
        weights = masses / masses.sum()
        r = weights @ row - row
        return (regret + r, variance + r**2, jnp.maximum(largest, (r**2).max())), weights

    zeros = jnp.zeros_like(losses[0])
    return jax.lax.scan(step, (zeros, zeros, zeros[0]), losses)[1]


def _cliffs() -> list[Row]:
    """Inputs that are only a little harder than their peers, or only longer."""
    rng = np.random.default_rng(0)
    y = rng.normal(size=1000)
    whole = pd.DataFrame(y[:, None] + rng.normal(size=(1000, 1000))).add_prefix("e").assign(y=y)
    gappy = whole.copy()
    gappy.iloc[0, 0] = np.nan
    keys = {"target": "y", "loss": "square", "columns": "all", "horizon": 1}
    plain, gap = (clock(lambda t=t: mixjax.combine(t, **keys).mean_loss, 3) for t in (whole, gappy))
    short, long = (
        clock(
            lambda t=table: (
                mixjax.analyze(t, kind="loss", anytime=True, loss_range=(0, 1)).eta_star
            ),
            1,
        )
        for table in (rng.random((10**5, 4)), rng.random((10**6, 4)))
    )
    pairs = {
        "`combine`, 1,000 x 1,000, one empty cell": (gap, plain, "with none", 3, 1.5),
        "`analyze` with `anytime`, 1,000,000 x 4": (long, short, "a tenth of the rows", 15, 10),
    }
    return [
        Row(
            work,
            own.seconds,
            f"{name}, {ms(peer.seconds)}",
            own.seconds / peer.seconds,
            "times",
            *aims,
        )
        for work, (own, peer, name, *aims) in pairs.items()
    ]


def run(verdict: Verdict) -> None:
    rows = _cliffs()
    for rounds, experts in ((10_000, 20), (2000, 500)):
        losses, work = (
            np.random.default_rng(0).random((rounds, experts)),
            f"`play`, {rounds:,} x {experts}",
        )
        ours, bare = in_turns(
            lambda x=losses: mixjax.play("mlpol", x).weights, lambda x=losses: _bare_scan(x)
        )
        loop = clock(lambda x=losses: _numpy_loop(x), 3)
        verdict.expect(np.allclose(ours.value, loop.value, atol=1e-9), f"{work} agrees with NumPy")
        peer = f"a bare scan, {ms(bare.seconds)}"
        rows.append(Row(work, ours.seconds, peer, ours.seconds / bare.seconds, "scans", 1.5, 1))
        if experts == 20:
            peer = f"a NumPy loop, {ms(loop.seconds)}"
            rows.append(
                Row(work, ours.seconds, peer, loop.seconds / ours.seconds, "times faster", 10, 30)
            )
    start = np.mean([in_child("-c", "import jax, pandas").seconds for _ in range(4)])
    with tempfile.TemporaryDirectory() as folder:
        places = (f"compilation_cache={folder}/cache", f"hydra.run.dir={folder}/run")
        preset = in_child("-m", "mixjax", "rates", "experiment=regret", *places).seconds
    combined = in_child("-m", "benchmarks.sequential")
    for work, seconds, floor in (
        ("`mixjax rates experiment=regret`, empty cache", preset, 40),
        (
            f"`combine`, 100,000 x 100, first call, {combined.gib:.1f} GiB",
            float(combined.lines[-1]),
            5,
        ),
    ):
        rows.append(
            Row(
                work,
                seconds,
                f"a start, {start:.1f} s",
                seconds / start,
                "starts",
                floor,
                floor / 2,
            )
        )
    verdict.judge("Sequential prediction", rows)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    y = rng.normal(size=100_000)
    errors = rng.normal(size=(100_000, 1)) + rng.normal(size=(100_000, 100)) * np.linspace(
        1, 2, 100
    )
    table = pd.DataFrame(y[:, None] + errors).add_prefix("model_").assign(y=y)
    print(
        clock(
            lambda: (
                mixjax.combine(table, target="y", loss="square", columns="all", horizon=1).mean_loss
            ),
            0,
        ).seconds
    )
