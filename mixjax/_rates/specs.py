"""Reading which estimators a user wants, each with its learning rate, prior and keywords."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias, cast

from mixjax._core.types import Numbers
from mixjax._errors import InputError
from mixjax._problems.base import AnyProblem
from mixjax._rates.targets import PRIORS, Resolver, as_number, with_keywords
from mixjax._records.rates import EstimatorRow
from mixjax.estimators._built_in import BUILT_IN
from mixjax.estimators._estimator import Estimator, Function, adapt, declaration, name_of
from mixjax.estimators._schedule import Schedule

Choice: TypeAlias = str | Function
Choices: TypeAlias = Choice | Iterable[Choice] | Mapping[str, Choice | Mapping[str, object]]
Prior: TypeAlias = Numbers | Callable[[AnyProblem], Numbers] | None

_SUPPLIED = ("key", "learning_rate", "prior")


@dataclass(frozen=True)
class EstimatorSpec:
    """One named estimator at one learning rate."""

    name: str
    group: str
    """The name shared by all rates of a list."""
    estimator: Estimator
    schedule: Schedule | None
    """None for an estimator that has no use for one."""
    prior: Prior
    rate_is_assumed: bool = False
    """Whether neither the user nor the estimator chose the rate."""

    def describe(self) -> EstimatorRow:
        return {
            "name": self.name,
            "group": self.group,
            "kind": self.estimator._rule,
            "learning_rate": self.schedule.label if self.schedule else None,
            "oracle": bool(self.schedule and self.schedule.oracle),
            "uniform_prior": self.prior is None,
        }


def _prior(where: str, given: object, resolver: Resolver) -> Prior:
    if isinstance(given, Mapping):
        return resolver.bind(where, given, PRIORS, "problem")
    if given is None or (isinstance(given, str) and given == "uniform"):
        return None
    return given if callable(given) else cast(Numbers, given)  # each problem checks the masses


def parse_estimator(name: str, given: object, resolver: Resolver) -> list[EstimatorSpec]:
    """One spec for each of an estimator's learning rates."""
    where = f"estimator.{name}"
    node = dict(given) if isinstance(given, Mapping) else {"_target_": given}
    function = resolver.find(where, node.get("_target_", name), BUILT_IN)
    preset = getattr(function, "keywords", {})  # the loop would override a partial's own
    rates = as_number(node.pop("learning_rate", preset.get("learning_rate")))
    prior = _prior(f"{where}.prior", node.pop("prior", preset.get("prior")), resolver)
    estimator = adapt(function)
    bound = with_keywords(where, estimator.function, node, ["losses", "sample"], _SUPPLIED)
    estimator = dataclasses.replace(estimator, function=bound)

    def schedule(rate: object) -> Schedule:
        if isinstance(rate, Mapping):
            rate = resolver.bind(f"{where}.learning_rate", rate, {}, "n")
        return Schedule.parse(name, as_number(rate))

    if estimator.learning_rate is None:
        if rates is not None and rates != math.inf:
            raise InputError(f"Estimator {name!r} uses no learning_rate. Remove it, or use gibbs.")
        return [EstimatorSpec(name, name, estimator, None, prior)]
    if isinstance(rates, list | tuple):
        schedules = [schedule(rate) for rate in rates]
        return [EstimatorSpec(f"{name}[{s.label}]", name, estimator, s, prior) for s in schedules]
    assumed = rates is None and declaration(function) is None
    chosen = schedule(estimator.learning_rate if rates is None else rates)
    return [EstimatorSpec(name, name, estimator, chosen, prior, assumed)]


def parse_estimators(choices: Choices, resolver: Resolver) -> list[EstimatorSpec]:
    """Read ``measure_rates``'s argument: a list of names or functions, or a mapping by name."""
    if isinstance(choices, Mapping):
        named = list(choices.items())
    else:
        listed = (
            choices if isinstance(choices, Iterable) and not isinstance(choices, str) else [choices]
        )
        named = [
            (choice if isinstance(choice, str) else name_of(choice), choice) for choice in listed
        ]
    specs = [spec for name, given in named for spec in parse_estimator(str(name), given, resolver)]
    names = [spec.name for spec in specs]
    if not names or len(set(names)) < len(names):
        raise InputError(f"estimators is {names}. Give at least one, each under its own name.")
    return specs
