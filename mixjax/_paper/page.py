"""The report on the paper's statements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from mixjax._runs.document import Document, Figure, Overview, Panel, Section, Series, show
from mixjax._runs.labels import labels

if TYPE_CHECKING:
    from mixjax._paper.result import CheckedStatement, Dataset, PaperChecks

_CITATION = (
    "van Erven, Grünwald, Reid and Williamson, Mixability in Statistical Learning (NIPS 2012)"
)


class _Look(NamedTuple):
    """How a statement's figure is drawn."""

    log_axes: str = ""
    style: str = "line"
    share_y: bool | Literal["row"] = False


_LOOKS = {
    "Aggregating algorithm": _Look("x"),
    "Example 1": _Look("y"),
    "Theorem 5": _Look("xy", "joined"),
    "Remark 1": _Look("xy", "cloud"),
    "Theorem 8": _Look("xy", "cloud"),
    "Theorem 8, estimating kappa": _Look("xy", "joined"),
    "Corollary 9": _Look("xy", "cloud"),
    "Equation 9": _Look("xy", "points"),
    "Example 3": _Look("xy", "joined", share_y="row"),
    "Lemma 10": _Look("xy"),
    "The bridge": _Look("xy", "points", share_y=True),
    "Lemma 6": _Look(style="dashed"),
}
_OWN_STYLES = {"predictors": "star", "log loss": "points", "φ(ηB)": "dashed", "φ(−ηB)": "dashed"}
_BARS = {"right label": None, "wrong label": 4}
"""With their colours. Only the heights of bars are logarithmic."""
_IN_GREY = {"equality": "thin", "exact": "thin", "bound": "dotted"}


def _panel(data: Dataset, log: str, style: str) -> Panel:
    named = [curve.name for curve in data.curves if curve.name and curve.name not in _IN_GREY]
    series = []
    for curve in data.curves:
        x, y, low, high = (np.array(v, float) for v in (curve.x, curve.y, curve.low, curve.high))
        drawn = Series(x, y, curve.name, _IN_GREY.get(curve.name, "thin"), None)
        if curve.name in _BARS:
            drawn.style, drawn.colour, log = "bars", _BARS[curve.name], "y"
        elif curve.name in named:
            drawn.style, drawn.colour = _OWN_STYLES.get(curve.name, style), named.index(curve.name)
        elif not named:
            drawn.style, drawn.colour = "thin" if len(data.curves) > 1 else style, 0
        if curve.low is not None:
            drawn.low, drawn.high = low, high
        series.append(drawn)
    marks = [(str(level.of), level.value, level.name) for level in data.levels]
    return Panel(data.x, data.y, series, data.subject, log, marks)


def _word(passed: bool) -> str:
    return "pass" if passed else "FAIL"


def _section(statement: CheckedStatement) -> Section:
    rows = [
        [c.what, show(c.value, 6), f"{c.relation} {show(c.limit, 6)}", _word(c.passed)]
        for c in statement.checks
    ]
    look = _LOOKS.get(statement.name, _Look())
    panels = [_panel(data, look.log_axes, look.style) for data in statement.data]
    name = statement.name.lower().replace(",", "").replace(" ", "_")
    return Section(
        statement.name,
        [f"Claim. {statement.claim}", f"Computation. {statement.computation}"],
        [["check", "measured", "required", "result"], *rows] if rows else [],
        [Figure(name, statement.caption, panels, share_y=look.share_y)] if panels else [],
        passed=statement.passed,
    )


def paper_document(result: PaperChecks) -> Document:
    statements = result.statements
    failed = [s.name for s in statements if not s.passed]
    outcome = (
        f"Failed: {', '.join(failed)}." if failed else f"All {len(statements)} statements pass."
    )
    rows = [[s.name, str(len(s.checks)), _word(s.passed)] for s in statements]
    opening = (
        f"{outcome} These are numerical checks on finite problems, not proofs, of {_CITATION}."
    )
    sections = [
        Section("Summary", [opening], [["statement", "checks", "result"], *rows], printed=True)
    ]
    for statement in statements:
        sections.append(_section(statement))
        if statement.table:
            sections.append(Section(f"{statement.name}: values", table=statement.table))
    return Document("Mixability in Statistical Learning, checked", sections)


def paper_overview(runs: Sequence[PaperChecks]) -> Overview:
    table = [["run", "failed statements"]]
    for label, run in zip(labels(runs), runs, strict=True):
        failed = [s.name for s in run.statements if not s.passed]
        table.append([label or "paper", ", ".join(failed) or "none"])
    return Overview([Section("Checks of the paper", table=table, printed=True)])
