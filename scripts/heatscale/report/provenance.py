"""What a referee asks of a folder: the machine, the build, the launcher, the binding and the environment."""

import shlex
from collections.abc import Iterable
from typing import Any

from heatscale.grouping import grouped
from heatscale.report import words
from heatscale.report.measures import Measure, lookup
from heatscale.report.tables import Table
from heatscale.results import VARIABLES, Results

RECORDED = {
    "CPU": "machine.cpu",
    "Instruction set": "machine.isa",
    "Device": "machine.gpu",
    "MPI": "build.mpi",
    "Compiler": "build.compiler",
    "Flags": "build.flags",
    "Version": "build.version",
    "Commit": "build.commit",
    "Threads wait by": "machine.wait_policy",
}
MOST_WORKERS = 6  # whose CPUs are listed


def machine_settings(results: Results) -> dict[str, Any]:
    return dict(results.inputs.get("machine settings", {}))


def _assignments(variables: dict[str, str]) -> str:
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())


def _distinct(values: Iterable[Any]) -> str:
    return "; ".join(sorted({str(value) for value in values if value}))


def facts(results: Results) -> dict[str, str]:
    """Those that are known."""
    records = [run.record for run in results.runs if run.record]
    settings = machine_settings(results)
    found = {name: _distinct(lookup(record, path) for record in records) for name, path in RECORDED.items()}
    launchers = _distinct(point.launcher for point in results.points) or settings.get("launcher")
    found["Launcher"] = launchers or " ".join(settings.get("launcher_command") or [])
    found["Modules"] = " ".join(settings.get("modules") or [])
    if VARIABLES in results.inputs or settings.get("environment"):
        variables = results.inputs.get(VARIABLES, {}) | settings.get("environment", {})
        found["Environment"] = _assignments(variables) or "no variable that tunes MPI, OpenMP or CUDA"
    libraries = results.inputs.get("libraries", {}).values()
    found["Libraries"] = " ".join(sorted({name for names in libraries for name in names}))
    days = sorted(started[:10] for record in records if (started := record.get("started")))
    found["Run on"] = " to ".join(dict.fromkeys(days[:1] + days[-1:]))
    return {name: value for name, value in found.items() if value}


def _binding(measure: Measure) -> str:
    workers: list[Any] = next(filter(None, (lookup(run.record, "placement.workers") for run in measure.runs)), [])
    cpus = [str(worker["cpus"]) for worker in workers if worker.get("cpus")]
    return " | ".join(cpus[:MOST_WORKERS] + ["…"] * (len(cpus) > MOST_WORKERS)) or words.NONE


def launches(measures: list[Measure]) -> Table:
    rows = [
        {
            "Series": last.label,
            "Point": words.planned_place(last.point),
            "MPI library": lookup(last.record, "build.mpi") or words.NONE,
            "Command": last.point.command or words.NONE,
            "Environment": _assignments(last.point.environment) or words.NONE,
            "Modules": " ".join(last.point.modules) or words.NONE,
            "CPUs of the first workers": _binding(last),
        }
        for line in grouped(measures, lambda measure: (measure.label, measure.point.runtime)).values()
        if (last := max(line, key=lambda measure: measure.point.workers))
    ]
    table = Table("Launch and binding of each series, on its most workers", rows)
    return table if len({row["MPI library"] for row in rows} - {words.NONE}) > 1 else table.without("MPI library")
