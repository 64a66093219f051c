"""What a panel can show. Each function draws one quantity along the study's axis."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.ticker import NullLocator

from heatscale.report import words
from heatscale.report.laws import Amdahl, amdahl_fit
from heatscale.report.measures import Measure
from heatscale.report.panel import GUIDE, MANY_SERIES, Panel, Quantity, time_unit
from heatscale.statistics import Estimate

Curve = Callable[[Panel], None]
POOR_FIT = 0.05
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def _recorded(quantity: str) -> Quantity:
    return partial(Measure.estimate, quantity=quantity)


def _plot_seconds(panel: Panel, title: str, quantity: Quantity, joined: bool = True) -> float:
    """Returns the factor from seconds to the axis' unit."""
    unit, scale = time_unit(max((each.value for each in map(quantity, panel.measures) if each), default=1))
    panel.plot(f"{title} ({unit})", quantity, scale, joined)
    return scale


def _ideal_base(panel: Panel) -> Measure:
    """The base of the panel's fastest method."""
    bases = dict.fromkeys(map(panel.scaling.method_base, panel.measures))
    return min(bases, key=lambda base: (base is not panel.scaling.base, base.on_gpu, base.x, base.time.value))


def _scale_time(panel: Panel) -> None:
    straight = panel.scaling.study.kind == "size" or (panel.scaling.study.kind == "strong" and len(panel.columns) > 2)
    (panel.log_y if straight else panel.fitting_y)()


def time(panel: Panel) -> None:
    kind, base, steps = panel.scaling.study.kind, _ideal_base(panel), panel.scaling.steps
    if kind == "size" and steps and panel.scaling.one_problem:
        _plot_seconds(panel, "Time of a step", lambda measure: measure.time.scaled(1 / steps[measure.x]))
    elif kind == "size":
        _plot_seconds(panel, "Solve time", lambda measure: measure.time)
    else:
        scale = _plot_seconds(panel, "Solve time", lambda measure: measure.time)
        panel.ideal(lambda x: scale * base.time.value * (1 if kind == "weak" else base.x / x))
    _scale_time(panel)
    panel.mark_choices()


def setup(panel: Panel) -> None:
    _plot_seconds(panel, "Set-up time", _recorded("setup_s"))
    panel.fitting_y()


def speedup(panel: Panel) -> None:
    scaling, base = panel.scaling, _ideal_base(panel)
    panel.plot("Scaled speed-up" if scaling.study.kind == "weak" else "Speed-up", scaling.speedup)
    if scaling.study.kind != "size" and (start := scaling.speedup(base)):
        panel.ideal(lambda x: start.value * x / base.x)
    (panel.log_y if scaling.study.kind != "size" and len(panel.columns) > 2 else panel.fitting_y)()
    panel.mark_choices()


