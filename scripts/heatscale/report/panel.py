"""One pair of axes, with series along a study's axis."""

import textwrap
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, floor, log, log10, sqrt
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from heatscale.grouping import grouped
from heatscale.report import words
from heatscale.report.measures import Measure
from heatscale.report.scaling import Scaling
from heatscale.report.styles import Style, assign_styles
from heatscale.statistics import Estimate

FEW_PLACES = 3
MANY_SERIES = 8
MOST_CHANGES = 3  # of a solver's choices, that a legend names
GUIDE: dict[str, Any] = {"color": "#999999", "linewidth": 0.8, "zorder": 1}

Quantity = Callable[[Measure], Estimate | None]


@dataclass(frozen=True)
class Group:
    """The series of one panel, by their names in the legend."""

    title: str
    lines: dict[str, list[Measure]]

    @property
    def measures(self) -> list[Measure]:
        return [measure for line in self.lines.values() for measure in line]


def _named(lines: list[list[Measure]], short: bool) -> dict[str, list[Measure]]:
    """Short names leave out the method, so that a layout has one name and one style in every panel."""
    names = [
        line[0].folder.labelled(words.variant(line[0])) if short and not line[0].method.program else line[0].label
        for line in lines
    ]
    return dict(zip(names, lines, strict=True)) if len(set(names)) == len(names) else _named(lines, False)


def by_method(scaling: Scaling) -> list[Group]:
    """An outside program joins its solver. Methods with one series each share a panel."""
    methods = grouped(scaling.lines.values(), lambda line: line[0].method._replace(program=None))
    several = {method: lines for method, lines in methods.items() if len(lines) > 1}
    single = [lines[0] for lines in methods.values() if len(lines) == 1]
    if len(several) + bool(single) == 1 or (all(line[0].method.program for line in single) and len(several) == 1):
        return [Group("", scaling.lines)]
    groups = [Group(words.method(method, scaling), _named(lines, True)) for method, lines in several.items()]
    if single:
        title = words.method(single[0][0].method, scaling) if len(single) == 1 else "other methods"
        groups.append(Group(title, _named(single, False)))
    return groups


class Legend:
    """The styles of a figure, and the entries for what has been drawn in them."""

    def __init__(self, groups: list[Group]) -> None:
        self.series: dict[str, list[Measure]] = {}
        for group in groups:
            for name, line in group.lines.items():
                self.series.setdefault(name, []).extend(line)
        self.styles = assign_styles(self.series)
        self.handles: dict[str, Artist] = {}
        self.guides: dict[str, Artist] = {}
        self.remarks = {name: ["unchecked"] * any(m.unchecked for m in line) for name, line in self.series.items()}

    def guide(self, text: str, **style: Any) -> None:
        self.guides[text] = Line2D([], [], **style)

    def entries(self) -> list[tuple[Artist, str]]:
        series = [
            (self.handles[name], f"{name} ({'; '.join(remarks)})" if remarks else name)
            for name, remarks in self.remarks.items()
            if name in self.handles
        ]
        return series + [(handle, text) for text, handle in self.guides.items()]


def wrapped(text: str, width: int = 48, lines: int = 3) -> str:
    return textwrap.fill(words.printable(text), width, max_lines=lines, placeholder="…")


def time_unit(longest: float) -> tuple[str, float]:
    """The unit for an axis of times, and the factor from seconds to it."""
    return ("s", 1) if longest >= 1 else ("ms", 1e3) if longest >= 1e-3 else ("µs", 1e6)


def _log_ticks(low: float, high: float) -> list[float]:
    if high / low < 8:
        ticks = list(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high))
    else:
        digits = (1, 2, 5) if high / low < 400 else (1,)
        ticks = [digit * 10.0**power for power in range(floor(log10(low)), ceil(log10(high))) for digit in digits]
    return [tick for tick in ticks if low <= tick <= high]


def short_tick(measure: Measure) -> str:
    nx, ny, nz = measure.point.cells
    if measure.axis != "cells":
        return str(measure.x)
    return f"{nx}³" if nx == ny == nz else f"{nx}²" if (ny, nz) == (nx, 1) else words.mesh(measure.point)


