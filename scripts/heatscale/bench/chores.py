"""What a run does besides solving: start-up, set-up, output and restart, each against a plain way to do as much."""

import io
import itertools
import math
import os
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Literal

from heatscale.bench.cases import Selection
from heatscale.bench.decks import STATES, crowded_deck, stock_deck
from heatscale.bench.table import percent, print_rows
from heatscale.results import Layout, Record
from heatscale.sweep.judge import read_record
from heatscale.sweep.launchers import Launcher
from heatscale.sweep.layouts import Extent, Split, layouts
from heatscale.sweep.machine import Machine
from heatscale.sweep.process import Launch, Supervisor, supervise
from heatscale.sweep.settings import build_folder
from heatscale.sweep.tasks import DECK, RECORD

TIME_LIMIT = 600.0
BLOCK = 1 << 22

Timing = tuple[float, float]  # the seconds that it took, and the seconds of its yardstick


class _Rejected(Exception):
    pass


class _Chores:
    """Of one driver in 2D or 3D."""

    def __init__(
        self, supervisor: Supervisor, launcher: Launcher, driver: str, layout: Layout, sides: list[int]
    ) -> None:
        self.supervisor, self.launcher, self.layout = supervisor, launcher, layout
        self.executable = str(build_folder() / f"heatscale-{driver}")
        self.cells, self.dims = "x".join(map(str, sides)), len(sides)
        self.deck = stock_deck(self.dims).read_bytes()
        self.fields = supervisor.scratch / "fields.h5"

    def start_up(self) -> Timing:
        """A whole run of a tiny mesh, against launching a program that does nothing."""
        tiny = "x".join([str(max(16, self.layout.workers))] * 2 + ["4"] * (self.dims - 2))
        with self.supervisor.run(self.launcher.wrap(Launch(["true"]), self.layout), TIME_LIMIT) as idle:
            pass
        return self._run("--cells", tiny)[1], idle.wall

    def set_up(self) -> Timing:
        many, few = (self._run(deck=deck)[0]["time"]["startup"] for deck in (crowded_deck(self.dims), self.deck))
        return many, few

    def output(self) -> Timing:
        """The fields stay until the plain write is done, or it would reuse their pages and be too quick."""
        record, _ = self._run("--output", str(self.fields))
        plain = _plain("wb", self.fields.with_name("plain"), int(record["output"]["bytes"]))
        self.fields.unlink()
        return record["output"]["time"], plain

    def restart(self) -> Timing:
        """Loading the one field that a restart needs, against a plain read of as many bytes."""
        self._run("--output", str(self.fields))
        record, _ = self._run("--restart", str(self.fields), "--steps", "2")
        return record["time"]["io"], _plain("rb", self.fields, 8 * math.prod(record["problem"]["cells"]))

    def _run(self, *options: str, deck: bytes | None = None) -> tuple[Record, float]:
        command = [self.executable, DECK, "--cells", self.cells, "--steps", "1", "--iterations", "1", *options]
        launch = Launch([*command, "--json", RECORD], files={DECK: deck or self.deck})
        with self.supervisor.run(self.launcher.wrap(launch, self.layout), TIME_LIMIT) as outcome:
            record, fault = read_record(outcome)
        if fault or not record:
            raise _Rejected(fault)
        return record, outcome.wall


CHORES: dict[str, tuple[Callable[[_Chores], Timing], str]] = {
    "start-up": (_Chores.start_up, "launching `true`"),
    "set-up": (_Chores.set_up, f"the stock deck, not {STATES} states"),
    "output": (_Chores.output, "a plain write"),
    "restart": (_Chores.restart, "a plain read"),
}


def measure(parts: list[str], selection: Selection, machine: Machine, work: Path) -> int:
    """Print the table. 1 if a run was rejected."""
    rows, faults, launcher = [], [], Launcher(machine)
    with supervise(work) as supervisor:
        for part, dims, driver in itertools.product(parts, selection.dims, selection.drivers_on(machine)):
            timing, yardstick = CHORES[part]
            places = layouts(driver, Split(), Extent([selection.workers_of(driver, machine)], []), machine)
            if not places:  # Threads do not span nodes.
                continue
            chores = _Chores(
                supervisor, launcher, driver.name, places[0], selection.sides("prime", int(dims), driver, machine)
            )
            try:
                timings = [timing(chores) for _ in range(selection.repeats)]
            except _Rejected as fault:
                faults.append(f"rejected: {dims}D {part}: {driver.name}: {fault}")
                continue
            seconds, least = map(median, zip(*timings, strict=True))
            rows.append(
                [f"{dims}D {part}", driver.name, yardstick, f"{seconds:.3f}", f"{least:.3f}", percent(least / seconds)]
            )
    print_rows("Besides solving", ["case", "driver", "ceiling", "seconds", "its seconds", "share"], rows)
    print(*faults, sep="\n", end="\n" * bool(faults))
    return int(bool(faults))


def _plain(mode: Literal["rb", "wb"], path: Path, size: int) -> float:
    """The seconds to read or write so many bytes. The file is then removed."""
    block, start = memoryview(bytearray(os.urandom(BLOCK))), time.perf_counter()
    with io.FileIO(path, mode) as file:
        move = file.readinto if mode == "rb" else file.write
        for offset in range(0, size, BLOCK):
            move(block[: size - offset])
    seconds = time.perf_counter() - start
    path.unlink()
    return seconds
