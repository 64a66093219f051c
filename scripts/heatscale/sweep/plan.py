"""From a sweep and a machine to the list of launches, each checked before any is made."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from heatscale.errors import InputError, about, note
from heatscale.results import Results
from heatscale.sweep import choices, sizing
from heatscale.sweep.candidates import all_candidates
from heatscale.sweep.estimate import cache_bytes
from heatscale.sweep.inputs import describe_inputs
from heatscale.sweep.machine import Machine
from heatscale.sweep.privacy import without_paths
from heatscale.sweep.process import Launch
from heatscale.sweep.spec import Sweep
from heatscale.sweep.tasks import NoRoom, Order, Task, TaskMaker

T = TypeVar("T")


@dataclass(frozen=True)
class Plan:
    sweep: Sweep
    machine: Machine
    tasks: list[Task]
    digests: dict[Path, str]  # of the executables
    manifest: Results


def make_plan(sweep: Sweep, machine: Machine) -> Plan:
    planner = _Planner(sweep, machine)
    orders = [Order(each, each.cells) for each in all_candidates(sweep, machine)]
    orders = planner.long_enough(planner.in_one_form(planner.with_room(planner.sized(orders))))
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
        for key, group in _by(_mesh_key, orders).items():
            if multiple := sizing.cache_multiple(group[0].cells):
                fills, dims = zip(*self.each(self._cells_that_fill, group), strict=True)
                meshes[key] = sizing.mesh_for(multiple, fills, dims[0])
        orders = [replace(order, cells=meshes.get(_mesh_key(order), order.cells)) for order in orders]
        return [group[0] for group in _by(_point_key, orders).values()]  # Two multiples may round to one mesh.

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

    def in_one_form(self, orders: list[Order]) -> list[Order]:
        """Where a series lacks a form of cg, its whole study does without, so that no curve changes form for it."""
        rivalries = [choices.rivalry(task.point) for task in self.each(self.maker.task, orders)]
        forms: dict[Hashable, set[frozenset[str]]] = defaultdict(set)
        for rivalry, has in zip(rivalries, self.each(self._forms, orders), strict=True):
            if rivalry and has:
                forms[rivalry].add(has)
        common = {key: min(frozenset.intersection(*sets), default=None) for key, sets in forms.items() if len(sets) > 1}
        pinned = [replace(order, form=common.get(key)) for order, key in zip(orders, rivalries, strict=True)]
        for name, form in dict.fromkeys((order.candidate.study.name, order.form) for order in pinned if order.form):
            note(f"study '{name}' runs cg in the form '{form}', the only one that all its series have")
        return pinned

    def _forms(self, order: Order) -> frozenset[str]:
        each, has = order.candidate, set()
        if choices.FORM in self.maker.task(order).choices:
            for form in set(each.driver.variants[choices.FORM].choices) - {choices.OWN}:
                with suppress(InputError):
                    self.maker.ask(replace(order, cells=None, form=form), alone=True)
                    has.add(form)
        return frozenset(has)

    def long_enough(self, orders: list[Order]) -> list[Order]:
        steps = {}
        for key, group in _by(_mesh_key, orders).items():
            if least_time := group[0].candidate.study.least_time:
                seconds = [task.estimate.solve for task in self.each(self.maker.task, group)]
                steps[key] = sizing.steps_for(least_time, self.maker.ask(group[0])["problem"]["steps"], seconds)
        return [replace(order, steps=steps.get(_mesh_key(order))) for order in orders]


def _mesh_key(order: Order) -> Hashable:
    return order.candidate.study.name, order.cells


def _point_key(order: Order) -> Hashable:
    return _mesh_key(order), order.candidate.series, order.candidate.layout


def _by(key: Callable[[Order], Hashable], orders: Iterable[Order]) -> dict[Hashable, list[Order]]:
    groups = defaultdict(list)
    for order in orders:
        groups[key(order)].append(order)
    return groups
