"""`heatscale plot`: one panel, sized and styled for the user's paper."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Literal

import matplotlib.style
from matplotlib import rcParams
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from heatscale.errors import InputError, suggestion
from heatscale.report import words
from heatscale.report.chart import FORMATS, UNDATED, legend_columns, machines
from heatscale.report.curves import CURVES
from heatscale.report.drawing import paper_style
from heatscale.report.measures import load_folders
from heatscale.report.panel import MANY_SERIES, Group, Legend, Panel, by_method, wrapped
from heatscale.report.scaling import Scaling, scalings

COLUMN = 3.4  # inches
PANEL_HEIGHT = 2.4  # inches, with its axes' labels
LEAST_SIDE, MOST_SIDE = 1.5, 40  # inches


@dataclass(frozen=True)
class Request:
    folders: Sequence[Path]
    output: Path
    quantity: str = "time"
    study: str | None = None
    method: str | None = None
    series: Sequence[str] = ()
    labels: Sequence[str] = ()
    base: str | None = None
    size: str | None = None
    style: str | None = None
    title: str | None = None  # None for the report's heading; empty for none


def _known(name: str, known: Sequence[str], what: str) -> str:
    if name not in known:
        raise InputError(f"there is no {what} '{name}'; {suggestion(name, known)}")
    return name


def _study(request: Request) -> Scaling:
    studies = {scaling.study.name: scaling for scaling in reversed(scalings(load_folders(request.folders)))}
    if not studies:
        raise InputError("no run has given a good time, so there is nothing to plot")
    if request.study is None and len(studies) > 1:
        raise InputError(f"name a study with --study: {', '.join(reversed(studies))}")
    scaling = studies[_known(request.study or next(iter(studies)), list(studies), "study")]
    return Scaling(scaling.planned, request.base and _known(request.base, list(scaling.lines), "series"))


def _group(request: Request, scaling: Scaling) -> Group:
    lines = scaling.lines
    if request.method:
        panels = {group.title or str(scaling.solver): group for group in by_method(scaling)}
        lines = panels[_known(request.method, list(panels), "method")].lines
    chosen = [_known(name, list(lines), "series") for name in request.series] or list(lines)
    labels = request.labels or chosen
    if len(labels) != len(chosen):
        raise InputError(f"give one --label for each series, in this order: {'; '.join(chosen)}")
    if len(set(labels)) < len(labels):
        raise InputError("two series would have the same label")
    return Group("", {label: lines[name] for label, name in zip(labels, chosen, strict=True)})


def _size(text: str | None) -> tuple[float, float | None]:
    try:
        width, *height = map(float, (text or str(COLUMN)).lower().split("x", 1))
    except ValueError:
        width, height = 0, []
    if not all(LEAST_SIDE <= side <= MOST_SIDE for side in (width, *height)):
        raise InputError(f"the size is WIDTH or WIDTHxHEIGHT, such as 3.4x2.6, from {LEAST_SIDE} to {MOST_SIDE} inches")
    return width, height[0] if height else None


def _points(setting: Literal["axes.labelsize", "legend.fontsize"]) -> float:
    return FontProperties(size=rcParams[setting]).get_size_in_points()


def _add_legend(figure: Figure, legend: Legend, width: float) -> int:
    """Returns its lines. A long one is set a little smaller if that gives it another column."""
    handles, labels = zip(*((handle, wrapped(text, 36)) for handle, text in legend.entries()), strict=True)
    sizes = [share * _points("legend.fontsize") for share in ((1, 0.86) if len(labels) > MANY_SERIES else (1,))]
    fits = {size: legend_columns(list(labels), width, size, 3.6 * size / 72) for size in sizes}
    size = max(fits, key=fits.__getitem__)
    spacing = {"handlelength": 2.2, "handletextpad": 0.5, "columnspacing": 0.9, "labelspacing": 0.3}
    figure.legend(handles, labels, ncols=fits[size], fontsize=size, loc="outside lower center", **spacing)
    return ceil(sum(len(label.splitlines()) for label in labels) / fits[size])


def _draw(request: Request, scaling: Scaling, group: Group) -> Figure:
    width, height = _size(request.size)
    figure, legend = Figure(layout="constrained"), Legend([group])
    panel = Panel(figure.add_subplot(), scaling, group, legend, width - 0.6)
    CURVES[request.quantity](panel)
    if not legend.handles:
        raise InputError(f"these runs give nothing to draw for '{request.quantity}'")
    label_size = _points("axes.labelsize")
    panel.axes.set_ylabel(wrapped(panel.quantity + ", simulated" * scaling.simulated, int(240 / label_size)))
    heading = f"{words.title(scaling)}; {machines(scaling)}"
    if request.quantity == "speedup":
        heading += f". Base: {words.base(scaling)}"
    title = heading if request.title is None else request.title
    size = _points("legend.fontsize")
    if title:
        title = wrapped(title, int(115 * width / size), 6)
        figure.suptitle(title, x=0.01, ha="left", size=size)
    text_lines = len(title.splitlines()) + _add_legend(figure, legend, width)
    figure.set_size_inches(width, height or PANEL_HEIGHT * max(1, width / 5) + 1.35 * size / 72 * text_lines)
    return figure


def plot(request: Request) -> None:
    suffix = request.output.suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise InputError(f"{request.output} must end in {words.listed([f'.{each}' for each in FORMATS], 'or')}")
    if not request.output.parent.is_dir():
        raise InputError(f"there is no folder {request.output.parent}")
    _known(request.quantity, list(CURVES), "quantity")
    if request.style and not Path(request.style).is_file():
        _known(request.style, matplotlib.style.available, "style file or matplotlib style")
    scaling = _study(request)
    with paper_style(*filter(None, [request.style])):
        figure = _draw(request, scaling, _group(request, scaling))
        try:
            figure.savefig(request.output, metadata=UNDATED.get(suffix))
        except (RuntimeError, ValueError) as error:  # A style may ask for LaTeX, or for labels to be read as formulas.
            raise InputError(f"matplotlib cannot draw this in the style {request.style}: {error}") from error
