"""What a report is made of. These are plain data, shown alike in a terminal and in HTML."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from numpy.typing import ArrayLike

Tables: TypeAlias = dict[str, Sequence[Mapping[str, object]]]
"""The rows of each CSV file, by its name."""

_SMALLEST_WEIGHT = 0.0005


class Math(str):
    """One of mixjax's own labels, in which dollars mark a formula. Any other text is shown as it is."""


@dataclass
class Series:
    """A curve. ``style`` is ``"bars"`` or a key of ``figures.STYLES``; a ``colour`` of None is grey."""

    x: ArrayLike
    y: ArrayLike
    label: str = ""
    style: str = "line"
    colour: int | None = 0
    low: ArrayLike | None = None
    high: ArrayLike | None = None


@dataclass
class HeatMap:
    """``[row, column]``: a colour and a text for each place."""

    values: ArrayLike
    texts: list[list[str]]
    label: str


@dataclass
class Panel:
    """One pair of axes. ``log`` names the logarithmic ones, as in "xy"."""

    xlabel: str
    ylabel: str
    series: list[Series]
    title: str = ""
    log: str = ""
    marks: list[tuple[str, float, str]] = field(default_factory=list)
    """Reference lines: the axis, the position and a label."""
    ylim: tuple[float, float] | None = None
    linear_below: float | None = None
    """Makes a logarithmic y axis linear within this distance of 0, to show both signs."""
    rows: list[str] | None = None
    """Names for y = 0, 1, ... from the top. Each series' ``low`` and ``high`` then run along x."""
    columns: list[str] | None = None
    """Names for x = 0, 1, ..."""
    heat: HeatMap | None = None


@dataclass
class Figure:
    """Saved as ``name.png`` and ``name.pdf``."""

    name: str
    caption: str
    panels: list[Panel]
    share_y: bool | Literal["row"] = False
    share_legend: bool = False
    """One legend below the panels, for curves that mean the same in each."""


@dataclass
class Section:
    heading: str
    paragraphs: list[str] = field(default_factory=list)
    table: list[list[str]] = field(default_factory=list)
    """The header and then the rows."""
    figures: list[Figure] = field(default_factory=list)
    passed: bool | None = None
    printed: bool = False
    """Whether the terminal shows it too."""
    details: list[str] = field(default_factory=list)
    """Further paragraphs, for the page alone."""


@dataclass
class Document:
    title: str
    sections: list[Section]
    unused_settings: list[str] = field(default_factory=list)
    """Config keys, or groups of them, that this run carries but never read."""

    @property
    def figures(self) -> list[Figure]:
        return [figure for section in self.sections for figure in section.figures]


@dataclass
class Overview:
    """What the report on a sweep says of one command's runs."""

    sections: list[Section]
    tables: Tables = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)


def show(value: float | None, digits: int = 4) -> str:
    """A stored number for people; empty if there is none."""
    if value is None or math.isnan(value):
        return ""
    text = f"{value:.{digits}g}"
    return f"{float(text):.0f}" if 1 < abs(value) < 1e7 and "e" in text else text


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def named(names: Sequence[str], most: int = 5) -> str:
    """Names for a sentence."""
    parts = [*names[:most], *([f"{len(names) - most:,} more"] if len(names) > most else [])]
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def weight_list(weights: Mapping[str, float], most: int = 5) -> str:
    ordered = sorted(weights.items(), key=lambda item: -item[1])
    shown = [f"{name} {weight:.3f}" for name, weight in ordered if weight >= _SMALLEST_WEIGHT]
    return named(shown or [f"none above {_SMALLEST_WEIGHT}"], most)
