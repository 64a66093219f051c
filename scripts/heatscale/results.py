"""The result folder: its format, and the reader that `report`, `compare` and `status` share.

    sweep.json           what was planned: studies, series and points, and what they were made from
    runs/N-nodes.jsonl   one line for each finished run or probe on N nodes, appended as it ends
    logs/                what the rejected runs printed
    files/               what the wrappers of runs wrote
    work/                locks, job scripts and job logs: not for publishing, and ignored by git

A study has one axis: see axis.py. A series is one line along it, and a point is a series at one place on it.
"""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from heatscale.agreement import cross_check
from heatscale.errors import InputError

FORMAT = 1
MANIFEST = "sweep.json"
VARIABLES = "inherited variables"  # among the inputs, once a process has set out to launch runs
FIRST_GPU_DRIVER = "cuda"  # Folders of 0.2.0 and before know no other, and do not say `on_gpu`.

Kind = Literal["strong", "weak", "size"]
Record = dict[str, Any]


@dataclass(frozen=True)
class Study:
    """One deck along one axis. Names are unique in a folder."""

    name: str
    kind: Kind
    deck: str
    base: str | None = None  # label of the series that speed-up is measured against, if the sweep file names one


@dataclass(frozen=True)
class Series:
    """One way to run the deck. Labels are unique in a study."""

    label: str
    driver: str  # for an outside program, the model that it is launched as
    solver: str | None = None  # None for an outside program that does not say
    options: tuple[tuple[str, str], ...] = ()  # the variant, as in (("halo", "shm"),)
    outside: bool = False  # another program: its runs have a time and no record
    on_gpu: bool = False  # its workers are GPUs


