"""From a sweep and a machine to the list of launches, each checked before any is made."""

import os
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from heatscale.errors import InputError, about, note
from heatscale.grouping import grouped
from heatscale.results import Point, Repeats, Results
from heatscale.sweep import choices, sizing
from heatscale.sweep.candidates import all_candidates
from heatscale.sweep.estimate import cache_bytes
from heatscale.sweep.inputs import describe_inputs
from heatscale.sweep.machine import Machine
from heatscale.sweep.privacy import without_paths
from heatscale.sweep.process import Launch
from heatscale.sweep.series import Options
from heatscale.sweep.spec import Sweep
from heatscale.sweep.tasks import NoRoom, Order, Task, TaskMaker

T = TypeVar("T")

SIMULATED_ITERATIONS = 16  # a step, where a study gives none


@dataclass(frozen=True)
class Plan:
    sweep: Sweep
    machine: Machine
    tasks: list[Task]
    digests: dict[Path, str]  # of the executables
    manifest: Results


def make_plan(sweep: Sweep, machine: Machine) -> Plan:
    if machine.simulated:
        sweep = _for_simulation(sweep)
    planner = _Planner(sweep, machine)
    orders = [Order(each, each.cells) for each in all_candidates(sweep, machine)]
    orders = planner.long_enough(planner.pinned(planner.with_room(planner.sized(orders))))
    checked = planner.each(planner.maker.task, orders)
    tasks = [replace(task, point=replace(task.point, id=number)) for number, task in enumerate(checked)]
    digests = {task.executable: planner.maker.digest(task.executable) for task in tasks}
    manifest = Results(
        name=sweep.name,
        description=sweep.description,
        machine=machine.name,
        simulated=machine.simulated,
        points=[task.point for task in tasks],
        inputs=describe_inputs(sweep, machine, digests, {(task.executable, task.runtime) for task in tasks}),
        repeats=sweep.repeats,
        source=without_paths(sweep.source),
    )
    return Plan(sweep, machine, tasks, digests, manifest)


def _for_simulation(sweep: Sweep) -> Sweep:
    """Fixed work, since there are no values to converge. One short run a point, since there is no noise."""
    studies = []
    for study in sweep.studies:
        if "iterations" not in study.work:
            note(f"study '{study.name}' runs {SIMULATED_ITERATIONS} iterations a step: a simulation is fixed work")
        work = {name: value for name, value in study.work.items() if name != "history"}
        studies.append(replace(study, work={"iterations": str(SIMULATED_ITERATIONS)} | work, least_time=None))
    return replace(sweep, studies=studies, repeats=Repeats(1, 1), warmup=False)


def probes(tasks: Iterable[Task]) -> list[tuple[Task, Launch]]:
    """One probe for each driver, runtime and layout, with the first task that it serves."""
    first: dict[Hashable, tuple[Task, Launch]] = {}
    for task in tasks:
        if task.probe:
            first.setdefault((task.point.series.driver, task.point.runtime, task.point.layout), (task, task.probe))
    return list(first.values())


