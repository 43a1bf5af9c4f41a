"""Drawing a ``Figure`` with matplotlib. No user's text is ever read as mathtext."""

import io
import textwrap
import threading
import warnings
from collections.abc import Mapping
from typing import Any

import matplotlib
import matplotlib.figure
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter
from matplotlib.transforms import ScaledTranslation
from numpy.typing import ArrayLike

from mixjax._errors import InputError
from mixjax._runs.document import Figure, HeatMap, Math, Panel, Series
from mixjax._runs.lettering import Lettering

# Okabe and Ito's palette, which survives colour blindness and greyscale.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C6D31"]
STYLES: dict[str, dict[str, Any]] = {
    "line": {"lw": 1.5},
    "thin": {"lw": 0.9},
    "broad": {"lw": 4, "alpha": 0.35, "solid_capstyle": "butt"},
    "dashed": {"lw": 1.2, "ls": "--"},
    "dash-dotted": {"lw": 1.2, "ls": "-."},
    "dotted": {"lw": 1.4, "ls": ":"},
    "joined": {"lw": 1.2, "ms": 5, "mfc": "none", "mew": 0.9},
    "points": {"ls": "", "marker": "o", "ms": 3.5},
    "cloud": {"ls": "", "marker": ".", "ms": 3, "alpha": 0.6},
    "star": {"ls": "", "marker": "*", "ms": 11, "zorder": 5},
}
_PNG_COMPRESSION = 3
"""The files are a tenth larger than at the default, and written in half the time."""
_ONE_AT_A_TIME = threading.Lock()
"""Matplotlib's settings are global. Two overlapping threads would each restore the other's."""
_DPI = 250
_BESIDE = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "fontsize": "small"}
_LEGEND_LINE, _LETTER = 0.145, 0.06
_ONE_COLUMN, _TWO_COLUMNS, _PANEL_HEIGHT = 3.4, 7.0, 2.4
"""In inches. A figure is as wide as one column of a paper, or two, and needs no scaling there."""
_SETTINGS: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
    "text.usetex": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}


def _columns(figure: Figure) -> int:
    return 2 if len(figure.panels) == 4 else min(len(figure.panels), 3)


def _wrap_labels(figure: Figure, letters: Lettering, panel_width: float) -> None:
    """A title or an axis's label that is longer than its panel gets a second line."""
    for panel in figure.panels:
        rooms = {
            panel.title: panel_width,
            panel.xlabel: panel_width,
            panel.ylabel: _PANEL_HEIGHT + 0.3,
        }
        for text, inches in rooms.items():
            if not isinstance(text, Math):
                letters.shown[text] = textwrap.fill(
                    letters.shown[text], int((inches - 0.4) / _LETTER)
                )


def lettering_of(figure: Figure) -> Lettering:
    in_legend = 110 if figure.share_legend else 36 if _columns(figure) == 3 else 48
    texts = []
    for panel in figure.panels:
        labels = [series.label for series in panel.series] + [mark[2] for mark in panel.marks]
        texts += [(label, in_legend) for label in labels] + [(row, 36) for row in panel.rows or []]
        texts += [
            (panel.title, 48),
            (panel.xlabel, 110),
            (panel.ylabel, 110),
        ]
    return Lettering(texts)


def _finite(values: ArrayLike, positive: bool) -> np.ndarray:
    """What an axis cannot show becomes a gap in the curve."""
    values = np.array(values, float, ndmin=1)
    return np.where(np.isfinite(values) & ((values > 0) | (not positive)), values, np.nan)


def _is_alone(y: np.ndarray) -> np.ndarray:
    """The points of a curve that have no neighbour, so that no line or band can show them."""
    is_drawn = np.pad(~np.isnan(y), 1)
    return is_drawn[1:-1] & ~is_drawn[:-2] & ~is_drawn[2:]