@dataclass(frozen=True)
class Layout:
    """Where the workers go. `threads` is per rank, and `ranks` counts all nodes."""

    ranks: int
    threads: int
    nodes: int
    placement: str = "packed"  # or "spread" evenly over each node
    smt: int = 1  # workers a core

    @property
    def workers(self) -> int:
        return self.ranks * self.threads

    @property
    def cores(self) -> int:
        return -(-self.workers // (self.nodes * self.smt)) * self.nodes

    def __str__(self) -> str:
        return f"{self.ranks} x {self.threads}" + f" on {self.nodes} nodes" * (self.nodes > 1)


@dataclass(frozen=True)
class Point:
    """A series at one worker count or size."""

    id: int
    study: Study
    series: Series
    layout: Layout
    cells: tuple[int, int, int]  # mirroring included
    copies: int = 1  # of the deck, by mirroring
    problem: str = ""  # points with the same text here must find the same U per copy; empty if there is no such claim
    tolerance: float = 0.0  # how far rounding may move that U under fixed work; without a `goal`, any run's
    arguments: str = ""  # the driver's options
    goal: str = ""  # where each step's solve stops: a tolerance, or so many iterations of a method
    made_from: dict[str, str] = field(default_factory=dict, compare=False)  # digests: see sweep/growth.py
    runtime: str = ""  # a digest of the build, variables, modules and launcher, if its series has its own
    retired: bool = False  # the sweep file no longer asks for it; its runs stay
    expected: float = field(default=0.0, compare=False)  # seconds of solving, by the model
    expected_wall: float = field(default=0.0, compare=False)  # the same from launch to exit
    launcher: str = field(default="", compare=False)
    command: str = field(default="", compare=False)  # with the launcher, the binding and the wrapper
    environment: dict[str, str] = field(default_factory=dict, compare=False)  # what the sweep sets for it
    modules: list[str] = field(default_factory=list, compare=False)

    @property
    def workers(self) -> int:
        return self.layout.workers

    @property
    def size(self) -> str:
        return "x".join(map(str, self.cells[: 2 if self.cells[2] == 1 else 3]))


@dataclass(frozen=True)
class Run:
    """One launch of a point."""

    point: Point
    repeat: int  # from 1; 0 is the warm-up
    time: float | None  # seconds of solving, without `setup`; None if the run gave none
    rejected: str | None = None  # why the run gives no figure
    record: Record | None = None  # a point's later good runs lack the bulk: see sweep/runner.py
    wall: float = 0.0  # seconds from launch to exit
    answer: float | None = None  # U
    bound: float | None = None  # on the error of U; None if there is none
    checksum: float | None = None
    checksum_bound: float | None = None
    iterates: str | None = None  # under fixed work, runs with the same problem, goal and text here take the same steps
    setup: float | None = None  # seconds before the first iteration; None if they are not known apart from `time`
    round: int = 0  # from 1, among the runs on its node count; 0 if not known
    started: float = 0.0  # seconds since 1970
    files: str | None = None  # where in the folder its wrapper's files are
    unchecked: str | None = None  # why nothing vouches for its answer; `load` works this out

    @property
    def warmup(self) -> bool:
        return self.repeat == 0

    @property
    def exact(self) -> bool:
        """Whether it was simulated without arithmetic. It then has no answer, and a repeat would give the same time."""
        return bool(self.record and self.record.get("machine", {}).get("kernels") == "modelled")

    @property
    def counts(self) -> bool:
        """Whether the run's time goes into the figures."""
        return self.rejected is None and not self.warmup


@dataclass(frozen=True)
class Probe:
    """The machine's ceilings under one placement, in `record["probe"]`."""

    driver: str
    layout: Layout
    record: Record | None
    rejected: str | None = None
    runtime: str = ""  # as a point's


@dataclass(frozen=True)
class Repeats:
    """How many good runs a point gets: the least, then more until its interval is tight and its verdict is no longer
    open, or the budget is spent."""

    least: int = 8
    most: int = 30
    precision: float = 0.05  # the interval's width, as a share of the median
    budget: float = 600.0  # seconds, of all runs of the sweep


@dataclass(frozen=True)
class Results:
    """Everything in a result folder."""

    name: str
    description: str
    machine: str
    simulated: bool  # holds for every run in the folder
    points: list[Point]
    runs: list[Run] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    inputs: dict[str, Any] = field(default_factory=dict)  # what the runs have in common: see sweep/inputs.py
    repeats: Repeats = Repeats()
    source: str = ""  # the sweep file

    @property
    def studies(self) -> list[Study]:
        return list(dict.fromkeys(point.study for point in self.points))

    @property
    def rejections(self) -> Counter[tuple[Point, str]]:
        """How many runs of each point were rejected for each reason, in the order of the plan."""
        runs = sorted(self.runs, key=lambda run: run.point.id)
        return Counter((run.point, run.rejected) for run in runs if run.rejected is not None)

    def probe(self, point: Point) -> Record | None:
        """The `probe` section measured under the placement of this point."""
        for probe in self.probes:
            if (
                probe.record
                and not probe.rejected
                and (probe.driver, probe.layout, probe.runtime) == (point.series.driver, point.layout, point.runtime)
            ):
                return dict(probe.record["probe"])
        return None


def load(folder: Path) -> Results:
    """Read a result folder, finished or not."""
    results = read_manifest(folder)
    for path in sorted(folder.glob("runs/*.jsonl")):
        for number, line in _whole_lines(path):
            try:
                _add_entry(results, json.loads(line))
            except (ValueError, LookupError, TypeError) as error:
                raise InputError(f"{path}:{number}: this line is damaged ({error}); delete it") from error
    return replace(results, runs=cross_check(results.runs))


def read_manifest(folder: Path) -> Results:
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} is not a result folder: it has no {MANIFEST}")
    try:
        manifest = json.loads(path.read_bytes())
        version = manifest.pop("format")
        if version != FORMAT:
            raise InputError(f"{path} has format {version}, and this heatscale reads format {FORMAT}")
        points = [_point(point) for point in manifest["points"]]
        return Results(**manifest | {"points": points, "repeats": Repeats(**manifest["repeats"])})
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error})") from error


def _point(stored: dict[str, Any]) -> Point:
    series = Series(**{"on_gpu": stored["series"]["driver"] == FIRST_GPU_DRIVER} | stored["series"])
    parts: dict[str, Any] = {
        "study": Study(**stored["study"]),
        "series": replace(series, options=tuple((name, value) for name, value in series.options)),
        "layout": Layout(**stored["layout"]),
        "cells": tuple(stored["cells"]),
    }
    return Point(**stored | parts)


def _whole_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """A last line without its newline was cut short by a kill or is being written, and is left out."""
    with path.open("rb") as file:
        yield from ((number, line) for number, line in enumerate(file, 1) if line.endswith(b"\n") and line.strip())


def _add_entry(results: Results, entry: dict[str, Any]) -> None:
    if "point" in entry:
        results.runs.append(Run(**entry | {"point": results.points[entry["point"]]}))
    else:
        results.probes.append(Probe(layout=Layout(**entry.pop("layout")), **entry))
