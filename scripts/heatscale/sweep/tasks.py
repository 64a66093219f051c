"""From a point that a sweep asks for to its launch. Only the drivers read decks, so they check it, with --plan."""

import math
import shlex
import shutil
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from heatscale.errors import InputError
from heatscale.results import Layout, Point, Record, Study
from heatscale.sweep import choices, drivers, simgrid
from heatscale.sweep.candidates import Candidate
from heatscale.sweep.estimate import Estimate, estimate
from heatscale.sweep.inputs import digest
from heatscale.sweep.launchers import Launcher
from heatscale.sweep.layouts import mirror
from heatscale.sweep.machine import Machine
from heatscale.sweep.outside import Program
from heatscale.sweep.privacy import without_paths
from heatscale.sweep.problems import drift_of, goal_of, problem_of, short_digest
from heatscale.sweep.process import Launch
from heatscale.sweep.runtime import Runtime
from heatscale.sweep.series import Options
from heatscale.sweep.settings import path_from
from heatscale.sweep.sizing import cache_multiple
from heatscale.sweep.spec import Sweep

DECK, RECORD = "tea.in", "record.json"


class NoRoom(InputError):
    """A point needs more memory than it would have."""


@dataclass(frozen=True)
class Order:
    """A candidate, with what the plan as a whole has settled for it."""

    candidate: Candidate
    cells: str | None
    steps: int | None = None
    pins: Options = ()  # the choices that all its rivals are given

    def __str__(self) -> str:
        return str(replace(self.candidate, cells=self.cells))


@dataclass(frozen=True)
class Task:
    """How to run a point, and how to measure the ceilings under its placement."""

    point: Point
    executable: Path
    runtime: Runtime
    bare: Launch  # the wrapper and the program
    place: Callable[[Launch], Launch]  # adds the launcher and the binding
    probe: Launch | None
    program: Program | None  # if it is not one of our drivers
    choices: tuple[str, ...]  # the options of its solver that its rivals may pin
    estimate: Estimate

    def launch(self, more: Sequence[str] = ()) -> Launch:
        return self.place(replace(self.bare, command=[*self.bare.command, *more]))

    @property
    def warmed(self) -> Hashable:
        """Each run is a new process, so all there is to warm is a program's files on the nodes that it runs on."""
        return self.executable, self.runtime.modules, self.point.layout.nodes


