"""The result folder: its format, and the reader that `report`, `compare` and `status` share.

    sweep.json           what was planned: studies, series and points, and what they were made from
    runs/N-nodes.jsonl   one line for each finished run or probe on N nodes, appended as it ends
    logs/                what the rejected runs printed

A study has one axis: workers (strong, weak) or cells (size). A series is one line along it, a point one place on it.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from heatscale.errors import InputError

FORMAT = 1
MANIFEST = "sweep.json"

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
    driver: str  # mpi, omp, hybrid or cuda; for an outside program, the model that it is launched as
    solver: str | None = None  # None for an outside program that does not say
    options: tuple[tuple[str, str], ...] = ()  # the variant, as in (("halo", "shm"),)
    outside: bool = False  # another program: its runs have a time and no record


@dataclass(frozen=True)
class Layout:
    """Where the workers go. `threads` is per rank, and `ranks` counts all nodes."""

    ranks: int
    threads: int
    nodes: int

    @property
    def workers(self) -> int:
        return self.ranks * self.threads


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
    tolerance: float = 0.0  # on that U, relative

    @property
    def workers(self) -> int:
        return self.layout.workers


@dataclass(frozen=True)
class Run:
    """One launch of a point."""

    point: Point
    repeat: int  # from 1; 0 is the warm-up
    time: float | None  # seconds of solving; None if the run gave none
    rejected: str | None = None  # why the run gives no figure
    record: Record | None = None  # only a point's first run keeps `placement.workers` and `problem.deck_text`
    wall: float = 0.0  # seconds from launch to exit
    answer: float | None = None  # U

    @property
    def warmup(self) -> bool:
        return self.repeat == 0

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
    inputs: dict[str, Any] = field(default_factory=dict)  # the sweep's and machine's settings, and programs' digests

    @property
    def studies(self) -> list[Study]:
        return list(dict.fromkeys(point.study for point in self.points))

    def probe(self, point: Point) -> Record | None:
        """The `probe` section measured under the placement of this point."""
        for probe in self.probes:
            if (
                probe.record
                and not probe.rejected
                and (probe.driver, probe.layout) == (point.series.driver, point.layout)
            ):
                return dict(probe.record["probe"])
        return None


def load(folder: Path) -> Results:
    """Read a result folder, finished or not."""
    results = _read_manifest(folder)
    for path in sorted(folder.glob("runs/*.jsonl")):
        for number, line in _whole_lines(path):
            try:
                _add_entry(results, json.loads(line))
            except (ValueError, LookupError, TypeError) as error:
                raise InputError(f"{path}:{number}: this line is damaged ({error}); delete it") from error
    return results


def _read_manifest(folder: Path) -> Results:
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} is not a result folder: it has no {MANIFEST}")
    try:
        manifest = json.loads(path.read_bytes())
        version = manifest.pop("format")
        if version != FORMAT:
            raise InputError(f"{path} has format {version}, and this heatscale reads format {FORMAT}")
        return Results(**manifest | {"points": [_point(point) for point in manifest["points"]]})
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error})") from error


def _point(stored: dict[str, Any]) -> Point:
    series = Series(**stored["series"])
    parts = {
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
        results.probes.append(Probe(**entry | {"layout": Layout(**entry["layout"])}))