def axis_label(scaling: Scaling) -> str:
    return (
        "Workers (cores or GPU ranks)"
        if scaling.axis == "workers" and scaling.mixes_cores_and_gpus
        else (scaling.axis.capitalize())
    )


def choice_changes(line: list[Measure]) -> dict[tuple[int, int], str]:
    """Between which places a solver chose otherwise, and how."""
    return {
        (a.x, b.x): ", ".join(f"{name} {old} → {new}" for name, (old, new) in unlike.items())
        for a, b in pairwise(line)
        if (unlike := a.choices_unlike(b))
    }


class Panel:
    def __init__(self, axes: Axes, scaling: Scaling, group: Group, legend: Legend, width: float) -> None:
        """`width` is in inches."""
        self.axes, self.scaling, self.group, self.legend, self.width = axes, scaling, group, legend, width
        self.measures = group.measures
        self.columns = grouped(sorted(self.measures, key=lambda measure: measure.x), lambda measure: measure.x)
        self.quantity = ""  # what the y axis shows
        # Without a point out of cache, open markers would tell nothing apart.
        self.marks_cache = any(measure.cache_load and not measure.in_cache for measure in scaling.measures)
        places = list(self.columns)
        # The factor by which series stand aside from their place. With few places, they would hide one another.
        self.reach = 2.0 if len(places) == 1 else 1.0
        if 1 < len(places) <= FEW_PLACES:
            self.reach = min(b / a for a, b in pairwise(places)) ** min(0.07, 0.014 * len(group.lines))

    def fan_out(self) -> None:
        """Call before drawing, where the curves lie about level. Many series then stand aside, so that all show."""
        if len(self.group.lines) > MANY_SERIES and len(self.columns) > 1:
            self.reach = min(b / a for a, b in pairwise(self.columns)) ** 0.22

    def log_y(self, least_span: float = 1.5) -> None:
        """Call after drawing. The ticks are plain numbers, however narrow the range."""
        low, high = self.axes.dataLim.intervaly
        if not 0 < low <= high:
            return
        pad = max((high / low) ** 0.05, (least_span * low / high) ** 0.5)
        low, high = low / pad, high * pad
        ticks = _log_ticks(low, high)
        self.axes.set_ylim(low, high)
        self.axes.set_yscale("log")
        self.axes.set_yticks(ticks, [f"{tick:,.10g}" for tick in ticks])
        self.axes.yaxis.set_minor_locator(NullLocator())

    def zero_y(self) -> None:
        self.axes.set_ylim(0, 1.08 * max(0, self.axes.dataLim.intervaly[1]) or 1)

    def fitting_y(self) -> None:
        """Call after drawing: an axis from zero, unless the values span so much that they need a log scale."""
        low, high = self.axes.dataLim.intervaly
        (self.log_y if low > 0 and high > 12 * low else self.zero_y)()

    def guide(self, values: dict[int, float], text: str, **style: Any) -> None:
        """A line to compare with. If it has one place only, it lies level across the series there."""
        sides = (1,) if len(values) > 1 else (1 / self.reach, self.reach)
        xs, ys = zip(*((x * side, y) for x, y in values.items() for side in sides), strict=True)
        self.axes.plot(xs, ys, **GUIDE | style)
        self.legend.guide(text, **GUIDE | style)

    def ideal(self, y: Callable[[int], float]) -> None:
        """Call after the series. An ideal far from them runs off the panel, so as not to flatten them."""
        if len(self.columns) > 1:
            low, high = self.axes.dataLim.intervaly
            self.guide({x: y(x) for x in self.columns}, "ideal")
            self.axes.dataLim.intervaly = tuple(np.clip(self.axes.dataLim.intervaly, low / 2, high * 2))

    def _x_axis(self) -> None:
        """Logarithmic, with ticks at the measured places as far as their labels have room."""
        low, high = min(self.columns) / self.reach, max(self.columns) * self.reach
        pad = (high / low) ** 0.06
        self.axes.set_xlim(low / pad, high * pad)
        self.axes.set_xscale("log")
        room = log(high / low) * rcParams["font.size"] / self.width / 100  # for one character
        ticks: dict[int, str] = {}
        for x, (first, *_) in reversed(self.columns.items()):
            text = short_tick(first)
            if all(log(other / x) >= room * (len(text) + len(label) + 1) / 2 for other, label in ticks.items()):
                ticks[x] = text
        label = axis_label(self.scaling)
        nodes = {x: {measure.point.layout.nodes for measure in self.columns[x]} for x in ticks}
        if (
            self.scaling.axis in ("workers", "cores")
            and all(len(n) == 1 for n in nodes.values())
            and max(map(max, nodes.values())) > 1
        ):
            ticks, label = {x: f"{text}\n{min(nodes[x])}" for x, text in ticks.items()}, f"{label}, and nodes below"
        self.axes.set_xticks(list(ticks), list(ticks.values()))
        self.axes.xaxis.set_minor_locator(NullLocator())
        self.axes.set_xlabel(label)
        if self.reach != 1:
            self.axes.xaxis.grid(visible=False)

    def position(self, index: int, measure: Measure) -> float:
        """On the x axis, for the series of this index."""
        return float(measure.x * self.reach ** ((2 * index + 1) / len(self.group.lines) - 1))

    def plot(self, title: str, quantity: Quantity, scale: float = 1, joined: bool = True) -> None:
        """Each series' medians and intervals."""
        self.quantity = title
        self.axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        self._x_axis()
        bars, colours = [], []
        for index, (name, line) in enumerate(self.group.lines.items()):
            points = {m: (self.position(index, m), estimate.scaled(scale)) for m in line if (estimate := quantity(m))}
            if points:
                self._plot_series(name, points, joined)
            # One path a series, broken at each NaN, is far quicker to draw than one a bar.
            if ends := [(x, y) for x, each in points.values() if each.interval for y in (*each.interval, np.nan)]:
                bars.append(ends)
                colours.append(self.legend.styles[name].colour)
                self.axes.update_datalim(ends)
        self.axes.add_collection(LineCollection(bars, colors=colours, linewidths=0.7), autolim=False)

    def line_style(self, style: Style) -> dict[str, Any]:
        thin = 0.75 if len(self.group.lines) > MANY_SERIES else 1
        return {"color": style.colour, "dashes": style.dashes, "linewidth": thin * rcParams["lines.linewidth"]}

    def _plot_series(self, name: str, points: dict[Measure, tuple[float, Estimate]], joined: bool) -> None:
        style = self.legend.styles[name]
        size = style.size * rcParams["lines.markersize"]
        marked: dict[str, Any] = self.line_style(style) | {"marker": style.marker, "markersize": size, "zorder": 3}
        marked["markeredgewidth"] = 0.6
        unjoined: dict[str, Any] = marked | {"dashes": (), "linewidth": 0}
        xs, ys = [x for x, _ in points.values()], [estimate.value for _, estimate in points.values()]
        self.axes.plot(xs, ys, **marked if joined else unjoined)
        if self.marks_cache and (cached := [index for index, measure in enumerate(points) if measure.in_cache]):
            self.axes.plot(xs, ys, markevery=cached, markerfacecolor="white", **unjoined)
            self.legend.guide("open marker: fits in cache", marker="o", linestyle="", color="#555555", mfc="white")
        self.legend.handles[name] = Line2D([], [], **marked)

    def mark_choices(self) -> None:
        """An upright line wherever a series goes on with another algorithm."""
        lines = self.group.lines.values()
        changes = Counter(change for line in lines for change in choice_changes(line).items())
        style: dict[str, Any] = {"color": "#555555", "linewidth": 0.7, "dashes": (1, 2), "zorder": 1}
        for left, right in dict.fromkeys(places for places, _ in changes):
            self.axes.axvline(sqrt(left * right), **style)
        texts = [
            f"{text} {words.at(self.scaling, [right])}" + f" ({count} of {len(lines)} series)" * (count < len(lines))
            for ((_, right), text), count in changes.items()
        ]
        for text in texts if len(texts) <= MOST_CHANGES else ["the solver's own choices change"]:
            self.legend.guide(text, **style)