def _draw_series(axes: Axes, panel: Panel, series: Series) -> Artist:
    colour = "#777777" if series.colour is None else COLOURS[series.colour % len(COLOURS)]
    positive = "y" in panel.log and panel.linear_below is None
    x, y = _finite(series.x, "x" in panel.log), _finite(series.y, positive)
    if series.style == "bars":
        axes.bar(x, y, color=colour)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return Patch(color=colour)
    alone = _is_alone(y)
    if series.low is not None and series.high is not None:
        low, high = (_finite(edge, positive) for edge in (series.low, series.high))
        if panel.rows is None:
            axes.fill_between(x, low, high, color=colour, alpha=0.22, lw=0)
            if alone.any():
                axes.vlines(x[alone], low[alone], high[alone], color=colour, alpha=0.22, lw=6)
        else:
            axes.hlines(y, low, high, color=colour)
    # Hollow markers of different shapes keep curves that coincide both visible.
    (line,) = axes.plot(x, y, color=colour, **STYLES[series.style])
    if series.style in ("joined", "points"):  # their shapes tell curves apart in grey
        line.set_marker("os^xDv+p"[(series.colour or 0) % 8])
    elif "marker" not in STYLES[series.style] and alone.any():
        axes.plot(x[alone], y[alone], color=colour, ls="", marker="_", ms=14)
    return line


def _finish_axis(axes: Axes, name: str) -> None:
    """Keep the range wide enough to read, so that rounding noise never looks like a trend."""
    axis, set_range = getattr(axes, f"{name}axis"), getattr(axes, f"set_{name}lim")
    low, high = axis.get_view_interval()
    automatic = getattr(axes, f"get_autoscale{name}_on")()
    if axis.get_scale() != "log":
        if automatic and abs(high - low) < 1e-9 * abs(high):
            set_range(sorted([0.9 * high, 1.1 * high]))
        return
    if automatic and high < 5 * low:  # any range this wide holds two of the ticks below
        extra = np.sqrt(5 * low / high)
        set_range(low / extra, high * extra)
    if high < 100 * low:  # powers of ten alone would leave the axis nearly bare
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 30 * low else (1, 3)))
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(NullFormatter())


def _legend(
    owner: Axes | matplotlib.figure.Figure,
    entries: list[tuple[Artist, str]],
    letters: Lettering,
    placement: dict[str, Any],
) -> None:
    """Every legend is placed outside its axes, so that no curve can run through it."""
    if entries:
        handles, labels = zip(*entries, strict=True)
        legend = owner.legend(handles, [letters.shown[label] for label in labels], **placement)
        for text in legend.get_texts():
            text.set(**letters.style)


def _draw_heat_map(axes: Axes, heat: HeatMap) -> None:
    image = axes.imshow(heat.values, cmap="cividis", aspect="auto")
    axes.figure.colorbar(image, ax=axes, label=heat.label)
    for (row, column), value in np.ndenumerate(heat.values):
        colour = "black" if np.asarray(image.norm(value)) > 0.55 else "white"
        axes.text(
            column, row, heat.texts[row][column], ha="center", va="center", color=colour, size=7
        )


def _labels(panel: Panel) -> set[str]:
    return {series.label for series in panel.series}.union(mark[2] for mark in panel.marks) - {""}


def _draw_panel(axes: Axes, panel: Panel, letters: Lettering) -> list[tuple[Artist, str]]:
    """Draw all but the legend, and return its entries."""
    entries: list[tuple[Artist, str]] = [
        (_draw_series(axes, panel, series), series.label) for series in panel.series
    ]
    for name in panel.log:
        if name == "y" and panel.linear_below:
            axes.set_yscale("symlog", linthresh=panel.linear_below)
        elif 0 < getattr(axes.dataLim, f"interval{name}")[1] < np.inf:
            getattr(axes, f"set_{name}scale")("log")
    for name, position, label in panel.marks:
        draw = axes.axvline if name == "x" else axes.axhline
        entries.append(
            (draw(float(position), color="#444444", lw=0.8, ls="-." if label else "-"), label)
        )
        axes.autoscale_view()  # or a mark just inside the range would sit on its edge
    if panel.heat:
        _draw_heat_map(axes, panel.heat)
    if panel.columns is not None:
        axes.set_xticks(range(len(panel.columns)), panel.columns, **letters.style)
    if panel.rows is not None:
        axes.set_yticks(
            range(len(panel.rows)), [letters.shown[r] for r in panel.rows], **letters.style
        )
        axes.set_ylim(len(panel.rows) - 0.5, -0.5)
    if panel.ylim:
        axes.set_ylim(panel.ylim)
    axes.set_title(letters.shown[panel.title], y=1, **letters.style)
    axes.set_xlabel(letters.shown[panel.xlabel], **letters.keywords(panel.xlabel))
    axes.set_ylabel(letters.shown[panel.ylabel], **letters.keywords(panel.ylabel))
    if not panel.heat:
        axes.grid(alpha=0.2, lw=0.6)
    return list({label: (handle, label) for handle, label in entries if label}.values())


