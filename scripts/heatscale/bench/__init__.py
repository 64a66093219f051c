"""`heatscale bench`: everything that a user can run, timed against what the machine allows."""

import tempfile
from contextlib import nullcontext
from pathlib import Path

from heatscale import results, store
from heatscale.bench import chores, solves
from heatscale.bench.cases import Selection, bench_sweep
from heatscale.errors import InputError
from heatscale.sweep.command import check_can_launch, claim_due_tasks
from heatscale.sweep.machine import Machine, load_machine
from heatscale.sweep.plan import make_plan
from heatscale.sweep.runner import run_tasks
from heatscale.sweep.settings import find
from heatscale.sweep.status import print_rejections


def bench(selection: Selection, machine_name: str | None, output: Path | None) -> int:
    """1 if a run was rejected."""
    machine = load_machine(find(machine_name, "machine", ".toml", Path()) if machine_name else None)
    if machine.simulated or machine.needs_job:
        raise InputError("bench times one real node: run it on that node, or inside an allocation")
    if output and "solves" not in selection.parts:
        raise InputError("-o keeps the solves, and --parts leaves them out")
    # Here and not in /tmp, which may be memory or out of a compute node's sight.
    with nullcontext(output) if output else tempfile.TemporaryDirectory(dir=".", prefix="heatscale-bench-") as name:
        folder = Path(name)
        status = _solves(selection, machine, folder) if "solves" in selection.parts else 0
        if wanted := [part for part in selection.parts if part != "solves"]:
            with store.lock_folder(folder):
                status |= chores.measure(wanted, selection, machine, folder / store.WORK)
        return status


def _solves(selection: Selection, machine: Machine, folder: Path) -> int:
    with tempfile.TemporaryDirectory() as decks:  # Each run gets a copy.
        plan = make_plan(bench_sweep(selection, machine, Path(decks)), machine)
    check_can_launch(plan, plan.tasks)
    if tasks := claim_due_tasks(plan, plan.tasks, folder):
        run_tasks(plan, tasks, folder)
    stored = results.load(folder)
    solves.print_table(stored)
    print_rejections(stored)
    return int(any(run.rejected for run in stored.runs))
