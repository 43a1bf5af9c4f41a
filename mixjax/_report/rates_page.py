"""The report of a rate experiment."""

from collections.abc import Sequence

import pandas as pd

from mixjax._records.frames import as_frame
from mixjax._records.rates import RatesRecord, SlopeRow, curve_name
from mixjax._report import rates_figures as figures
from mixjax._report.document import Document, Section, named, show
from mixjax._report.rates_info import info_sections, points_table

_SLACK = 0.03
_FAST, _SLOW = "The fast rate, 1/n or ln|F|/n", "Slower than the fast rate"
_AXES = {"n": "n", "n/log_size": "n/ln|F|", "log_size": "ln|F|"}


def _curve(slope: SlopeRow) -> str:
    return curve_name(slope["estimator"], slope["statistic"])


def _near(slope: SlopeRow, value: float, slack: float = _SLACK) -> bool:
    return slope["low"] - slack <= value <= slope["high"] + slack


def slope_table(slopes: Sequence[SlopeRow]) -> list[list[str]]:
    header = ["family", "estimator", "against", "slope", "95% interval", "theory"]
    rows = [
        [
            *(s["family"], _curve(s), _AXES[s["axis"]], f"{s['slope']:.3f}"),
            f"{s['low']:.3f} to {s['high']:.3f}",
            "" if s["theory"] is None else f"{s['theory']:.3f}",
        ]
        for s in slopes
    ]
    return [header, *rows] if rows else []


def _pace(slope: SlopeRow) -> str:
    if slope["high"] - slope["low"] > 0.4:
        return "Too noisy to tell; raise replicates"
    if slope["high"] < -1 - 2 * _SLACK:
        return "Faster than 1/n over this range"
    if _near(slope, -1, 2 * _SLACK):
        return _FAST
    return "No learning" if slope["high"] > -_SLACK else _SLOW


def verdict(slopes: Sequence[SlopeRow]) -> list[str]:
    """The slopes in words."""
    paces: dict[str, dict[str, list[str]]] = {}
    first = {(s["family"], _curve(s)): s for s in reversed(slopes) if s["axis"] != "log_size"}
    for (family, estimator), slope in reversed(first.items()):
        paces.setdefault(_pace(slope), {}).setdefault(family, []).append(estimator)
    lines = []
    for pace, families in paces.items():
        by_names: dict[str, list[str]] = {}
        for family, names in families.items():
            by_names.setdefault(named(names), []).append(family)
        lines.append(f"{pace}: {'; '.join(f'{k} on {named(v, 8)}' for k, v in by_names.items())}.")
    known = [(s, theory) for s in slopes if (theory := s["theory"]) is not None]
    off = [f"{s['estimator']} on {s['family']}" for s, theory in known if not _near(s, theory)]
    by_family = len({(s["family"], s["theory"]) for s in slopes}) == len(
        {s["family"] for s in slopes}
    )
    if set(paces) == {_FAST, _SLOW} and by_family and len(known) == len(slopes) and not off:
        lines.append(
            "Stochastic mixability predicts this: the rate is fast where eta* stays away from 0 for "
            "every member, and can be slower where it does not (the paper's Example 3)."
        )
    if off:
        lines.append(f"These slopes disagree with the family's theory: {named(off)}.")
    elif known:
        worst = max(abs(s["slope"] - theory) for s, theory in known)
        lines.append(f"Every slope agrees with theory; the largest difference is {worst:.3f}.")
    return lines


def _short_points_table(rates: pd.DataFrame) -> list[list[str]]:
    return points_table(
        rates, ["family", "log_size", "eta_star"] if rates.family.nunique() == 1 else []
    )


def summary_table(result: RatesRecord) -> list[list[str]]:
    """The slopes or, where there are none, the points."""
    return slope_table(result.slopes) or _short_points_table(as_frame(result.rates))


def evaluation_words(rates: pd.DataFrame) -> list[str]:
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


def _scoring_words(result: RatesRecord) -> list[str]:
    lines = []
    if oracles := list(dict.fromkeys(e["group"] for e in result.estimators if e["oracle"])):
        lines.append(
            f"Oracle learning rate for {named(oracles)}: it is set from eta*, which needs knowledge "
            "of the true distribution."
        )
    if (
        any(e["kind"] is None for e in result.estimators)
        and result.rates[0]["log_size"] is not None
    ):
        lines.append(
            "Your estimator's weights are scored as one predictor drawn at random, unless it returns "
            "Estimate(weights, combine='average'). Only averaged predictions can beat choosing."
        )
    return lines


def _unused_estimators(result: RatesRecord) -> list[str]:
    defined, used = result.config.get("estimator"), {e["group"] for e in result.estimators}
    return (
        [f"estimator.{name}" for name in defined.keys() - used] if isinstance(defined, dict) else []
    )


def rates_document(result: RatesRecord) -> Document:
    rates, swept, drawn = as_frame(result.rates), figures.sweeps_learning_rate(result), []
    for statistic, rows in rates.groupby("statistic", sort=False):
        has_curves = rows.duplicated(["family", "estimator"]).any()
        made = [figures.learning_rate_figure(rows, result.estimators)] if swept else []
        if has_curves or not swept:
            made.append(figures.excess_figure(rows, result.slopes))
        if has_curves:
            made += figures.further_figures(rows)
        drawn += figures.renamed(made, statistic)
    method = (
        f"Each point summarises {result.replicates:,} samples from the family's worst member at that "
        "n. Slopes are least-squares fits on log-log axes, and their intervals cover Monte Carlo "
        "error only."
    )
    sections = (
        [Section("Slopes", table=slope_table(result.slopes), printed=True)] if result.slopes else []
    )
    sloped = {(s["family"], s["estimator"], s["statistic"]) for s in result.slopes}
    unsloped = rates[
        [
            key not in sloped
            for key in zip(rates.family, rates.estimator, rates.statistic, strict=True)
        ]
    ]
    if not unsloped.empty:
        sections.append(Section("Excess risk", table=_short_points_table(unsloped), printed=True))
    words = [
        *verdict(result.slopes),
        *result.notes,
        *evaluation_words(rates),
        *_scoring_words(result),
    ]
    sections += [
        Section("Verdict", words, printed=True),
        Section("Figures", [method], figures=drawn),
        *info_sections(as_frame(result.info)),
        Section("Every point", table=points_table(rates)),
    ]
    return Document("How fast do the estimators learn?", sections, _unused_estimators(result))
