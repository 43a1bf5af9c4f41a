"""The report of a rate experiment."""

from collections.abc import Sequence

import pandas as pd

from mixjax._records.frames import as_frame
from mixjax._records.rates import RatesRecord, SlopeRow
from mixjax._report import rates_figures as figures
from mixjax._report.document import Document, Section, named, show

_SLACK = 0.03
_FAST, _SLOW = "The fast rate, ln|F|/n", "Slower than the fast rate"
_AXES = {"n": "n", "n/log_size": "n/ln|F|", "log_size": "ln|F|"}


def _near(slope: SlopeRow, value: float, slack: float = _SLACK) -> bool:
    return slope["low"] - slack <= value <= slope["high"] + slack


def slope_table(slopes: Sequence[SlopeRow]) -> list[list[str]]:
    header = ["family", "estimator", "against", "slope", "95% interval", "theory"]
    rows = [
        [
            *(s["family"], s["estimator"], _AXES[s["axis"]], f"{s['slope']:.3f}"),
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
    first = {(s["family"], s["estimator"]): s for s in reversed(slopes) if s["axis"] != "log_size"}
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
    if set(paces) == {_FAST, _SLOW} and len(known) == len(slopes) and not off:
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


def points_table(rates: pd.DataFrame, left_out: Sequence[str] = ()) -> list[list[str]]:
    shown = rates.drop(columns=["member", *left_out], errors="ignore")
    cells = shown.map(lambda cell: show(cell) if isinstance(cell, float) else str(cell))
    return [list(shown.columns), *cells.to_numpy().tolist()]


def summary_table(result: RatesRecord) -> list[list[str]]:
    """The slopes or, where there are none, the points."""
    rates = as_frame(result.rates)
    left_out = ["family", "log_size", "eta_star"] if rates.family.nunique() == 1 else []
    return slope_table(result.slopes) or points_table(rates, left_out)


def _oracle_warning(result: RatesRecord) -> list[str]:
    oracles = list(dict.fromkeys(e["group"] for e in result.estimators if e["oracle"]))
    if not oracles:
        return []
    return [
        f"Oracle learning rate for {named(oracles)}: it is set from eta*, which needs knowledge of "
        "the true distribution."
    ]


def rates_document(result: RatesRecord) -> Document:
    rates, swept = as_frame(result.rates), figures.sweeps_learning_rate(result)
    has_curves = rates.duplicated(["family", "estimator"]).any()
    drawn = [figures.learning_rate_figure(rates, result.estimators)] if swept else []
    if has_curves or not swept:
        drawn += [figures.excess_figure(rates, result.slopes)]
    if has_curves:
        drawn += [figures.ratio_figure(rates), figures.eta_figure(rates)]
    method = (
        f"Each point is the mean of {result.replicates:,} samples from the family's worst member at "
        "that n. Slopes are least-squares fits on log-log axes, and their intervals cover Monte "
        "Carlo error only."
    )
    words = [*verdict(result.slopes), *result.notes, *_oracle_warning(result)]
    sections = [
        Section(
            "Slopes" if result.slopes else "Excess risk", table=summary_table(result), printed=True
        ),
        Section("Verdict", words, printed=True),
        Section("Figures", [method], figures=drawn),
        Section("Every point", table=points_table(rates)),
    ]
    return Document("How fast do the estimators learn?", sections)
