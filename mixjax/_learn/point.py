"""One point of a rate curve: every member of a family at one n, and then the worst one again."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from mixjax._core.call import enter, precision
from mixjax._core.critical import critical_eta
from mixjax._core.grid import Grid
from mixjax._core.margin import margin
from mixjax._learn.bounds import excess_bound
from mixjax._learn.problem import Known, Problem
from mixjax._learn.simulate import Contestant, simulate
from mixjax._learn.specs import Estimator

Row = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Effort:
    """How a point is simulated."""

    replicates: int
    seed: int
    dtype: np.dtype | None = None
    """Overrides the precision that the problems come in."""
    mesh: Mesh | None = None


def in_precision(losses: Any, dtype: np.dtype | None) -> Any:
    """A table or ``Grid`` on the host, in ``dtype`` or else in the precision that it has."""
    if isinstance(losses, Grid):

        def convert(x: Any) -> Any:
            x = np.asarray(x)
            return x.astype(dtype) if dtype is not None and x.dtype.kind == "f" else x

        return jax.tree.map(convert, losses)
    table = np.asarray(losses)
    return table.astype(dtype or (np.float32 if table.dtype == np.float32 else float), copy=False)


_extremes = jax.jit(lambda source: source.map_blocks(lambda block: (block.min(0), block.max(0))))


def _extent(losses: Any) -> tuple[float, float]:
    if not isinstance(losses, Grid):
        return float(losses.min()), float(losses.max())
    with enter(losses) as call:
        low, high = jax.device_get(_extremes(call.source))
    return float(low.min()), float(high.max())


class Member:
    """A problem with its exact quantities."""

    def __init__(self, problem: Problem, index: int, n: int, effort: Effort) -> None:
        self.problem, self.index, self.n, self.effort = problem, index, n, effort
        self.losses = in_precision(problem.losses, effort.dtype)
        with enter(self.losses) as call:
            rows, self.size = call.source.shape
        weights = np.ones(rows) if problem.weights is None else problem.weights
        self.weights = weights / weights.sum()
        self.critical = critical_eta(self.losses, weights=self.weights)
        self.excess_risk = np.asarray(margin(self.losses, weights=self.weights).excess_risk)

    def contestant(self, estimator: Estimator) -> Contestant:
        rate = estimator.learning_rate(self.n, float(self.critical.eta))
        prior = estimator.prior_on(self.problem, self.size)
        return Contestant(estimator.name, estimator.function, rate, prior)

    def measure(
        self, estimators: Sequence[Estimator], loss_range: tuple[float, float], stage: int
    ) -> list[Row]:
        """One row per estimator. Each ``stage`` has its own draws."""
        contestants = [self.contestant(estimator) for estimator in estimators]
        with precision(self.excess_risk.dtype == np.float64):
            scores = simulate(
                self.losses,
                self.weights,
                self.excess_risk,
                contestants,
                loss_range=self.problem.loss_range or loss_range,
                n=self.n,
                replicates=self.effort.replicates,
                seed=(self.effort.seed, self.n, len(self.weights), self.index, stage),
                mesh=self.effort.mesh,
            )
        return [self._row(*parts) for parts in zip(estimators, contestants, scores, strict=True)]

    def _row(self, estimator: Estimator, contestant: Contestant, scores: np.ndarray) -> Row:
        exact = self.problem.exact if isinstance(self.problem, Known) else None
        rate, kind = contestant.learning_rate, estimator.kind
        low, median, high = np.quantile(scores, [0.05, 0.5, 0.95], method="inverted_cdf").tolist()
        spread = scores.std(ddof=1) if np.isfinite(scores).all() else math.inf
        return {
            "estimator": estimator.name,
            "n": self.n,
            "member": self.index,
            "log_size": math.log(self.size),
            "eta_star": float(self.critical.eta),
            "learning_rate": rate if estimator.rate or kind == "erm" else None,
            "excess": float(scores.mean()),
            "stderr": float(spread / math.sqrt(len(scores))),
            "exact": exact(kind, rate, contestant.prior, self.n) if exact and kind else None,
            "q05": low,
            "q50": median,
            "q95": high,
        }

    def bound(self, estimator: Estimator) -> float | None:
        _, _, rate, prior = self.contestant(estimator)
        facts = (self.losses, self.weights, self.excess_risk, self.critical)
        return excess_bound(estimator.kind, *facts, learning_rate=rate, prior=prior, n=self.n)


def measure_point(
    problems: Sequence[Problem],
    n: int,
    estimators: Sequence[Estimator],
    effort: Effort,
    advance: Callable[[], Any],
) -> dict[str, list[Row]]:
    """The rows of ``members.csv`` and ``rates.csv`` for one n. Calls ``advance`` once per member."""
    members = [Member(problem, index, n, effort) for index, problem in enumerate(problems)]
    extents = [m.problem.loss_range or _extent(m.losses) for m in members]
    loss_range = (min(low for low, _ in extents), max(high for _, high in extents))
    surveyed = []
    for member in members:
        surveyed.append(member.measure(estimators, loss_range, stage=0))
        advance()
    worst = []
    for estimator, rows in zip(estimators, zip(*surveyed, strict=True), strict=True):
        row = max(rows, key=lambda row: row["excess"])
        member = members[row["member"]]
        if len(members) > 1:  # the largest of several noisy means is biased upwards
            (row,) = member.measure([estimator], loss_range, stage=1)
        kept = {key: value for key, value in row.items() if not key.startswith("q")}
        worst.append({**kept, "bound": member.bound(estimator)})
    return {"rates": worst, "members": [row for rows in surveyed for row in rows]}
