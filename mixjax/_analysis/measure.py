"""A table's results in its own terms: accuracy as accuracy, and a score as a score."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from mixjax._runs.document import show

if TYPE_CHECKING:
    from mixjax._analysis.result import Analysis, Predictor, Reading

DENSITY_KINDS = ("log_likelihood", "likelihood", "log")
"""The kinds of table whose losses are negative log-likelihoods."""


class Measure(NamedTuple):
    """It is ``offset + sign * mean loss``."""

    name: str
    sign: int = 1
    offset: float = 0
    is_share: bool = False

    @property
    def best(self) -> str:
        return f"{'lowest' if self.sign > 0 else 'highest'} {self.name}"

    def level(self, risk: float) -> str:
        value = self.offset + self.sign * risk + 0.0
        return f"{100 * value:.4g}%" if self.is_share else show(value)

    def distance(self, value: float | None, unit: bool = True) -> str:
        """A difference in mean loss. Shares differ by percentage points."""
        if value is None or not self.is_share:
            return show(value, 3)
        return f"{100 * value:.3g} points" if unit else f"{100 * value:.3g}"


def measure_of(reading: Reading) -> Measure:
    if reading.is_accuracy:
        return Measure("accuracy", -1, 1 if reading.kind == "zero_one" else 0, is_share=True)
    if reading.kind in ("log_likelihood", "likelihood"):
        return Measure("mean log-likelihood", -1)
    if reading.kind == "score":
        return Measure("mean score", -1)
    return Measure(
        "mean loss" if reading.kind in ("loss", "custom") else f"mean {reading.kind} loss"
    )


def ranked(result: Analysis) -> list[Predictor]:
    """The predictors from best to worst."""
    return sorted(result.predictors, key=lambda p: (p.difference, p.name != result.best))


def least_distance(predictor: Predictor) -> float:
    """From the true best: the larger of the joint bound and the predictor's own."""
    return max(predictor.low or 0, predictor.at_least or 0)


def examples_needed(predictor: Predictor) -> str:
    """Rounded to two digits; empty where no sample size would separate it from the best."""
    if predictor.examples_needed in (None, math.inf):
        return ""
    return f"{float(show(predictor.examples_needed, 2)):,.0f}"


def eta_star(result: Analysis, digits: int) -> str:
    """To follow the symbol. Noise gets one digit."""
    if result.eta_is_noise and 0 < result.eta_star < math.inf:
        return f"≈ {show(result.eta_star, 1)}"
    return f"= {show(result.eta_star, digits)}"
