"""One report from many stored runs: curves overlaid by the swept keys, with seeds pooled."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mixjax._report import rates_figures as figures
from mixjax._report.document import (
    Document,
    Figure,
    Panel,
    Section,
    Series,
    counted,
    flattened,
    show,
)
from mixjax._report.page import write_page
from mixjax._report.rates_figures import column, grouped
from mixjax._report.rates_page import points_table, slope_table, verdict
from mixjax._report.store import Row, write_csv
from mixjax._report.sweeps import Absent

_PLUMBING = ("wandb.", "distributed.", "compilation_cache")
_MOST_CURVES = 8


def _labels(results: Sequence[Row], pooled: tuple[str, ...] = ()) -> list[str]:
    """For each run, the settings in which it differs from the others."""
    configs = [flattened(result["config"]) for result in results]
    keys = dict.fromkeys(
        k for c in configs for k in c if not k.startswith(_PLUMBING) and k not in pooled
    )
    swept = [k for k in keys if len({json.dumps(c[k]) for c in configs if k in c}) > 1]
    swept = [key for key in swept if key != "problem._target_" or not pooled]
    return [
        " ".join(f"{key.removeprefix('problem.')}={config[key]}" for key in swept if key in config)
        for config in configs
    ]


def _mean(rows: Sequence[Row], key: str) -> float:
    return float(np.mean(column(rows, key)))


def _pool_points(rows: list[Row]) -> Row:
    means = ("eta_star", "learning_rate", "excess", "exact", "bound")
    stderr = float(np.linalg.norm(column(rows, "stderr"))) / len(rows)
    pooled = {**rows[0], **{key: _mean(rows, key) for key in means}, "stderr": stderr}
    return {k: None if v != v else v for k, v in pooled.items() if k != "member"}


def _pool_slopes(rows: list[Row]) -> Row:
    slope = _mean(rows, "slope")
    width = float(np.linalg.norm(column(rows, "high") - column(rows, "slope"))) / len(rows)
    return {
        **rows[0],
        "slope": slope,
        "low": slope - width,
        "high": slope + width,
        "seeds": len(rows),
    }


def pool(results: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """Points and slopes, averaged over the runs that differ only in their seed.

    A second run with one seed is the same draws again, so it is not counted as more evidence.
    """
    found: dict[str, dict[tuple, dict[int, Row]]] = {"rates": {}, "slopes": {}}
    seen: dict[tuple[str, int], list[list[Row]]] = {}
    for label, result in zip(_labels(results, ("seed",)), results, strict=True):
        for family, rows in grouped(result["rates"], "family").items():
            name = f"{family} {label}".strip()
            versions = seen.setdefault((name, result["seed"]), [])
            shape = [r for r in rows if r["estimator"] == rows[0]["estimator"]]
            versions += [] if shape in versions else [shape]
            # Runs that the settings do not tell apart, yet disagree, stay separate.
            name += f" (run {versions.index(shape) + 1})" * bool(versions.index(shape))
            for table, keys in (("rates", ("n", "log_size")), ("slopes", ("axis",))):
                for row in (r for r in result[table] if r["family"] == family):
                    key = (name, row["estimator"], *(row[k] for k in keys))
                    found[table].setdefault(key, {})[result["seed"]] = {**row, "family": name}
    rates = [_pool_points(list(seeds.values())) for seeds in found["rates"].values()]
    rates.sort(key=lambda row: row["n"])
    return rates, [_pool_slopes(list(seeds.values())) for seeds in found["slopes"].values()]


def _rates_sections(out: Path, results: Sequence[Row]) -> list[Section]:
    rates, slopes = pool(results)
    rates = [row for rows in grouped(rates, "family").values() for row in rows]
    for name, rows in (("pooled_rates", rates), ("pooled_slopes", slopes)):
        if rows:
            write_csv(out / f"{name}.csv", rows)
    seeds = ["seeds", *(str(slope["seeds"]) for slope in slopes)]
    table = [[*row, count] for row, count in zip(slope_table(slopes), seeds, strict=False)]
    notes = list(dict.fromkeys(note for result in results for note in result["notes"]))
    drawn = []
    families = list(grouped(rates, "family").values())
    for start in range(0, len(families), _MOST_CURVES):
        part = [row for rows in families[start : start + _MOST_CURVES] for row in rows]
        for draw in (figures.overlay_figure, figures.ratio_figure, figures.eta_figure):
            drawn.append(draw(part))
            drawn[-1].name += f"_{start // _MOST_CURVES + 1}" * bool(start)
    method = "Runs that differ only in their seed are averaged, and their errors combined."
    return [
        Section("Slopes against theory", [*verdict(slopes), *notes], table, printed=True),
        Section("Figures", [method], figures=drawn),
        Section("Every point", table=points_table(rates)),
    ]


def _analysis_section(results: Sequence[Row]) -> Section:
    labels = [
        label or r["reading"]["source"] for label, r in zip(_labels(results), results, strict=True)
    ]
    table = [["run", "best", "binding", "eta*", "gap", "at eta"]]
    series = []
    for colour, (label, r) in enumerate(zip(labels, results, strict=True)):
        numbers = (r["eta_star"], r["gap"]["value"], r["gap"]["eta"])
        table.append([label, r["best"], r["binding"] or "", *map(show, numbers)])
        curve = [column(r["gap_curve"], key) for key in ("eta", "value")]
        series.append(Series(curve[0], curve[1], label * (colour < _MOST_CURVES), "joined", colour))
    panel = Panel("η", "gain of the best mixture", series, log="x")
    figure = Figure("gap", "What mixing gains in each run. Each curve leaves 0 at its η*.", [panel])
    return Section("Analyses", table=table, figures=[figure], printed=True)


def _paper_section(results: Sequence[Row]) -> Section:
    table = [["run", "failed statements"]]
    for label, result in zip(_labels(results), results, strict=True):
        failed = [s["name"] for s in result["statements"] if not s["passed"]]
        table.append([label or "paper", ", ".join(failed) or "none"])
    return Section("Checks of the paper", table=table, printed=True)


def publish_combined(
    out: Path, results: dict[Path, Row], absent: list[Absent]
) -> tuple[Document, Path]:
    summary = f"{counted(len(results), 'run')} finished. {len(absent) or 'None'} failed or missing."
    table = [["job", "state", "reason"], *map(list, absent)] if absent else []
    sections = [Section("Jobs", [summary], table, printed=not absent)]
    by_command = grouped(list(results.values()), "command")
    if "rates" in by_command:
        sections += _rates_sections(out, by_command["rates"])
    for command, section in (("analyze", _analysis_section), ("paper", _paper_section)):
        sections += [section(by_command[command])] if command in by_command else []
    document = Document(f"Report on {counted(len(results), 'run')}", sections)
    return document, write_page(out, document, {})
