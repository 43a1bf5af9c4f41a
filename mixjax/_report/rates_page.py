"""The report of a rate experiment."""

from collections.abc import Sequence

from mixjax._report import rates_figures as figures
from mixjax._report.document import Document, Section, named, show
from mixjax._report.store import Row

_SLACK = 0.03
_FAST, _SLOW = "The fast rate, ln|F|/n", "Slower than the fast rate"
_AXES = {"n": "n", "n/log_size": "n/ln|F|", "log_size": "ln|F|"}


def _near(slope: Row, value: float, slack: float = _SLACK) -> bool:
    return slope["low"] - slack <= value <= slope["high"] + slack


def slope_table(slopes: Sequence[Row]) -> list[list[str]]:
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


def _pace(slope: Row) -> str:
    if slope["high"] - slope["low"] > 0.4:
        return "Too noisy to tell; raise replicates"
    if slope["high"] < -1 - 2 * _SLACK:
        return "Faster than 1/n over this range"
    if _near(slope, -1, 2 * _SLACK):
        return _FAST
    return "No learning" if slope["high"] > -_SLACK else _SLOW


def verdict(slopes: Sequence[Row]) -> list[str]:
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
    lines += [
        "Stochastic mixability predicts this: the rate is fast where eta* stays away from 0 for "
        "every member, and can be slower where it does not (the paper's Example 3)."
    ] * (
        {_FAST, _SLOW} == set(paces) and all(s["theory"] and _near(s, s["theory"]) for s in slopes)
    )
    if known := [s for s in slopes if s["theory"] is not None]:
        off = [f"{s['estimator']} on {s['family']}" for s in known if not _near(s, s["theory"])]
        worst = max(abs(s["slope"] - s["theory"]) for s in known)
        lines.append(
            f"These slopes disagree with the family's theory: {named(off)}."
            if off
            else f"Every slope agrees with theory; the largest difference is {worst:.3f}."
        )
    return lines


def points_table(rates: Sequence[Row]) -> list[list[str]]:
    keys = ["log_size", "eta_star", "learning_rate", "excess", "stderr", "exact", "bound"]
    rows = [[r["family"], r["estimator"], str(r["n"]), *(show(r[k]) for k in keys)] for r in rates]
    return [["family", "estimator", "n", *keys], *rows]


def _method(result: Row) -> list[str]:
    lines = [
        f"Each point is the mean of {result['replicates']:,} samples from the family's worst member "
        "at that n. Slopes are least-squares fits on log-log axes, and their intervals cover Monte "
        "Carlo error only."
    ]
    if oracles := list(dict.fromkeys(e["group"] for e in result["estimators"] if e["oracle"])):
        lines.append(
            f"Oracle learning rate for {named(oracles)}: it is set from eta*, which needs knowledge "
            "of the true distribution."
        )
    return lines


def rates_document(result: Row) -> Document:
    rates, slopes, estimators = result["rates"], result["slopes"], result["estimators"]
    swept = any(e["name"] != e["group"] for e in estimators)
    curves = len(rates) > len(estimators) * len(figures.grouped(rates, "family"))
    drawn = [figures.learning_rate_figure(rates, estimators)] if swept else []
    if curves or not swept:
        drawn += [figures.excess_figure(rates, slopes)]
    if curves:
        drawn += [figures.ratio_figure(rates), figures.eta_figure(rates)]
    table = slope_table(slopes) or [
        [r[k] for k in (1, 2, 5, 6, 7, 8, 9)] for r in points_table(rates)
    ]
    if not slopes and len(figures.grouped(rates, "family")) > 1:
        table = points_table(rates)
    sections = [
        Section("Slopes" if slopes else "Excess risk", table=table, printed=True),
        Section(
            "Verdict", [*verdict(slopes), *result["notes"], *_method(result)[1:]], printed=True
        ),
        Section("Figures", _method(result)[:1], figures=drawn),
        Section("Every point", table=points_table(rates)),
    ]
    return Document("How fast do the estimators learn?", sections)
