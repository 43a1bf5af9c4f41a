"""A quantity that one sample gives. Its mean over the replicates is stored, joined, drawn and logged."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, get_args

from mixjax._engine.types import AnyArray
from mixjax._problems.fit import Fit, Truth
from mixjax._problems.terms import Form

Function: TypeAlias = Callable[[Fit, Truth], AnyArray | None]


@dataclass(frozen=True, eq=False)
class Metric:
    """The defaults are those that are safe for a user's function."""

    function: Function
    label: str
    """For an axis."""
    forms: tuple[Form, ...] = get_args(Form)
    is_built_in: bool = False
    """Such a one reads only single numbers, so that a wide class need not keep its weights."""

    def __post_init__(self) -> None:
        name = getattr(self.function, "__name__", "metric")
        vars(self).update(__name__=name, __doc__=self.function.__doc__)

    def __call__(self, fit: Fit, truth: Truth) -> AnyArray | None:
        return self.function(fit, truth)


def built_in(label: str, *, finite_only: bool = False) -> Callable[[Function], Metric]:
    forms: tuple[Form, ...] = (
        ("matrix", "predictions", "product") if finite_only else get_args(Form)
    )
    return lambda function: Metric(function, label, forms, is_built_in=True)
