"""From a sweep and a machine to the list of launches, each checked before any is made."""

import hashlib
import json
import math
import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from heatscale.errors import InputError, suggestion
from heatscale.results import Layout, Point, Record, Results, Series, Study
from heatscale.sweep import host
from heatscale.sweep.agreement import claim
from heatscale.sweep.launchers import Launcher
from heatscale.sweep.layouts import Split, every_split, layouts, mirror
from heatscale.sweep.machine import Machine
from heatscale.sweep.outside import Program
from heatscale.sweep.privacy import without_paths
from heatscale.sweep.process import Launch
from heatscale.sweep.spec import DRIVERS, SeriesSet, StudySpec, Sweep

MAX_POINTS = 10_000
DECK, RECORD = "tea.in", "record.json"


@dataclass(frozen=True)
class Task:
    """How to run a point, and how to measure the ceilings under its placement."""

    point: Point
    executable: Path
    launch: Launch
    probe: Launch | None
    program: Program | None  # if it is not one of our drivers


@dataclass(frozen=True)
class Plan:
    sweep: Sweep
    machine: Machine
    tasks: list[Task]
    digests: dict[Path, str]  # of the executables
    manifest: Results


@dataclass(frozen=True)
class _Wish:
    """A point that is not yet checked."""

    study: StudySpec
    source: SeriesSet
    series: Series
    layout: Layout
    cells: str | None

    def __str__(self) -> str:
        size = f" at {self.cells}" if self.cells else ""
        return f"study '{self.study.name}', {self.series.label}, as {self.layout}{size}"


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def make_plan(sweep: Sweep, machine: Machine) -> Plan:
    wishes: list[_Wish] = []
    for study in sweep.studies:
        with _about(f"{sweep.path}, study '{study.name}'"):
            wishes += _wishes(study, machine, MAX_POINTS - len(wishes))
    with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:
        tasks = list(pool.map(_Checker(sweep, machine).task, range(len(wishes)), wishes))
    digests = {path: digest(path) for path in dict.fromkeys(task.executable for task in tasks)}
    manifest = Results(
        name=sweep.name,
        description=sweep.description,
        machine=machine.name,
        simulated=machine.simulated,
        points=[task.point for task in tasks],
        inputs=_inputs(sweep, machine, digests),
        repeats=sweep.repeats,
        source=without_paths(sweep.source),
    )
    return Plan(sweep, machine, tasks, digests, manifest)


