"""What a run does besides solving: start-up, set-up, output and restart, each against a plain way to do as much."""

import io
import math
import os
import random
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Literal

from heatscale.bench.cases import Selection
from heatscale.bench.table import percent, print_rows
from heatscale.results import Layout, Record
from heatscale.sweep.judge import read_record
from heatscale.sweep.launchers import Launcher
from heatscale.sweep.layouts import Extent, Split, layouts
from heatscale.sweep.machine import Machine
from heatscale.sweep.plan import DECK, RECORD
from heatscale.sweep.process import Launch, Supervisor, supervise
from heatscale.sweep.settings import build_folder, find

STATES = 500
TIME_LIMIT = 600.0
BLOCK = 1 << 22

Timing = tuple[float, float]  # the seconds that it took, and the seconds of its yardstick


class _Rejected(Exception):
    pass


class _Chores:
    """Of one driver in 2D or 3D."""

    def __init__(self, supervisor: Supervisor, launcher: Launcher, driver: str, layout: Layout, cells: str) -> None:
        self.supervisor, self.launcher, self.layout, self.cells = supervisor, launcher, layout, cells
        self.executable = str(build_folder() / f"heatscale-{driver}")
        self.dims = cells.count("x") + 1
        self.deck = find("problem2" if self.dims == 2 else "problem2-3d", "deck", ".in", Path("/")).read_bytes()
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
        record, _ = self._run("--output", str(self.fields))
        self.fields.unlink()
        return record["output"]["time"], _plain("wb", self.fields, int(record["output"]["bytes"]))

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
        for part in parts:
            timing, yardstick = CHORES[part]
            for dims in selection.dims:
                for driver in selection.drivers_on(machine):
                    extent = Extent([selection.workers_of(driver, machine)], [], None)
                    cells = selection.cells("prime", int(dims), driver, machine)
                    for layout in layouts(driver, Split(), extent, machine):
                        chores = _Chores(supervisor, launcher, driver, layout, cells)
                        try:
                            timings = [timing(chores) for _ in range(selection.repeats)]
                        except _Rejected as fault:
                            faults.append(f"rejected: {dims}D {part}: {driver}: {fault}")
                            continue
                        seconds, least = map(median, zip(*timings, strict=True))
                        figures = [f"{seconds:.3f}", f"{least:.3f}", percent(least / seconds)]
                        rows.append([f"{dims}D {part}", driver, yardstick, *figures])
    print_rows(
        "Besides solving", ["case", "driver", "ceiling", "seconds", "its seconds", "share"], rows, text_columns=3
    )
    print(*faults, sep="\n", end="\n" * bool(faults))
    return int(bool(faults))


def crowded_deck(dims: int) -> bytes:
    """Hundreds of boxes and balls, up to a fifth of the domain across."""
    draw, axes = random.Random(1).uniform, "xyz"[:dims]
    lines = ["*tea", "initial_timestep=0.004", "end_step=1", "state 1 density=100 energy=0.0001"]
    lines += [f"{axis}_cells=10 {axis}min=0 {axis}max=10" for axis in axes]
    for state in range(2, STATES + 1):
        corner = {axis: draw(0, 8) for axis in axes}
        bounds = [f"{axis}min={low:.3f}" for axis, low in corner.items()]
        if state % 2:
            shape = ["geometry=circle", f"radius={draw(0.1, 1):.3f}"]
        else:
            shape = ["geometry=" + ("rectangle" if dims == 2 else "cuboid")]
            bounds += [f"{axis}max={low + draw(0.1, 2):.3f}" for axis, low in corner.items()]
        lines.append(
            " ".join([f"state {state} density={draw(0.1, 10):.3f} energy={draw(0.1, 25):.3f}", *shape, *bounds])
        )
    return "\n".join([*lines, "*endtea\n"]).encode()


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
