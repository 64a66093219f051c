"""The tables that the page and the terminal both show, as plain text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from heatscale.grouping import grouped
from heatscale.leads import Contest
from heatscale.report import words
from heatscale.report.advice import Advice
from heatscale.report.causes import cause, unlike
from heatscale.report.measures import CHOICES, Folder, Measure, lookup
from heatscale.report.scaling import Scaling
from heatscale.results import Layout, Point, Probe
from heatscale.statistics import Estimate, ratio_estimate

TEXT_COLUMNS = {
    *("Study", "Series", "Point", "Reason", "Driver", "Verdict", "Why", "Method", "Chose", "Remarks", "Slowest host"),
    *(
        "Back end",
        "MPI library",
        "Command",
        "Environment",
        "Modules",
        "CPUs of the first workers",
        "Against",
        "What",
        "Before",
        "After",
    ),
}
CEILINGS: dict[str, tuple[str, Callable[[float], str]]] = {
    "Memory bandwidth": ("bandwidth", words.rate),
    "Halo bandwidth": ("halo_bandwidth", words.rate),
    "Halo latency": ("halo_latency", words.seconds),
    "Reduction": ("reduction_latency", words.seconds),
    "Barrier": ("barrier_latency", words.seconds),
    "Launch": ("launch_latency", words.seconds),
}
FAULTS = {"remote_memory": "remote memory", "shared_gpu": "shared GPU", "far_from_gpu": "far from its GPU"}


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[dict[str, str]]

    @property
    def columns(self) -> list[str]:
        """Those that hold something."""
        names = self.rows[0] if self.rows else {}
        return [name for name in names if any(row[name] != words.NONE for row in self.rows)]

    def without(self, *names: str) -> "Table":
        return Table(self.title, [{key: row[key] for key in row if key not in names} for row in self.rows])


def point_cells(point: Point) -> dict[str, str]:
    return {"Study": point.study.name, "Series": point.series.label, "Point": words.planned_place(point)}


def _place(measure: Measure) -> dict[str, str]:
    return {measure.axis.capitalize(): words.tick(measure), "Series": measure.label}


def _split(layout: Layout) -> str:
    remarks = [layout.placement] * (layout.placement != Layout.placement) + [f"smt={layout.smt}"] * (layout.smt > 1)
    return ", ".join([f"{layout.ranks} × {layout.threads}", *remarks])


def spelt(estimate: Estimate | None, spell: Callable[[float], str]) -> str:
    return spell(estimate.value) if estimate else words.NONE


def _fastest_first(scaling: Scaling) -> list[Measure]:
    return sorted(scaling.measures, key=lambda measure: (measure.x, measure.time.value))


def points(scaling: Scaling) -> Table:
    several = any(measure.point.layout.nodes > 1 for measure in scaling.measures)
    rows = [
        _place(measure)
        | {
            "Runs": words.NONE if measure.exact else str(len(measure.times)),
            "Simulated time" if scaling.simulated else "Time": words.seconds(measure.time.value),
            "95% interval": words.time_interval(measure.time),
            "Speed-up": spelt(scaling.speedup(measure), words.number),
            "Efficiency": spelt(scaling.efficiency(measure), words.percent),
            "Updates/s": spelt(measure.rate, words.large),
            "Per node": spelt(measure.node_rate if several else None, words.large),
            "Set-up": words.optional(measure.value("setup_s"), words.seconds),
            "Answer": "unchecked" if measure.unchecked else words.NONE,
        }
        for measure in _fastest_first(scaling)
    ]
    own_bases = len(scaling.method_bases) > 1 and scaling.study.kind != "size"
    remark = "; efficiency of each method against its own base" if own_bases else ""
    return Table(f"Times, and speed-up against {words.base(scaling)}{remark}", rows)


def _slowest_host(measure: Measure) -> str:
    if measure.point.layout.nodes == 1 or not measure.slowest_hosts:
        return words.NONE
    ((host, count),) = measure.slowest_hosts.most_common(1)
    return f"{host} ({count} of {len(measure.runs)})"


def circumstances(scaling: Scaling) -> Table:
    rows = [
        _place(measure)
        | {
            "Ranks × threads": _split(measure.point.layout),
            "Iterations": words.optional(measure.value("iterations"), "{:,.0f}".format),
            "Chose": ", ".join(f"{CHOICES[key]} {value}" for key, value in measure.choices.items()) or words.NONE,
            "Expected time": words.seconds(measure.expected.total) if measure.expected else words.NONE,
            "Energy": words.optional(measure.value("energy_j"), words.joules),
            "Slowest host": _slowest_host(measure),
            "Remarks": ", ".join(text for fault, text in FAULTS.items() if measure.flagged(fault)) or words.NONE,
        }
        for measure in _fastest_first(scaling)
    ]
    return Table("How each point ran", rows)


def _standings(scaling: Scaling, contest: Contest) -> list[dict[str, str]]:
    measures = {measure.point.id: measure for measure in scaling.measures}
    rows = []
    for place, beaten in contest.beaten.items():
        first = contest.fastest(place)
        leader = measures[first.point(place).id]
        for line in sorted(beaten, key=lambda line: line.log_times[place]) if len(beaten) > 1 else []:
            measure = measures[line.point(place).id]
            ratio = None if line is first else contest.gaps[first, line].times[place].ratio
            undecided = "least median" if not ratio else "not shown slower" if ratio.interval else "too few repeats"
            if measure.exact:
                undecided = "tied" if ratio else "fastest"
            reasons = [cause(leader, measure) if beaten[line] else "", unlike(leader, measure)]
            rows.append(
                _place(measure)
                | {
                    "Time over the least" + " (95%)" * (not measure.exact): words.ratio(ratio) if ratio else words.NONE,
                    "Verdict": "slower" if beaten[line] else undecided,
                    "Why": "; ".join(filter(None, reasons)) or words.NONE,
                }
            )
    return rows


def standings(advice: Advice) -> list[Table]:
    """One for each contest."""
    scaling, found = advice.scaling, []
    for contest in advice.contests:
        subject = f"with {words.method(contest.method, scaling)}" if contest.method else "between methods"
        found.append(Table(scaling.folders[0].labelled(f"Point by point, {subject}"), _standings(scaling, contest)))
    return found


def across_folders(scaling: Scaling) -> Table:
    """Each method's fastest series in each folder against the first folder's, by cell updates a second."""
    rows = []
    for column in scaling.columns.values() if len(scaling.folders) > 1 else []:
        for method, measures in grouped((m for m in column if m.rate), lambda m: m.method).items():
            by_folder = grouped(measures, lambda measure: measure.folder).values()
            first, *others = (min(each, key=lambda measure: measure.time.value) for each in by_folder)
            rows += [
                _place(other)
                | {
                    "Method": words.method(method, scaling),
                    "Against": first.label,
                    "Updates/s": spelt(other.rate, words.large),
                    "Ratio (95%)": words.ratio(rate_ratio(other, first)),
                }
                for other in others
            ]
    return Table("Folder against folder: separate sweeps, so the intervals leave out any drift between them", rows)


def rate_ratio(measure: Measure, other: Measure) -> Estimate:
    """The figure of merit of the one over that of the other."""
    updates, others = (each.cells * (each.value("iterations") or 1) for each in (measure, other))
    return ratio_estimate(other.times, measure.times).scaled(updates / others)


def exchange(scaling: Scaling) -> Table:
    rows = [
        _place(measure)
        | {
            "Simulated time" if scaling.simulated else "Time": words.seconds(time.value),
            "95% interval": words.time_interval(time),
            "Of the solve": words.percent(time.value / measure.time.value),
            "Memory per node": words.optional(measure.value("exchange_bytes_per_node"), words.size),
        }
        for measure in (scaling.measures if scaling.has_exchange else [])
        if (time := measure.estimate("exchange_s"))
    ]
    return Table("The long-range exchange alone", rows)


def rejected(folders: Sequence[Folder]) -> Table:
    rows = []
    for folder in folders:
        rows += [
            point_cells(point) | {"Series": folder.labelled(point.series.label), "Runs": str(count), "Reason": reason}
            for (point, reason), count in folder.results.rejections.items()
        ]
        rows += [
            {"Study": "(probe)", "Series": folder.labelled(probe.driver), "Point": _split(probe.layout), "Runs": "1"}
            | {"Reason": probe.rejected}
            for probe in folder.results.probes
            if probe.rejected
        ]
    return Table("Rejected runs", rows)


def ceilings(folder: Folder) -> Table:
    by_runtime = grouped(folder.results.points, lambda point: point.runtime)

    def series(probe: Probe) -> str:
        """Series that have their own MPI library, variables or launcher also have their own probes."""
        served = (point for point in by_runtime.get(probe.runtime, []) if point.layout == probe.layout)
        labels = dict.fromkeys(point.series.label for point in served if point.series.driver == probe.driver)
        return "; ".join(labels) if labels and len(by_runtime) > 1 else words.NONE

    rows = [
        {"Series": series(probe), "Driver": probe.driver}
        | {"Ranks × threads": _split(probe.layout), "Nodes": str(probe.layout.nodes)}
        | {name: words.optional(lookup(probe.record, f"probe.{key}"), spell) for name, (key, spell) in CEILINGS.items()}
        for probe in sorted(folder.results.probes, key=lambda probe: (probe.layout.workers, probe.driver))
        if probe.record and not probe.rejected
    ]
    return Table(f"The probe's ceilings{', simulated' if folder.results.simulated else ''}", rows)
