"""The report of a rate experiment."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from mixjax._errors import InputError
from mixjax._montecarlo.statistics import reach_95
from mixjax._rates.report import figures
from mixjax._rates.report.info_sections import info_sections, points_table
from mixjax._rates.report.metric_sections import metric_panel, metric_sections
from mixjax._rates.report.names import PACES, in_words
from mixjax._rates.report.regret import on_one_panel, regret_figure, regret_sections
from mixjax._rates.report.sampled_sections import coefficient_figure, sampled_sections
from mixjax._rates.report.search_figures import (
    distribution_figures,
    distribution_panel,
    last_found,
    worst_case_figures,
)
from mixjax._rates.report.slope_figures import slope_figure
from mixjax._rates.report.words import AXES, sampled_words, shortened, verdict
from mixjax._rates.rows import NO_COEFFICIENT, NO_LIMIT, Predicted, SlopeRow, Statistic, curve_name
from mixjax._runs.document import Document, Figure, Panel, Section, named, show
from mixjax._runs.frames import as_frame

if TYPE_CHECKING:
    from mixjax._rates.result import Rates


def slope_table(slopes: Sequence[SlopeRow]) -> list[list[str]]:
    """The columns of expected slopes and of conclusions are left out where no row has one."""

    def number(slope: float | None) -> str:
        return "" if slope is None else f"{slope:.3f}"

    columns: dict[str, list[str]] = {
        "family": [s["family"] for s in slopes],
        "estimator": [curve_name(s["estimator"], s["statistic"]) for s in slopes],
        "against": [AXES[s["axis"]] for s in slopes],
        "slope": [number(s["slope"]) for s in slopes],
        "95% interval": [f"{s['low']:.3f} to {s['high']:.3f}" for s in slopes],
        "theory": [number(s["theory"]) for s in slopes],
        "predicted by psi": [number(s["predicted"]) for s in slopes],
        "rate of convergence": [PACES.get(s["pace"], "") for s in slopes],
    }
    shown = [[name, *entries] for name, entries in columns.items() if any(entries)]
    return [list(row) for row in zip(*shown, strict=True)]


def difference_sections(result: Rates) -> list[Section]:
    """At each family's largest n."""
    largest = {row["family"]: row["n"] for row in result.differences}
    rows = [
        [
            *(
                row["family"],
                str(row["n"]),
                row["estimator"],
                row["other"],
                row["metric"],
                show(difference, 3),
            ),
            " to ".join(
                show(difference + sign * reach_95(row["stderr"], row["replicates"]), 3)
                for sign in (-1, 1)
            ),
        ]
        for row in result.differences
        if row["n"] == largest[row["family"]] and (difference := row["difference"]) is not None
    ]
    header = ["family", "n", "estimator", "other", "quantity", "mean difference", "95% interval"]
    method = (
        "Both saw the same samples, from the distribution on which the first does worst. Below 0, the first "
        "is lower there. The table of differences has every n."
    )
    return [Section("Paired differences", [method], [header, *rows])] if rows else []


def _short_points_table(rates: pd.DataFrame) -> list[list[str]]:
    same = ["family", "log_size", "eta_star"]
    return points_table(
        rates,
        [
            *Predicted.__annotations__,
            "replicates",
            "pruning_error",
            *NO_LIMIT,
            *NO_COEFFICIENT,
            *(same if rates.family.nunique() == 1 else []),
        ],
    )


def summary_table(result: Rates) -> list[list[str]]:
    """The slopes or, where there are none, the points."""
    return slope_table(result.slopes) or _short_points_table(as_frame(result.rates))


def _scoring_words(result: Rates) -> list[str]:
    lines = []
    is_searched = all(row["condition"] is not None for row in result.rates)
    for oracle, symbol, declared in (
        ("eta_star", "eta*", "the declared eta"),
        ("eta_n", "eta_n", "the least eta_n that the condition allows"),
    ):
        rows = [e for e in result.estimators if e["oracle"] and oracle in str(e["learning_rate"])]
        if not rows:
            continue
        names = named(list(dict.fromkeys(in_words(e["group"]) for e in rows)))
        if is_searched:
            lines.append(f"The learning rate of {names} is set from {declared}.")
        else:
            lines.append(
                f"The learning rate of {names} is an oracle's: it is set from {symbol}, which needs "
                "knowledge of the true distribution."
            )
    if (
        any(e["kind"] is None and not e["is_learner"] for e in result.estimators)
        and result.rates[0]["log_size"] is not None
    ):
        lines.append(
            "Your estimator's weights are scored as one predictor drawn at random, unless it returns "
            "Estimate(weights, combine='average'). Only averaged predictions can beat choosing."
        )
    return lines


