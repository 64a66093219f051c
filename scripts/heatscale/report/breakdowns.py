"""The figures that take a time apart: by phase, and by split into ranks and threads."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from heatscale.grouping import grouped
from heatscale.report import words
from heatscale.report.chart import WIDTH, Chart, text_width
from heatscale.report.measures import PHASES, Measure
from heatscale.report.panel import Group, axis_label, by_method, short_tick, time_unit, wrapped
from heatscale.report.scaling import Scaling
from heatscale.report.styles import PHASE_COLOURS

MOST_BARS = 90  # Beyond these, a figure outgrows a page.
MOST_PANELS = 9
MOST_COLUMNS = 12
HOTTEST = 3  # A ratio beyond this would leave the near ones one colour.
HEAT = LinearSegmentedColormap.from_list("heat", ["#fff7d6", "#fdc46b", "#e8743b"])  # light enough for black text


def _spread(columns: list[list[Measure]], count: int) -> list[list[Measure]]:
    """At most `count` of them, evenly spaced, with the first and the last."""
    return [columns[index] for index in sorted({round(i * (len(columns) - 1) / (count - 1)) for i in range(count)})]


def phases_figure(scaling: Scaling) -> Chart | None:
    timed = [measure for measure in scaling.measures if sum(measure.phases.values())]
    if not any(time for measure in timed for phase, time in measure.phases.items() if phase != "compute"):
        return None
    rivals = grouped((line for line in scaling.lines.values() if set(line) & set(timed)), lambda line: line[0].method)
    series = [line[0].label for lines in rivals.values() for line in lines]
    every = list(grouped(timed, lambda measure: measure.x).values())
    shown = _spread(every, min(MOST_PANELS, max(3, MOST_BARS // len(series) // 3 * 3)))
    across = 2 if len(shown) == 4 else min(3, len(shown))
    labels = [wrapped(label, 34) for label in series]
    bar_height = 0.06 + 0.11 * max(label.count("\n") + 1 for label in labels)
    chart = Chart(scaling, len(shown), across, bar_height * (len(series) + 0.2))
    chart.margins.left, chart.margins.between = 0.15 + max(map(text_width, labels)), 0.22
    # Beside a far slower series, the phases of a fast one would be too thin to see.
    shares = any(max(m.time.value for m in column) > 6 * min(m.time.value for m in column) for column in shown)
    for index, (axes, column) in enumerate(zip(chart.axes, shown, strict=True)):
        _draw_phases(chart, axes, column, series, shares)
        named = [] if index % across else labels
        axes.set_yticks(range(len(named)), named)
        axes.set_ylim(len(series) - 0.4, -0.6)
    for phase, name in PHASES.items():
        if any(measure.phases[phase] for measure in timed):
            chart.legend.guides[name] = Patch(color=PHASE_COLOURS[phase])
    chart.caption = "Where the average worker spends the solve. Each bar ends in its median solve time."
    if len(shown) < len(every):
        chart.caption += " summary.csv has the points that are left out here."
    return chart


def _draw_phases(chart: Chart, axes: Axes, column: list[Measure], series: list[str], shares: bool) -> None:
    unit, scale = time_unit(max(measure.time.value for measure in column))
    longest, bars, colours = 0.0, [], []
    for measure in column:
        spent = {phase: time for phase, time in measure.phases.items() if time}
        length = 100 if shares else scale * measure.time.value  # The phases' medians need not add up to the median.
        widths = np.array(list(spent.values())) * length / sum(spent.values())
        ends, row = np.cumsum(widths), series.index(measure.label)
        colours += [PHASE_COLOURS[phase] for phase in spent]
        for left, right in zip(ends - widths, ends, strict=True):
            bars.append([(left, row - 0.36), (right, row - 0.36), (right, row + 0.36), (left, row + 0.36)])
        label = f"\N{NO-BREAK SPACE}{words.seconds(measure.time.value)}"
        axes.text(ends[-1], row, label, verticalalignment="center_baseline", fontsize=6.5)
        longest = max(longest, ends[-1])
    axes.add_collection(PolyCollection(bars, facecolors=colours, linewidths=0))
    axes.set_xlim(0, (1.2 if chart.columns < 3 else 1.45) * longest)
    if shares:
        axes.set_xticks([0, 50, 100])
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.set_xlabel("Share of the solve (%)" if shares else f"Time ({unit})")
    axes.grid(axis="y", visible=False)
    axes.tick_params(axis="y", length=0)
    chart.title(axes, words.place(column[0]))


def split_groups(scaling: Scaling) -> list[Group]:
    """For each method that ran with both ranks and threads, its series on CPUs."""
    groups = []
    for group in by_method(scaling) if scaling.one_problem else []:
        lines = {name: line for name, line in group.lines.items() if not (line[0].on_gpu or line[0].method.program)}
        layouts = [measure.point.layout for line in lines.values() for measure in line]
        if len({line[0].method for line in lines.values()}) == 1 < len(lines) and any(
            min(layout.ranks, layout.threads) > 1 for layout in layouts
        ):
            order = sorted(lines, key=lambda name: (lines[name][0].folder.label, lines[name][-1].point.layout.threads))
            groups.append(Group(group.title, {name: lines[name] for name in order}))
    return groups


def splits_figure(scaling: Scaling) -> Chart | None:
    groups = split_groups(scaling)
    if not groups:
        return None
    chart = Chart(scaling, len(groups), 1, 0.17 * max(4, *(len(group.lines) for group in groups)))
    chart.margins.left = 0.15 + max(text_width(_shortened(name)) for group in groups for name in group.lines)
    chart.margins.right = max(0.8, WIDTH - chart.margins.left - 0.8 * max(3, len(scaling.columns)))
    images = [_draw_splits(chart, axes, group) for axes, group in zip(chart.axes, groups, strict=True)]
    shared = Normalize(1, min(HOTTEST, max(1.25, *(image.get_clim()[1] for image in images))))
    for axes, image in zip(chart.axes, images, strict=True):
        image.set_norm(shared)
        bar = chart.figure.colorbar(image, axes.inset_axes((1.02, 0, 0.025, 1)), label="Time / least")
        bar.ax.grid(visible=False)
    chart.caption = (
        "The splits, from the fewest threads a rank to the most. In each column the least median time is in bold, and"
        " the others are multiples of it."
    )
    return chart


def _shortened(name: str) -> str:
    name = words.printable(name)
    return name if len(name) <= 48 else f"{name[:20]}…{name[-27:]}"


def _draw_splits(chart: Chart, axes: Axes, group: Group) -> Collection:
    columns = _spread(list(grouped(sorted(group.measures, key=lambda m: m.x), lambda m: m.x).values()), MOST_COLUMNS)
    rows = {line[0].label: row for row, line in enumerate(group.lines.values())}
    grid = np.full((len(rows), len(columns)), np.nan)
    for index, column in enumerate(columns):
        best = min(column, key=lambda measure: measure.time.value)
        for measure in column:
            grid[rows[measure.label], index] = ratio = measure.time.value / best.time.value
            text, weight = (words.seconds(best.time.value), "bold") if measure is best else (words.number(ratio), None)
            size = min(7, 11 * chart.panel_width / len(columns))
            axes.text(index, rows[measure.label], text, ha="center", va="center_baseline", size=size, weight=weight)
    edges = (np.arange(count + 1) - 0.5 for count in reversed(grid.shape))
    image = axes.pcolormesh(*edges, np.ma.masked_invalid(grid), cmap=HEAT, edgecolors="white", linewidth=0.8)
    axes.set_xticks(range(len(columns)), [short_tick(column[0]) for column in columns])
    axes.set_yticks(range(len(rows)), map(_shortened, group.lines))
    axes.set(xlabel=axis_label(chart.scaling), ylim=(len(rows) - 0.5, -0.5))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.grid(visible=False)
    chart.title(axes, f"{group.title}: splits" if group.title else "Splits")
    return image
