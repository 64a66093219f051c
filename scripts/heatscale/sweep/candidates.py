"""The points that a sweep asks for on a machine: each series, with its label, on each layout and size."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from heatscale.errors import InputError, about, note, suggestion
from heatscale.results import Layout, Series
from heatscale.sweep.drivers import Driver
from heatscale.sweep.layouts import Split, every_split, layouts
from heatscale.sweep.machine import Machine
from heatscale.sweep.series import SeriesSet
from heatscale.sweep.spec import StudySpec, Sweep

MAX_POINTS = 10_000
TWO_SOCKETS = Split(ranks=2)  # stands in for the splits by domain where no domain is known


@dataclass(frozen=True)
class Candidate:
    """A point that no driver has checked yet."""

    study: StudySpec
    source: SeriesSet
    driver: Driver
    series: Series
    layout: Layout
    cells: str | None

    def __str__(self) -> str:
        size = f" at {self.cells}" if self.cells else ""
        return f"study '{self.study.name}', {self.series.label}, as {self.layout}{size}"


def all_candidates(sweep: Sweep, machine: Machine) -> list[Candidate]:
    candidates: list[Candidate] = []
    for study in sweep.studies:
        with about(f"{sweep.path}, study '{study.name}'"):
            candidates += _of_study(study, machine, MAX_POINTS - len(candidates))
    return candidates


def _of_study(study: StudySpec, machine: Machine, room: int) -> list[Candidate]:
    candidates: list[Candidate] = []
    labels: list[str] = []
    for source in study.series:
        for driver, series, places in _series(study, source, machine):
            if series.label in labels:
                raise InputError(f"two series are called '{series.label}'; give one a label")
            if study.kind == "size" and len(places) > 1:
                raise InputError("a size study runs on one worker count; write a study for each")
            labels.append(series.label)
            candidates += (
                Candidate(study, source, driver, series, layout, cells) for layout in places for cells in study.cells
            )
            if len(candidates) > room:
                raise InputError(f"the sweep has more than the limit of {MAX_POINTS} points")
    if not labels:
        raise InputError("none of its series fits the machine")
    if study.base and study.base not in labels:
        raise InputError(f"the base '{study.base}' is not one of its series; {suggestion(study.base, labels)}")
    return candidates


def _series(study: StudySpec, source: SeriesSet, machine: Machine) -> Iterator[tuple[Driver, Series, list[Layout]]]:
    """A label names only what tells the series of a study apart."""
    solvers_differ = len({solver for each in study.series for solver in each.solvers}) > 1
    one_driver = len({driver.name for each in study.series for driver in each.drivers_on(machine)}) == 1
    for driver in source.drivers_on(machine):
        named_otherwise = source.label or (solvers_differ and all(source.solvers))
        name = [source.label, None if named_otherwise and one_driver else driver.name]
        arrangements = list(_arrangements(study, source, driver, machine))
        methods = [(solver, options) for solver in source.solvers for options in source.options(driver, solver)]
        for (solver, options), (words, places) in itertools.product(methods, arrangements):
            parts = [*name, solver if solvers_differ else None, *words, *map("=".join, options)]
            label = ", ".join(filter(None, parts))
            if not places:
                raise InputError(f"{label} fits none of the worker counts")
            yield driver, Series(label, driver.name, solver, options, bool(source.program), driver.on_gpu), places


def _arrangements(
    study: StudySpec, source: SeriesSet, driver: Driver, machine: Machine
) -> Iterator[tuple[list[str], list[Layout]]]:
    """Each placement and split, with its words for the label, and its layouts: none if it was asked for in vain.

    A split by domain follows the machine. So it is only left out where the machine cannot give it, or where it is the
    same as another, as when a socket is one NUMA domain.
    """
    rivals = [
        placement.on(machine, other)
        for each in study.series
        for other in each.drivers_on(machine)
        if other.on_gpu == driver.on_gpu
        for placement in each.placements
    ]
    is_split = driver.ranks and driver.threads
    for placement in dict.fromkeys(each.on(machine, driver) for each in source.placements):
        by_domain: dict[tuple[Layout, ...], Split] = {}
        splits = (source.splits or every_split(driver, study.extent, machine, placement)) if is_split else [Split()]
        if not machine.topology.known and all(split.domain for split in splits):
            note(f"{driver.name} goes by {TWO_SOCKETS.label}: {splits[0].why_unfit(machine)}")
            splits = [TWO_SOCKETS] if layouts(driver, TWO_SOCKETS, study.extent, machine, placement) else []
        for split in splits:
            places = layouts(driver, split, study.extent, machine, placement)
            if split.domain and not places:
                note(f"{driver.name} goes without {split.label}: {split.why_unfit(machine)}")
            elif split.domain and (same := by_domain.setdefault(tuple(places), split)) != split:
                note(f"{driver.name} goes without {split.label}, which on this machine is {same.label}")
            elif places or source.drivers or split != Split():
                yield [split.label, *placement.labels(rivals)], places
