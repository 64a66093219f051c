"""The figures that follow each series along a study's axis. Each returns None where it does not apply."""

from functools import partial
from math import log

import numpy as np

from heatscale.report import words
from heatscale.report.chart import GUIDE, Chart, Quantity, Subject, fitting_y, log_y, time_unit
from heatscale.report.laws import amdahl_fit
from heatscale.report.measures import Measure, Scaling
from heatscale.statistics import Estimate


def _recorded(quantity: str) -> Quantity:
    return partial(Measure.estimate, quantity=quantity)


def _any_recorded(scaling: Scaling, quantity: str) -> bool:
    return any(quantity in measure.samples for measure in scaling.measures)


def _plot_time(chart: Chart, joined: bool = True) -> float:
    """Into the first panel. Returns the factor from seconds to the axis' unit."""
    unit, scale = time_unit(max(measure.time.value for measure in chart.scaling.measures))
    chart.plot(chart.panels[0], f"Solve time ({unit})", lambda measure: measure.time, scale, joined)
    return scale


def scaling_figure(subject: Subject) -> Chart:
    chart = Chart(subject, 3)
    chart.note = f"Base of speed-up: {words.base(subject.scaling)}"
    if subject.scaling.study.kind == "size":
        _draw_sizes(chart)
    else:
        _draw_workers(chart)
    chart.caption = f"Medians, with 95% intervals where the runs are enough. {chart.caption}"
    return chart


def _draw_workers(chart: Chart) -> None:
    scaling, base = chart.scaling, chart.scaling.base
    time, speedup, efficiency = chart.panels
    weak = scaling.study.kind == "weak"
    base_time = base.time.value * _plot_time(chart)
    chart.plot(speedup, "Scaled speed-up" if weak else "Speed-up", scaling.speedup)
    chart.plot(efficiency, f"{'Weak' if weak else 'Strong'} efficiency (%)", scaling.efficiency, 100)
    if len(scaling.columns) > 1:
        chart.ideal(time, lambda x: base_time if weak else base_time * base.x / x)
        chart.ideal(speedup, lambda x: x / base.x)
        chart.ideal(efficiency, lambda _: 100)
    many = len(scaling.columns) > 2  # Then only a log scale keeps the ideal straight.
    (log_y if many and not weak else fitting_y)(time)
    (log_y if many else fitting_y)(speedup)
    efficiency.set_ylim(0, 1.08 * efficiency.dataLim.ymax)
    chart.caption = f"All series share one base of speed-up: {words.base(scaling)}."
    if len(scaling.method_bases) > 1:
        bases = "; ".join(words.stated(measure) for measure in scaling.method_bases.values())
        chart.note += ". Efficiency: each method against its own base"
        chart.caption += f" Efficiency has one base for each method: {bases}."


def _cell_cost(measure: Measure) -> Estimate | None:
    iterations = measure.value("iterations")
    return measure.time.scaled(1 / (measure.cells * iterations)) if iterations else None


def _draw_sizes(chart: Chart) -> None:
    time, cost, speedup = chart.panels
    _plot_time(chart)
    if all(map(_cell_cost, chart.scaling.measures)):
        chart.plot(cost, "ns per cell and iteration", _cell_cost, 1e9)
    else:
        chart.plot(cost, "ns per cell", lambda measure: measure.time.scaled(1 / measure.cells), 1e9)
    chart.plot(speedup, "Speed-up", chart.scaling.speedup)
    log_y(time)
    fitting_y(cost)
    fitting_y(speedup)
    chart.caption = f"The base of speed-up is {words.base(chart.scaling)}."


