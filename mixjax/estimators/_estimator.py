"""An estimator: its function, what it needs, and what is known of it."""

import functools
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import TypeAlias

from mixjax._core.display import Readable
from mixjax._core.types import PyTree
from mixjax._problems.base import Needs, Sample

Function: TypeAlias = Callable[..., PyTree]
"""``(losses, sample, *, key, learning_rate, prior)``, and any keywords of its own."""


@dataclass(frozen=True, eq=False, repr=False)
class Estimator(Readable):
    """A function ``(losses, sample, *, key, learning_rate, prior)`` that declares its needs.

    A plain function counts as ``Estimator(function)``. One made from an ``Estimator`` with
    ``functools.partial`` or ``functools.wraps`` keeps that one's declarations.

    Args:
        function: JAX-traceable, for one replicate.
        learning_rate: its default, in any form that ``measure_rates`` takes; None if it uses none.
        ordered: whether it needs ``sample.rows``.
    """

    function: Function
    _: KW_ONLY
    learning_rate: float | str | Callable[[int], float] | None = 1.0
    ordered: bool = False
    _rule: str | None = field(default=None, repr=False)
    """The name under which bounds and exact risks are known. Only a built-in estimator has one."""

    def __post_init__(self) -> None:
        vars(self).update(__name__=name_of(self.function), __doc__=self.function.__doc__)

    def __call__(self, losses: PyTree, sample: Sample, **options: PyTree) -> PyTree:
        return self.function(losses, sample, **options)

    @property
    def _needs(self) -> Needs:
        return Needs(self.ordered, ignores_offsets=self._rule is not None)


def name_of(function: object) -> str:
    return getattr(function, "__name__", "estimator")


def built_in(
    *, learning_rate: str | None, ordered: bool = False
) -> Callable[[Function], Estimator]:
    return lambda f: Estimator(f, learning_rate=learning_rate, ordered=ordered, _rule=f.__name__)


def declaration(function: Function) -> Estimator | None:
    """The ``Estimator`` that ``function`` is, or visibly wraps."""
    if isinstance(function, Estimator):
        return function
    if isinstance(function, functools.partial):
        return declaration(function.func)
    return declaration(function.__wrapped__) if hasattr(function, "__wrapped__") else None


def adapt(function: Function) -> Estimator:
    """Any function as an ``Estimator``. A wrapper may change the output, so it gets no bound."""
    if isinstance(function, Estimator):
        return function
    declared = declaration(function) or Estimator(function)
    asking = (declared, function, getattr(function, "func", None))
    ordered = any(getattr(f, "ordered", False) for f in asking)
    return Estimator(function, learning_rate=declared.learning_rate, ordered=ordered)
