"""The Monte Carlo loop. It knows nothing of a problem but how to draw from it and score on it.

The host draws one batch of samples while the device works on the one before.
"""

import functools
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from mixjax._core import checks, tuning
from mixjax._core.call import precision
from mixjax._core.sharding import AXIS, place
from mixjax._core.types import PyTree, Tree
from mixjax._errors import InputError
from mixjax._problems.base import Population, Score, Scorer
from mixjax.estimators._estimator import Function

MAX_REPLICATES = 10**7


@dataclass(frozen=True)
class Simulation:
    """How many samples each member gets, from which seed, in what precision and on what devices."""

    replicates: int
    seed: int
    dtype: np.dtype | None
    """Overrides the precision that the problems come in."""
    mesh: Mesh | None

    @classmethod
    def checked(
        cls, replicates: int, seed: int, dtype: np.dtype | None, mesh: Mesh | None
    ) -> "Simulation":
        replicates = checks.count("replicates", replicates, 2, MAX_REPLICATES)
        return cls(replicates, checks.seed(seed), dtype, mesh)


class EstimatorCall(NamedTuple):
    """An estimator with its settings for one problem."""

    name: str
    function: Function
    learning_rate: float
    scorer: Scorer


@functools.lru_cache(maxsize=64)
def batch_kernel(function: Function, mesh: Mesh | None) -> Callable[..., Score]:
    """Scores one estimator on a batch of samples, split over the mesh if there is one."""

    def batch(drawn: PyTree, indices: Array, shared: tuple[Scorer, Array, Array]) -> Score:
        scorer, seed, learning_rate = shared

        def replicate(one: PyTree, index: Array) -> Score:
            key = jax.random.fold_in(jax.random.key(seed), index)
            settings = {"key": key, "learning_rate": learning_rate, "prior": scorer.prior}
            return scorer.score(function(scorer.losses, scorer.sample(one), **settings))

        scores = jax.vmap(replicate)(drawn, indices)
        return scores if mesh is None else jax.lax.all_gather(scores, AXIS, tiled=True)

    if mesh is None:
        return jax.jit(batch)
    specs = (P(AXIS), P(AXIS), P())
    return jax.jit(jax.shard_map(batch, mesh=mesh, in_specs=specs, out_specs=P(), check_vma=False))


def _start(call: EstimatorCall, mesh: Mesh | None, *arguments: PyTree) -> Score:
    """Set one batch running. A broken contract is bad input; any other error is the user's bug."""
    try:
        return batch_kernel(call.function, mesh)(*arguments)
    except InputError as error:
        raise InputError(f"Estimator {call.name!r} failed: {error}") from error
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        frames = traceback.extract_tb(error.__traceback__)
        frame = [f for f in frames if not f.filename.startswith(jax.__path__[0])][-1]
        raise InputError(
            f"Estimator {call.name!r} is not JAX-traceable at {frame.filename}, line {frame.lineno}: "
            f"{str(error).splitlines()[0].rstrip('.')}. Use jax.numpy and jax.lax on its arguments."
        ) from error
    except Exception as error:
        error.add_note(
            f"This arose in the estimator {call.name!r}. If it reads sample.rows, it needs the "
            "attribute ordered = True."
        )
        raise


def simulate(
    population: Population,
    calls: Sequence[EstimatorCall],
    simulation: Simulation,
    *,
    n: int,
    ordered: bool,
    stream: Sequence[int],
) -> np.ndarray:
    """The excess risk ``[call, replicate]``. All estimators see the same samples."""
    mesh, replicates = simulation.mesh, simulation.replicates
    devices = mesh.size if mesh else 1
    room = devices * tuning.current().replicates // population.cells(n, ordered)
    rounds = -(-replicates // max(1, room))
    size = devices * -(-replicates // (rounds * devices))
    *seeds, key_seed = np.random.SeedSequence([simulation.seed, *stream]).spawn(3)
    key, excess = key_seed.generate_state(1)[0], np.empty((len(calls), rounds * size))

    def put(values: Tree, spec: P) -> Tree:
        return jax.tree.map(lambda x: place(x, mesh, spec) if mesh else jnp.asarray(x), values)

    def collect(indices: np.ndarray, scores: list[Score]) -> None:
        for row, (call, score) in enumerate(zip(calls, scores, strict=True)):
            if fault := np.max(np.asarray(score.fault)):
                raise InputError(
                    f"Estimator {call.name!r} returned {call.scorer.faults[fault - 1]} at n={n}. "
                    "It must return one probability per predictor, summing to 1."
                )
            excess[row, indices] = score.excess

    with precision(population.dtype == np.float64):
        rates = np.array([call.learning_rate for call in calls], population.dtype)
        shared = [put((c.scorer, key, rate), P()) for c, rate in zip(calls, rates, strict=True)]
        batches, running = population.draw(n, size, seeds, ordered), []
        for indices in np.arange(rounds * size, dtype=np.int32).reshape(rounds, size):
            batch = put((next(batches), indices), P(AXIS))
            scores = [_start(c, mesh, *batch, s) for c, s in zip(calls, shared, strict=True)]
            running.append((indices, scores))
            if len(running) > 1:
                collect(*running.pop(0))
        collect(*running.pop())
    return excess[:, :replicates]
