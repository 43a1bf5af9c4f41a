"""A rate experiment's verdict. Every sentence reads out fields of its rows."""

from collections.abc import Iterable, Sequence

import pandas as pd

from mixjax._rates.curves.verdicts import TOLERANCE
from mixjax._rates.report.search_words import LISTED_ONLY, LOWER_BOUNDS, searched_sentences
from mixjax._rates.rows import EstimatorRow, SlopeRow, curve_name
from mixjax._runs.document import named, show

AXES = {"n": "n", "n/log_size": "n/ln|F|", "log_size": "ln|F|"}

_SENTENCES = {
    "pace": {
        "faster": "Faster than 1/n over this range",
        "fast": "The fast rate",
        "slow": "Slower than the fast rate",
        "none": "No learning",
        "inconclusive": "The pace is inconclusive",
    },
    "versus_guarantee": {
        "meets": "Meets the guarantee that psi gives",
        "beats": "Beats the guarantee, which is only an upper bound",
        "falls_short": "Lies above the bound that psi gives for Gibbs at eta_n/2",
        "inconclusive": "Inconclusive against the guarantee",
    },
    "agreement": {
        "agrees": "Agrees with the family's theory",
        "disagrees": "Disagrees with the family's theory over this range",
        "inconclusive": "Inconclusive against the family's theory",
    },
}


def _curves(chosen: Iterable[SlopeRow], slopes: Sequence[SlopeRow]) -> str:
    """Names for ``chosen``, among one family's ``slopes``. With the axis, if it has two."""
    has_two_axes = len({slope["axis"] for slope in slopes}) > 1
    names = [
        curve_name(slope["estimator"], slope["statistic"])
        + (f" against {AXES[slope['axis']]}" if has_two_axes else "")
        for slope in chosen
    ]
    return named(names, 8)


def _judgements(slopes: Sequence[SlopeRow], is_all: bool) -> list[str]:
    """``is_all`` says that no curve of the family lacks a slope."""
    sentences = []
    for key, by_word in _SENTENCES.items():
        for word, sentence in by_word.items():
            chosen = [slope for slope in slopes if slope.get(key) == word]
            if len(chosen) == len(slopes) > 1 and is_all:
                sentences.append(f"{sentence}: every curve.")
            elif chosen:
                sentences.append(f"{sentence}: {_curves(chosen, slopes)}.")
    return sentences


def _explanations(slopes: Sequence[SlopeRow], rows: pd.DataFrame) -> list[str]:
    """Only for curves that did what psi predicted, for the reason that it gives."""
    sentences = []
    if fast := [slope for slope in slopes if slope["explanation"] == "mixability"]:
        sentences.append(
            f"Stochastic mixability predicts the fast rate of {_curves(fast, slopes)}: eta* stays "
            f"away from 0 for every member and n, the least being {show(rows.least_eta_star.min(), 3)}."
        )
    if slow := [slope for slope in slopes if slope["explanation"] == "falling_eta"]:
        eta_n = rows.sort_values("n").eta_n
        sentences.append(
            f"psi predicts the slower rate of {_curves(slow, slopes)}: the eta that n examples "
            f"afford falls with n, from {show(eta_n.iloc[0], 2)} to {show(eta_n.iloc[-1], 2)}."
        )
    return sentences


def _remedies(slopes: Sequence[SlopeRow]) -> list[str]:
    sentences = []
    if noisy := [slope for slope in slopes if slope["settled_by"] == "replicates"]:
        factor = int(max(slope["more_replicates"] or 0 for slope in noisy))
        sentences.append(
            f"More replicates should settle {_curves(noisy, slopes)}. Try {factor} times as many."
        )
    if early := [s for s in slopes if s["settled_by"] == "larger_n" and not s["bends"]]:
        sentences.append(
            f"Larger n may settle {_curves(early, slopes)}. More replicates would only pin down a slope "
            "near the border of two verdicts."
        )
    return sentences


def _still_bending(slopes: Sequence[SlopeRow]) -> list[str]:
    sentences = []
    for bends, what in (("curve", "the curve"), ("guarantee", "the guarantee that psi gives")):
        if chosen := [s for s in slopes if s["bends"] == bends and not s["doubt"]]:
            last = [f"{slope['last_slope']:.2f}" for slope in chosen]
            sentences.append(
                f"No pace for {_curves(chosen, slopes)}, as {what} is still bending. The last slope is about "
                f"{named(last, 8)}. Try n from {max(slope['try_n'] or 0 for slope in chosen):,} up."
            )
    return sentences


