"""One report from many stored runs: curves overlaid by the swept keys."""

from collections.abc import Mapping, Sequence

import pandas as pd

from mixjax._records.analysis import AnalysisRecord
from mixjax._records.frames import as_rows
from mixjax._records.paper import PaperRecord
from mixjax._records.rates import RatesRecord
from mixjax._records.run import labels
from mixjax._records.temper import TemperRecord
from mixjax._report import rates_figures as figures
from mixjax._report.document import Document, Figure, Panel, Section, Series, counted, show
from mixjax._report.rates_info import info_sections, points_table
from mixjax._report.rates_page import evaluation_words, slope_table, verdict
from mixjax._store.results import Result
from mixjax._store.sweeps import Absent

_MOST_CURVES = 8


def _rates_sections(
    runs: Sequence[RatesRecord], pooled: Mapping[str, pd.DataFrame]
) -> list[Section]:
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
    method = "Runs that differ only in their seed are averaged, and their errors combined."
    words = [*verdict(slopes), *notes, *evaluation_words(rates)]
    return [
        Section("Slopes against theory", words, table, printed=True),
        Section("Figures", [method], figures=drawn),
        *info_sections(pooled["info"]),
        Section("Every point", table=points_table(rates)),
    ]


def _analysis_section(runs: Sequence[AnalysisRecord]) -> Section:
    table = [["run", "best", "binding", "eta*", "gap", "at eta", "averaging helps"]]
    series = []
    for colour, (label, run) in enumerate(zip(labels(runs), runs, strict=True)):
        label = label or run.reading.source
        verdict = run.ensemble.verdict.replace("_", " ") if run.ensemble else ""
        numbers = (run.eta_star, run.gap.value, run.gap.eta)
        table.append([label, run.best, run.binding or "", *map(show, numbers), verdict])
        x, y = [p.eta for p in run.gap_curve], [p.value for p in run.gap_curve]
        series.append(Series(x, y, label if colour < _MOST_CURVES else "", "joined", colour))
    panel = Panel("η", "fall in mix loss", series, log="x")
    figure = Figure("gap", "The convexity gap of each run. Each curve leaves 0 at its η*.", [panel])
    return Section("Analyses", table=table, figures=[figure], printed=True)


def _temper_section(runs: Sequence[TemperRecord]) -> Section:
    table = [["run", "power", "eta", "at most", "overconfident", "advised power"]]
    for label, run in zip(labels(runs), runs, strict=True):
        numbers = [show(value, 2) for value in (run.power, run.eta, run.upper)]
        table.append(
            [
                label or run.source,
                *numbers,
                "yes" if run.overconfident else "no evidence",
                show(run.advised_power, 2),
            ]
        )
    return Section("Likelihoods' powers", table=table, printed=True)


def _paper_section(runs: Sequence[PaperRecord]) -> Section:
    table = [["run", "failed statements"]]
    for label, run in zip(labels(runs), runs, strict=True):
        failed = [s.name for s in run.statements if not s.passed]
        table.append([label or "paper", ", ".join(failed) or "none"])
    return Section("Checks of the paper", table=table, printed=True)


def combined_document(
    runs: Sequence[Result], pooled: Mapping[str, pd.DataFrame], absent: list[Absent]
) -> Document:
    """``pooled`` has the tables of the rate experiments among ``runs``."""
    summary = f"{counted(len(runs), 'run')} finished. {len(absent) or 'None'} failed or missing."
    table = [["job", "state", "reason"], *map(list, absent)] if absent else []
    sections = [Section("Jobs", [summary], table, printed=not absent)]
    if pooled:
        sections += _rates_sections([run for run in runs if isinstance(run, RatesRecord)], pooled)
    if analyses := [run for run in runs if isinstance(run, AnalysisRecord)]:
        sections.append(_analysis_section(analyses))
    if posteriors := [run for run in runs if isinstance(run, TemperRecord)]:
        sections.append(_temper_section(posteriors))
    if papers := [run for run in runs if isinstance(run, PaperRecord)]:
        sections.append(_paper_section(papers))
    return Document(f"Report on {counted(len(runs), 'run')}", sections)
