"""The Monte Carlo loop: draw counts over a loss matrix's rows, and score estimators on them.

Counts are drawn by NumPy on the host. That is exact at any n, several times faster than JAX's
sampler, and the same on every device; the device meanwhile works on the previous batch.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from mixjax._core import tuning
from mixjax._core.numerics import fill
from mixjax._core.sharding import AXIS, place
from mixjax._learn.estimators import BUILT_IN, Sample

MAX_ORDERED_N = 10**6
_FAULTS = ("", "NaN or infinity", "a negative probability", "probabilities that do not sum to 1")


class Contestant(NamedTuple):
    """An estimator with its settings for one problem."""

    name: str
    function: Callable[..., Array]
    learning_rate: float
    prior: np.ndarray


def is_ordered(function: Callable) -> bool:
    """Whether an estimator asks for ``sample.rows``."""
    return any(getattr(f, "ordered", False) for f in (function, getattr(function, "func", None)))


def _score(probabilities: Any, excess_risk: Array) -> tuple[Array, Array]:
    """The mean excess risk of a draw from ``probabilities``, and an index into ``_FAULTS``."""
    shape = getattr(probabilities, "shape", type(probabilities).__name__)
    if shape != excess_risk.shape:
        raise ValueError(
            f"it returned {shape}, not one probability per predictor {excess_risk.shape}"
        )
    tolerance = 1e-8 if probabilities.dtype == np.float64 else 1e-3
    p = jnp.asarray(probabilities).astype(excess_risk.dtype)
    finite = excess_risk < np.inf
    total, value = p.sum(), jnp.sum(p * fill(finite, excess_risk, 0))
    value = fill(jnp.sum(p * (~finite).astype(p.dtype)) <= 0, value, np.inf)
    faults = [~jnp.isfinite(total), p.min() < 0, jnp.abs(total - 1) > tolerance]
    return value, jnp.select(faults, [np.int8(k) for k in (1, 2, 3)], np.int8(0))


@functools.lru_cache(maxsize=64)
def batch_kernel(function: Callable[..., Array], mesh: Mesh | None) -> Callable:
    """Scores one estimator on a batch of samples, split over the mesh if there is one."""

    def batch(sample: Sample, indices: Array, shared: tuple) -> tuple[Array, Array]:
        losses, excess_risk, seed, learning_rate, prior = shared

        def replicate(one: Sample, index: Array) -> tuple[Array, Array]:
            key = jax.random.fold_in(jax.random.key(seed), index)
            output = function(losses, one, key=key, learning_rate=learning_rate, prior=prior)
            return _score(output, excess_risk)

        scores = jax.vmap(replicate)(sample, indices)
        return scores if mesh is None else jax.lax.all_gather(scores, AXIS, tiled=True)

    if mesh is None:
        return jax.jit(batch)
    specs = (P(AXIS), P(AXIS), P())
    return jax.jit(jax.shard_map(batch, mesh=mesh, in_specs=specs, out_specs=P(), check_vma=False))


def _batches(
    weights: np.ndarray, n: int, replicates: int, size: int, seeds: Sequence[Any], ordered: bool
) -> Iterator[tuple[np.ndarray, np.ndarray | None, np.ndarray]]:
    """Counts, rows and replicate numbers. Replicate k's draws do not depend on ``size``."""
    counts_rng, order_rng = (np.random.default_rng(seed) for seed in seeds)
    # The sampler gives the last outcome whatever is left, so that must be one with weight.
    order = np.argsort(weights, kind="stable")
    back, outcomes = np.argsort(order), np.arange(len(weights), dtype=np.int32)
    for start in range(0, replicates, size):
        counts = counts_rng.multinomial(n, weights[order], size)[:, back]
        rows = [order_rng.permutation(outcomes.repeat(c)) for c in counts] if ordered else None
        yield (
            counts,
            np.stack(rows) if rows else None,
            np.arange(start, start + size, dtype=np.int32),
        )


def _above_minima(losses: Any) -> Any:
    """The built-in estimators ignore row offsets, and are faster if there are none to remove."""
    if not isinstance(losses, np.ndarray):
        return losses
    floor = losses.min(axis=1, keepdims=True)
    return losses - np.where(floor < np.inf, floor, 0)


def simulate(
    losses: Any,
    weights: np.ndarray,
    excess_risk: np.ndarray,
    contestants: Sequence[Contestant],
    *,
    loss_range: tuple[float, float],
    n: int,
    replicates: int,
    seed: Sequence[int],
    mesh: Mesh | None = None,
) -> np.ndarray:
    """The excess risk ``[contestant, replicate]``. All contestants see the same samples."""
    dtype, devices = excess_risk.dtype, mesh.size if mesh else 1
    ordered = any(is_ordered(c.function) for c in contestants)
    cells = max(len(weights), len(excess_risk), n * ordered)
    rounds = -(-replicates // max(1, devices * tuning.current().replicates // cells))
    size = devices * -(-replicates // (rounds * devices))
    *seeds, key_seed = np.random.SeedSequence(seed).spawn(3)

    def put(values: Any, spec: P) -> Any:
        return jax.tree.map(lambda x: place(x, mesh, spec) if mesh else jnp.asarray(x), values)

    tables = {
        plain: put(losses if plain else _above_minima(losses), P())
        for plain in {c.function not in BUILT_IN.values() for c in contestants}
    }
    common = put((excess_risk, key_seed.generate_state(1)[0]), P())
    shared = [
        (
            tables[c.function not in BUILT_IN.values()],
            *common,
            *put((np.asarray(c.learning_rate, dtype), c.prior.astype(dtype)), P()),
        )
        for c in contestants
    ]
    scores = np.empty((len(contestants), rounds * size))

    def collect(indices: np.ndarray, outputs: list) -> None:
        for row, (c, (values, faults)) in enumerate(zip(contestants, outputs, strict=True)):
            if fault := np.max(np.asarray(faults)):
                raise ValueError(
                    f"Estimator {c.name!r} returned {_FAULTS[fault]} at n={n}. "
                    "It must return one probability per predictor, summing to 1."
                )
            scores[row, indices] = values

    waiting = None
    for counts, rows, indices in _batches(weights, n, replicates, size, seeds, ordered):
        counts = counts.astype(f"int{8 * dtype.itemsize}")
        outputs = []
        for c, arguments in zip(contestants, shared, strict=True):
            sample: Any = (counts, rows if is_ordered(c.function) else None)
            sample, numbers = put((Sample(sample[0], sample[1], loss_range), indices), P(AXIS))
            try:
                outputs.append(batch_kernel(c.function, mesh)(sample, numbers, arguments))
            except (TypeError, ValueError, AttributeError, IndexError) as error:
                raise ValueError(
                    f"Estimator {c.name!r} failed: {str(error).splitlines()[0].rstrip('.')}. It must "
                    "be a JAX-traceable function (losses, sample, *, key, learning_rate, prior) "
                    "that returns probabilities; sample.rows needs its attribute ordered = True."
                ) from error
        if waiting:
            collect(*waiting)
        waiting = (indices, outputs)
    assert waiting
    collect(*waiting)
    return scores[:, :replicates]
