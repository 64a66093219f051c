"""The figures that are made of curves, with their captions. Each is None where it does not apply."""

from heatscale.report import curves, words
from heatscale.report.breakdowns import split_groups
from heatscale.report.chart import Chart, chart_of
from heatscale.report.panel import MANY_SERIES, Group, Legend, Panel, by_method, choice_changes
from heatscale.report.scaling import Scaling


def scaling_figure(scaling: Scaling) -> Chart:
    sizes, setup = scaling.study.kind == "size", scaling.has_setup
    shown = [curves.cost, curves.speedup] if sizes else [curves.speedup, curves.efficiency]
    chart = chart_of(scaling, [curves.time, *shown, *[curves.setup] * setup])
    chart.note = f"Base of speed-up: {words.base(scaling)}"
    chart.caption = (
        "One simulated run a point." if scaling.exact else "Medians, with 95% intervals where the runs are enough."
    )
    chart.caption += f" All series share one base of speed-up: {words.base(scaling)}."
    if len(scaling.method_bases) > 1 and not sizes:
        bases = "; ".join(words.stated(measure) for measure in scaling.method_bases.values())
        chart.note += ". Efficiency: each method against its own base"
        chart.caption += f" Efficiency has one base for each method: {bases}."
    if any(len(group.lines) > MANY_SERIES for group in by_method(scaling)) and not sizes:
        chart.caption += " Among the efficiencies, series stand a little to the side of their place."
    if setup:
        chart.caption += " Set-up, the time before the first iteration, is in no other panel."
    if any(map(choice_changes, scaling.lines.values())):
        chart.caption += " At a dotted upright line the solver's own choice changes; the table has each point's."
    return chart


def relative_figure(scaling: Scaling) -> Chart | None:
    if len(scaling.lines) < 2 or len(scaling.columns) < 2 or split_groups(scaling):  # Their map shows the same.
        return None
    rates = scaling.has("iterations")
    chart = chart_of(scaling, [curves.relative] * scaling.one_problem + [curves.rate] * rates or [curves.cost])
    chart.caption = "Each median over the least in its panel at the same place. " * scaling.one_problem
    chart.caption += "An iteration updates each cell once, so updates compare within a method only." * rates
    return chart


def expected_figure(scaling: Scaling) -> Chart | None:
    if scaling.simulated or not any(measure.expected for measure in scaling.measures):
        return None
    chart = chart_of(scaling, [curves.expected, curves.shortfall], "iterations")
    chart.caption = (
        "The time expected is the run's bytes at the probe's bandwidth, plus its exchanges, reductions and launches at"
        " the probe's latencies. Near 1, the machine sets the limit. Well above 1, the software or an uneven load does."
        " Below 1, the data stay in cache."
    )
    return chart


def pop_figure(scaling: Scaling) -> Chart | None:
    if not any(m.point.workers > 1 and "parallel_efficiency" in m.samples for m in scaling.measures):
        return None
    chart = chart_of(scaling, list(curves.POP.values()), "parallel_efficiency")
    chart.caption = (
        "The POP figures. Parallel efficiency is the share of the solve that the average worker spends computing."
        " It is the product of load balance and communication efficiency."
    )
    return chart


def memory_figure(scaling: Scaling) -> Chart | None:
    if scaling.simulated or not scaling.has("bandwidth_bytes_per_s"):
        return None
    caches = any(measure.cache_load for measure in scaling.measures)
    chart = chart_of(scaling, [curves.bandwidth, *[curves.cache] * caches], "bandwidth_bytes_per_s")
    chart.caption = "Bandwidth is the bytes that the method must move, over the solve time."
    if any(measure.ceilings for measure in scaling.measures):
        chart.caption += " It can pass the probe's ceiling where the data stay in cache."
    else:
        chart.caption += " The sweep ran no probe, so there is no ceiling to show."
    if caches:
        chart.caption += f" The cache is all of L2 and L3 above the workers. {_cache_story(scaling)}"
    return chart


def _cache_story(scaling: Scaling) -> str:
    known = [measure for measure in scaling.measures if measure.cache_load]
    cached = [measure for measure in known if measure.in_cache]
    if len(cached) in (0, len(known)):
        return f"The working set fits in it at {'every' if cached else 'no'} point."
    if scaling.study.kind == "size":
        return f"The working set last fits in it at {words.place(cached[-1])}."
    return f"The working set first fits in it on {words.place(cached[0])}, so speed-up can be above linear."


def amdahl_figure(scaling: Scaling) -> Chart | None:
    if scaling.study.kind != "strong" or max(map(len, scaling.lines.values())) < 3:
        return None
    fits = list(map(curves.fit_of, scaling.lines.values()))
    chart = chart_of(scaling, [curves.amdahl] * any(fits) + [curves.karp_flatt])
    chart.note = "Lines among the times, and brackets: fits of Amdahl's law. " * any(fits)
    chart.note += "Serial fractions are of each series' first time"
    chart.caption = (
        "A level Karp-Flatt fraction points to serial work, a rising one to overhead that grows with the workers,"
        " and a negative one to speed-up above linear."
    )
    if any(fits):
        chart.caption += " The legend has each fit's serial fraction, and its worst miss of a point if that is over 5%."
    if not all(fits):
        chart.caption += " A series gets no fit with under four points, or if the fit has a negative term."
    return chart


def exchange_figure(scaling: Scaling) -> Chart | None:
    if not scaling.has_exchange:
        return None
    chart = chart_of(scaling, [curves.exchange_time, curves.exchange_memory], "exchange_s")
    chart.caption = "The long-range exchange alone: its time on the average worker, and its copies of the whole field."
    return chart


def energy_figure(scaling: Scaling) -> Chart | None:
    if not scaling.has("energy_j"):
        return None
    chart = chart_of(scaling, [curves.energy], "energy_j")
    chart.caption = (
        f"Read from {', '.join(scaling.recorded('energy.source')).upper()}, over the steps with their set-up."
        " RAPL counts whole nodes, idle cores included. NVML counts the GPUs in use, and is coarse under a second."
    )
    return chart


def convergence_figure(scaling: Scaling) -> Chart | None:
    if not any(measure.history for measure in scaling.measures):
        return None
    methods = {folder.labelled(words.method(method, scaling)): m for (folder, method), m in scaling.methods.items()}
    chart, group = Chart(scaling, 1, 1, 2.2), Group("", methods)
    chart.legend, chart.margins.right = Legend([group]), 0.25
    panel = Panel(chart.axes[0], scaling, group, chart.legend, chart.panel_width)
    curves.convergence(panel)
    chart.title(panel.axes, panel.quantity)
    chart.caption = "The 2-norm of the residual in the first step, from one run of each method."
    return chart
