"""The tables and cautions that the page and the terminal both show, as plain text."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from heatscale.plural import counted
from heatscale.report import words
from heatscale.report.measures import Measure, Scaling, grouped, lookup
from heatscale.report.verdict import Outcome, Verdict
from heatscale.results import Layout, Point, Results, Run
from heatscale.statistics import MIN_REPEATS, Estimate

TEXT_COLUMNS = {"Study", "Series", "Point", "Reason", "Driver", "Verdict", "Against the fastest"}
FACTS = {
    "CPU": "machine.cpu",
    "Instruction set": "machine.isa",
    "GPU": "machine.gpu",
    "MPI": "build.mpi",
    "Compiler": "build.compiler",
    "Flags": "build.flags",
    "Version": "build.version",
    "Commit": "build.commit",
}
CEILINGS: dict[str, tuple[str, Callable[[float], str]]] = {
    "Memory bandwidth": ("bandwidth", words.rate),
    "Halo bandwidth": ("halo_bandwidth", words.rate),
    "Halo latency": ("halo_latency", words.seconds),
    "Reduction": ("reduction_latency", words.seconds),
    "Barrier": ("barrier_latency", words.seconds),
    "Launch": ("launch_latency", words.seconds),
}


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
    return {"Study": point.study.name, "Series": point.series.label, "Point": words.place(point)}


def _place(measure: Measure) -> dict[str, str]:
    axis = {"Cells": words.mesh(measure.point)} if measure.point.study.kind == "size" else {"Workers": str(measure.x)}
    return axis | {"Series": measure.label}


def _split(layout: Layout) -> str:
    return f"{layout.ranks} × {layout.threads}"


def _value(estimate: Estimate | None, spell: Callable[[float], str]) -> str:
    return spell(estimate.value) if estimate else words.NONE


def _standings(verdicts: Iterable[Verdict]) -> dict[Measure, str]:
    remarks = {Outcome.DIFFERENT: "", Outcome.TOO_FEW: ", too few repeats"}
    standings = {}
    for verdict in verdicts:
        standings[verdict.leader] = "least median" if verdict.gaps else words.NONE
        for gap in verdict.gaps:
            standings[gap.measure] = words.ratio(gap.ratio) + remarks.get(gap.outcome, ", not significant")
    return standings


def points(scaling: Scaling, verdicts: list[Verdict], simulated: bool) -> Table:
    """At each place, fastest first."""
    nodes = max(measure.point.layout.nodes for measure in scaling.measures)
    rows = [
        _place(measure)
        | {
            "Ranks × threads": _split(measure.point.layout),
            "Nodes": str(measure.point.layout.nodes) if nodes > 1 else words.NONE,
            "Runs": str(len(measure.times)),
            "Simulated time" if simulated else "Time": words.seconds(measure.time.value),
            "95% interval": words.time_interval(measure.time),
            "Speed-up": _value(scaling.speedup(measure), words.number),
            "Efficiency": _value(scaling.efficiency(measure), words.percent),
            "Iterations": words.optional(measure.value("iterations"), "{:,.0f}".format),
            "Against the fastest": standing,
        }
        for measure, standing in _standings(verdicts).items()
    ]
    own_bases = len(scaling.method_bases) > 1 and scaling.study.kind != "size"
    remark = "; efficiency of each method against its own base" if own_bases else ""
    return Table(f"Speed-up against {words.base(scaling)}{remark}", rows)


def exchange(scaling: Scaling, simulated: bool) -> Table:
    rows = [
        _place(measure)
        | {
            "Simulated time" if simulated else "Time": words.seconds(time.value),
            "95% interval": words.time_interval(time),
            "Of the solve": words.percent(time.value / measure.time.value),
            "Memory per node": words.optional(measure.value("exchange_bytes_per_node"), words.size),
        }
        for measure in scaling.measures
        if scaling.has_exchange and (time := measure.estimate("exchange_s"))
    ]
    return Table("The long-range exchange alone", rows)


def rejected(results: Results) -> Table:
    rows = [
        point_cells(point) | {"Runs": str(count), "Reason": reason}
        for (point, reason), count in results.rejections.items()
    ]
    rows += [
        {
            "Study": "(probe)",
            "Series": probe.driver,
            "Point": _split(probe.layout),
            "Runs": "1",
            "Reason": probe.rejected,
        }
        for probe in results.probes
        if probe.rejected
    ]
    return Table("Rejected runs", rows)


def ceilings(results: Results) -> Table:
    rows = [
        {"Driver": probe.driver, "Ranks × threads": _split(probe.layout)}
        | {name: words.optional(lookup(probe.record, f"probe.{key}"), spell) for name, (key, spell) in CEILINGS.items()}
        for probe in sorted(results.probes, key=lambda probe: (probe.layout.workers, probe.driver))
        if probe.record and not probe.rejected
    ]
    return Table(f"The probe's ceilings{', simulated' if results.simulated else ''}", rows)


def facts(results: Results) -> dict[str, str]:
    """What the runs say of the machine and the build."""
    records = [run.record for run in results.runs if run.record]
    found = {
        name: sorted({str(lookup(record, path) or "") for record in records} - {""}) for name, path in FACTS.items()
    }
    days = sorted(started[:10] for record in records if (started := record.get("started")))
    found["Run on"] = [" to ".join(dict.fromkeys(days[:1] + days[-1:]))] if days else []
    return {name: "; ".join(values) for name, values in found.items() if values}


def _shares_a_gpu(run: Run) -> bool:
    gpus = [(seat["host"], seat["gpu"]) for seat in lookup(run.record, "placement.workers") or [] if seat["gpu"]]
    return len(set(gpus)) < len(gpus)


def cautions(results: Results, studies: list[Scaling]) -> list[str]:
    """What a reader must know before trusting the figures."""
    measures = [measure for scaling in studies for measure in scaling.measures]
    total = len(results.points)
    unrun = total - len(grouped((run for run in results.runs if run.counts or run.rejected), lambda run: run.point.id))
    bad = results.rejections.total()
    few = sum(measure.time.interval is None for measure in measures)
    lost_bases = [s.study.name for s in studies if s.study.base not in (None, s.base.label)]
    mixed = [s.study.name for s in studies if any(len(s.recorded(FACTS[part])) > 1 for part in ("CPU", "GPU"))]
    outside = [run for run in results.runs if run.counts and run.point.series.outside]
    unchecked = sorted({run.point.series.label for run in outside if run.answer is None})
    notes = {
        "SIMULATED: every time here comes from SimGrid on a described cluster, not from a real one.": results.simulated,
        "A worker of a CUDA series is a rank on a GPU; any other worker is one core.": any(
            scaling.mixes_cores_and_gpus for scaling in studies
        ),
        "At some points ranks share a GPU, so more workers do not mean more hardware.": any(
            _shares_a_gpu(run) for run in results.runs if not run.rejected
        ),
        "At some points a rank had no core near its GPU, which slows its launches and staged halos.": any(
            lookup(run.record, "placement.far_from_gpu") for run in results.runs if run.counts
        ),
        f"The points of {', '.join(mixed)} ran on more than one model of CPU or GPU, so they do not compare.": mixed,
        "An outside program reports its own time, and its binding cannot be checked.": outside,
        f"The answers of {', '.join(unchecked)} were not checked.": unchecked,
        "With fixed work, methods are ranked by the cost of an iteration, not by the time to an answer.": any(
            scaling.fixed_iterations and len(scaling.method_bases) > 1 for scaling in studies
        ),
        "A debug build ran: its times say little.": any(s.recorded("build.debug") for s in studies),
        "No run has given a good time, so there is nothing to plot.": not measures,
        f"The sweep is unfinished: {unrun} of {counted(total, 'point')} did not run.": unrun,
        f"Left out: {counted(bad, 'rejected run')}. The table of rejected runs gives the reasons.": bad,
        f"{few} of {counted(len(measures), 'point')} had fewer than {MIN_REPEATS} good runs,"
        " too few for a 95% interval of the median.": few,
        f"The base that the sweep names has no good run in {', '.join(lost_bases)}; another stands in.": lost_bases,
    }
    return [note for note, applies in notes.items() if applies]
