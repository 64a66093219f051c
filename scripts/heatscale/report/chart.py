"""A figure of the width of a page, with the axes, lines, heading and legend that all figures share."""

import io
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, floor, log, log10
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import TextToPath
from matplotlib.ticker import MaxNLocator, NullLocator
from PIL import Image

from heatscale.report import words
from heatscale.report.looks import Look
from heatscale.report.measures import Measure, Scaling
from heatscale.results import Series
from heatscale.statistics import Estimate

FORMATS = ("pdf", "svg", "png")
WIDTH = 7.0  # inches: both columns of a paper
LINE_HEIGHT = 0.15  # inches, of a line of text
LINE_LENGTH = 112  # characters that fit across
FEW_PLACES = 3
GUIDE: dict[str, Any] = {"color": "#999999", "linewidth": 0.8, "zorder": 1}

Quantity = Callable[[Measure], Estimate | None]


@dataclass(frozen=True)
class Subject:
    """What the figures of one study are drawn from."""

    scaling: Scaling
    looks: dict[Series, Look]
    machine: str
    simulated: bool


def wrapped(text: str, width: int = 48) -> str:
    return textwrap.fill(words.printable(text), width, max_lines=3, placeholder="…")


def time_unit(longest: float) -> tuple[str, float]:
    """The unit for an axis of times, and the factor from seconds to it."""
    return ("s", 1) if longest >= 1 else ("ms", 1e3) if longest >= 1e-3 else ("µs", 1e6)


def _log_ticks(low: float, high: float) -> list[float]:
    if high / low < 8:
        ticks = list(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(low, high))
    else:
        digits = (1, 2, 5) if high / low < 400 else (1,)
        ticks = [digit * 10.0**power for power in range(floor(log10(low)), ceil(log10(high))) for digit in digits]
    return [tick for tick in ticks if low <= tick <= high]


def log_y(axes: Axes) -> None:
    """Call after drawing. The ticks are plain numbers, however narrow the range."""
    axes.set_yscale("log")
    axes.autoscale(axis="y")
    low, high = axes.get_ylim()
    pad = max(1, 1.5 * low / high) ** 0.5
    low, high = low / pad, high * pad
    ticks = _log_ticks(low, high)
    axes.set_yticks(ticks, [f"{tick:,.10g}" for tick in ticks])
    axes.yaxis.set_minor_locator(NullLocator())
    axes.set_ylim(low, high)


def fitting_y(axes: Axes) -> None:
    """Call after drawing: an axis from zero, unless the values span so much that they need a log scale."""
    low, high = axes.dataLim.intervaly
    if low > 0 and high > 12 * low:
        log_y(axes)
    else:
        axes.set_ylim(0, 1.08 * high or 1)


def text_width(text: str, size: float = 7) -> float:
    """In inches, at a size in points."""
    font, measurer = FontProperties(size=size), TextToPath()
    return max(measurer.get_text_width_height_descent(line, font, ismath=False)[0] for line in text.split("\n")) / 72


@dataclass
class Margins:
    """Inches around the panels. Placing them by hand takes half the time of a layout engine."""

    left: float = 0.46
    right: float = 0.1
    between: float = 0.48
    above: float = 0.27  # each panel, for its title
    below: float = 0.42  # each panel, for its x axis


