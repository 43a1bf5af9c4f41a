"""A learning rate as a function of the sample size."""

import math
import numbers
import re
from collections.abc import Callable
from dataclasses import dataclass

from mixjax._errors import InputError

_NUMBER = r"\d*\.?\d+(?:e[-+]?\d+)?"
_RATE = re.compile(
    rf"(?:(?P<times>{_NUMBER})\*)?(?:eta_star|n\*\*(?P<power>-?{_NUMBER}))(?:/(?P<over>{_NUMBER}))?"
)


@dataclass(frozen=True)
class Schedule:
    """``of(n)`` is the rate or, for an oracle, its ratio to eta*."""

    label: str
    of: Callable[[int], float]
    oracle: bool = False

    @classmethod
    def parse(cls, name: str, given: object) -> "Schedule":
        """Read the ``learning_rate`` of the estimator ``name``."""
        if callable(given):
            return cls(getattr(getattr(given, "func", given), "__name__", "schedule"), given)
        if isinstance(given, numbers.Real) and cls.is_rate(given):
            return cls(f"{float(given):g}", lambda n: float(given))
        match = _RATE.fullmatch(given.replace(" ", "")) if isinstance(given, str) else None
        if not match or not float(match["times"] or 1) * float(match["over"] or 1):
            raise InputError(
                f"Estimator {name!r} has learning_rate={given!r}. Give a positive number, a schedule "
                "such as '2*n**-0.5', or a fraction of the critical eta such as 'eta_star/2'."
            )
        scale, power = float(match["times"] or 1) / float(match["over"] or 1), match["power"]
        return cls(match[0], lambda n: scale * n ** float(power or 0), oracle=power is None)

    @staticmethod
    def is_rate(given: object) -> bool:
        """Whether it is a positive number, or a formula that ``parse`` reads."""
        if isinstance(given, str):
            return bool(_RATE.fullmatch(given.replace(" ", "")))
        return isinstance(given, numbers.Real) and not isinstance(given, bool) and float(given) > 0

    def at(self, name: str, n: int, eta_star: float | None) -> float:
        """The rate of the estimator ``name`` on one member."""
        value = float(self.of(n))
        if self.oracle:
            if eta_star is None or not 0 < eta_star < math.inf:
                raise InputError(
                    f"Estimator {name!r} has learning_rate={self.label}, but eta* is "
                    f"{'unknown' if eta_star is None else f'{eta_star:g}'} for a member at n={n}. "
                    "Give it a number or a schedule in n."
                )
            value *= eta_star
        if not value > 0:
            raise InputError(f"Estimator {name!r} has the rate {value} at n={n}; it must be > 0.")
        return value
