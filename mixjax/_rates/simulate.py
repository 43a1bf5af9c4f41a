"""The Monte Carlo loop. It knows nothing of a problem but how to draw from it and score on it.

The host draws one batch of samples while the device works on the one before.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from mixjax._core import checks, tuning
from mixjax._core.precision import precision, require_supported
from mixjax._core.sharding import AXIS, place
from mixjax._core.types import PyTree, Tree
from mixjax._problems.base import Population, Scorer
from mixjax._problems.blame import blaming
from mixjax._problems.scoring import Fault
from mixjax._rates.batch import Outcome, batch_kernel
from mixjax._rates.statistics import parse_statistics
from mixjax._records.rates import Statistic
from mixjax.estimators._estimator import Function

MAX_REPLICATES = 10**7

_DRAWN_CELLS = 2**22
"""In one batch, so that the device has work long before the host has drawn everything."""
_MOST_STEPS = 16
_LIGHT_CELLS = 2**17
_ROWS_HINT = "If it reads sample.rows, it needs the attribute ordered = True."


@dataclass(frozen=True)
class Simulation:
    """How many samples each member gets, from which seed, in what precision and on what devices."""

    replicates: int
    seed: int
    dtype: np.dtype | None
    """Overrides the precision that the problems come in."""
    mesh: Mesh | None
    statistics: tuple[Statistic, ...] = ("mean",)

    @classmethod
    def checked(
        cls,
        replicates: int,
        seed: int,
        dtype: np.dtype | None,
        mesh: Mesh | None,
        statistic: object,
    ) -> "Simulation":
        replicates = checks.count("replicates", replicates, 2, MAX_REPLICATES)
        return cls(replicates, checks.seed(seed), dtype, mesh, parse_statistics(statistic))


class EstimatorCall(NamedTuple):
    """An estimator with its settings for one problem."""

    name: str
    function: Function
    learning_rate: float
    scorer: Scorer
    cells: int
    """About how many numbers one replicate keeps in memory."""


class Replicates(NamedTuple):
    """One estimator's results on all replicates."""

    excess: np.ndarray
    info: dict[str, np.ndarray]
    by_block: np.ndarray | None
    """Already averaged over the replicates."""


class _Collector:
    """Gathers one estimator's batches on the host, keeping a few numbers per replicate."""

    def __init__(self, name: str, n: int, replicates: int) -> None:
        self.name, self.n, self.replicates = name, n, replicates
        self.excess = np.empty(replicates)
        self.info: dict[str, np.ndarray] = {}
        self.by_block: np.ndarray | None = None

    def add(self, indices: np.ndarray, outcome: Outcome) -> None:
        indices = indices[indices < self.replicates]  # the last batch is padded
        excess, fault, info, by_block = jax.tree.map(lambda x: x[: len(indices)], outcome)
        if fault.any():
            raise Fault(fault[fault > 0].min()).error(self.name, self.n)
        self.excess[indices] = excess
        for name, values in info.items():
            if name not in self.info:
                self.info[name] = np.empty(self.replicates)
            self.info[name][indices] = values
        if by_block is not None:
            share = by_block.sum(axis=0, dtype=float) / self.replicates
            self.by_block = share if self.by_block is None else self.by_block + share


def simulate(
    population: Population,
    calls: Sequence[EstimatorCall],
    simulation: Simulation,
    *,
    n: int,
    ordered: bool,
    stream: Sequence[int],
    advance: Callable[[float], object] = lambda share: None,
) -> Callable[[], list[Replicates]]:
    """Start on samples that all estimators share, and return a function that waits for the results.

    The last batch is still running then. ``advance`` gets each batch's share of the work.
    """
    mesh, replicates = simulation.mesh, simulation.replicates
    devices = mesh.size if mesh else 1
    if mesh:
        require_supported(population.dtype, mesh.devices.flat[0].platform)
    share = -(-replicates // devices)
    at_once = min(share, max(1, tuning.current().replicates // max(call.cells for call in calls)))
    rounds = -(-share // max(1, min(_MOST_STEPS * at_once, _DRAWN_CELLS // population.drawn_cells)))
    steps = -(-share // (rounds * at_once))
    at_once = -(-share // (rounds * steps))
    size = devices * steps * at_once
    rounds = -(-replicates // size)
    *seeds, key_seed = np.random.SeedSequence([simulation.seed, *stream]).spawn(3)
    key = key_seed.generate_state(1)[0]
    collectors = [_Collector(call.name, n, replicates) for call in calls]

    def put(values: Tree, spec: P) -> Tree:
        if mesh:
            return jax.tree.map(lambda x: place(x, mesh, spec), values)
        # A program copies its arguments faster than this would, but again at every call.
        return jax.device_put(values) if rounds > 1 or not tuning.on_a_cpu() else values

    def start(call: EstimatorCall, *arguments: PyTree) -> Outcome:
        is_light = call.cells <= 4 * population.drawn_cells and at_once * call.cells <= _LIGHT_CELLS
        with blaming(f"Estimator {call.name!r}", _ROWS_HINT):
            return batch_kernel(call.function, mesh, steps, is_light)(*arguments)

    def collect(indices: np.ndarray, outcomes: list[Outcome]) -> None:
        for collector, outcome in zip(collectors, jax.device_get(outcomes), strict=True):
            collector.add(indices, outcome)
        advance(1 / rounds)

    with precision(population.dtype == np.float64):
        rates = np.array([call.learning_rate for call in calls], population.dtype)
        shared = [put((c.scorer, key, rate), P()) for c, rate in zip(calls, rates, strict=True)]
        batches, running = population.draw(size, seeds, ordered), []
        for indices in np.arange(rounds * size, dtype=np.int32).reshape(rounds, size):
            batch = put((next(batches), indices), P(AXIS))
            running.append(
                (indices, [start(c, *batch, s) for c, s in zip(calls, shared, strict=True)])
            )
            if len(running) > 1:
                collect(*running.pop(0))

    @functools.cache
    def results() -> list[Replicates]:
        collect(*running.pop())
        return [Replicates(c.excess, c.info, c.by_block) for c in collectors]

    return results
