"""The keys of a sweep file that say how a series is run."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path

from heatscale.errors import InputError, suggestion
from heatscale.sweep.drivers import Driver, available_drivers, named_driver
from heatscale.sweep.layouts import PLACEMENT_KEYS, Placement, Split, read_placements, read_splits
from heatscale.sweep.machine import Machine
from heatscale.sweep.outside import Program
from heatscale.sweep.runtime import RUNTIME_KEYS, Runtime, read_runtime
from heatscale.sweep.settings import Table, build_folder, folded, path_from, several, text, word

SERIES_KEYS = ("label", "drivers", "solvers", "variants", "splits", *PLACEMENT_KEYS, "program", "build", *RUNTIME_KEYS)
ALL, DEVICES = "all", "devices"  # in place of drivers' names

Options = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class SeriesSet:
    """A series for each driver, solver, variant, placement and split."""

    label: str | None
    drivers: list[str] | None  # None: all that can run on the machine
    solvers: list[str | None]  # None: the deck's
    variants: list[dict[str, list[str]]]  # by the names of the drivers' options
    splits: list[Split] | None  # None: every split
    placements: list[Placement]
    program: str | None
    build: Path
    runtime: Runtime
    devices_only: bool = False  # of all that can run, those that compute on a device, be it a CPU
    program_on_gpu: bool = False

    @property
    def has_own_build(self) -> bool:
        return self.build != build_folder()

    def drivers_on(self, machine: Machine) -> list[Driver]:
        environment = self.runtime.whole_environment(machine)
        if self.drivers is None:
            found = available_drivers(self.build, machine, environment, cpu_devices=self.devices_only)
            found = [driver for driver in found if driver.device or not self.devices_only]
        else:
            found = [named_driver(self.build, name, machine, environment) for name in self.drivers]
        if self.program_on_gpu and not machine.gpus:
            raise InputError(f"the program {self.program} needs a GPU, and {machine.name} has none")
        return [replace(driver, on_gpu=driver.on_gpu or self.program_on_gpu) for driver in found]

    def options(self, driver: Driver, solver: str | None) -> list[Options]:
        """The combinations, within each table of variants, of the options that matter to this driver and solver."""
        found: list[Options] = []
        for table in self.variants:
            axes = {name: values for name, values in table.items() if self._has(driver, solver, name)}
            found += (tuple(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
        return list(dict.fromkeys(found))

    def _has(self, driver: Driver, solver: str | None, option: str) -> bool:
        if option not in driver.variants:
            hint = suggestion(option, driver.variants)
            raise InputError(f"there is no variant '{option}'; {hint}".replace("-", "_"))
        return option == "preconditioner" if self.program else driver.has(option, solver)


def read_series_set(table: Table, folder: Path, programs: dict[str, Program]) -> SeriesSet:
    program = table.get("program", text, None)
    if program and program not in programs:
        hint = f"; {suggestion(program, programs)}" if programs else ""
        raise table.error(f"there is no [program.{program}]{hint}")
    drivers = list(dict.fromkeys(table.get("drivers", several(word), ["mpi" if program else ALL])))
    if DEVICES in drivers and len(drivers) > 1:
        raise table.error(f"\"{DEVICES}\" stands alone in 'drivers'; write a series for the others")
    solvers: list[str | None] = [*dict.fromkeys(table.get("solvers", several(word), []))]
    return SeriesSet(
        label=table.get("label", text, program),
        drivers=None if ALL in drivers or DEVICES in drivers else drivers,
        solvers=solvers or [None],
        variants=[_variants(each) for each in table.tables("variants", None)] or [{}],
        splits=table.get("splits", read_splits, [Split()]),
        placements=read_placements(table),
        program=program,
        build=path_from(folder, table.get("build", text, str(build_folder()))),
        runtime=read_runtime(table, folder),
        devices_only=DEVICES in drivers,
        program_on_gpu=bool(program and programs[program].on_gpu),
    )


def _variants(given: Table) -> dict[str, list[str]]:
    """Only the drivers know which there are."""
    table = Table(given.values, given.where, map(folded, given.values))
    return {name.replace("_", "-"): table.need(name, several(word)) for name in table.values}
