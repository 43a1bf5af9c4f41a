"""What a statement is, and the random problems that most are checked on."""

import dataclasses
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

import mixjax
from mixjax._report.document import Panel

ROUNDING = 1e-9
OUTCOMES, PREDICTORS = 8, 12
COIN = np.array([[0.0, 1.0], [1.0, 0.0]])

_RELATIONS = {"≤": operator.le, "≥": operator.ge, "<": operator.lt, ">": operator.gt}


class Check(NamedTuple):
    """Passes if ``value relation limit``. NaN passes nothing."""

    what: str
    value: Any
    relation: str
    limit: float


@dataclass
class Evidence:
    computation: str
    checks: list[Check]
    caption: str
    panels: list[Panel]
    table: list[list[str]] = field(default_factory=list)


class Case(NamedTuple):
    """A random problem with losses in [0, 1]. ``z`` is computed without any kernel."""

    losses: np.ndarray
    weights: np.ndarray
    z: np.ndarray
    critical: Any

    @property
    def rivals(self) -> np.ndarray:
        return np.any(self.z != 0, axis=0)

    def psi(self, eta: Any) -> np.ndarray:
        return np.asarray(mixjax.psi(self.losses, eta, weights=self.weights))

    def margin(self, kappa: float = 1.0) -> Any:
        return mixjax.margin(self.losses, weights=self.weights, kappa=kappa)


@dataclass
class Bench:
    """The size and seed of a run, and what its statements share."""

    full: bool
    seed: int
    shared: dict[str, Any] = field(default_factory=dict)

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
    gather: Callable[[Bench], Evidence]

    def verify(self, bench: Bench) -> dict[str, Any]:
        """The stored form. A computation that breaks down is a failure, not the end of the run."""
        try:
            evidence = self.gather(bench)
        except (ValueError, ArithmeticError, IndexError) as error:
            evidence = Evidence(f"It broke down: {error}", [], "", [])
        checks = [
            {
                **c._asdict(),
                "value": float(c.value),
                "passed": bool(_RELATIONS[c.relation](c.value, c.limit)),
            }
            for c in evidence.checks
        ]
        passed = bool(checks) and all(check["passed"] for check in checks)
        stored = {**dataclasses.asdict(evidence), "checks": checks}
        return {"name": self.name, "claim": self.claim, "passed": passed, **stored}


def statement(name: str, claim: str) -> Callable[[Callable[[Bench], Evidence]], Statement]:
    return lambda gather: Statement(name, claim, gather)


def phi(x: Any) -> Any:
    """``(e**x - x - 1) / x**2``, by its series near 0."""
    small = np.abs(x) < 1e-4
    safe = np.where(small, 1, x)
    return np.where(small, 1 / 2 + x / 6 + x**2 / 24, (np.expm1(safe) - safe) / safe**2)
