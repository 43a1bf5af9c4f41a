"""The report on the paper's statements."""

from mixjax._report.document import Document, Figure, Panel, Section, Series, show
from mixjax._report.store import Row

_CITATION = (
    "van Erven, Grünwald, Reid and Williamson, Mixability in Statistical Learning (NIPS 2012)"
)


def _word(passed: bool) -> str:
    return "pass" if passed else "FAIL"


def _section(statement: Row) -> Section:
    rows = [
        [
            c["what"],
            show(c["value"], 6),
            f"{c['relation']} {show(c['limit'], 6)}",
            _word(c["passed"]),
        ]
        for c in statement["checks"]
    ]
    panels = [
        Panel(**{**p, "series": [Series(**s) for s in p["series"]]}) for p in statement["panels"]
    ]
    name = statement["name"].lower().replace(",", "").replace(" ", "_")
    return Section(
        statement["name"],
        [f"Claim. {statement['claim']}", f"Computation. {statement['computation']}"],
        [["check", "measured", "required", "result"], *rows] if rows else [],
        [Figure(name, statement["caption"], panels)] if panels else [],
        passed=statement["passed"],
    )


def paper_document(result: Row) -> Document:
    statements = result["statements"]
    failed = [s["name"] for s in statements if not s["passed"]]
    outcome = (
        f"Failed: {', '.join(failed)}." if failed else f"All {len(statements)} statements pass."
    )
    rows = [[s["name"], str(len(s["checks"])), _word(s["passed"])] for s in statements]
    opening = (
        f"{outcome} These are numerical checks on finite problems, not proofs, of {_CITATION}."
    )
    sections = [
        Section("Summary", [opening], [["statement", "checks", "result"], *rows], printed=True)
    ]
    for statement in statements:
        sections.append(_section(statement))
        if statement["table"]:
            sections.append(Section(f"{statement['name']}: values", table=statement["table"]))
    return Document("Mixability in Statistical Learning, checked", sections)