def plot(panels: Mapping[str, Panel], kind: str, axes: Axes | None) -> Axes:
    """Draw the panel named ``kind`` for a user, in their own style, on their axes or new ones."""
    if kind not in panels:
        raise InputError(f"kind is {kind!r}. This result can plot {', '.join(panels)}.")
    if axes is None:
        from matplotlib import pyplot

        _, axes = pyplot.subplots(layout="constrained", figsize=(8, 4.8))
    letters = lettering_of(Figure(kind, "", [panels[kind]]))
    if letters.key:
        warnings.warn(f"Some names are too long, or no font has them: {letters.key}", stacklevel=3)
    entries = _draw_panel(axes, panels[kind], letters)
    _legend(axes, entries, letters, _BESIDE)
    _finish_axis(axes, "x")
    _finish_axis(axes, "y")
    return axes


def render(figure: Figure) -> dict[str, bytes]:
    """The figure as PNG and as PDF."""
    count, columns = len(figure.panels), _columns(figure)
    rows = -(-count // columns)
    height = max(_PANEL_HEIGHT * rows, 1 + 0.18 * len(figure.panels[0].rows or []))
    with _ONE_AT_A_TIME, matplotlib.rc_context(_SETTINGS):
        letters = lettering_of(figure)
        if letters.fallbacks:  # type 42 cannot hold every kind of font
            matplotlib.rcParams["pdf.fonttype"] = 3
        labels = [_labels(panel) for panel in figure.panels]
        longest = max([1, *(len(letters.shown[label]) for own in labels for label in own)])
        entry = 0.5 + _LETTER * longest
        is_narrow = count == 1 and entry < _ONE_COLUMN and figure.panels[0].rows is None
        width = _ONE_COLUMN if is_narrow else _TWO_COLUMNS
        if figure.share_legend:
            across = max(1, min(3, int(width // entry)))
            height += _LEGEND_LINE * (1 + len(set().union(*labels)) / across)
        else:
            height += _LEGEND_LINE * rows * max(map(len, labels))
        size = (width, height)
        _wrap_labels(figure, letters, width / columns)
        canvas = matplotlib.figure.Figure(size, dpi=_DPI, layout="constrained")
        FigureCanvasAgg(canvas)
        grid = canvas.subplots(rows, columns, squeeze=False, sharey=figure.share_y).ravel()
        shared = {}
        for axes, panel in zip(grid, figure.panels, strict=False):
            entries = _draw_panel(axes, panel, letters)
            shared.update({entry[1]: entry for entry in entries})
            if not figure.share_legend:
                under_label = ScaledTranslation(0, -0.42, canvas.dpi_scale_trans)
                place = {"bbox_to_anchor": (0.5, 0), "bbox_transform": axes.transAxes + under_label}
                _legend(axes, entries, letters, {"loc": "upper center", **place})
        for axes in grid[:count]:  # shared axes have their final range only now
            _finish_axis(axes, "x")
            _finish_axis(axes, "y")
            axes.minorticks_off()  # they would take a third of the time to draw
        if figure.share_legend:
            _legend(
                canvas,
                list(shared.values()),
                letters,
                {"loc": "outside lower center", "ncols": across},
            )
        for axes in grid[count:]:
            axes.remove()
        # Saving would draw each figure once more, only to lay it out.
        ConstrainedLayoutEngine().execute(canvas)
        canvas.set_layout_engine(None)
        png, pdf = io.BytesIO(), io.BytesIO()
        canvas.savefig(png, format="png", dpi=_DPI, pil_kwargs={"compress_level": _PNG_COMPRESSION})
        canvas.savefig(pdf, format="pdf", dpi=_DPI, metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}