def _doubts(slopes: Sequence[SlopeRow], rows: pd.DataFrame) -> dict[str, list[str]]:
    """By doubt, the curves that have it."""
    by_curve = {curve_name(s["estimator"], s["statistic"]): s["doubt"] for s in slopes}
    for row in rows.dropna(subset="doubt").itertuples():
        by_curve.setdefault(curve_name(row.estimator, row.statistic), row.doubt)
    curves: dict[str, list[str]] = {}
    for name, doubt in by_curve.items():
        if doubt:
            curves.setdefault(doubt, []).append(name)
    return curves


def _family_line(family: str, slopes: Sequence[SlopeRow], rows: pd.DataFrame) -> str | None:
    doubts, count = _doubts(slopes, rows), rows.groupby(["estimator", "statistic"]).ngroups
    if [len(curves) for curves in doubts.values()] == [count]:
        return f"No verdict on {family}, whose {next(iter(doubts))}."
    judged = {(slope["estimator"], slope["statistic"]) for slope in slopes}
    sentences = _judgements(slopes, len(judged) == count)
    sentences += _still_bending(slopes)
    sentences += [f"No verdict on {named(names, 8)}, whose {why}." for why, names in doubts.items()]
    sentences += [*_explanations(slopes, rows), *_remedies(slopes)]
    if conditions := rows.condition.dropna().unique().tolist():
        under = conditions[0] if len(conditions) == 1 else "conditions that vary"
        sentences += searched_sentences(rows, slopes)
        return f"{family}, the worst found under {under}. {' '.join(sentences)}"
    return f"{family}. {' '.join(sentences)}" if sentences else None


def verdict(
    slopes: Sequence[SlopeRow], rates: pd.DataFrame, estimators: Sequence[EstimatorRow]
) -> list[str]:
    """One line for each family, and then what limits all of them."""
    rates = rates.assign(kind=rates.estimator.map({e["name"]: e["kind"] for e in estimators}))
    lines, listed, has_slopes = [], [], False
    for family, rows in rates.groupby("family", sort=False):
        own = [slope for slope in slopes if slope["family"] == family]
        if line := _family_line(str(family), own, rows):
            lines.append(line)
        if any(slope["doubt"] is None for slope in own):
            has_slopes = True
            listed += [str(family)] if rows.condition.isna().all() else []
    if listed:
        is_all = len(listed) == rates.family.nunique()
        lines.append(LISTED_ONLY.format("each family" if is_all else named(listed)))
    if rates.condition.notna().any():
        lines.append(LOWER_BOUNDS)
    if has_slopes:
        lines.append(
            f"The tolerance is {TOLERANCE}: a verdict needs the whole 95% interval within that of the "
            "slope in question, or all of it further away."
        )
    return lines


def shortened(notes: Sequence[str], rates: pd.DataFrame) -> list[str]:
    """A note that every family has is given once."""
    families, lines = rates.family.unique().tolist(), []
    for note in notes:
        endings = [
            note.removeprefix(f"{name}: ") for name in families if note.startswith(f"{name}: ")
        ]
        shared = [end for end in endings if all(f"{name}: {end}" in notes for name in families)]
        lines.append(f"Every family: {shared[0]}" if shared and len(families) > 1 else note)
    return list(dict.fromkeys(lines))


def sampled_words(rates: pd.DataFrame) -> list[str]:
    """What is known of sampled problems beside their curves."""
    lines = []
    for family, rows in rates.groupby("family", sort=False):
        if rows.eta_local.notna().any():
            low, high = show(rows.eta_local.min(), 2), show(rows.eta_local.max(), 2)
            about = low if low == high else f"{low} to {high}"
            if rows.eta_local_stderr.notna().any():
                about += f" (standard error {show(rows.eta_local_stderr.max(), 1)})"
            lines.append(f"{family}: eta_local is about {about}, and eta* is at most that.")
        if rows.evaluation_error.notna().any():
            share = (rows.evaluation_error / rows.excess.abs()).max()
            lines.append(
                f"{family}: a large sample stands in for the risk. Its own error is up to {share:.1%} "
                "of the excess, and is in the column evaluation_error. The slopes' intervals include it."
            )
    return lines
