"""Whether a finished launch may give a figure."""

import json
import math
import re
import signal
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from heatscale.plural import counted
from heatscale.results import Point, Record, Run
from heatscale.sweep.machine import Machine
from heatscale.sweep.outside import Program
from heatscale.sweep.placed import PlacementCheck
from heatscale.sweep.privacy import without_paths
from heatscale.sweep.problems import iterates_of
from heatscale.sweep.process import Outcome
from heatscale.sweep.tasks import RECORD

RECORD_SCHEMA = 1
GOOD = ("passed", "converged", "fixed_work", "probed")

# The lines of a failed run's output that may say why, the best first. A log's "Conduction error 1E-15" does not.
TELLING = (
    r"^heatscale: ",
    r"(?i)\b(signal|killed|limit|out of memory)\b",
    r"(?i)error(?![\s:=]+[-+.\d]+(e[-+]?\d+)?$)",
)


class Judge:
    """Remembers the conditions of the good runs so far, since later ones must match them."""

    def __init__(self, machine: Machine, earlier: Iterable[Run]) -> None:
        self.placement = PlacementCheck(machine)
        self.conditions: dict[object, object] = {}
        for run in earlier:
            if run.record and not run.rejected:
                self._unlike_before(run.point, run.record)
                self.placement.other_cpus(run.point, run.record)

    def run(self, point: Point, repeat: int, outcome: Outcome, program: Program | None) -> Run:
        if program:
            return _outside_run(point, repeat, outcome, program)
        record, fault = self.record(point, outcome)
        if record is None:
            return Run(point, repeat, None, fault, wall=outcome.wall)
        if fault:
            return Run(point, repeat, None, fault, record, outcome.wall)
        summary, check = record["summary"], record["check"]
        run = Run(
            point,
            repeat,
            record["steady"]["time"],
            record=record,
            wall=outcome.wall,
            answer=summary["U"],
            bound=check["U_bound"],
            checksum=summary["checksum"],
            checksum_bound=check["checksum_bound"],
            iterates=iterates_of(record),
            setup=record["time"]["setup"],
        )
        fault = (
            _bad_figures(run.time, 0 if run.exact else run.answer)
            or _cut_short(record)
            or self.placement.other_cpus(point, record)
        )
        return replace(run, rejected=fault or self._unlike_before(point, record))

    def record(self, point: Point, outcome: Outcome) -> tuple[Record | None, str | None]:
        """The record of a run or probe, and what is wrong with it."""
        record, fault = read_record(outcome)
        return record, fault or (self.placement.misplaced(point, record) if record else None)

    def _unlike_before(self, point: Point, record: Record) -> str | None:
        """A node, a shared library or the user's shell can change under an unchanged binary."""
        machine = record["machine"]
        found = ", ".join(filter(None, [machine["cpu"], machine["isa"], machine["gpu"], record["build"]["mpi"]]))
        unlike_series = self._differs((point.study.name, point.series), found, "it ran with")
        return unlike_series or self._differs(point.id, machine["wait_policy"], "its wait policy was")

    def _differs(self, key: object, found: object, words: str) -> str | None:
        before = self.conditions.setdefault(key, found)
        return None if found == before else f"{words} {found}, where earlier runs had {before}"


def read_record(outcome: Outcome) -> tuple[Record | None, str | None]:
    """A driver's record, and why the driver itself does not stand by it."""
    try:
        record = json.loads((outcome.folder / RECORD).read_bytes())
    except (FileNotFoundError, ValueError):
        return None, _bad_exit(outcome, [0]) or "it wrote no record"
    if record.get("schema") != RECORD_SCHEMA:
        return None, f"its record has schema {record.get('schema')}, and this harness reads {RECORD_SCHEMA}"
    record["command"][0] = Path(record["command"][0]).name
    record["build"] = json.loads(without_paths(json.dumps(record["build"])))
    if outcome.status is not None and record["status"] not in GOOD:
        return record, ": ".join(filter(None, [record["status"].replace("_", " "), record.get("reason")]))
    return record, _bad_exit(outcome, [0])


def _outside_run(point: Point, repeat: int, outcome: Outcome, program: Program) -> Run:
    output = outcome.read() + (outcome.read(program.log) if program.log else "")
    time = _last_number(program.time, output)
    answer = _last_number(program.answer, output) if program.answer else None
    fault = _bad_exit(outcome, program.exit)
    if not fault and program.require and not re.search(program.require, output):
        fault = f"its output does not match '{program.require}'"
    return Run(
        point, repeat, time, fault or _bad_figures(time, answer if program.answer else 0), None, outcome.wall, answer
    )


def _last_number(pattern: str, output: str) -> float | None:
    try:
        number = float(re.findall(pattern, output)[-1])
    except (IndexError, ValueError):
        return None
    return number if math.isfinite(number) else None


def _cut_short(record: Record) -> str | None:
    """A driver passes such a run if it still finds a published U, but it did less work than its rivals."""
    capped = record.get("steps_capped")
    return f"not converged: {counted(capped, 'step')} stopped at max_iters" if capped else None


def _bad_figures(time: float | None, answer: float | None) -> str | None:
    if time is None or time <= 0:
        return "it gave no time above zero"
    return "it gave no finite answer" if answer is None else None


def _bad_exit(outcome: Outcome, good: list[int]) -> str | None:
    if outcome.status is None:
        return "it ran past the time limit"
    if outcome.status in good:
        return None
    lines = [line.strip() for line in outcome.read().splitlines() if re.search(r"\w", line)]
    telling = [line for pattern in TELLING for line in lines if re.search(pattern, line)]
    number = -outcome.status if outcome.status < 0 else outcome.status - 128  # as shells and launchers pass it on
    if 0 < number < signal.SIGRTMIN:
        end = f"signal {number} ({signal.strsignal(number)})"
    else:
        end, telling = f"exit status {outcome.status}", telling or lines[-1:]
    return without_paths(": ".join([f"it ended with {end}", *telling[:1]]))[:300]
