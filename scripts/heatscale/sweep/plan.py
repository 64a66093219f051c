"""From a sweep and a machine to the list of launches, each checked before any is made."""

import json
import math
import os
import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from heatscale.errors import InputError, about
from heatscale.results import Layout, Point, Record, Results, Study
from heatscale.sweep import drivers, host
from heatscale.sweep.agreement import problem_and_tolerance
from heatscale.sweep.candidates import Candidate, all_candidates
from heatscale.sweep.inputs import describe_inputs, digest
from heatscale.sweep.launchers import Launcher
from heatscale.sweep.layouts import mirror
from heatscale.sweep.machine import Machine
from heatscale.sweep.outside import Program
from heatscale.sweep.privacy import without_paths
from heatscale.sweep.process import Launch
from heatscale.sweep.settings import path_from
from heatscale.sweep.spec import Sweep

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


def make_plan(sweep: Sweep, machine: Machine) -> Plan:
    candidates = all_candidates(sweep, machine)
    with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:
        tasks = list(pool.map(_Checker(sweep, machine).task, range(len(candidates)), candidates))
    digests = {path: digest(path) for path in dict.fromkeys(task.executable for task in tasks)}
    manifest = Results(
        name=sweep.name,
        description=sweep.description,
        machine=machine.name,
        simulated=machine.simulated,
        points=[task.point for task in tasks],
        inputs=describe_inputs(sweep, machine, digests),
        repeats=sweep.repeats,
        source=without_paths(sweep.source),
    )
    return Plan(sweep, machine, tasks, digests, manifest)


def probes(tasks: Iterable[Task]) -> list[tuple[Task, Launch]]:
    """One probe for each driver and layout, with the first task that it serves."""
    first: dict[tuple[str, Layout], tuple[Task, Launch]] = {}
    for task in tasks:
        if task.probe:
            first.setdefault((task.point.series.driver, task.point.layout), (task, task.probe))
    return list(first.values())


class _Checker:
    """Has the drivers check each point with --plan, since only they read decks."""

    def __init__(self, sweep: Sweep, machine: Machine) -> None:
        self.sweep, self.machine = sweep, machine
        self.launcher = Launcher(machine)
        self.ask = cache(_ask_driver)
        self.read_deck = cache(Path.read_bytes)  # Runs get a copy, so an edit cannot reach a sweep under way.

    def task(self, number: int, candidate: Candidate) -> Task:
        with about(f"{self.sweep.path}, {candidate}"):
            return self._task(number, candidate)

    def _task(self, number: int, candidate: Candidate) -> Task:
        study, series, layout = candidate.study, candidate.series, candidate.layout
        name = candidate.source.program
        program = self.sweep.programs[name] if name else None
        planner = candidate.driver.path
        options = self._options(candidate, planner)
        plan = self.ask(planner, study.deck, layout.workers, *options)
        self._check_memory(plan["memory"], series.on_gpu, layout)

        deck, probe = self.read_deck(study.deck), None
        if name and program:
            _check_follows(program, candidate)
            executable = self._executable(name, program)
            launch = program.launch(str(executable), deck, plan, layout)
        else:
            executable = (
                drivers.executable(candidate.source.build, drivers.SIMULATOR) if self.machine.simulated else planner
            )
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
            *problem_and_tolerance(deck, plan, series, layout),
            arguments=" ".join(options),
        )
        return Task(point, executable, self.launcher.wrap(launch, layout), probe, program)

    def _options(self, candidate: Candidate, planner: Path) -> list[str]:
        study, series, workers = candidate.study, candidate.series, candidate.layout.workers
        problem = [*(["--cells", candidate.cells] if candidate.cells else []), *study.work]
        options = [*problem, *(["--solver", series.solver] if series.solver else [])]
        options += [word for option, value in series.options for word in (f"--{option}", value)]
        if study.kind == "weak" and workers > 1:
            dims = self.ask(planner, study.deck, 1, *problem)["problem"]["dims"]
            options += ["--mirror", "x".join(map(str, mirror(workers, dims)))]
        return options

    def _executable(self, name: str, program: Program) -> Path:
        if not program.path:
            raise InputError(f"say where {name} is, with --program {name}=PATH or 'path' in [program.{name}]")
        beside_sweep = path_from(self.sweep.path.parent, program.path)
        if not (found := shutil.which(beside_sweep) or shutil.which(program.path)):
            raise InputError(f"{program.path} is not a program that can be run")
        return Path(found).absolute()

    def _check_memory(self, total: float, on_gpu: bool, layout: Layout) -> None:
        machine = self.machine
        limits = [(total / layout.nodes, machine.memory, "a node")]
        if on_gpu:
            limits = [(total / layout.nodes / machine.gpus_for(layout), machine.gpu_memory, "a GPU")]
        if machine.simulated:
            limits.append((total, host.memory(), "this computer, which holds all simulated ranks,"))
        for needed, there, where in limits:
            if needed > there:
                raise InputError(f"it needs {needed / 2**30:.3g} GiB where {where} has {there / 2**30:.3g} GiB")


def _check_follows(program: Program, candidate: Candidate) -> None:
    """What a study varies must reach an outside program, or one run would stand under several names."""
    study = candidate.study
    varied = [
        (study.kind == "weak" and candidate.layout.workers > 1, ["mirror"], "be in a weak study"),
        (len(study.cells) > 1, ["nx", "ny", "nz"], "run several sizes"),
        (len(candidate.source.solvers) > 1, ["solver"], "run several solvers"),
        (bool(candidate.series.options), ["preconditioner"], "be given a preconditioner"),
    ]
    for applies, names, purpose in varied:
        if applies and not program.uses(*names):
            raise InputError(f"its arguments and files have no {{{names[0]}}}, so it cannot {purpose}")


def _ask_driver(driver: Path, deck: Path, workers: int, *options: str) -> Record:
    result = host.ask([str(driver), str(deck), *options, "--plan", str(workers)])
    if result.returncode:
        lines = result.stderr.strip().splitlines() or [f"{driver.name} --plan ended with status {result.returncode}"]
        raise InputError(lines[-1].removeprefix("heatscale: "))
    return dict(json.loads(result.stdout))
