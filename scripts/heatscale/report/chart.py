"""A figure of the width of a page: its grid of panels, its heading and its legend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil
from pathlib import Path

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextToPath
from PIL import Image

from heatscale.report import words
from heatscale.report.panel import MANY_SERIES, Legend, Panel, by_method, wrapped
from heatscale.report.scaling import Scaling

FORMATS = ("pdf", "svg", "png")
UNDATED = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}  # The same runs give the same files.
WIDTH = 7.0  # inches: both columns of a paper
LINE_HEIGHT = 0.15  # inches, of a line of text
LINE_LENGTH = 112  # characters that fit across


@cache
def text_width(text: str, size: float = 7) -> float:
    """In inches, at a size in points."""
    font, measurer = FontProperties(size=size), TextToPath()
    return max(measurer.get_text_width_height_descent(line, font, ismath=False)[0] for line in text.split("\n")) / 72


def legend_columns(labels: list[str], width: float, size: float = 7, sample: float = 0.5) -> int:
    """As many as fit. `sample` is the inches of an entry's line and the space after its text."""
    widths = np.array([text_width(label, size) + sample for label in labels])
    return next((n for n in range(len(labels), 1, -1) if sum(map(max, np.array_split(widths, n))) <= width), 1)


def machines(scaling: Scaling) -> str:
    """What a figure that stands alone must say of where its times come from."""
    names = ", ".join(dict.fromkeys(folder.results.machine for folder in scaling.folders))
    gpus = [gpu for gpu in scaling.recorded("machine.gpu") if gpu not in names]
    apart = ["separate sweeps, not interleaved"] * (len(scaling.folders) > 1)
    debug = ["DEBUG BUILD"] * bool(scaling.recorded("build.debug"))
    return "; ".join([f"SIMULATED: {names}" if scaling.simulated else names, *gpus, *apart, *debug])


@dataclass
class Margins:
    """Inches around the panels. Placing them by hand takes half the time of a layout engine."""

    left: float = 0.46
    right: float = 0.1
    between: float = 0.48
    above: float = 0.27  # each panel, for its title
    below: float = 0.42  # each panel, for its x axis


class Chart:
    def __init__(self, scaling: Scaling, count: int, columns: int, panel_height: float) -> None:
        self.scaling, self.columns, self.rows, self.panel_height = scaling, columns, ceil(count / columns), panel_height
        self.margins = Margins()
        self.figure = Figure()
        grid = self.figure.add_gridspec(self.rows, columns)
        self.axes: list[Axes] = [self.figure.add_subplot(grid[index]) for index in range(count)]
        self.legend = Legend([])
        self.note = ""  # a second line for the heading
        self.caption = ""

    @property
    def panel_width(self) -> float:
        margins = self.margins
        return (WIDTH - margins.left - margins.right + margins.between) / self.columns - margins.between

    def title(self, axes: Axes, text: str) -> None:
        """Each panel says if it is simulated, for panels get cropped out of figures."""
        text = wrapped(f"{text}, simulated" if self.scaling.simulated else text, int(16 * self.panel_width + 4))
        self.margins.above = max(self.margins.above, 0.27 + 0.13 * text.count("\n"))
        axes.set_title(text)

    def _add_legend(self) -> float:
        """Returns its height in inches."""
        entries = self.legend.entries()
        if not entries:
            return 0
        labels = [wrapped(label, 56) for _, label in entries]
        columns = legend_columns(labels, WIDTH)
        self.figure.legend([handle for handle, _ in entries], labels, ncols=columns, loc="lower center")
        lines = np.array([label.count("\n") + 1 for label in labels])
        return 0.08 + LINE_HEIGHT * float(max(map(sum, np.array_split(lines, columns))))

    def _lay_out(self) -> None:
        lines = [f"{words.title(self.scaling)}; {machines(self.scaling)}", self.note]
        heading, margins = "\n".join(wrapped(line, LINE_LENGTH) for line in lines if line), self.margins
        top, bottom = LINE_HEIGHT * (heading.count("\n") + 1) + 0.05, self._add_legend()
        height = top + self.rows * (margins.above + self.panel_height + margins.below) + bottom
        self.figure.set_size_inches(WIDTH, height)
        for axes in self.axes:  # Otherwise every tick is measured at each save.
            axes.xaxis.set_label_coords(0.5, (LINE_HEIGHT + 0.04 - margins.below) / self.panel_height)
            axes.yaxis.set_label_coords(0, 0.5)
        self.figure.text(0.05 / WIDTH, 1 - 0.05 / height, heading, va="top", color="#444444", linespacing=1.4)
        self.figure.subplots_adjust(
            left=margins.left / WIDTH,
            right=1 - margins.right / WIDTH,
            top=1 - (top + margins.above) / height,
            bottom=(bottom + margins.below) / height,
            wspace=margins.between / self.panel_width,
            hspace=(margins.above + margins.below) / self.panel_height,
        )

    def save(self, stem: Path) -> None:
        self._lay_out()
        for suffix, metadata in UNDATED.items():
            self.figure.savefig(stem.with_suffix(f".{suffix}"), metadata=metadata)
        canvas = FigureCanvasAgg(self.figure)
        self.figure.set_dpi(rcParams["savefig.dpi"])
        pixels, size = canvas.print_to_buffer()  # type: ignore[no-untyped-call]
        _with_palette(pixels, *size).save(stem.with_suffix(".png"))


def _with_palette(rgba: bytes, width: int, height: int) -> Image.Image:
    """A palette makes the file a third of the size. Choosing it is slow, so the white background is left out."""
    pixels = np.frombuffer(rgba, np.uint32)
    inked = pixels != 0xFFFFFFFF
    ink = Image.frombytes("RGBA", (int(inked.sum()), 1), pixels[inked].tobytes()).quantize(
        255, Image.Quantize.FASTOCTREE
    )
    indices = np.zeros(len(pixels), np.uint8)
    indices[inked] = np.asarray(ink)[0] + 1
    image = Image.frombytes("P", (width, height), indices.tobytes())
    image.putpalette([255, 255, 255, *(ink.getpalette() or [])[: 3 * 255]])
    return image


def chart_of(scaling: Scaling, curves: Sequence[Callable[[Panel], None]], needs: str | None = None) -> Chart:
    """A panel for each curve and method; with `needs`, for those methods only whose records hold that quantity."""
    every = by_method(scaling)
    groups = [group for group in every if not needs or any(needs in measure.samples for measure in group.measures)]
    if len(groups) in (2, 3):
        cells, columns = [(curve, group) for curve in curves for group in groups], len(groups)
    else:
        cells = [(curve, group) for group in groups for curve in curves]
        columns = 2 if len(cells) == 4 else len(curves) if len(curves) > 1 else min(3, len(cells))
    crowded = any(len(group.lines) > MANY_SERIES for group in groups)
    chart = Chart(scaling, len(cells), columns, 1.9 if crowded and columns < 3 else 1.5)
    chart.legend = Legend(every)
    for axes, (curve, group) in zip(chart.axes, cells, strict=True):
        panel = Panel(axes, scaling, group, chart.legend, chart.panel_width)
        curve(panel)
        chart.title(axes, f"{group.title}: {panel.quantity}" if group.title else panel.quantity)
        if "nodes below" in axes.get_xlabel():
            chart.margins.below = Margins.below + 0.12
    return chart
