"""What a slope's 95% interval allows us to say. A verdict needs the whole interval on one side."""

import math
from collections.abc import Sequence
from typing import Literal, TypeVar

from mixjax._rates.rows import Agreement, Fit, Pace, SlopeRow, Verdict, VersusGuarantee

TOLERANCE = 0.05
_MOST_REPLICATES = 1000
"""As a factor."""

Word = TypeVar("Word", bound=str)

_PACES: Sequence[Pace] = ("faster", "fast", "slow", "none")
_AGREEMENTS: Sequence[Agreement] = ("disagrees", "agrees", "disagrees")
_EXPLANATIONS: dict[tuple[Pace | None, str | None], Literal["mixability", "falling_eta"]] = {
    ("fast", "steady"): "mixability",
    ("slow", "falling"): "falling_eta",
}


def _around(slope: float) -> list[float]:
    return [slope - TOLERANCE, slope + TOLERANCE]


def _crossed(fit: Fit, borders: Sequence[float]) -> list[float]:
    return [border for border in borders if fit["low"] < border < fit["high"]]


def _zone(
    fit: Fit, borders: Sequence[float], words: Sequence[Word]
) -> Word | Literal["inconclusive"]:
    """``words`` name the zones below, between and above the borders."""
    if _crossed(fit, borders):
        return "inconclusive"
    return words[sum(fit["slope"] > border for border in borders)]


def _pace_borders(fit: Fit) -> list[float]:
    """For a class that grows, everything from 1/n to ln|F|/n is the fast rate."""
    if (of_1_over_n := fit["slope_of_1_over_n"]) is None:
        return []
    return [min(of_1_over_n, -1) - TOLERANCE, -1 + TOLERANCE, -TOLERANCE]


def pace_of(fit: Fit) -> Pace | None:
    return _zone(fit, borders, _PACES) if (borders := _pace_borders(fit)) else None


def _versus_guarantee(fit: Fit, predicted: float) -> VersusGuarantee | None:
    """An upper bound guarantees no slope, so only the curve's level can fall short of it."""
    if fit["above_ceiling"] == "no":
        return "beats" if fit["high"] < predicted - TOLERANCE else "meets"
    if fit["above_ceiling"] is None:
        return None
    return "falls_short" if fit["above_ceiling"] == "yes" else "inconclusive"


def judge(fit: Fit) -> SlopeRow:
    verdict = Verdict(
        pace=None,
        agreement=None,
        versus_guarantee=None,
        explanation=None,
        settled_by=None,
        more_replicates=None,
    )
    if fit["doubt"]:
        return {**fit, **verdict}
    if fit["bends"]:
        verdict["settled_by"] = "larger_n"
        verdict["versus_guarantee"] = "falls_short" if fit["above_ceiling"] == "yes" else None
        return {**fit, **verdict}
    verdict["pace"], borders, references = pace_of(fit), _pace_borders(fit), []
    if (theory := fit["theory"]) is not None:
        verdict["agreement"] = _zone(fit, _around(theory), _AGREEMENTS)
        borders += _around(theory)
        references.append(theory)
    if (predicted := fit["predicted"]) is not None:
        verdict["versus_guarantee"] = _versus_guarantee(fit, predicted)
        if verdict["versus_guarantee"] == "meets" and abs(fit["slope"] - predicted) <= TOLERANCE:
            verdict["explanation"] = _EXPLANATIONS.get((verdict["pace"], fit["eta_trend"]))
    if crossed := _crossed(fit, borders):
        if _needs_larger_n(fit, references):
            verdict["settled_by"] = "larger_n"
        else:
            verdict["settled_by"] = "replicates"
            verdict["more_replicates"] = _more_replicates(fit, crossed)
    return {**fit, **verdict}


def _more_replicates(fit: Fit, crossed: Sequence[float]) -> int:
    """The factor that shrinks the interval to half of the slope's distance from the nearest border.

    That distance is itself uncertain, so it counts as at least half the interval's reach.
    """
    reach = fit["high"] - fit["slope"]
    distance = min(abs(fit["slope"] - border) for border in crossed)
    distance = min(max(distance, reach / 2), TOLERANCE)
    return math.ceil(min((2 * reach / distance) ** 2, _MOST_REPLICATES))


def _needs_larger_n(fit: Fit, references: Sequence[float]) -> bool:
    """Whether the slope really lies near a border, and noise did not just put it there."""
    reach = fit["high"] - fit["slope"]
    undecided = [slope for slope in references if _crossed(fit, _around(slope))]
    return reach < TOLERANCE / 10 or any(abs(fit["slope"] - s) > 2 * reach for s in undecided)