class Chart:
    def __init__(self, subject: Subject, columns: int, rows: int = 1, panel_height: float = 1.65) -> None:
        self.subject, self.scaling = subject, subject.scaling
        self.columns, self.rows, self.panel_height = columns, rows, panel_height
        self.margins = Margins()
        self.figure = Figure()
        self.panels: list[Axes] = list(self.figure.subplots(rows, columns, squeeze=False).flat)
        self.keys: dict[Series | str, tuple[Artist, str]] = {}
        self.cached = {measure for measure in self.scaling.measures if measure.in_cache}  # get open markers
        if not any(measure.cache_load and not measure.in_cache for measure in self.scaling.measures):
            self.cached.clear()  # Without a point out of cache, they would tell nothing apart.
        self.note = ""  # a second line for the heading
        self.caption = ""

    def title(self, axes: Axes, text: str) -> None:
        """Each panel says if it is simulated, for panels get cropped out of figures."""
        axes.set_title(f"{text}, simulated" if self.subject.simulated else text)

    @property
    def reach(self) -> float:
        """The factor by which series stand aside from their place. With few places, they would hide one another."""
        places = list(self.scaling.columns)
        if len(places) == 1:
            return 2
        nearest = min(b / a for a, b in pairwise(places))
        return float(nearest ** min(0.07, 0.014 * len(self.scaling.lines))) if len(places) <= FEW_PLACES else 1

    def position(self, measure: Measure) -> float:
        index = list(self.scaling.lines).index(measure.point.series)
        return float(measure.x * self.reach ** ((2 * index + 1) / len(self.scaling.lines) - 1))

    def guide(self, axes: Axes, values: dict[int, float], text: str, **style: Any) -> None:
        """A line to compare with. If it has one place only, it lies level across the series there."""
        sides = (1,) if len(values) > 1 else (1 / self.reach, self.reach)
        xs, ys = zip(*((x * side, y) for x, y in values.items() for side in sides), strict=True)
        axes.plot(xs, ys, **GUIDE | style)
        self.key(text, **GUIDE | style)

    def ideal(self, axes: Axes, y: Callable[[int], float]) -> None:
        """Call after the series. An ideal far from them runs off the panel, so as not to flatten them."""
        low, high = axes.dataLim.intervaly
        self.guide(axes, {x: y(x) for x in self.scaling.columns}, "ideal")
        axes.dataLim.intervaly = tuple(np.clip(axes.dataLim.intervaly, low / 2, high * 2))

    def _x_axis(self, axes: Axes) -> None:
        """Logarithmic, with ticks at the measured places as far as their labels have room."""
        sizes = self.scaling.study.kind == "size"
        low, high = min(self.scaling.columns) / self.reach, max(self.scaling.columns) * self.reach
        pad = (high / low) ** 0.06
        axes.set_xscale("log")
        axes.set_xlim(low / pad, high * pad)
        room = log(high / low) * self.columns / 85  # for one character
        ticks: dict[int, str] = {}
        for x, (first, *_) in reversed(self.scaling.columns.items()):
            text = _short_mesh(first) if sizes else str(x)
            if all(log(other / x) >= room * (len(text) + len(label) + 1) / 2 for other, label in ticks.items()):
                ticks[x] = text
        axes.set_xticks(list(ticks), list(ticks.values()))
        axes.xaxis.set_minor_locator(NullLocator())
        workers = "Workers (cores or GPU ranks)" if self.scaling.mixes_cores_and_gpus else "Workers"
        axes.set_xlabel("Cells" if sizes else workers)
        axes.xaxis.grid(visible=self.reach == 1)

    def plot(self, axes: Axes, title: str, quantity: Quantity, scale: float = 1, joined: bool = True) -> None:
        """Each series' medians and intervals."""
        self.title(axes, title)
        self._x_axis(axes)
        for series, line in self.scaling.lines.items():
            points = {m: estimate.scaled(scale) for m in line if (estimate := quantity(m))}
            if points:
                self._plot_series(axes, series, points, joined)

    def _plot_series(self, axes: Axes, series: Series, points: dict[Measure, Estimate], joined: bool) -> None:
        look = self.subject.looks[series]
        xs, ys = [self.position(m) for m in points], [estimate.value for estimate in points.values()]
        if joined:
            axes.plot(xs, ys, color=look.colour, dashes=look.dashes)
        bars = [(x, *estimate.interval) for x, estimate in zip(xs, points.values(), strict=True) if estimate.interval]
        if bars:
            at, lows, highs = zip(*bars, strict=True)
            axes.vlines(at, lows, highs, color=look.colour, linewidth=0.8)
        for cached in sorted({m in self.cached for m in points}):
            chosen = [index for index, m in enumerate(points) if (m in self.cached) == cached]
            face = "white" if cached else look.colour
            axes.plot(xs, ys, look.marker, markevery=chosen, color=look.colour, markerfacecolor=face, zorder=3)
            if cached:
                self.key("open marker: fits in cache", marker="o", linestyle="", color="#555555", mfc="white")
        self.keys[series] = Line2D([], [], color=look.colour, marker=look.marker, dashes=look.dashes), series.label

    def key(self, text: str, **style: Any) -> None:
        self.keys[text] = Line2D([], [], **style), text

    def _heading(self) -> str:
        subject = self.subject
        machine = f"SIMULATED: {subject.machine}" if subject.simulated else subject.machine
        gpus = [gpu for gpu in self.scaling.recorded("machine.gpu") if gpu not in machine]
        debug = ["DEBUG BUILD"] if self.scaling.recorded("build.debug") else []
        lines = ["; ".join([words.title(self.scaling), machine, *gpus, *debug]), self.note]
        return "\n".join(wrapped(line, LINE_LENGTH) for line in lines if line)

    def _add_legend(self) -> float:
        """Series first, in as many columns as fit. Returns its height in inches."""
        order = dict.fromkeys([*self.scaling.lines, *self.keys])
        entries = [self.keys[key] for key in order if key in self.keys]
        if not entries:
            return 0
        labels = [wrapped(label, 56) for _, label in entries]
        widths = np.array([text_width(label) + 0.5 for label in labels])  # with its sample and the space after it
        fitting = (n for n in range(len(labels), 1, -1) if sum(map(max, np.array_split(widths, n))) <= WIDTH)
        columns = next(fitting, 1)
        self.figure.legend([handle for handle, _ in entries], labels, ncols=columns, loc="lower center")
        lines = np.array([label.count("\n") + 1 for label in labels])
        return 0.08 + LINE_HEIGHT * float(max(map(sum, np.array_split(lines, columns))))

    def _lay_out(self) -> None:
        heading, margins = self._heading(), self.margins
        top, bottom = LINE_HEIGHT * (heading.count("\n") + 1) + 0.05, self._add_legend()
        height = top + self.rows * (margins.above + self.panel_height + margins.below) + bottom
        width = (WIDTH - margins.left - margins.right + margins.between) / self.columns - margins.between
        self.figure.set_size_inches(WIDTH, height)
        self.figure.text(0.05 / WIDTH, 1 - 0.05 / height, heading, va="top", color="#444444", linespacing=1.4)
        self.figure.subplots_adjust(
            left=margins.left / WIDTH,
            right=1 - margins.right / WIDTH,
            top=1 - (top + margins.above) / height,
            bottom=(bottom + margins.below) / height,
            wspace=margins.between / width,
            hspace=(margins.above + margins.below) / self.panel_height,
        )

    def save(self, stem: Path) -> None:
        self._lay_out()
        self.figure.savefig(stem.with_suffix(".svg"), metadata={"Date": None, "Creator": None})
        self.figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})
        pixels = io.BytesIO()
        self.figure.savefig(pixels, format="tiff")
        # A palette makes the file a third of the size.
        Image.open(pixels).convert("RGB").quantize(method=Image.Quantize.MEDIANCUT).save(stem.with_suffix(".png"))


def _short_mesh(measure: Measure) -> str:
    nx, ny, nz = measure.point.cells
    return f"{nx}³" if nx == ny == nz else f"{nx}²" if (ny, nz) == (nx, 1) else words.mesh(measure.point)
