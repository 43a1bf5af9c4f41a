"""Many rate experiments in one report: their joined curves, overlaid by the swept keys."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from mixjax._rates.curves.joining import join
from mixjax._rates.report import figures
from mixjax._rates.report.info_sections import info_sections, points_table
from mixjax._rates.report.metric_sections import metric_sections
from mixjax._rates.report.page import difference_sections, slope_table
from mixjax._rates.report.sampled_sections import sampled_sections
from mixjax._rates.report.slope_figures import slope_figure
from mixjax._rates.report.words import sampled_words, shortened, verdict
from mixjax._runs.document import Overview, Section
from mixjax._runs.frames import as_frame

if TYPE_CHECKING:
    from mixjax._rates.result import Rates

_MOST_CURVES = 8


def rates_overview(runs: Sequence[Rates]) -> Overview:
    result = join(runs)
    tables = result._tables()
    rates, slopes = as_frame(result.rates), result.slopes
    drawn = []
    for page, part in rates.groupby(pd.factorize(rates.family)[0] // _MOST_CURVES):
        suffix = f"_{page + 1}" if page else ""
        for statistic, rows in part.groupby("statistic", sort=False):
            made = [figures.overlay_figure(rows), *figures.further_figures(rows)]
            drawn += figures.renamed(made, statistic, suffix)
    groups = {e["name"]: e["group"] for e in result.estimators}
    drawn += filter(None, [slope_figure(as_frame(tables["slopes"]), groups)])
    method = (
        "Runs that differ only in n, estimators, metrics, seed or replicates are joined, if their code and "
        "data are the same. Means are pooled on each distribution, and slopes are fitted again."
    )
    words = [
        *verdict(slopes, rates, result.estimators),
        *shortened(result.notes, rates),
        *sampled_words(rates),
    ]
    curves = [
        Section("Learning curves", figures=drawn[:1], details=[method]),
        Section("Slopes", table=slope_table(slopes), printed=True),
    ]
    sampled, has_one_n = sampled_sections(rates), rates.n.nunique() == 1
    sections = [
        Section("Verdict", words, printed=True),
        *(sampled + curves if has_one_n else curves + sampled),
        *metric_sections(as_frame(result.metrics), result._names),
        Section("More figures", figures=drawn[1:]),
        *difference_sections(result),
        *info_sections(as_frame(result.info)),
        Section("Every point", table=points_table(rates)),
    ]
    return Overview(
        sections, {f"pooled_{name}": rows for name, rows in tables.items()}, result._texts()
    )
