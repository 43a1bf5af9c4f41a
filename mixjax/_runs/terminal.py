"""A document's main sections as plain text."""

import textwrap

from wcwidth import wcswidth

from mixjax._runs.document import Document

_WIDTH = 100
_MOST_ROWS = 30


def printable(text: str) -> str:
    """``text`` with control characters spelled out, so that a name cannot drive a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def table_lines(table: list[list[str]]) -> list[str]:
    shown = [[printable(entry) for entry in row] for row in table[: _MOST_ROWS + 1]]
    widths = [max(map(wcswidth, column)) for column in zip(*shown, strict=True)]
    lines = [
        "  ".join(c + " " * (w - wcswidth(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in shown
    ]
    hidden = len(table) - len(shown)
    return [*lines, *([f"... and {hidden:,} more in the report"] if hidden else [])]


def as_text(document: Document) -> str:
    blocks = []
    for section in (s for s in document.sections if s.printed):
        lines = table_lines(section.table)
        for paragraph in section.paragraphs:
            wrapped = textwrap.wrap(
                printable(paragraph), _WIDTH - 2, break_long_words=False, break_on_hyphens=False
            )
            is_long = len(wrapped) > 2 and paragraph is not section.paragraphs[-1]
            lines += [*wrapped, ""] if is_long else wrapped
        blocks.append(
            "\n".join([printable(section.heading), *(f"  {line}".rstrip() for line in lines)])
        )
    return "\n\n".join(blocks)