@contextmanager
def _about(subject: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error


def _wishes(study: StudySpec, machine: Machine, room: int) -> list[_Wish]:
    wishes: list[_Wish] = []
    labels: list[str] = []
    for source in study.series:
        for series, split in _series(study, source, machine):
            places = layouts(series.driver, split, study.extent, machine)
            if series.label in labels:
                raise InputError(f"two series are called '{series.label}'; give one a label")
            if study.kind == "size" and len(places) > 1:
                raise InputError("a size study runs on one worker count; write a study for each")
            if not places and (source.drivers or split != Split()):
                raise InputError(f"{series.label} fits none of the worker counts")
            labels += [series.label] * bool(places)
            wishes += (_Wish(study, source, series, layout, cells) for layout in places for cells in study.cells)
            if len(wishes) > room:
                raise InputError(f"the sweep has more than the limit of {MAX_POINTS} points")
    if study.base and study.base not in labels:
        raise InputError(f"the base '{study.base}' is not one of its series; {suggestion(study.base, labels)}")
    return wishes


def _series(study: StudySpec, source: SeriesSet, machine: Machine) -> Iterator[tuple[Series, Split]]:
    """A label names only what tells the series of a study apart."""
    solvers_differ = len({solver for each in study.series for solver in each.solvers}) > 1
    one_driver = len({driver for each in study.series for driver in _drivers(each, machine)}) == 1
    for driver in _drivers(source, machine):
        if machine.simulated and driver != "mpi":
            raise InputError(f"a simulated cluster runs the mpi driver only, not {driver}")
        named_otherwise = source.label or (solvers_differ and all(source.solvers))
        name = [source.label, None if named_otherwise and one_driver else driver]
        splits = (source.splits or every_split(study.extent, machine)) if driver == "hybrid" else [Split()]
        for solver in source.solvers:
            for options in source.options(driver):
                for split in splits:
                    parts = [*name, solver if solvers_differ else None, split.label, *map("=".join, options)]
                    yield Series(", ".join(filter(None, parts)), driver, solver, options, bool(source.program)), split


def _drivers(source: SeriesSet, machine: Machine) -> list[str]:
    return source.drivers or available_drivers(source.build, machine)


def available_drivers(build: Path, machine: Machine) -> list[str]:
    if machine.simulated:
        return ["mpi"]
    has_cuda = machine.gpus > 0 and (build / "heatscale-cuda").exists()
    return [driver for driver in DRIVERS if driver != "cuda" or has_cuda]


class _Checker:
    """Has the drivers check each point with --plan, since only they read decks."""

    def __init__(self, sweep: Sweep, machine: Machine) -> None:
        self.sweep, self.machine = sweep, machine
        self.launcher = Launcher(machine)
        self.ask = cache(_ask_driver)
        self.read_deck = cache(Path.read_bytes)  # Runs get a copy, so an edit cannot reach a sweep under way.

    def task(self, number: int, wish: _Wish) -> Task:
        with _about(f"{self.sweep.path}, {wish}"):
            return self._task(number, wish)

    def _task(self, number: int, wish: _Wish) -> Task:
        study, series, layout = wish.study, wish.series, wish.layout
        name = wish.source.program
        program = self.sweep.programs[name] if name else None
        planner = _driver(wish.source.build, "mpi" if program else series.driver)
        variant = [word for option, value in series.options for word in (f"--{option}", value)]
        options = [*(["--cells", wish.cells] if wish.cells else []), *study.work]
        options += [*(["--solver", series.solver] if series.solver else []), *variant]
        if study.kind == "weak" and layout.workers > 1:
            dims = self.ask(planner, study.deck, 1, *study.work)["problem"]["dims"]
            options += ["--mirror", "x".join(map(str, mirror(layout.workers, dims)))]
        plan = self.ask(planner, study.deck, layout.workers, *options)
        self._check_memory(plan["memory"], series.driver, layout)

        deck, probe = self.read_deck(study.deck), None
        if name and program:
            executable = self._executable(name, program)
            launch = program.launch(str(executable), deck, plan, layout)
        else:
            executable = _driver(wish.source.build, "smpi") if self.machine.simulated else planner
            launch = Launch([str(executable), DECK, *options, "--json", RECORD], files={DECK: deck})
            if self.sweep.probe and not self.machine.simulated:
                probe = self.launcher.wrap(Launch([str(executable), "--probe", "--json", RECORD]), layout)

        series = replace(series, solver=plan["method"]["solver"])
        point = Point(
            number,
            Study(study.name, study.kind, study.deck.name, study.base),
            series,
            layout,
            tuple(plan["problem"]["cells"]),
            math.prod(plan["problem"]["mirror"]),
            *claim(deck, plan, series, layout),
            arguments=" ".join(options),
        )
        return Task(point, executable, self.launcher.wrap(launch, layout), probe, program)

    def _executable(self, name: str, program: Program) -> Path:
        if not program.path:
            raise InputError(f"say where {name} is, with --program {name}=PATH or 'path' in [program.{name}]")
        path = os.path.expanduser(program.path)  # noqa: PTH111 (Path's raises on ~nobody)
        if not (found := shutil.which(self.sweep.path.parent / path) or shutil.which(path)):
            raise InputError(f"{program.path} is not a program that can be run")
        return Path(found).absolute()

    def _check_memory(self, total: float, driver: str, layout: Layout) -> None:
        machine = self.machine
        limits = [(total / layout.nodes, machine.memory, "a node")]
        if driver == "cuda":
            limits = [(total / layout.nodes / machine.gpus_for(layout), machine.gpu_memory, "a GPU")]
        if machine.simulated:
            limits.append((total, host.memory(), "this computer, which holds all simulated ranks,"))
        for needed, there, where in limits:
            if needed > there:
                raise InputError(f"it needs {needed / 2**30:.3g} GiB where {where} has {there / 2**30:.3g} GiB")


def _driver(build: Path, name: str) -> Path:
    if not os.access(path := build / f"heatscale-{name}", os.X_OK):
        raise InputError(f"{path} is missing; build it with `make{' simgrid' * (name == 'smpi')}`")
    return path


def _ask_driver(driver: Path, deck: Path, workers: int, *options: str) -> Record:
    result = host.ask([str(driver), str(deck), *options, "--plan", str(workers)])
    if result.returncode:
        lines = result.stderr.strip().splitlines() or [f"{driver.name} --plan ended with status {result.returncode}"]
        raise InputError(lines[-1].removeprefix("heatscale: "))
    return dict(json.loads(result.stdout))


def _inputs(sweep: Sweep, machine: Machine, digests: dict[Path, str]) -> dict[str, Any]:
    """All that can change a time, beside the points. Runs may share a folder only if they agree on it."""
    timed = {"launcher", "launcher_command", "cores", "gpus", "ranks_per_gpu", "environment", "network"}
    timed |= {"hosts", "partition", "directives", "modules", "setup"}
    used = sorted({each.program for study in sweep.studies for each in study.series if each.program})
    return {
        "binaries": sorted(f"{path.name} {value}" for path, value in digests.items()),
        "decks": sorted({f"{study.deck.name} {digest(study.deck)}" for study in sweep.studies}),
        "programs": {name: _published(asdict(replace(sweep.programs[name], path=None))) for name in used},
        "machine settings": _published({key: value for key, value in asdict(machine).items() if key in timed}),
    }


def _published(settings: dict[str, Any]) -> dict[str, Any]:
    """Without their paths, but with a digest that notices a change in those too."""
    text = json.dumps(settings)
    return {**json.loads(without_paths(text)), "digest": hashlib.sha256(text.encode()).hexdigest()[:16]}
