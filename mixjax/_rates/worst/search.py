"""The search for the distribution on which one estimator does worst.

It needs no gradient of the estimator. The risk depends on the weights through the chance of each sample
and through each predictor's excess risk, and both of those are known.
"""

import dataclasses
import functools
import math
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from mixjax._engine.compiling import HostProgram, host_jit
from mixjax._engine.precision import precision
from mixjax._engine.types import AnyArray, PyTree
from mixjax._problems.base import Needs
from mixjax._problems.blame import blaming
from mixjax._problems.condition import Cells, Condition
from mixjax._problems.finite import Drawn, FiniteScorer
from mixjax._problems.sample import Estimate
from mixjax._problems.scoring import Fault
from mixjax._problems.worst_case import WorstCase
from mixjax._rates.batch import could_hang, first_fault
from mixjax._rates.simulate import Simulation
from mixjax._rates.specs import EstimatorSpec
from mixjax._rates.worst import ascent, starts
from mixjax._rates.worst.sampling import draw_counts, draw_rows
from mixjax.estimators._estimator import ASK_FOR_ROWS, Function

_NUMBERS_AT_ONCE = 2**24
_FORMATIVE_SIZES = (16, 64)


class Effort(NamedTuple):
    starts: int
    replicates: int
    """For each start and step."""
    steps: int
    """At each n of the ladder."""
    further_rounds: int
    """At an n that is reported, and at the small ones, where the distribution takes its shape."""


def effort_for(needs: Needs) -> Effort:
    if needs.ordered:
        return Effort(12, 32, 32, 0)
    return Effort(18, 48, 32, 1) if needs.reads_every_entry else Effort(30, 96, 40, 3)


class Task(NamedTuple):
    """One estimator on one class, at one n."""

    scorer: FiniteScorer
    cells: Cells
    condition: Condition
    learning_rate: AnyArray
    n: AnyArray


class Climbed(NamedTuple):
    """One row for each start."""

    weights: AnyArray
    risks: AnyArray
    """Over the last steps. It is minus infinity outside the condition."""
    fault: AnyArray
    averages: AnyArray


def _scorer_at(task: Task, weights: Array) -> FiniteScorer:
    scorer, cells = task.scorer, task.cells
    risks = (cells.scale * cells.excess_risks(weights)).astype(scorer.excess_risk.dtype)
    averaging = scorer.averaging and dataclasses.replace(
        scorer.averaging,
        weights=weights,
        best_losses=cells.least + cells.scale * cells.losses_of_best(weights),
    )
    return dataclasses.replace(
        scorer, excess_risk=risks.reshape(scorer.excess_risk.shape), averaging=averaging
    )


def _risk_and_gradient(
    function: Function, task: Task, weights: Array, drawn: Drawn, key: Array
) -> tuple[Array, Array, Array, Array]:
    """At one distribution: the mean excess risk, its gradient, any fault, and whether it averages."""
    scorer = task.scorer

    def estimate(drawn: Drawn, key: Array) -> PyTree:
        options = {"key": key, "learning_rate": task.learning_rate, "prior": scorer.prior}
        output = function(scorer.losses, scorer.sample(drawn), **options)
        return dataclasses.replace(output, info=None) if isinstance(output, Estimate) else output

    replicates = drawn, jax.random.split(key, len(drawn.counts))
    traced = jax.jit(estimate).trace(*jax.tree.map(lambda x: x[0], replicates))
    if could_hang(traced.jaxpr.jaxpr, 0):
        outputs = lax.map(lambda pair: estimate(*pair), replicates)
    else:
        outputs = jax.vmap(estimate)(*replicates)

    def mean_excess(weights: Array) -> tuple[Array, tuple[Array, Array]]:
        at = _scorer_at(task, weights)
        scores = jax.vmap(lambda output, drawn: at.score(output, at.sample(drawn)))(outputs, drawn)
        return scores.excess.mean(), (scores.excess, first_fault(scores.faults).max())

    (risk, (excess, fault)), direct = jax.value_and_grad(mean_excess, has_aux=True)(weights)
    through_samples = (excess - risk) @ drawn.counts.astype(float) / weights / (len(excess) - 1)
    averages = isinstance(outputs, Estimate) and outputs.combine == "average"
    return risk.astype(float), direct + through_samples, fault, jnp.asarray(averages)


