"""The figures that take a time apart: by phase, and by split into ranks and threads."""

from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from heatscale.report import words
from heatscale.report.chart import WIDTH, Chart, Subject, text_width, time_unit, wrapped
from heatscale.report.looks import PHASE_COLOURS
from heatscale.report.measures import PHASES, Measure, grouped
from heatscale.results import Series

MOST_BARS = 90  # Beyond these, a figure outgrows a page.
MOST_PANELS = 9
HEAT = LinearSegmentedColormap.from_list("heat", ["#fff7d6", "#fdc46b", "#e8743b"])  # light enough for black text


def _spread(columns: list[list[Measure]], count: int) -> list[list[Measure]]:
    """At most `count` of them, evenly spaced, with the first and the last."""
    return [columns[index] for index in sorted({round(i * (len(columns) - 1) / (count - 1)) for i in range(count)})]


def phases_figure(subject: Subject) -> Chart | None:
    timed = [measure for measure in subject.scaling.measures if sum(measure.phases.values())]
    if not any(time for measure in timed for phase, time in measure.phases.items() if phase != "compute"):
        return None
    series = [one for one, line in subject.scaling.lines.items() if any(measure in timed for measure in line)]
    every = list(grouped(timed, lambda measure: measure.x).values())
    shown = _spread(every, min(MOST_PANELS, max(3, MOST_BARS // len(series) // 3 * 3)))
    across = 2 if len(shown) == 4 else min(3, len(shown))
    labels = [wrapped(one.label, 34) for one in series]
    bar_height = 0.06 + 0.11 * max(label.count("\n") + 1 for label in labels)
    chart = Chart(subject, across, ceil(len(shown) / across), bar_height * (len(series) + 0.2))
    chart.margins.left, chart.margins.between = 0.15 + max(map(text_width, labels)), 0.22
    # Beside a far slower series, the phases of a fast one would be too thin to see.
    shares = any(max(m.time.value for m in column) > 6 * min(m.time.value for m in column) for column in shown)
    for index, (axes, column) in enumerate(zip(chart.panels, shown, strict=False)):
        _draw_phases(chart, axes, column, series, shares)
        named = [] if index % across else labels
        axes.set_yticks(range(len(named)), named)
        axes.set_ylim(len(series) - 0.4, -0.6)
    for axes in chart.panels[len(shown) :]:
        axes.remove()
    for phase, name in PHASES.items():
        if any(measure.phases[phase] for measure in timed):
            chart.keys[phase] = Patch(color=PHASE_COLOURS[phase]), name
    chart.caption = "Where the average worker spends the solve. Each bar ends in its median solve time."
    if len(shown) < len(every):
        chart.caption += " summary.csv has the points that are left out here."
    return chart


def _draw_phases(chart: Chart, axes: Axes, column: list[Measure], series: list[Series], shares: bool) -> None:
    unit, scale = time_unit(max(measure.time.value for measure in column))
    longest = 0.0
    for measure in column:
        spent = {phase: time for phase, time in measure.phases.items() if time}
        length = 100 if shares else scale * measure.time.value  # The phases' medians need not add up to the median.
        widths = np.array(list(spent.values())) * length / sum(spent.values())
        ends, row = np.cumsum(widths), series.index(measure.point.series)
        colours = [PHASE_COLOURS[phase] for phase in spent]
        axes.broken_barh(list(zip(ends - widths, widths, strict=True)), (row - 0.36, 0.72), facecolors=colours)
        label = f"\N{NO-BREAK SPACE}{words.seconds(measure.time.value)}"
        axes.text(ends[-1], row, label, verticalalignment="center_baseline", fontsize=6.5)
        longest = max(longest, ends[-1])
    axes.set_xlim(0, (1.2 if chart.columns < 3 else 1.45) * longest)
    if shares:
        axes.set_xticks([0, 50, 100])
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.set_xlabel("Share of the solve (%)" if shares else f"Time ({unit})")
    axes.grid(axis="y", visible=False)
    axes.tick_params(axis="y", length=0)
    chart.title(axes, words.place(column[0].point))


def _split_maps(subject: Subject) -> list[dict[tuple[int, int], Measure]]:
    """For each solver and variant with a mixed hybrid split, or several, its measures by threads and ranks."""
    own = [m for m in subject.scaling.measures if not m.point.series.outside and not m.on_gpu]
    maps = []
    for group in grouped(own, lambda m: (m.point.series.solver, m.point.series.options)).values():
        group.sort(key=lambda m: m.point.series.driver == "hybrid")  # Last, so that it takes a split that two ran.
        cells = {(m.point.layout.threads, m.point.layout.ranks): m for m in group}
        hybrids = [m for m in group if m.point.series.driver == "hybrid"]
        mixed = any(min(m.point.layout.ranks, m.point.layout.threads) > 1 for m in hybrids)
        if mixed or len(hybrids) > len({m.x for m in hybrids}):
            maps.append(cells)
    return maps


def splits_figure(subject: Subject) -> Chart | None:
    maps = [] if subject.scaling.study.kind == "size" else _split_maps(subject)
    if not maps:
        return None
    rows = max(len({threads for threads, _ in cells}) for cells in maps)
    across = max(len({ranks for _, ranks in cells}) for cells in maps)
    chart = Chart(subject, 1, len(maps), 0.3 * max(rows, 4))
    chart.margins.left = max(0.6, (WIDTH - 0.9 * max(across, 3) - 0.3) / 2)
    chart.margins.right = chart.margins.left + 0.3
    images = [_draw_splits(chart, axes, cells) for axes, cells in zip(chart.panels, maps, strict=True)]
    shared = Normalize(1, max(1.25, *(image.get_clim()[1] for image in images)))
    for axes, image in zip(chart.panels, images, strict=True):
        image.set_norm(shared)
        bar = chart.figure.colorbar(image, axes.inset_axes((1.03, 0, 0.03, 1)), label="Time / best split")
        bar.ax.grid(visible=False)
    chart.caption = (
        "Median solve time of each split. The colour compares it with the best split of as many workers, in bold."
        " Where the hybrid driver did not run a split, the MPI or OpenMP driver stands in."
    )
    return chart


def _draw_splits(chart: Chart, axes: Axes, cells: dict[tuple[int, int], Measure]) -> Collection:
    threads, ranks = (sorted(set(counts)) for counts in zip(*cells, strict=True))
    by_workers = grouped(cells.values(), lambda measure: measure.x)
    best = {workers: min(m.time.value for m in group) for workers, group in by_workers.items()}
    grid = np.full((len(threads), len(ranks)), np.nan)
    for (thread_count, rank_count), measure in cells.items():
        row, column = threads.index(thread_count), ranks.index(rank_count)
        grid[row, column] = measure.time.value / best[measure.x]
        weight = "bold" if grid[row, column] == 1 and len(by_workers[measure.x]) > 1 else "normal"
        size = min(7, 70 / len(ranks))
        axes.text(column, row, words.seconds(measure.time.value), ha="center", va="center", size=size, weight=weight)
    edges = (np.arange(len(counts) + 1) - 0.5 for counts in (ranks, threads))
    image = axes.pcolor(*edges, np.ma.masked_invalid(grid), cmap=HEAT, edgecolors="white", linewidth=1.5)
    axes.set_xticks(range(len(ranks)), map(str, ranks))
    axes.set_yticks(range(len(threads)), map(str, threads))
    axes.set(xlabel="Ranks", ylabel="Threads per rank")
    axes.grid(visible=False)
    series = next(iter(cells.values())).point.series
    variant = [series.solver or "", *(f"{name} {value}" for name, value in series.options)]
    chart.title(axes, wrapped(", ".join(filter(None, ["Ranks × threads", *variant])), 80))
    return image
