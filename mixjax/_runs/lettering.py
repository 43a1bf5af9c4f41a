"""Users' names as a figure can show them: in a font that has their letters, and told apart."""

import functools
from collections import Counter
from collections.abc import Iterable
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.ft2font import FT2Font

from mixjax._runs.document import Math
from mixjax._runs.terminal import printable


@functools.cache
def _letters(path: str) -> frozenset[str]:
    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):
        return frozenset()
    return frozenset(map(chr, font.get_charmap())) if font.scalable else frozenset()


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-most // 2 :]}"


class Lettering:
    """For the texts of one figure, each with the most characters that it has room for."""

    def __init__(self, texts: Iterable[tuple[str, int]]) -> None:
        rooms = dict(texts)
        missing = set("".join(map(printable, rooms)))
        missing -= _letters(font_manager.findfont(font_manager.FontProperties()))
        self.fallbacks: list[str] = []
        for font in (
            sorted(font_manager.fontManager.ttflist, key=lambda f: f.name) if missing else []
        ):
            # The last resort has every letter, as a box.
            if missing and "Last Resort" not in font.name and font.weight in (400, "normal"):
                path = font_manager.findfont(font_manager.FontProperties(family=[font.name]))
                if found := missing & _letters(path):
                    self.fallbacks.append(font.name)
                    missing -= found
        fonts = [*rcParams["font.family"], *self.fallbacks]
        self.style: dict[str, Any] = {"fontfamily": fonts, "parse_math": False}
        """Matplotlib's keywords for these texts."""
        spelled = {ord(c): c.encode("unicode_escape").decode() for c in missing}
        self.shown = {
            t: _shortened(printable(t).translate(spelled), most) for t, most in rooms.items()
        }
        alike = Counter(self.shown.values())
        unclear = [t for t, shown in self.shown.items() if alike[shown] > 1 or missing & set(t)]
        for number, text in enumerate(unclear, 1):
            self.shown[text] = f"[{number}] {self.shown[text]}"
        self.key = " ".join(f"[{k}] is {printable(text)}." for k, text in enumerate(unclear, 1))
        """What the numbered texts are, for a caption."""

    def keywords(self, text: str) -> dict[str, Any]:
        """Matplotlib's, for one of these texts."""
        return {**self.style, "parse_math": isinstance(text, Math)}
