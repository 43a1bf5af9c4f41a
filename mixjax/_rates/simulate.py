"""The Monte Carlo loop. It knows nothing of a problem but how to draw from it and score on it.

For a CPU, the host draws one batch of samples while the device works on the one before. An accelerator
draws its own.
"""

import functools
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from mixjax._engine import checks, memory, tuning
from mixjax._engine.compiling import HostProgram
from mixjax._engine.precision import precision, require_supported
from mixjax._engine.sharding import AXIS, default_device, place
from mixjax._engine.types import PyTree, Tree
from mixjax._errors import InputError
from mixjax._problems.base import Population, Scorer
from mixjax._problems.blame import blaming
from mixjax._problems.scoring import Fault
from mixjax._rates.batch import Outcome, batch_kernel, drawing_kernel
from mixjax._rates.rows import Statistic
from mixjax._rates.statistics import parse_statistics
from mixjax.estimators._estimator import ASK_FOR_ROWS, Estimator

MAX_REPLICATES = 10**7

_MOST_STEPS = 8
_MEMORY_PARTS = 4
"""A batch gets one of these parts of the device. Another batch may be running, and the table is there."""
_LIGHT_NUMBERS = 2**17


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
    estimator: Estimator
    learning_rate: float
    scorer: Scorer
    numbers_in_memory: int
    """About how many numbers one replicate keeps in memory."""

    def at_once(self, simulation: Simulation, population: Population) -> int:
        """The most replicates that one device should take at a time."""
        plan, devices = tuning.current(), simulation.mesh.size if simulation.mesh else 1
        most = (
            plan.slow_replicates
            if population.has_slow_replicates
            else -(-simulation.replicates // devices)
        )
        return min(most, max(1, plan.replicates // self.numbers_in_memory))


class Replicates(NamedTuple):
    """One estimator's results on all replicates."""

    excess: np.ndarray
    info: dict[str, np.ndarray]
    by_block: np.ndarray | None
    """Already averaged over the replicates."""


Pending = Callable[[], list[Replicates]]
"""Waits for the results, one per estimator."""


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


@functools.cache
def _drawing(process: int) -> ThreadPoolExecutor:
    """Starting a thread takes about as long as a small draw. A forked process needs its own."""
    return ThreadPoolExecutor(1)


class Trial:
    """Samples that all estimators share. The first batch is drawn in the background from the start."""

    def __init__(
        self,
        population: Population,
        calls: Sequence[EstimatorCall],
        simulation: Simulation,
        *,
        n: int,
        ordered: bool,
        stream: Sequence[int],
    ) -> None:
        self.population, self.calls, self.mesh = population, calls, simulation.mesh
        self.n = n
        self._programs: dict[int, HostProgram[Outcome]] = {}
        devices, replicates = self.mesh.size if self.mesh else 1, simulation.replicates
        if self.mesh:
            require_supported(population.dtype, self.mesh.devices.flat[0].platform)
        share = -(-replicates // devices)
        at_once = min(call.at_once(simulation, population) for call in calls)
        rounds = -(
            -share
            // max(
                1, min(_MOST_STEPS * at_once, tuning.current().drawn // population.numbers_drawn)
            )
        )
        self.steps = -(-share // (rounds * at_once))
        self.at_once = -(-share // (rounds * self.steps))
        if population.has_slow_replicates:  # one program then serves any number of them
            self.steps, self.at_once = 1, at_once
        size = devices * self.steps * self.at_once
        self.rounds = np.arange(replicates + -replicates % size, dtype=np.int32).reshape(-1, size)
        *seeds, key_seed = np.random.SeedSequence([simulation.seed, *stream]).spawn(3)
        self.key = key_seed.generate_state(1)[0]
        self.collectors = [_Collector(call.name, n, replicates) for call in calls]
        self._sampler = population.device_sampler(ordered) if tuning.draws_on_device() else None
        if self._sampler is None:
            self._on_host = population.draw(size, seeds, ordered)
            self._first = _drawing(os.getpid()).submit(next, self._on_host).result
        self._seed = seeds[0]

    def _batches(self) -> Iterator[tuple[PyTree, PyTree]]:
        """The samples of each round, with their indices."""
        if self._sampler is None:
            drawn = itertools.chain([self._first()], self._on_host)
            yield from (self._put((next(drawn), indices), P(AXIS)) for indices in self.rounds)
            return
        with precision(True):
            shared = self._put((self._sampler, self._seed.generate_state(2)), P())
        for numbers in self.rounds:
            indices = self._put(numbers, P(AXIS))
            with precision(True):
                batch = drawing_kernel(self.mesh)(indices, *shared)
            yield batch, indices

    def _put(self, values: Tree, spec: P) -> Tree:
        if mesh := self.mesh:
            return jax.tree.map(lambda x: place(x, mesh, spec), values)
        # A program copies its arguments faster than this would, but again at every call.
        return jax.device_put(values) if len(self.rounds) > 1 or not tuning.on_a_cpu() else values

    def _program(self, call: EstimatorCall, at_once: int) -> HostProgram[Outcome]:
        traits, numbers = call.estimator._traits, at_once * call.numbers_in_memory
        one_thread = traits.is_light and self.population.is_quick and numbers <= _LIGHT_NUMBERS
        return batch_kernel(
            call.estimator.function, self.mesh, at_once, one_thread, traits.chained_factorisations
        )

    def _program_that_fits(self, call: EstimatorCall, *arguments: PyTree) -> HostProgram[Outcome]:
        """Take fewer replicates at once until the program fits. They are the same replicates."""
        available = memory.device_bytes(
            self.mesh.local_devices[0] if self.mesh else default_device()
        )
        room, at_once = available // _MEMORY_PARTS, self.at_once
        while True:
            program = self._program(call, at_once)
            needed = memory.estimated_bytes(program, arguments, room)
            if needed <= room:
                return program
            if at_once == 1:
                break
            most = max(1, at_once * room // needed)
            # A divisor, since a last and smaller step would be compiled for itself.
            at_once = max(k for k in range(1, most + 1) if self.steps * self.at_once % k == 0)
        needed = memory.compiled_bytes(program.trace(*arguments))
        if needed > available:
            raise InputError(
                f"One replicate at n={self.n:,} needs {needed / 2**30:,.1f} GiB, and the device has "
                f"{available / 2**30:,.1f} GiB. Use a smaller n, precision=float32, or less of what "
                "the estimator keeps, such as particles."
            )
        return program

    def _start(self, index: int, *arguments: PyTree) -> Outcome:
        call = self.calls[index]
        with blaming(f"Estimator {call.name!r}", ASK_FOR_ROWS):
            if index not in self._programs:
                self._programs[index] = self._program_that_fits(call, *arguments)
            return self._programs[index](*arguments)

    def run(self, advance: Callable[[float], object] = lambda share: None) -> Pending:
        """Return when the last batch is running. ``advance`` gets each batch's share of the work."""

        def collect(indices: np.ndarray, outcomes: list[Outcome]) -> None:
            for collector, outcome in zip(self.collectors, jax.device_get(outcomes), strict=True):
                collector.add(indices, outcome)
            advance(1 / len(self.rounds))

        dtype, running = self.population.dtype, []
        with precision(dtype == np.float64):
            shared = [
                self._put((c.scorer, self.key, dtype.type(c.learning_rate)), P())
                for c in self.calls
            ]
            for indices, batch in zip(self.rounds, self._batches(), strict=True):
                outcomes = [self._start(k, *batch, own) for k, own in enumerate(shared)]
                running.append((indices, outcomes))
                if len(running) > 1:
                    collect(*running.pop(0))

        def results() -> list[Replicates]:
            if running:
                collect(*running.pop())
            return [Replicates(c.excess, c.info, c.by_block) for c in self.collectors]

        return results
