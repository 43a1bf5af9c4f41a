"""What a user means by an estimator: its function, learning rate and prior."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mixjax._core import checks
from mixjax._learn.estimators import BUILT_IN
from mixjax._learn.problem import Problem

_NUMBER = r"\d*\.?\d+(?:e[-+]?\d+)?"
_RATE = re.compile(
    rf"(?:(?P<times>{_NUMBER})\*)?(?:eta_star|n\*\*(?P<power>-?{_NUMBER}))(?:/(?P<over>{_NUMBER}))?"
)
_TEMPERED = ("gibbs", "two_part")


@dataclass(frozen=True)
class Rate:
    """A learning rate as a function of n, and of eta* if it is an oracle."""

    label: str
    schedule: Callable[[int], float]
    oracle: bool = False

    @classmethod
    def parse(cls, name: str, given: Any) -> "Rate":
        if callable(given):
            return cls(getattr(given, "__name__", "schedule"), given)
        if isinstance(given, int | float | np.number) and not isinstance(given, bool) and given > 0:
            return cls(f"{given:g}", lambda n: float(given))
        match = _RATE.fullmatch(given.replace(" ", "")) if isinstance(given, str) else None
        if not match or not float(match["times"] or 1) * float(match["over"] or 1):
            raise ValueError(
                f"Estimator {name!r} has learning_rate={given!r}. Give a positive number, a schedule "
                "such as '2*n**-0.5', or a fraction of the critical eta such as 'eta_star/2'."
            )
        scale, power = float(match["times"] or 1) / float(match["over"] or 1), match["power"]
        return cls(match[0], lambda n: scale * n ** float(power or 0), oracle=power is None)


@dataclass(frozen=True)
class Estimator:
    """One named estimator at one learning rate."""

    name: str
    group: str
    """The name shared by all rates of a list."""
    function: Callable[..., Any]
    rate: Rate | None
    """None for a built-in estimator that has no use for one."""
    prior: Any

    @property
    def kind(self) -> str | None:
        """The built-in estimator that this is, if any."""
        return _kind(self.function)

    def learning_rate(self, n: int, eta_star: float) -> float:
        """The rate on one member. It is infinite where none is used."""
        if self.rate is None:
            return math.inf
        if self.rate.oracle and not 0 < eta_star < math.inf:
            raise ValueError(
                f"Estimator {self.name!r} has learning_rate={self.rate.label}, but eta* is "
                f"{eta_star:g} for a member at n={n}. Give it a number or a schedule in n."
            )
        value = float(self.rate.schedule(n)) * (eta_star if self.rate.oracle else 1)
        if not value > 0:
            raise ValueError(
                f"Estimator {self.name!r} has the rate {value} at n={n}; it must be > 0."
            )
        return value

    def prior_on(self, problem: Problem, size: int) -> np.ndarray:
        """The normalised prior over one member's predictors."""
        if self.prior is None:
            return np.full(size, 1 / size)
        name = f"the prior of {self.name!r}"
        given = self.prior(problem) if callable(self.prior) else self.prior
        masses = np.asarray(checks.real_array(name, given), float)
        checks.require_length(name, masses, size, "predictor")
        checks.require_masses(name, masses)
        return masses / masses.sum()

    def describe(self) -> dict[str, Any]:
        """What a report says about it."""
        return {
            "name": self.name,
            "group": self.group,
            "kind": self.kind,
            "learning_rate": self.rate and self.rate.label,
            "oracle": bool(self.rate and self.rate.oracle),
            "uniform_prior": self.prior is None,
        }


def _kind(function: Any) -> str | None:
    return next((name for name, built_in in BUILT_IN.items() if built_in is function), None)


def _expand(name: str, given: Any) -> list[Estimator]:
    options = dict(given) if isinstance(given, Mapping) else {"_target_": given}
    target = options.pop("_target_", name)
    function = BUILT_IN.get(target) if isinstance(target, str) else target
    if not callable(function):
        raise ValueError(
            f"Unknown estimator {target!r}. Give a function, or one of {list(BUILT_IN)}."
        )
    rates, prior = options.pop("learning_rate", None), options.pop("prior", None)
    if options:
        raise ValueError(
            f"Estimator {name!r} has the unknown key {next(iter(options))!r}. "
            "Its keys are _target_, learning_rate and prior."
        )
    prior = None if isinstance(prior, str) and prior == "uniform" else prior
    kind = _kind(function)
    if kind and kind not in _TEMPERED:
        if rates is not None and rates != math.inf:
            raise ValueError(f"Estimator {name!r} uses no learning_rate. Remove it, or use gibbs.")
        return [Estimator(name, name, function, None, prior)]
    if isinstance(rates, list | tuple):
        parsed = [Rate.parse(name, rate) for rate in rates]
        return [Estimator(f"{name}[{r.label}]", name, function, r, prior) for r in parsed]
    rate = Rate.parse(name, ("eta_star/2" if kind else 1.0) if rates is None else rates)
    return [Estimator(name, name, function, rate, prior)]


def parse_estimators(estimators: Any) -> list[Estimator]:
    """Read ``measure_rates``'s argument: a list of names or functions, or a mapping by name."""
    if isinstance(estimators, Mapping):
        named = list(estimators.items())
    else:
        listed = [estimators] if isinstance(estimators, str) or callable(estimators) else estimators
        named = [
            (e if isinstance(e, str) else getattr(e, "__name__", "estimator"), e) for e in listed
        ]
    parsed = [estimator for name, given in named for estimator in _expand(str(name), given)]
    names = [estimator.name for estimator in parsed]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"estimators is {names}. Give at least one, each under its own name.")
    return parsed
