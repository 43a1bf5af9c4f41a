"""Many rate experiments in one report: curves pooled over seeds, and overlaid by the swept keys."""

from collections.abc import Sequence

import pandas as pd

from mixjax._rates import figures
from mixjax._rates.info_sections import info_sections, points_table
from mixjax._rates.page import limit_sections, slope_table
from mixjax._rates.pooling import pool
from mixjax._rates.result import Rates
from mixjax._rates.slope_figures import slope_figure
from mixjax._rates.words import sampled_words, verdict
from mixjax._runs.document import Overview, Section
from mixjax._runs.frames import as_rows

_MOST_CURVES = 8


def rates_overview(runs: Sequence[Rates]) -> Overview:
    pooled = pool(runs)
    rates, slopes = pooled["rates"], as_rows(pooled["slopes"])
    seeds = ["seeds", *(str(slope["seeds"]) for slope in slopes)]
    table = [[*row, count] for row, count in zip(slope_table(slopes), seeds, strict=False)]
    notes = list(dict.fromkeys(note for run in runs for note in run.notes))
    drawn = []
    for page, part in rates.groupby(pd.factorize(rates.family)[0] // _MOST_CURVES):
        suffix = f"_{page + 1}" if page else ""
        for statistic, rows in part.groupby("statistic", sort=False):
            made = [figures.overlay_figure(rows), *figures.further_figures(rows)]
            drawn += figures.renamed(made, statistic, suffix)
    groups = {e["name"]: e["group"] for run in runs for e in run.estimators}
    drawn += filter(None, [slope_figure(pooled["slopes"], groups)])
    method = "Runs that differ only in their seed are averaged, and their errors combined."
    words = [
        *verdict(slopes, rates, [e for run in runs for e in run.estimators]),
        *notes,
        *sampled_words(rates),
    ]
    sections = [
        Section("Learning curves", figures=drawn[:1], details=[method]),
        Section("Slopes against theory", words, table, printed=True),
        *limit_sections(rates),
        Section("More figures", figures=drawn[1:]),
        *info_sections(pooled["info"]),
        Section("Every point", table=points_table(rates)),
    ]
    return Overview(sections, {f"pooled_{name}": as_rows(rows) for name, rows in pooled.items()})
