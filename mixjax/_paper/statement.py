"""What a statement is, and the random problems that most are checked on."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

import mixjax
from mixjax._engine.types import Numbers
from mixjax._paper.result import Check, CheckedStatement, Curve, Dataset

ROUNDING = 1e-9
OUTCOMES, PREDICTORS = 8, 12
COIN = np.array([[0.0, 1.0], [1.0, 0.0]])

_RELATIONS = {"≤": operator.le, "≥": operator.ge, "<": operator.lt, ">": operator.gt}


def check(what: str, value: Numbers, relation: str, limit: float) -> Check:
    """Passes if ``value relation limit``. NaN passes nothing."""
    number = np.asarray(value, float).item()
    passed = _RELATIONS[relation](number, limit)
    return Check(what, None if math.isnan(number) else number, relation, limit, passed)


def curve(
    x: Numbers, y: Numbers, name: str = "", low: Numbers | None = None, high: Numbers | None = None
) -> Curve:
    return Curve(name, *(np.asarray(v, float).tolist() for v in (x, y, low, high) if v is not None))


@dataclass
class Evidence:
    computation: str
    checks: list[Check]
    caption: str
    data: list[Dataset]
    table: list[list[str]] = field(default_factory=list)


class Case(NamedTuple):
    """A random problem with losses in [0, 1]. ``z`` is computed without any kernel."""

    losses: np.ndarray
    weights: np.ndarray
    z: np.ndarray
    critical: "mixjax.CriticalEta"

    @property
    def eta(self) -> float:
        return float(self.critical.eta)

    @property
    def rivals(self) -> np.ndarray:
        return np.any(self.z != 0, axis=0)

    def psi(self, eta: Numbers) -> np.ndarray:
        return np.asarray(mixjax.psi(self.losses, eta, weights=self.weights))

    def margin(self, kappa: float = 1.0) -> "mixjax.Margin":
        return mixjax.margin(self.losses, weights=self.weights, kappa=kappa)


@dataclass
class Workload:
    """The size and seed of a run."""

    full: bool
    seed: int
    cube_rates: dict[float, "mixjax.Rates"] = field(default_factory=dict)
    """The hypercube's rates by kappa, which two statements use."""

    @property
    def count(self) -> int:
        return 500 if self.full else 20

    def generators(self) -> Iterator[np.random.Generator]:
        return (np.random.default_rng([self.seed, index]) for index in range(self.count))

    def cases(self) -> Iterator[Case]:
        for rng in self.generators():
            losses, weights = (
                rng.random((OUTCOMES, PREDICTORS)),
                rng.dirichlet(np.full(OUTCOMES, 3)),
            )
            z = losses - losses[:, [np.argmin(weights @ losses)]]
            yield Case(losses, weights, z, mixjax.critical_eta(losses, weights=weights))


class Statement(NamedTuple):
    name: str
    claim: str
    gather: Callable[[Workload], Evidence]

    def verify(self, workload: Workload) -> CheckedStatement:
        """A computation that breaks down is a failure, not the end of the run."""
        try:
            evidence = self.gather(workload)
        except (mixjax.InputError, ArithmeticError) as error:
            evidence = Evidence(f"It broke down: {error}", [], "", [])
        passed = bool(evidence.checks) and all(check.passed for check in evidence.checks)
        return CheckedStatement(self.name, self.claim, passed, **vars(evidence))


def statement(name: str, claim: str) -> Callable[[Callable[[Workload], Evidence]], Statement]:
    return lambda gather: Statement(name, claim, gather)


def phi(values: Numbers) -> np.ndarray:
    """``(e**x - x - 1) / x**2``, by its series near 0."""
    x = np.asarray(values)
    small = np.abs(x) < 1e-4
    safe = np.where(small, 1, x)
    return np.where(small, 1 / 2 + x / 6 + x**2 / 24, (np.expm1(safe) - safe) / safe**2)
