"""The keys of a sweep file that say how a series is run."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from heatscale.errors import InputError, suggestion
from heatscale.sweep.drivers import Driver, available_drivers, named_driver
from heatscale.sweep.layouts import Split, read_splits
from heatscale.sweep.machine import Machine
from heatscale.sweep.settings import Table, build_folder, folded, path_from, several, text, word

SERIES_KEYS = ("label", "drivers", "solvers", "variants", "splits", "program", "build")

Options = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class SeriesSet:
    """A series for each driver, solver, variant and split."""

    label: str | None
    drivers: list[str] | None  # None: all that can run on the machine
    solvers: list[str | None]  # None: the deck's
    variants: list[dict[str, list[str]]]  # by the names of the drivers' options
    splits: list[Split] | None  # None: every split
    program: str | None
    build: Path

    def drivers_on(self, machine: Machine) -> list[Driver]:
        if self.drivers is None:
            return available_drivers(self.build, machine)
        return [named_driver(self.build, name, machine) for name in self.drivers]

    def options(self, driver: Driver) -> list[Options]:
        """The combinations, within each table of variants, of the options that matter to this driver."""
        found: list[Options] = []
        for table in self.variants:
            axes = {name: values for name, values in table.items() if self._has(driver, name)}
            found += (tuple(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
        return list(dict.fromkeys(found))

    def _has(self, driver: Driver, option: str) -> bool:
        if option not in driver.all_variants:
            hint = suggestion(option, driver.all_variants)
            raise InputError(f"there is no variant '{option}'; {hint}".replace("-", "_"))
        return option == "preconditioner" if self.program else option in driver.variants


def read_series_set(table: Table, folder: Path, programs: Table) -> SeriesSet:
    program = table.get("program", text, None)
    if program and program not in programs:
        hint = f"; {suggestion(program, programs.values)}" if programs.values else ""
        raise table.error(f"there is no [program.{program}]{hint}")
    drivers = list(dict.fromkeys(table.get("drivers", several(word), ["mpi" if program else "all"])))
    solvers: list[str | None] = [*dict.fromkeys(table.get("solvers", several(word), []))]
    return SeriesSet(
        label=table.get("label", text, program),
        drivers=None if "all" in drivers else drivers,
        solvers=solvers or [None],
        variants=[_variants(each) for each in table.tables("variants", None)] or [{}],
        splits=table.get("splits", read_splits, [Split()]),
        program=program,
        build=path_from(folder, table.get("build", text, str(build_folder()))),
    )


def _variants(given: Table) -> dict[str, list[str]]:
    """Only the drivers know which there are."""
    table = Table(given.values, given.where, map(folded, given.values))
    return {name.replace("_", "-"): table.need(name, several(word)) for name in table.values}
