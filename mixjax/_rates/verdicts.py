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
_AGAINST_GUARANTEE: Sequence[VersusGuarantee] = ("beats", "meets", "falls_short")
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


def judge(fit: Fit) -> SlopeRow:
    verdict = Verdict(
        pace=None,
        agreement=None,
        versus_guarantee=None,
        explanation=None,
        settled_by=None,
        more_replicates=None,
    )
    borders, references = [], []
    if fit["axis"] != "log_size":
        borders = [*_around(-1), -TOLERANCE]
        verdict["pace"] = _zone(fit, borders, _PACES)
    if (theory := fit["theory"]) is not None:
        verdict["agreement"] = _zone(fit, _around(theory), _AGREEMENTS)
        references.append(theory)
    if (predicted := fit["predicted"]) is not None:
        verdict["versus_guarantee"] = _zone(fit, _around(predicted), _AGAINST_GUARANTEE)
        references.append(predicted)
    if verdict["versus_guarantee"] == "meets":
        verdict["explanation"] = _EXPLANATIONS.get((verdict["pace"], fit["eta_trend"]))
    if crossed := _crossed(fit, [*borders, *(b for slope in references for b in _around(slope))]):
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