def efficiency(panel: Panel) -> None:
    panel.fan_out()
    panel.plot(f"{panel.scaling.study.kind.capitalize()} efficiency (%)", panel.scaling.efficiency, 100)
    panel.ideal(lambda _: 100)
    panel.zero_y()
    if len(panel.group.lines) > MANY_SERIES:  # They need the room.
        panel.axes.set_ylim(bottom=10 * (panel.axes.dataLim.intervaly[0] // 10))
    panel.mark_choices()


def cost(panel: Panel) -> None:
    if all(measure.rate for measure in panel.scaling.measures):
        panel.plot("ns per cell and iteration", lambda measure: measure.rate and measure.rate.inverse(), 1e9)
    else:
        steps = panel.scaling.steps
        title = "ns per cell and step" if steps else "ns per cell"
        panel.plot(title, lambda measure: measure.time.scaled(1 / measure.cells / steps.get(measure.x, 1)), 1e9)
    panel.fitting_y()
    panel.mark_choices()


def relative(panel: Panel) -> None:
    panel.fan_out()
    least = {x: min(measure.time.value for measure in column) for x, column in panel.columns.items()}
    panel.plot("Time over the least", lambda measure: measure.time.scaled(1 / least[measure.x]))
    panel.log_y(1.1)
    panel.mark_choices()


def rate(panel: Panel) -> None:
    panel.fan_out()
    panel.plot("10⁹ cell updates/s per node", lambda measure: measure.node_rate, 1e-9)
    panel.fitting_y()
    panel.mark_choices()


def expected(panel: Panel) -> None:
    scale = _plot_seconds(panel, "Measured and expected", lambda m: m.time if m.expected else None, joined=False)
    for index, (name, line) in enumerate(panel.group.lines.items()):
        times = {panel.position(index, m): scale * m.expected.total for m in line if m.expected}
        level: dict[str, Any] = {"marker": "_", "markersize": 9} if len(times) == 1 else {}
        panel.axes.plot(list(times), list(times.values()), **panel.line_style(panel.legend.styles[name]) | level)
    panel.legend.guide("markers: measured; lines: expected", linestyle="")
    _scale_time(panel)


def shortfall(panel: Panel) -> None:
    panel.plot("Measured over expected", lambda m: m.time.scaled(1 / m.expected.total) if m.expected else None)
    panel.guide(dict.fromkeys(panel.columns, 1), "ideal")
    panel.fitting_y()


def _share(title: str, quantity: str) -> Curve:
    def draw(panel: Panel) -> None:
        panel.plot(f"{title} (%)", _recorded(quantity), 100)
        parallel = (measure.value("parallel_efficiency") for measure in panel.scaling.measures)
        low = 10 * (min([100, panel.axes.dataLim.intervaly[0], *(100 * each for each in parallel if each)]) // 10 - 1)
        panel.axes.set_ylim(max(0, low), 100 + (100 - low) / 16)

    return draw


POP = {
    "parallel-efficiency": _share("Parallel efficiency", "parallel_efficiency"),
    "load-balance": _share("Load balance", "load_balance"),
    "communication": _share("Communication", "communication_efficiency"),
}


def bandwidth(panel: Panel) -> None:
    """With the best that the probe reached at each place: one line for CPUs and one for GPUs, in each folder."""
    panel.plot("Modelled bandwidth (GB/s)", _recorded("bandwidth_bytes_per_s"), 1e-9)
    ceilings: dict[tuple[str, bool], dict[int, float]] = {}
    for x, column in panel.columns.items():
        for measure in column:
            if ceiling := measure.ceilings.get("bandwidth"):
                line = ceilings.setdefault((measure.folder.labelled("probe's ceiling"), measure.on_gpu), {})
                line[x] = max(line.get(x, 0), ceiling * 1e-9)
    for (text, gpu), line in ceilings.items():
        folder = [each.labelled("probe's ceiling") for each in panel.scaling.folders].index(text)
        style = {"color": "black", "linestyle": ":" if gpu else "-", "marker": "+x1234"[folder % 6]}
        panel.guide(line, text + ", GPU" * gpu, **style)
    panel.fitting_y()


def cache(panel: Panel) -> None:
    axes = panel.axes
    panel.plot("Working set / cache (shaded: it fits)", lambda m: Estimate(m.cache_load) if m.cache_load else None)
    axes.plot(axes.get_xlim(), [1, 1], **GUIDE)
    axes.update_datalim([(min(panel.columns), 0.7), (min(panel.columns), 1.3)])
    panel.log_y()
    axes.axhspan(axes.get_ylim()[0], 1, color="#f0f0f0", linewidth=0, zorder=0)


def karp_flatt(panel: Panel) -> None:
    panel.plot("Karp-Flatt serial fraction (%)", panel.scaling.serial_fraction, 100)
    panel.axes.axhline(0, **GUIDE)


def fit_of(line: list[Measure]) -> Amdahl | None:
    return amdahl_fit([measure.x for measure in line], [measure.time.value for measure in line])


def amdahl(panel: Panel) -> None:
    scale = _plot_seconds(panel, "Solve time", lambda measure: measure.time, joined=False)
    for name, line in panel.group.lines.items():
        if fit := fit_of(line):
            xs = np.geomspace(line[0].x, line[-1].x, 25)
            panel.axes.plot(xs, [scale * fit.time(x) for x in xs], **panel.line_style(panel.legend.styles[name]))
            serial = words.percent(fit.serial / fit.time(line[0].x))  # of the first point's time, as Karp-Flatt's is
            misfit = f", misfit {fit.misfit:.0%}" * (fit.misfit > POOR_FIT)
            panel.legend.remarks[name].append(f"{panel.group.title or 'serial'} {serial}{misfit}")
    panel.log_y()


def exchange_time(panel: Panel) -> None:
    panel.marks_cache = False
    _plot_seconds(panel, "Exchange time", _recorded("exchange_s"))
    panel.fitting_y()


def exchange_memory(panel: Panel) -> None:
    panel.marks_cache = False
    panel.plot("Exchange memory per node (MB)", _recorded("exchange_bytes_per_node"), 1e-6)
    panel.fitting_y()


def energy(panel: Panel) -> None:
    panel.plot("Energy to solution (J)", _recorded("energy_j"))
    panel.fitting_y()


def convergence(panel: Panel) -> None:
    """A method converges alike however it is laid out, so one series stands for each: the one on the most cells."""
    axes, shown = panel.axes, set()
    for name, line in panel.group.lines.items():
        measure = max((each for each in line if each.history), key=lambda each: each.cells, default=None)
        if measure and (key := (measure.folder, measure.method)) not in shown:
            shown.add(key)
            iterations, residuals = np.array(measure.history).T
            style = panel.legend.styles[name]
            marked: dict[str, Any] = panel.line_style(style) | {"marker": style.marker, "markevery": 0.15}
            (panel.legend.handles[name],) = axes.plot(iterations, residuals / residuals[0], **marked)
            panel.legend.remarks[name].append(f"{words.mesh(measure.point)} cells")
    panel.quantity = "Residual over the first"
    axes.set(yscale="log", xlabel="Iteration of the first step")
    axes.yaxis.set_major_formatter(lambda y, _: "10" + f"{np.log10(y):.0f}".translate(SUPERSCRIPTS))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.update_datalim([(1, 0.1)])  # A whole decade, so that there are two ticks.
    ends = [np.max(line.get_xdata()) for line in axes.lines]
    if ends and max(ends) > 12 * min(ends):
        axes.set_xscale("symlog", linthresh=1, linscale=0.2)
        axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_xlim(left=0)


# By the names that `heatscale plot` takes.
CURVES: dict[str, Curve] = {
    "time": time,
    "setup": setup,
    "speedup": speedup,
    "efficiency": efficiency,
    "relative": relative,
    "rate": rate,
    "cost": cost,
    "expected": expected,
    "shortfall": shortfall,
    **POP,
    "bandwidth": bandwidth,
    "cache": cache,
    "karp-flatt": karp_flatt,
    "amdahl": amdahl,
    "exchange-time": exchange_time,
    "exchange-memory": exchange_memory,
    "energy": energy,
    "convergence": convergence,
}
