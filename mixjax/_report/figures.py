"""Drawing a ``Figure`` with matplotlib. No label is ever read as mathtext."""

import io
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
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from numpy.typing import ArrayLike

from mixjax._errors import InputError
from mixjax._report.document import Figure, Panel, Series
from mixjax._report.lettering import Lettering

# Okabe and Ito's palette, which survives colour blindness and greyscale.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C6D31"]
STYLES: dict[str, dict[str, Any]] = {
    "line": {"lw": 1.5},
    "thin": {"lw": 0.9},
    "dashed": {"lw": 1.2, "ls": "--"},
    "dash-dotted": {"lw": 1.2, "ls": "-."},
    "dotted": {"lw": 1.4, "ls": ":"},
    "joined": {"lw": 1.2, "ms": 5, "mfc": "none", "mew": 0.9},
    "points": {"ls": "", "marker": "o", "ms": 3.5},
    "cloud": {"ls": "", "marker": ".", "ms": 3, "alpha": 0.6},
    "star": {"ls": "", "marker": "*", "ms": 11, "zorder": 5},
}
_ONE_AT_A_TIME = threading.Lock()
"""Matplotlib's settings are global. Two overlapping threads would each restore the other's."""
_DPI = 200
_SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "legend.fontsize": 7.5,
    "legend.framealpha": 0.85,
    "legend.edgecolor": "none",
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
    "text.usetex": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}


def lettering_of(figure: Figure) -> Lettering:
    in_legend = 110 if figure.share_legend else 48
    texts = []
    for panel in figure.panels:
        labels = [series.label for series in panel.series] + [mark[2] for mark in panel.marks]
        texts += [(label, in_legend) for label in labels] + [(row, 36) for row in panel.rows or []]
        texts += [(panel.title, 48), (panel.xlabel, 110), (panel.ylabel, 110)]
    return Lettering(texts)


def _finite(values: ArrayLike, positive: bool) -> np.ndarray:
    """What an axis cannot show becomes a gap in the curve."""
    values = np.array(values, float)
    return np.where(np.isfinite(values) & ((values > 0) | (not positive)), values, np.nan)


def _draw_series(axes: Axes, panel: Panel, series: Series) -> Artist:
    colour = "#777777" if series.colour is None else COLOURS[series.colour % len(COLOURS)]
    positive = "y" in panel.log and panel.linear_below is None
    x, y = _finite(series.x, "x" in panel.log), _finite(series.y, positive)
    if series.low is not None and series.high is not None:
        low, high = (_finite(edge, positive) for edge in (series.low, series.high))
        if panel.rows is None:
            axes.fill_between(x, low, high, color=colour, alpha=0.22, lw=0)
        else:
            axes.hlines(y, low, high, color=colour)
    # Hollow markers of different shapes keep curves that coincide both visible.
    (line,) = axes.plot(x, y, color=colour, **STYLES[series.style])
    if series.style == "joined":
        line.set_marker("os^xDv+p"[(series.colour or 0) % 8])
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
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(NullFormatter())


def _legend(
    owner: Axes | matplotlib.figure.Figure,
    entries: list[tuple[Artist, str]],
    letters: Lettering,
    columns: int = 1,
) -> None:
    if entries:
        handles, labels = zip(*entries, strict=True)
        texts = [letters.shown[label] for label in labels]
        if isinstance(owner, Axes):
            legend = owner.legend(handles, texts, fontsize="small")
        else:
            legend = owner.legend(handles, texts, loc="outside lower center", ncols=columns)
        legend.set_zorder(0.9)  # under the data, where there is no free corner
        for text in legend.get_texts():
            text.set(**letters.style)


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
    if panel.rows is not None:
        axes.set_yticks(
            range(len(panel.rows)), [letters.shown[r] for r in panel.rows], **letters.style
        )
        axes.set_ylim(len(panel.rows) - 0.5, -0.5)
    if panel.ylim:
        axes.set_ylim(panel.ylim)
    axes.set_title(letters.shown[panel.title], y=1, **letters.style)
    axes.set_xlabel(letters.shown[panel.xlabel], **letters.style)
    axes.set_ylabel(letters.shown[panel.ylabel], **letters.style)
    axes.grid(alpha=0.2, lw=0.6)
    return [(handle, label) for handle, label in entries if label]


def plot(panels: Mapping[str, Panel], kind: str, axes: Axes | None) -> Axes:
    """Draw the panel named ``kind`` for a user, in their own style, on their axes or new ones."""
    if kind not in panels:
        raise InputError(f"kind is {kind!r}. This result can plot {', '.join(panels)}.")
    is_own = axes is None
    if axes is None:
        from matplotlib import pyplot

        _, axes = pyplot.subplots(layout="constrained")
    letters = lettering_of(Figure(kind, "", [panels[kind]]))
    if letters.key:
        warnings.warn(f"Some names are too long, or no font has them: {letters.key}", stacklevel=3)
    entries = _draw_panel(axes, panels[kind], letters)
    _legend(axes, entries, letters)
    if is_own and len(entries) > 4 and (legend := axes.get_legend()):  # no corner has room for it
        legend.set(loc="center left", bbox_to_anchor=(1, 0.5))
    _finish_axis(axes, "x")
    _finish_axis(axes, "y")
    return axes


def render(figure: Figure) -> dict[str, bytes]:
    """The figure as PNG and as PDF."""
    count = len(figure.panels)
    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    height = max(3.3 * rows, 1 + 0.2 * len(figure.panels[0].rows or []))
    with _ONE_AT_A_TIME, matplotlib.rc_context(_SETTINGS):
        letters = lettering_of(figure)
        if letters.fallbacks:  # type 42 cannot hold every kind of font
            matplotlib.rcParams["pdf.fonttype"] = 3
        size = ({1: 6.4, 2: 8.4, 3: 10.5}[columns], height + (0.4 if figure.share_legend else 0))
        canvas = matplotlib.figure.Figure(size, dpi=_DPI, layout="constrained")
        FigureCanvasAgg(canvas)
        grid = canvas.subplots(rows, columns, squeeze=False, sharey=figure.share_y).ravel()
        shared = {}
        for axes, panel in zip(grid, figure.panels, strict=False):
            entries = _draw_panel(axes, panel, letters)
            shared.update({entry[1]: entry for entry in entries})
            if not figure.share_legend:
                _legend(axes, entries, letters)
        for axes in grid[:count]:  # shared axes have their final range only now
            _finish_axis(axes, "x")
            _finish_axis(axes, "y")
            axes.minorticks_off()  # they would take a third of the time to draw
        if figure.share_legend:
            across = max(1, min(3, (40 + 35 * columns) // max(1, *map(len, shared), 1)))
            _legend(canvas, list(shared.values()), letters, across)
        for axes in grid[count:]:
            axes.remove()
        # Saving would draw each figure once more, only to lay it out.
        ConstrainedLayoutEngine().execute(canvas)
        canvas.set_layout_engine(None)
        files = {}
        for kind, metadata in (("png", None), ("pdf", {"CreationDate": None})):
            buffer = io.BytesIO()
            canvas.savefig(buffer, format=kind, dpi=_DPI, metadata=metadata)
            files[kind] = buffer.getvalue()
    return files