@functools.lru_cache(maxsize=64)
def _climb(function: Function, replicates: int, rounds: int | None) -> HostProgram[Climbed]:
    """``rounds`` is n for an estimator that needs the order. Any other has one program for all n."""

    def measure(task: Task, weights: Array, key: Array) -> tuple[Array, Array, Array, Array]:
        draw_key, own_key = jax.random.split(key)
        outcomes, integer = weights.shape[1], f"int{8 * task.learning_rate.dtype.itemsize}"

        def one(given: tuple[Array, Array | None]) -> tuple[Array, Array, Array, Array]:
            (weights, counts), rows = given, None
            if rounds is not None:
                rows = draw_rows(draw_key, rounds, weights, replicates)
                counts = jax.vmap(functools.partial(jnp.bincount, length=outcomes))(rows)
            drawn = Drawn(cast(Array, counts).astype(integer), rows)
            return _risk_and_gradient(function, task, weights, drawn, own_key)

        counts = None if rounds else draw_counts(draw_key, task.n, weights, (1, replicates))
        most = _NUMBERS_AT_ONCE // (
            replicates * max(task.cells.losses.size, (rounds or 0) * outcomes)
        )
        at_once = max(
            k for k in range(1, len(weights) + 1) if len(weights) % k == 0 and k <= max(most, 1)
        )
        return lax.map(one, (weights, counts), batch_size=at_once)

    def climb(task: Task, weights: Array, seed: Array, steps: Array, pace: Array) -> Climbed:
        def step(
            index: Array, state: tuple[ascent.Climbers, Climbed]
        ) -> tuple[ascent.Climbers, Climbed]:
            climbers, so_far = state
            key = jax.random.fold_in(jax.random.key(seed), index)
            risks, gradients, fault, averages = measure(task, climbers.weights, key)
            # An average's excess can be near 0 or below it. Only the size of the step depends on this.
            gradients /= jnp.abs(risks[:, None]) + 1e-300
            share = jnp.where(index > 0, pace * (1 - index / steps), 0)
            climbers = ascent.step(task.condition, climbers, gradients, task.n, share)
            counts = jnp.where(pace > 0, 2 * index >= steps, True)
            total = so_far.risks + jnp.where(counts, risks, 0)
            return climbers, Climbed(
                climbers.weights, total, jnp.maximum(so_far.fault, fault), averages
            )

        zeros = jnp.zeros(len(weights))
        nothing = Climbed(weights, zeros, zeros.astype(np.int8), zeros > 0)
        first = ascent.start(weights)
        climbers, found = lax.fori_loop(0, steps, step, (first, nothing))
        is_sound = (climbers.breach < ascent.LARGEST_BREACH) & ~jnp.isnan(found.risks)
        return found._replace(risks=jnp.where(is_sound, found.risks, -np.inf))

    return host_jit(climb)


class Worst(NamedTuple):
    weights: np.ndarray
    averages: bool
    """Whether the estimator averages its predictions."""


class Search:
    """For one estimator on one ``WorstCase``. It keeps its starts at every n that it has passed."""

    def __init__(
        self,
        case: WorstCase,
        spec: EstimatorSpec,
        simulation: Simulation,
        loss_range: tuple[float, float],
    ) -> None:
        self.case, self.spec, self.simulation = case, spec, simulation
        population = case._population(1, simulation.seed, simulation.dtype)
        prior = population.prior(f"the prior of {spec.name!r}", spec.prior_on(case))
        # A scorer may pad a class for an estimator that only compares, and the search would not know.
        needs = spec.estimator._needs._replace(compares_only=False)
        self.scorer = cast(FiniteScorer, population.scorer(needs, prior, loss_range))
        self.dtype, self.cells = population.dtype, case._cells
        self.effort = effort_for(needs)
        self.passed: dict[int, Climbed] = {}

    def _run(self, weights: np.ndarray, n: int, stage: int, steps: int, pace: float) -> Climbed:
        spec, condition = self.spec, self.case._condition
        rate = spec.schedule.at(spec.name, n, self.case.eta) if spec.schedule else math.inf
        task = Task(
            self.scorer, self.cells, condition, np.asarray(rate, self.dtype), np.asarray(n, float)
        )
        seed = np.random.SeedSequence([self.simulation.seed, n, stage]).generate_state(1)[0]
        rounds = n if spec.estimator.ordered else None
        climb = _climb(spec.estimator.function, self.effort.replicates, rounds)
        with blaming(f"Estimator {spec.name!r}", ASK_FOR_ROWS), precision(True):
            return jax.device_get(climb(task, weights, seed, np.int64(steps), np.float64(pace)))

    def _survivors(self, found: Climbed) -> np.ndarray:
        return starts.survivors(self.cells, np.asarray(found.weights), np.asarray(found.risks))

    def _tried_further(self, found: Climbed, n: int) -> Climbed:
        for stage in range(3, 3 + self.effort.further_rounds):
            rng = np.random.default_rng([self.simulation.seed, n, stage])
            weights = starts.at_the_same_n(self._survivors(found), n, rng)
            found = self._run(weights, n, stage, self.effort.steps, 1)
        return found

    def _climbed(self, n: int) -> Climbed:
        if n in self.passed:
            return self.passed[n]
        rng = np.random.default_rng([self.simulation.seed, n])
        if earlier := ascent.ladder(n)[:-1]:
            best = self._survivors(self._climbed(earlier[-1]))
            weights = starts.at_a_larger_n(best, earlier[-1], n, self.case._condition, rng)
        else:
            weights = starts.newcomers(self.effort.starts, self.case._shape[0], n, rng)
        found = self._run(weights, n, 0, self.effort.steps, 1)
        self.passed[n] = self._tried_further(found, n) if n in _FORMATIVE_SIZES else found
        return self.passed[n]

    def worst_at(self, n: int) -> Worst:
        found = self._climbed(n)
        found = found if n in _FORMATIVE_SIZES else self._tried_further(found, n)
        polished = self._run(np.asarray(found.weights), n, 1, 3 * self.effort.steps, 0.5)
        ranked = self._run(np.asarray(polished.weights), n, 2, self.effort.steps, 0)
        # At a smaller n of the ladder, the estimator was never asked to work.
        if ranked.fault.any():
            raise Fault(int(ranked.fault[ranked.fault > 0].min())).error(self.spec.name, n)
        for weights in np.asarray(ranked.weights)[np.argsort(-ranked.risks)]:
            allowed = self.case._allowed_near(
                ascent.without_unseen(weights, n), self.simulation.dtype
            )
            if allowed is not None:
                return Worst(allowed, bool(ranked.averages[0]))
        return Worst(self.case._any_allowed, bool(ranked.averages[0]))
