"""What a series may have of its own around its program: variables, modules, a launcher and a wrapper."""

import os
import re
import shutil
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from heatscale.errors import InputError
from heatscale.sweep import host
from heatscale.sweep.launchers import note_dropped
from heatscale.sweep.machine import LAUNCHERS, Machine, read_environment
from heatscale.sweep.process import MEDDLING
from heatscale.sweep.settings import Table, choice, path_from, prose, several, text

RUNTIME_KEYS = ("environment", "modules", "launcher", "launcher_command", "wrapper")

# What the shell and the module systems keep for themselves.
BOOKKEEPING = re.compile(r"(_|SHLVL|PWD|OLDPWD|LOADEDMODULES|_LMFILES_)=|_ModuleTable|__LMOD_|__MODULES_|BASH_FUNC_")

# `module` is a shell function, which does not reach this process. Lmod and Environment Modules name what it calls.
LOAD = """env -0 && printf '\\0' && for name; do
    changes=$("${LMOD_CMD:-${MODULES_CMD:-modulecmd}}" bash load "$name") && eval "$changes" >&2 || exit
done && env -0"""


@dataclass(frozen=True)
class Runtime:
    environment: tuple[tuple[str, str], ...] = ()
    modules: tuple[str, ...] = ()
    launcher: str | None = None
    launcher_command: tuple[str, ...] = ()
    wrapper: tuple[str, ...] = ()

    def dropped(self) -> tuple[str, ...]:
        """The variables that its modules remove."""
        return _loaded(self.modules)[1]

    def variables(self, machine: Machine) -> dict[str, str]:
        """Those that its runs get on top of this process's."""
        return _loaded(self.modules)[0] | machine.environment | dict(self.environment)

    def whole_environment(self, machine: Machine) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if name not in self.dropped()}
        return inherited | self.variables(machine)

    def on(self, machine: Machine) -> Machine:
        """The machine as this series has it."""
        usual = (LAUNCHERS[self.launcher],) if self.launcher else machine.launcher_command
        program, *flags = self.launcher_command or usual
        same = Path(program).name == Path(machine.launcher_command[0]).name and not self.modules
        if "PATH" in (variables := self.variables(machine)):
            program = shutil.which(program, path=variables["PATH"]) or program
        launcher = self.launcher or (machine.launcher if same or not self.launcher_command else None)
        local_rank = machine.local_rank if same else None
        command = [program, *flags]
        return replace(
            machine, launcher=launcher, launcher_command=command, local_rank=local_rank, environment=variables
        )


def read_runtime(table: Table, folder: Path) -> Runtime:
    def command(key: str) -> tuple[str, ...]:
        words: list[str] = table.get(key, several(prose, may_be_empty=True), [])
        return tuple([str(path_from(folder, first)) if "/" in first else first for first in words[:1]] + words[1:])

    return Runtime(
        environment=tuple(read_environment(table).items()),
        modules=tuple(table.get("modules", several(text, may_be_empty=True), [])),
        launcher=table.get("launcher", choice(*(name for name in LAUNCHERS if name != "simgrid")), None),
        launcher_command=command("launcher_command"),
        wrapper=command("wrapper"),
    )


@cache
def _loaded(modules: tuple[str, ...]) -> tuple[dict[str, str], tuple[str, ...]]:
    """The variables that `module load` sets and removes. Taken once, so that no run waits for the module system."""
    if not modules:
        return {}, ()
    result = host.ask(["bash", "-c", LOAD, "bash", *modules])
    if result.returncode:
        raise InputError(f"cannot load the modules {', '.join(modules)}: {result.stderr.strip()}")
    before, after = (_variables(listing) for listing in result.stdout.split("\0\0"))
    changed = dict(sorted(after.items() - before.items()))
    note_dropped(changed)
    return {name: value for name, value in changed.items() if not name.startswith(MEDDLING)}, tuple(
        sorted(before.keys() - after.keys())
    )


def _variables(listing: str) -> dict[str, str]:
    entries = (entry.partition("=") for entry in listing.split("\0") if entry and not BOOKKEEPING.match(entry))
    return {name: value for name, _, value in entries}