def _unused_estimators(result: Rates) -> list[str]:
    defined, used = result.config.get("estimator"), {e["group"] for e in result.estimators}
    return (
        [f"estimator.{name}" for name in defined.keys() - used] if isinstance(defined, dict) else []
    )


def _slope_figure(result: Rates, slopes: pd.DataFrame) -> Figure | None:
    return slope_figure(slopes, {e["name"]: e["group"] for e in result.estimators})


def single_panels(
    result: Rates, family: str | None, statistic: Statistic | None
) -> dict[str, Panel]:
    """Each figure on one pair of axes, for one family or for all at once."""
    rates, slopes = as_frame(result.rates), as_frame(result._tables()["slopes"])
    for key, wanted in (("family", family), ("statistic", statistic or rates.statistic.iloc[0])):
        if wanted not in (None, *rates[key]):
            raise InputError(f"{key} is {wanted!r}. Give one of {rates[key].unique().tolist()}.")
        if wanted is not None:
            rates = rates[rates[key] == wanted]
            slopes = slopes if slopes.empty else slopes[slopes[key] == wanted]
    by_family = [figures.eta_figure(rates, "eta_n")] if rates.eta_n.notna().any() else []
    if len(found := last_found(rates[rates.family == rates.family.iloc[0]])):
        by_family.append(Figure("distribution", "", [distribution_panel(found.iloc[0])]))
    by_family += filter(None, [coefficient_figure(rates)])
    if regret := regret_figure(result, rates):
        by_family.append(on_one_panel(regret))
    if rates.family.nunique() > 1:
        rates = rates.assign(estimator=rates.estimator + " on " + rates.family, family="")
        drawn = [figures.overlay_figure(rates)]
    else:
        drawn = [figures.excess_figure(rates, result.slopes)]
        if figures.sweeps_learning_rate(result):
            drawn.append(figures.learning_rate_figure(rates, result.estimators))
    drawn += [
        *figures.further_figures(rates),
        *by_family,
        *filter(None, [_slope_figure(result, slopes)]),
    ]
    metrics = as_frame([row for row in result.metrics if family in (None, row["family"])])
    by_metric = [] if metrics.empty else metrics.groupby("metric", sort=False)
    return {figure.name: figure.panels[0] for figure in drawn} | {
        name: metric_panel(rows, result._names) for name, rows in by_metric
    }


def rates_document(result: Rates) -> Document:
    rates, swept = as_frame(result.rates), figures.sweeps_learning_rate(result)
    drawn = worst_case_figures(rates, result.slopes)
    for statistic, rows in rates.groupby("statistic", sort=False):
        has_curves = rows.duplicated(["family", "estimator"]).any()
        made = [figures.learning_rate_figure(rows, result.estimators)] if swept else []
        if has_curves or not swept:
            made.append(figures.excess_figure(rows, result.slopes))
        if has_curves:
            made += figures.further_figures(rows)
        drawn += figures.renamed(made, statistic)
    drawn += distribution_figures(rates)
    drawn += filter(None, [_slope_figure(result, as_frame(result._tables()["slopes"]))])
    method = (
        f"Each point summarises {'at least ' * bool(result.seeds)}{result.replicates:,} samples "
        "from the family's worst distribution at that n. Slopes are least-squares fits on log-log axes, "
        "and their intervals cover only the error of the simulation."
    )
    words = [
        *verdict(result.slopes, rates, result.estimators),
        *shortened(result.notes, rates),
        *sampled_words(rates),
        *_scoring_words(result),
    ]
    sections = [Section("Learning curves", figures=drawn[:1], details=[method])]
    sampled, has_one_n = sampled_sections(rates), rates.n.nunique() == 1
    if result.slopes:
        sections.append(Section("Slopes", table=slope_table(result.slopes), printed=True))
    sloped = {(s["family"], s["estimator"], s["statistic"]) for s in result.slopes}
    unsloped = rates[
        [
            key not in sloped
            for key in zip(rates.family, rates.estimator, rates.statistic, strict=True)
        ]
    ]
    if not unsloped.empty:
        sections.append(Section("Excess risk", table=_short_points_table(unsloped), printed=True))
    sections += [
        *regret_sections(result, rates),
        *metric_sections(as_frame(result.metrics), result._names),
        *([] if has_one_n else sampled),
        *([Section("More figures", figures=drawn[1:])] if drawn[1:] else []),
        *difference_sections(result),
        *info_sections(as_frame(result.info)),
        Section("Every point", table=points_table(rates)),
    ]
    sections = [*sampled, *sections] if has_one_n else sections  # a curve of one point says little
    is_answer_first = bool(result.slopes) or not has_one_n
    sections.insert(
        0 if is_answer_first else len(sampled) + 2, Section("Verdict", words, printed=True)
    )
    return Document("How fast do the estimators learn?", sections, _unused_estimators(result))
