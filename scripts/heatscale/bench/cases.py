"""Which solves the benchmark times, written as a sweep."""

import itertools
import json
import math
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from heatscale.bench.decks import stock_deck, write_stretched_deck
from heatscale.errors import InputError
from heatscale.sweep import host
from heatscale.sweep.drivers import Driver, ask, available_drivers, described_drivers, named_driver
from heatscale.sweep.machine import Machine
from heatscale.sweep.settings import Table, build_folder, choice
from heatscale.sweep.spec import SWEEP_KEYS, Sweep, read_sweep

# The variants that are timed: those of the models on every driver, and those of the kernels on one.
OF_MODELS, OF_KERNELS = ("halo", "threading"), ("preconditioner",)

# Each solver gets the iterations that cost about so many bytes a cell, with a stencil counted as at least so many.
STEP_BYTES, STENCIL_BYTES, FEWEST_ITERATIONS = 1600, 25, 3

# Cells a worker: at the usual size several times any cache, and at the small one inside it.
USUAL = {"cpu": 2e6, "gpu": 1.6e7}
SMALL = {"cpu": 1e4, "gpu": 1e5}
NARROW = 64  # cells along x

LEARNT = ("solvers", "drivers")  # lists of choices that the binaries give
CHOICES = {
    "parts": ("solves", "start-up", "set-up", "output", "restart"),
    "dims": ("2", "3"),
    "shapes": ("prime", "oblong", "narrow", "power-of-two", "in-cache", "tenfold"),
}


@dataclass(frozen=True)
class Selection:
    parts: list[str]
    solvers: list[str]
    drivers: list[str]  # empty: all that can run
    dims: list[str]
    shapes: list[str]
    workers: int | None
    repeats: int
    full: bool

    def drivers_on(self, machine: Machine) -> list[Driver]:
        named = [named_driver(build_folder(), name, machine) for name in self.drivers]
        return named or available_drivers(build_folder(), machine)

    def workers_of(self, driver: Driver, machine: Machine) -> int:
        return self.workers or (machine.gpus if driver.on_gpu else machine.cores)

    def sides(self, shape: str, dims: int, driver: Driver, machine: Machine) -> list[int]:
        per_worker = (SMALL if shape == "in-cache" else USUAL)["gpu" if driver.on_gpu else "cpu"]
        return mesh(shape, dims, per_worker * self.workers_of(driver, machine))


def select(lists: dict[str, str | None], workers: int | None, repeats: int, full: bool) -> Selection:
    """`lists` holds the comma-separated options by the names in CHOICES and LEARNT."""
    drivers = described_drivers(build_folder())
    choices = CHOICES | {"solvers": drivers[0].solvers, "drivers": tuple(driver.name for driver in drivers)}
    chosen = {}
    for name, known in choices.items():
        try:
            chosen[name] = (
                list(dict.fromkeys(map(choice(*known), given.replace(",", " ").split())))
                if (given := lists[name])
                else []
            )
        except ValueError as error:
            raise InputError(f"--{name} {error}") from error
    if not chosen["parts"] and (chosen["solvers"] or chosen["shapes"]):
        chosen["parts"] = ["solves"]
    everything = {name: chosen[name] or list(known) for name, known in choices.items()}
    return Selection(**everything | {"drivers": chosen["drivers"]}, workers=workers, repeats=repeats, full=full)


def mesh(shape: str, dims: int, cells: float) -> list[int]:
    """Sides that nobody tuned to, for about so many cells."""
    side = (cells * (10 if shape == "tenfold" else 1)) ** (1 / dims)
    if shape == "power-of-two":
        doublings = round(math.log2(cells))
        return [2 ** ((doublings + axis) // dims) for axis in range(dims)]
    if shape == "oblong":
        stretch = (5, 1 / 5) if dims == 2 else (4, 1 / 2, 1 / 2)
        return [round(side * factor) + axis for axis, factor in enumerate(stretch)]
    if shape == "narrow":
        return [NARROW, *mesh("prime", dims - 1, cells / NARROW)]
    primes = (n for n in itertools.count(max(2, round(side))) if all(n % d for d in range(2, math.isqrt(n) + 1)))
    return list(itertools.islice(primes, dims))


def bench_sweep(selection: Selection, machine: Machine, scratch: Path) -> Sweep:
    """A study for each solver on each mesh, on the CPUs and on the GPUs. Their decks are written into `scratch`."""
    drivers = selection.drivers_on(machine)
    groups = [[driver for driver in drivers if driver.on_gpu == on_gpus] for on_gpus in (False, True)]
    studies = []
    for group, dims, shape in itertools.product(filter(None, groups), selection.dims, selection.shapes):
        sides = selection.sides(shape, int(dims), group[0], machine)
        cells, deck = "x".join(map(str, sides)), write_stretched_deck(sides, scratch)
        studies += [
            {
                "name": f"{dims}D {shape} {solver}" + " on GPUs" * group[0].on_gpu,
                "deck": str(deck),
                "cells": cells,
                "workers": selection.workers_of(group[0], machine),
                "solvers": solver,
                "series": _series(selection, group, shape, solver),
                **_work(_iterations(group[0], deck, cells, solver), shape),
            }
            for solver in selection.solvers
        ]
    runs = {"repeats": selection.repeats, "max_repeats": selection.repeats}
    values = {"runs": runs, "defaults": {"kind": "size", "noise": 0.1}, "study": studies}
    return read_sweep(Table(values, "bench", SWEEP_KEYS), Path("bench"), json.dumps(vars(selection)))


def _iterations(driver: Driver, deck: Path, cells: str, solver: str) -> int:
    options = ["--cells", cells, "--solver", solver, "--plan", "1"]
    cost = ask(driver.path, os.environ, str(deck), *options)["cost"]
    return max(FEWEST_ITERATIONS, round(STEP_BYTES / max(cost["bytes"], STENCIL_BYTES * cost["operator_applications"])))


def _work(iterations: int, shape: str) -> dict[str, int]:
    """More work comes as more steps, since a small mesh would run out of residual."""
    scale = {"in-cache": 25, "tenfold": 0.3}.get(shape, 1)
    return {"steps": math.ceil(scale), "iterations": math.ceil(iterations * min(1, scale))}


@cache
def _other_choices(driver: Path, option: str, choices: tuple[str, ...]) -> list[str]:
    """Beside the default. A driver also lists those that only other drivers have."""
    plans = {name: [str(driver), str(stock_deck(2)), f"--{option}", name, "--plan", "1"] for name in choices[1:]}
    return [name for name, command in plans.items() if host.ask(command).returncode == 0]


def _series(selection: Selection, drivers: list[Driver], shape: str, solver: str) -> list[dict[str, Any]]:
    """Shapes and preconditioners try the kernels, which drivers share, so only `full` gives them to each."""
    if shape != selection.shapes[0] and not selection.full:
        return [{"drivers": drivers[0].name}]
    series = []
    for driver in drivers:
        names = [*OF_MODELS * (not driver.device), *OF_KERNELS * (selection.full or driver == drivers[0])]
        others = [
            {name: _other_choices(driver.path, name, tuple(driver.variants[name].choices))}
            for name in names
            if driver.has(name, solver)
        ]
        series.append({"drivers": driver.name, "variants": [{}, *others]})
    return series