def pop_figure(subject: Subject) -> Chart | None:
    panels = {
        "parallel_efficiency": "Parallel efficiency (%)",
        "load_balance": "Load balance (%)",
        "communication_efficiency": "Communication (%)",
    }
    if not any(m.point.workers > 1 and "parallel_efficiency" in m.samples for m in subject.scaling.measures):
        return None
    chart = Chart(subject, 3, panel_height=1.25)
    for axes, (quantity, title) in zip(chart.panels, panels.items(), strict=True):
        chart.plot(axes, title, _recorded(quantity), 100)
    low = 10 * (min(axes.dataLim.ymin for axes in chart.panels) // 10 - 1)
    for axes in chart.panels:
        axes.set_ylim(max(0, low), 100 + (100 - low) / 16)
    chart.caption = (
        "The POP figures. Parallel efficiency is the share of the solve that the average worker spends computing."
        " It is the product of load balance and communication efficiency."
    )
    return chart


def memory_figure(subject: Subject) -> Chart | None:
    scaling = subject.scaling
    if subject.simulated or not _any_recorded(scaling, "bandwidth_bytes_per_s"):
        return None
    caches = any(measure.cache_load for measure in scaling.measures)
    chart = Chart(subject, 1 + caches, panel_height=1.45)
    chart.plot(chart.panels[0], "Bandwidth from modelled bytes (GB/s)", _recorded("bandwidth_bytes_per_s"), 1e-9)
    chart.caption = "Bandwidth is the bytes that the method must move, over the solve time."
    _draw_ceilings(chart)
    fitting_y(chart.panels[0])
    if caches:
        _draw_cache(chart)
    return chart


def _draw_ceilings(chart: Chart) -> None:
    """The best that the probe reached at each place: one line for CPUs and one for GPUs."""
    ceilings: dict[bool, dict[int, float]] = {}
    for measure in chart.scaling.measures:
        if bandwidth := measure.ceilings.get("bandwidth"):
            line = ceilings.setdefault(measure.on_gpu, {})
            line[measure.x] = max(line.get(measure.x, 0), bandwidth * 1e-9)
    for gpu, line in ceilings.items():
        text, dashes = ("probe's ceiling, GPU", ":") if gpu else ("probe's ceiling", "-")
        chart.guide(chart.panels[0], line, text, color="black", linestyle=dashes, marker="+")
    if ceilings:
        chart.caption += " It can pass the probe's ceiling where the data stay in cache."
    else:
        chart.caption += " The sweep ran no probe, so there is no ceiling to show."


def _draw_cache(chart: Chart) -> None:
    axes = chart.panels[1]
    chart.plot(
        axes, "Working set / cache (shaded: it fits)", lambda m: Estimate(m.cache_load) if m.cache_load else None
    )
    axes.plot(axes.get_xlim(), [1, 1], **GUIDE)
    axes.update_datalim([(chart.scaling.base.x, 0.7), (chart.scaling.base.x, 1.3)])
    log_y(axes)
    axes.axhspan(axes.get_ylim()[0], 1, color="#f0f0f0", linewidth=0, zorder=0)
    chart.caption += " The cache is all of L2 and L3 above the workers. " + _cache_story(chart.scaling)


def _cache_story(scaling: Scaling) -> str:
    known = [measure for measure in scaling.measures if measure.cache_load]
    cached = [measure for measure in known if measure.in_cache]
    if len(cached) in (0, len(known)):
        return f"The working set fits in it at {'every' if cached else 'no'} point."
    if scaling.study.kind == "size":
        return f"The working set last fits in it at {words.place(cached[-1].point)}."
    return f"The working set first fits in it on {words.place(cached[0].point)}, so speed-up can be above linear."


def amdahl_figure(subject: Subject) -> Chart | None:
    scaling = subject.scaling
    if scaling.study.kind != "strong" or max(map(len, scaling.lines.values())) < 3:
        return None
    fits = {
        series: fit
        for series, line in scaling.lines.items()
        if (fit := amdahl_fit([m.x for m in line], [m.time.value for m in line]))
    }
    chart = Chart(subject, 1 + bool(fits))
    chart.plot(chart.panels[-1], "Karp-Flatt serial fraction (%)", scaling.serial_fraction, 100)
    chart.panels[-1].axhline(0, **GUIDE)
    chart.caption = (
        "A level Karp-Flatt fraction points to serial work, a rising one to overhead that grows with the workers,"
        " and a negative one to speed-up above linear."
    )
    if fits:
        scale = _plot_time(chart, joined=False)
        for series, fit in fits.items():
            look, line = subject.looks[series], scaling.lines[series]
            xs = np.exp(np.linspace(log(line[0].x), log(line[-1].x), 25))
            chart.panels[0].plot(xs, [scale * fit.time(x) for x in xs], color=look.colour, dashes=look.dashes)
            details = f"serial {words.percent(fit.serial_fraction)}, misfit {fit.misfit:.0%}"
            chart.keys[series] = chart.keys[series][0], f"{series.label} ({details})"
        log_y(chart.panels[0])
        chart.note = "The lines on the left are fits of Amdahl's law"
        chart.caption += " The misfit is the greatest relative distance of a point from Amdahl's law."
    if len(fits) < len(scaling.lines):
        chart.caption += (
            " A series gets no fit with under four points, or if its serial fraction is not within 0 and 1."
        )
    return chart


def exchange_figure(subject: Subject) -> Chart | None:
    if not subject.scaling.has_exchange:
        return None
    chart = Chart(subject, 2, panel_height=1.45)
    chart.cached.clear()
    time, memory = chart.panels
    unit, scale = time_unit(max(measure.value("exchange_s") or 0 for measure in subject.scaling.measures))
    chart.plot(time, f"Exchange time ({unit})", _recorded("exchange_s"), scale)
    chart.plot(memory, "Exchange memory per node (MB)", _recorded("exchange_bytes_per_node"), 1e-6)
    fitting_y(time)
    fitting_y(memory)
    chart.caption = "The long-range exchange alone: its time on the average worker, and its copies of the whole field."
    return chart