class _Planner:
    """Settles what depends on several points at once."""

    def __init__(self, sweep: Sweep, machine: Machine) -> None:
        self.sweep, self.machine, self.maker = sweep, machine, TaskMaker(sweep, machine)

    def each(self, work: Callable[[Order], T], orders: list[Order]) -> list[T]:
        def of(order: Order) -> T:
            with about(f"{self.sweep.path}, {order}"):
                return work(order)

        with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:
            return list(pool.map(of, orders))

    def sized(self, orders: list[Order]) -> list[Order]:
        """With a mesh in place of each multiple of the cache."""
        meshes = {}
        for key, group in grouped(orders, _mesh_key).items():
            if multiple := sizing.cache_multiple(group[0].cells):
                fills, dims = zip(*self.each(self._cells_that_fill, group), strict=True)
                meshes[key] = sizing.mesh_for(multiple, fills, dims[0])
        orders = [replace(order, cells=meshes.get(_mesh_key(order), order.cells)) for order in orders]
        return [group[0] for group in grouped(orders, _point_key).values()]  # Two multiples may round to one mesh.

    def _cells_that_fill(self, order: Order) -> tuple[float, int]:
        each = order.candidate
        plan = self.maker.ask(replace(order, cells=None), alone=True)
        copies = each.layout.workers if each.study.kind == "weak" else 1
        cache = cache_bytes(self.machine, each.layout, each.series.on_gpu)
        return cache / copies / plan["cost"]["working_set"], plan["problem"]["dims"]

    def with_room(self, orders: list[Order]) -> list[Order]:
        """A mesh that is out of the cache of many nodes may not fit the memory of a few. Those points are left out."""
        kept = []
        for order, lack in zip(orders, self.each(self._lack_of_room, orders), strict=True):
            if lack:
                note(f"{order} is left out: {lack}")
            else:
                kept.append(order)
        if not kept:
            raise InputError(f"{self.sweep.path}: no point has the memory that it needs")
        return kept

    def _lack_of_room(self, order: Order) -> str | None:
        try:
            self.maker.task(order)
        except NoRoom as lack:
            if not sizing.cache_multiple(order.candidate.cells):
                raise
            return str(lack)
        return None

    def pinned(self, orders: list[Order]) -> list[Order]:
        """What rivals cannot settle as they run is settled for their whole study, so that no curve has a kink."""
        points = [task.point for task in self.each(self.maker.task, orders)]
        apart = {choices.rivalry(group[0]) for group in choices.rivals(points) if _in_several_jobs(group)}
        pins = {}
        for rivalry, pairs in grouped(zip(points, orders, strict=True), lambda pair: choices.rivalry(pair[0])).items():
            if rivalry and len({point.series for point, _ in pairs}) > 1:
                pins[rivalry] = self._pins([order for _, order in pairs], rivalry in apart)
        return [
            replace(order, pins=pins.get(choices.rivalry(point), ()))
            for point, order in zip(points, orders, strict=True)
        ]

    def _pins(self, rivals: list[Order], in_several_jobs: bool) -> Options:
        first, pins = rivals[0].candidate, {}
        depths = [choices.made_in(plan).get(choices.DEPTH) for plan in self.each(self.maker.ask, rivals)]
        if depths[0] and len(set(depths)) > 1:
            pins[choices.DEPTH] = depths[0], f"as {first.series.label} would"
        if choices.FORM in self.maker.task(rivals[0]).choices:
            if len(set(self.each(self._can_keep, rivals))) > 1:
                pins[choices.FORM] = choices.RECOMPUTE, "the only form that all its series have"
            elif in_several_jobs:
                pins[choices.FORM] = choices.RECOMPUTE, "since its rivals run on different node counts"
        for name, (value, why) in pins.items():
            note(f"study '{first.study.name}' runs with --{name} {value}, {why}")
        return tuple((name, value) for name, (value, _) in pins.items())

    def _can_keep(self, order: Order) -> bool:
        with suppress(InputError):
            return bool(self.maker.ask(replace(order, cells=None, pins=((choices.FORM, choices.KEEP),)), alone=True))
        return False

    def long_enough(self, orders: list[Order]) -> list[Order]:
        steps = {}
        for key, group in grouped(orders, _mesh_key).items():
            if least_time := group[0].candidate.study.least_time:
                seconds = [task.estimate.solve for task in self.each(self.maker.task, group)]
                steps[key] = sizing.steps_for(least_time, self.maker.ask(group[0])["problem"]["steps"], seconds)
        return [replace(order, steps=steps.get(_mesh_key(order))) for order in orders]


def _mesh_key(order: Order) -> Hashable:
    return order.candidate.study.name, order.cells


def _point_key(order: Order) -> Hashable:
    return _mesh_key(order), order.candidate.series, order.candidate.layout


def _in_several_jobs(points: list[Point]) -> bool:
    return len({point.layout.nodes for point in points}) > 1