class TaskMaker:
    def __init__(self, sweep: Sweep, machine: Machine) -> None:
        self.sweep, self.machine = sweep, machine
        self.digest = cache(digest)
        self.read_deck = cache(Path.read_bytes)  # Runs get a copy, so an edit cannot reach a sweep under way.
        self.launcher = cache(lambda runtime: Launcher(runtime.on(machine)))
        self._answer = cache(self._ask_driver)
        self._tasks: dict[Hashable, Task] = {}

    def task(self, order: Order) -> Task:
        key = (id(order.candidate), order.cells, order.steps, order.pins)
        if key not in self._tasks:
            self._tasks[key] = self._task(order)
        return self._tasks[key]

    def ask(self, order: Order, alone: bool = False) -> Record:
        """The driver's plan for the point, or for one worker alone."""
        each, workers = order.candidate, 1 if alone else order.candidate.layout.workers
        options = {name: value for name, value in self._options(order, workers).items() if not alone or name != "grid"}
        return self._answer(each.driver.path, each.source.runtime, each.study.deck, workers, *_words(options))

    def _task(self, order: Order) -> Task:
        each, machine = order.candidate, self.machine
        study, source, layout, runtime = each.study, each.source, each.layout, each.source.runtime
        plan, deck = self.ask(order), self.read_deck(study.deck)
        options = _words(self._options(order, layout.workers))
        series = replace(each.series, solver=plan["method"]["solver"])
        self._check_memory(plan["memory"], series.on_gpu, layout)
        place = partial(self._placed, runtime, layout, series.on_gpu)

        program, probe = self.sweep.programs[source.program] if source.program else None, None
        if source.program and program:
            if machine.simulated:
                raise InputError("an outside program cannot run on a simulated cluster")
            _check_follows(program, each)
            executable = self._executable(source.program, program, runtime)
            bare = program.launch(str(executable), deck, plan, layout)
        else:
            executable = drivers.executable(source.build, drivers.SIMULATOR) if machine.simulated else each.driver.path
            bare = Launch([str(executable), DECK, *options, "--json", RECORD], files={DECK: deck})
            if machine.simulated:
                bare = simgrid.on_cluster(bare, machine, each.driver.name, layout, plan, self._plan_keeping(order))
            elif self.sweep.probe:
                probe = place(Launch([str(executable), "--probe", "--json", RECORD]))
        bare = replace(bare, command=[*runtime.wrapper, *bare.command])

        expected = estimate(plan, each.driver, series, layout, machine)
        by_size, launch = study.kind == "size", place(bare)
        own = replace(runtime, wrapper=())
        takes_one = each.driver.has("preconditioner", series.solver)  # The other solvers bring their own.
        unpreconditioned = takes_one and plan["method"]["preconditioner"] == "none"
        point = Point(
            0,
            Study(study.name, study.kind, study.deck.name, study.base),
            series,
            layout,
            tuple(plan["problem"]["cells"]),
            math.prod(plan["problem"]["mirror"]),
            problem_of(deck, plan),
            arguments=" ".join(options),
            goal=goal_of(plan, unpreconditioned),
            tolerance=drift_of(plan),
            made_from={
                "deck": short_digest(study.deck.name, deck),
                "work": short_digest(study.kind, study.work, None if by_size else (order.cells, order.steps)),
                "binary": self.digest(executable),
                "settings": short_digest(
                    runtime, program and replace(program, path=None), order.pins, by_size and layout
                ),
            },
            runtime=short_digest(own, self.digest(executable)) if own != Runtime() or source.has_own_build else "",
            expected=expected.solve,
            expected_wall=expected.wall,
            launcher=self.launcher(runtime).flavour,
            command=without_paths(shlex.join(launch.command)),
            environment={name: without_paths(value) for name, value in launch.environment.items()},
            modules=[without_paths(name) for name in (*machine.modules, *runtime.modules)],
        )
        free = (name for name in choices.CHOICES if f"--{name}" not in options)
        unpinned = () if program else tuple(name for name in free if each.driver.has(name, series.solver))
        return Task(point, executable, runtime, bare, place, probe, program, unpinned, expected)

    def _plan_keeping(self, order: Order) -> Record:
        """The plan if the solver keeps A p, which it may choose to do as it runs."""
        may_keep = order.candidate.driver.has(choices.FORM, self.ask(order)["method"]["solver"])
        return self.ask(replace(order, pins=(*order.pins, (choices.FORM, choices.KEEP))) if may_keep else order)

    def _placed(self, runtime: Runtime, layout: Layout, on_gpu: bool, launch: Launch) -> Launch:
        return replace(self.launcher(runtime).wrap(launch, layout, on_gpu), dropped=runtime.dropped())

    def _options(self, order: Order, workers: int) -> dict[str, str]:
        each = order.candidate
        given = {"cells": order.cells, **each.study.work, "solver": each.series.solver, **dict(order.pins)}
        given |= {"steps": str(order.steps)} if order.steps else {}
        given |= {
            name: value for name, value in each.series.options if value != choices.OWN or name not in choices.CHOICES
        }
        if each.study.kind == "weak" and workers > 1:
            given["mirror"] = "x".join(map(str, mirror(workers, self.ask(order, alone=True)["problem"]["dims"])))
        return {name: value for name, value in given.items() if value}

    def _ask_driver(self, driver: Path, runtime: Runtime, deck: Path, workers: int, *options: str) -> Record:
        return drivers.ask(driver, runtime.whole_environment(self.machine), str(deck), *options, "--plan", str(workers))

    def _executable(self, name: str, program: Program, runtime: Runtime) -> Path:
        if not program.path:
            raise InputError(f"say where {name} is, with --program {name}=PATH or 'path' in [program.{name}]")
        beside_sweep, path = (
            path_from(self.sweep.path.parent, program.path),
            runtime.variables(self.machine).get("PATH"),
        )
        if not (found := shutil.which(beside_sweep) or shutil.which(program.path, path=path)):
            raise InputError(f"{program.path} is not a program that can be run")
        return Path(found).absolute()

    def _check_memory(self, total: float, on_gpu: bool, layout: Layout) -> None:
        machine = self.machine
        limits = [(total / layout.nodes, machine.memory, "a node")]
        if on_gpu:
            limits = [(total / layout.nodes / machine.gpus_for(layout), machine.gpu_memory, "a GPU")]
        for needed, there, where in limits:
            if needed > there:
                raise NoRoom(f"it needs {needed / 2**30:.3g} GiB where {where} has {there / 2**30:.3g} GiB")


def _words(options: dict[str, str]) -> list[str]:
    return [word for name, value in options.items() for word in (f"--{name}", value)]


def _check_follows(program: Program, candidate: Candidate) -> None:
    """What a study varies must reach an outside program, or one run would stand under several names."""
    study = candidate.study
    varied = [
        (study.kind == "weak" and candidate.layout.workers > 1, ["mirror"], "be in a weak study"),
        (len(study.cells) > 1, ["nx", "ny", "nz"], "run several sizes"),
        (any(map(cache_multiple, study.cells)), ["nx", "ny", "nz"], "run a mesh that follows the cache"),
        (len(candidate.source.solvers) > 1, ["solver"], "run several solvers"),
        (bool(candidate.series.options), ["preconditioner"], "be given a preconditioner"),
        ("noise" in study.work, ["noise"], "solve a problem with noise"),
        (bool(study.least_time), ["steps"], "be in a study with a least_time"),
    ]
    for applies, names, purpose in varied:
        if applies and not program.uses(*names):
            raise InputError(f"its arguments and files have no {{{names[0]}}}, so it cannot {purpose}")
