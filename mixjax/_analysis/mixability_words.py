"""What a table's report says of eta*, the rate, the margin and the gap."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from mixjax._analysis.measure import DENSITY_KINDS, eta_star
from mixjax._analysis.words import Answer, confidence
from mixjax._runs.document import show

if TYPE_CHECKING:
    from mixjax._analysis.result import Analysis

_UNBOUNDED = (*DENSITY_KINDS, "logistic", "hinge", "exponential")
_MEANING = (
    "A learning rate, or 1 / temperature, weights each predictor by exp(-rate x its total loss). It "
    "learns fast below eta*: the highest rate at which no rival's wins outweigh its losses against the "
    "best. Columns must be models or a designed grid. For a likelihood's power, use mixjax temper."
)


def _critical(result: Analysis) -> str:
    is_sample = result.reading.examples is not None
    value = f"eta* {eta_star(result, 6 if is_sample else 12)}".replace("≈", "is about")
    opening = f"On these rows (a plug-in value), {value}" if is_sample else value
    if result.status == "TIE":
        return f"{opening}: {result.binding} ties {result.best} with different losses."
    if result.status == "UNBOUNDED" and result.eta_is_noise:
        return (
            f"{opening}, but that is noise: no rival beats {result.best} on any of these rows, and one "
            "new row could change that."
        )
    if result.status == "UNBOUNDED":
        return f"{opening}: no rival beats {result.best} on any row."
    if result.eta_is_noise:
        return f"{opening}, but that is noise: {result.binding} may be as good as {result.best}."
    return f"{opening}, set by {result.binding}."


def _certificate(result: Analysis) -> str:
    bound = result.eta_lower_bound
    is_dependent = result.serial or result.reading.clusters or result.test_share or result.doubt
    if is_dependent or (result.ignores_autocorrelation and bound is None):
        return "No rate is certified: that bound needs independent rows."
    if bound is None and result.reading.kind in _UNBOUNDED:
        return "No rate can be certified, because this loss has no upper limit."
    if bound is None:
        return "If the cells have known limits, loss_range=[LOW,HIGH] gives a certified rate."
    if bound == 0:
        return (
            f"A positive rate is not certified at {confidence(result)} confidence. That bound is "
            "conservative: it only says that these rows are too few to show one."
        )
    return f"With {confidence(result)} confidence, every rate below {show(bound, 3)} is safe."


def _rate(result: Analysis) -> list[str]:
    if result.reading.examples is None:
        half = f"A learning rate of {show(result.eta_star / 2, 3)}, which is half of eta*, learns fast."
        return [half] if 0 < result.eta_star < math.inf else []
    if result.rate is None or result.rate.value == math.inf:
        return [_certificate(result)]
    afforded = (
        f"A sample of this size can afford eta_n = {show(result.rate.value, 2)}. That allows a slack of "
        "ln(predictors) / n, so it lies above eta*, and falls to it as the sample grows. result.json has "
        "the weights at half of it. They are not for deployment: on real data, a model drawn by them "
        "did worse than the leader."
    )
    if result.rate.examples:
        afforded += f" These rows depend on each other, and count as {result.rate.examples:,.0f}."
    elif result.serial or result.reading.clusters:  # a result of an earlier release
        afforded += " They count every row as independent, so they are too decisive here."
    return [afforded, _certificate(result)]


def _margin_and_gap(result: Analysis) -> list[str]:
    margin, gap = result.margin, result.gap
    c0 = show(margin.c0, 1 if result.eta_is_noise else 6)
    tightest = f", set by {margin.binding}" if margin.binding is not None else ""
    mix = f"no mixture beats {result.best} in mix loss"
    if gap.value > 0:
        mix = f"the best mixture lowers the mix loss by {show(gap.value, 6)} per row"
    lines = [
        f"The margin constant at kappa={margin.kappa:g} is c0 = {c0}"
        f"{tightest}. The larger it is, the easier the best predictor is to find.",
        f"The convexity gap: at eta = {gap.eta:g}, on these rows, {mix}. The mix loss is -ln(sum of weight "
        "x exp(-eta x loss)) / eta. It is a real prediction's loss only for log loss at eta = 1; "
        "otherwise it depends on the units, and does not say whether averaging helps.",
    ]
    if gap.status != "CONVERGED":
        lines.append(f"The search stopped early: the gap may be larger by {show(gap.error_bound)}.")
    return lines


def mixability(result: Analysis) -> Answer:
    """One line, and the rest for the page."""
    line = _critical(result)
    if result.eta_lower_bound:
        line += f" {_certificate(result)}"
    details = [_MEANING, *(text for text in _rate(result) if text not in line)]
    if (
        result.status == "UNBOUNDED"
        and result.reading.examples is not None
        and not result.eta_is_noise
    ):
        details.append("A rare loss that the sample missed would make eta* finite.")
    return Answer([line], details + _margin_and_gap(result))
