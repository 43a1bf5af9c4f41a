"""A rate experiment's verdict. Every sentence reads out fields of its rows."""

from collections.abc import Iterable, Sequence

import pandas as pd

from mixjax._rates.rows import SlopeRow, curve_name
from mixjax._rates.verdicts import TOLERANCE
from mixjax._runs.document import named, show

AXES = {"n": "n", "n/log_size": "n/ln|F|", "log_size": "ln|F|"}

_SENTENCES = {
    "pace": {
        "faster": "Faster than 1/n over this range",
        "fast": "The fast rate, slope -1",
        "slow": "Slower than the fast rate",
        "none": "No learning",
        "inconclusive": "The pace is inconclusive",
    },
    "versus_guarantee": {
        "meets": "Meets the guarantee that psi gives",
        "beats": "Beats the guarantee, which is only an upper bound",
        "falls_short": "Falls short of the slope that psi guarantees to ERM and to Gibbs at eta_n/2",
        "inconclusive": "Inconclusive against the guarantee",
    },
    "agreement": {
        "agrees": "Agrees with the family's theory",
        "disagrees": "Disagrees with the family's theory over this range",
        "inconclusive": "Inconclusive against the family's theory",
    },
}


def _curves(chosen: Iterable[SlopeRow], slopes: Sequence[SlopeRow]) -> str:
    """Names for ``chosen``, with the axis where a family has two. Families alike are joined."""
    by_family: dict[str, list[str]] = {}
    for slope in chosen:
        family = slope["family"]
        if len({other["axis"] for other in slopes if other["family"] == family}) > 1:
            family += f" (against {AXES[slope['axis']]})"
        by_family.setdefault(family, []).append(curve_name(slope["estimator"], slope["statistic"]))
    by_names: dict[str, list[str]] = {}
    for family, names in by_family.items():
        by_names.setdefault(named(names, 8), []).append(family)
    return "; ".join(f"{names} on {named(families, 8)}" for names, families in by_names.items())


def _judgements(slopes: Sequence[SlopeRow], is_all: bool) -> list[str]:
    """``is_all`` says that no curve lacks a slope or is in doubt."""
    lines = []
    for key, sentences in _SENTENCES.items():
        for word, sentence in sentences.items():
            chosen = [slope for slope in slopes if slope.get(key) == word]
            if len(chosen) == len(slopes) > 1 and is_all:
                lines.append(f"{sentence}: every curve.")
            elif chosen:
                lines.append(f"{sentence}: {_curves(chosen, slopes)}.")
    return lines


def _explanations(slopes: Sequence[SlopeRow], rates: pd.DataFrame) -> list[str]:
    """Only for curves that did what psi predicted, for the reason that it gives."""
    fast = [slope for slope in slopes if slope["explanation"] == "mixability"]
    slow = [slope for slope in slopes if slope["explanation"] == "falling_eta"]
    lines = []
    if fast:
        least = rates.least_eta_star[rates.family.isin([s["family"] for s in fast])].min()
        lines.append(
            f"Stochastic mixability predicts the fast rate of {_curves(fast, slopes)}: eta* stays "
            f"away from 0 for every member and n, the least being {show(least, 3)}."
        )
    if slow:
        falls = []
        for family in dict.fromkeys(s["family"] for s in slow):
            eta_n = rates[rates.family == family].sort_values("n").eta_n
            falls.append(f"from {show(eta_n.iloc[0], 2)} to {show(eta_n.iloc[-1], 2)}")
        lines.append(
            f"psi predicts the slower rate of {_curves(slow, slopes)}: the eta that n examples "
            f"afford falls with n, {named(falls, 8)}."
        )
    return lines


def _remedies(slopes: Sequence[SlopeRow]) -> list[str]:
    lines = []
    if noisy := [slope for slope in slopes if slope["settled_by"] == "replicates"]:
        factor = int(max(slope["more_replicates"] or 0 for slope in noisy))
        lines.append(
            f"More replicates should settle {_curves(noisy, slopes)}. Try {factor} times as many."
        )
    if early := [slope for slope in slopes if slope["settled_by"] == "larger_n"]:
        lines.append(
            f"Larger n may settle {_curves(early, slopes)}. More replicates would only pin down a slope "
            "near the border of two verdicts."
        )
    return lines


def verdict(slopes: Sequence[SlopeRow], rates: pd.DataFrame) -> list[str]:
    """Doubts about the problems, and then the slopes of the families that are not in doubt."""
    in_doubt = rates.dropna(subset="doubt").drop_duplicates("family")
    lines = [f"No verdict on {row.family}, whose {row.doubt}." for row in in_doubt.itertuples()]
    sound = [slope for slope in slopes if slope["family"] not in set(in_doubt.family)]
    curve = ["family", "estimator", "statistic"]
    judged = {tuple(slope.get(key) for key in curve) for slope in sound}
    if judgements := _judgements(sound, len(judged) == len(rates.drop_duplicates(curve))):
        lines += [*judgements, *_explanations(sound, rates), *_remedies(sound)]
        lines.append(
            f"The tolerance is {TOLERANCE}: a verdict needs the whole 95% interval within that of the "
            "slope in question, or all of it further away."
        )
    return lines


def sampled_words(rates: pd.DataFrame) -> list[str]:
    """What is known of sampled problems beside their curves."""
    lines = []
    for family, rows in rates.groupby("family", sort=False):
        if rows.eta_local.notna().any():
            low, high = show(rows.eta_local.min(), 2), show(rows.eta_local.max(), 2)
            about = low if low == high else f"{low} to {high}"
            lines.append(f"{family}: eta_local is about {about}, and eta* is at most that.")
        if rows.evaluation_error.notna().any():
            share = (rows.evaluation_error / rows.excess.abs()).max()
            lines.append(
                f"{family}: a large sample stands in for the risk. Its own error is up to {share:.1%} "
                "of the excess, comes on top of the intervals, and is in the column evaluation_error."
            )
    return lines
