"""`heatscale sweep`: plan, then print, submit or run."""

import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from heatscale import results
from heatscale.errors import InputError, suggestion
from heatscale.plural import counted
from heatscale.sweep import forecast, growth, host, jobs
from heatscale.sweep.machine import Machine, load_machine
from heatscale.sweep.plan import Plan, make_plan, probes
from heatscale.sweep.problems import short_digest
from heatscale.sweep.progress import describe, describe_probe
from heatscale.sweep.runner import command_line, run_tasks
from heatscale.sweep.schedule import Schedule
from heatscale.sweep.settings import find, path_from
from heatscale.sweep.spec import Sweep, load_sweep, with_programs
from heatscale.sweep.status import print_rejections, unfinished
from heatscale.sweep.tasks import DECK, Task


@dataclass(frozen=True)
class Request:
    """The command line."""

    sweep: str
    machine: str | None = None
    output: Path | None = None
    programs: Sequence[str] = ()
    nodes: Sequence[int] = ()
    dry_run: bool = False
    report: bool = True


def sweep_command(request: Request) -> int:
    sweep = load_sweep(find(request.sweep, "sweep", ".toml", Path()))
    paths = _program_paths(request.programs, sweep)
    sweep = with_programs(sweep, paths)
    machine_file = find(request.machine, "machine", ".toml", Path()) if request.machine else sweep.machine
    plan = make_plan(sweep, load_machine(machine_file))
    tasks = _chosen_tasks(plan, request.nodes)
    folder = request.output or _default_folder(plan)

    submitting = plan.machine.needs_job
    job_arguments = [str(sweep.path), f"--machine={machine_file}", f"--output={folder.absolute()}"]
    job_arguments += [f"--program={name}={path}" for name, path in paths.items()]
    job_arguments += [] if request.report else ["--no-report"]
    if request.dry_run:
        _print_forecast(plan, tasks)
        _print_commands(plan.machine, tasks)
        for node_counts in jobs.groups(plan, tasks) if submitting else []:
            print(f"\n# ---- job script\n{jobs.script(plan, node_counts, job_arguments, folder)}", end="")
        return 0

    if not submitting:
        check_can_launch(plan, tasks)
    tasks = claim_due_tasks(plan, tasks, folder)
    if tasks and submitting:
        jobs.submit(plan, tasks, job_arguments, folder)
        print(f"To follow it: heatscale status {shlex.quote(str(folder))}")
        return 0
    if tasks:
        run_tasks(plan, tasks, folder)
    return _conclude(folder, request.report)


def claim_due_tasks(plan: Plan, tasks: list[Task], folder: Path) -> list[Task]:
    """Make the folder this plan's, and return the tasks on the node counts at which it still lacks runs."""
    numbered = growth.claim(folder, plan.manifest)
    tasks = [replace(task, point=numbered[task.point.id]) for task in tasks]
    node_counts = unfinished(results.load(folder), retry=True)
    if not (due := [task for task in tasks if task.point.layout.nodes in node_counts]):
        print(f"{folder} already holds these runs. To measure afresh, name another folder with -o.", file=sys.stderr)
    return due


def check_can_launch(plan: Plan, tasks: list[Task]) -> None:
    machine, needed = plan.machine, max(task.point.layout.nodes for task in tasks)
    for runtime in dict.fromkeys(task.runtime for task in tasks):
        own = runtime.on(machine)
        for role, command in (("launcher", own.launcher_command), ("wrapper", runtime.wrapper)):
            if command and not shutil.which(command[0], path=own.environment.get("PATH")):
                raise InputError(f"the {role} {command[0]} is not on PATH")
    if not machine.simulated and needed > (allocated := host.allocated_nodes() or needed):
        raise InputError(
            f"the sweep needs {needed} nodes and this allocation has {allocated}; choose some with --nodes"
        )


def _program_paths(assignments: Sequence[str], sweep: Sweep) -> dict[str, str]:
    paths = {}
    for assignment in assignments:
        name, _, path = assignment.partition("=")
        if not path:
            raise InputError(f"--program takes NAME=PATH, not '{assignment}'")
        if name not in sweep.programs:
            hint = f"; {suggestion(name, sweep.programs)}" if sweep.programs else ""
            raise InputError(f"{sweep.path} has no program '{name}'{hint}")
        paths[name] = str(path_from(Path.cwd(), shutil.which(path) or path))
    return paths


def _chosen_tasks(plan: Plan, node_counts: Sequence[int]) -> list[Task]:
    planned = sorted({task.point.layout.nodes for task in plan.tasks})
    if missing := set(node_counts) - set(planned):
        raise InputError(f"no point runs on {min(missing)} nodes; the sweep has {', '.join(map(str, planned))}")
    return [task for task in plan.tasks if task.point.layout.nodes in (node_counts or planned)]


def _default_folder(plan: Plan) -> Path:
    """The same for the same inputs, so that the same command resumes, and new after any change but an addition.

    Under a scheduler the variables have no say, since the name must be the same inside a job and outside.
    """
    manifest, parent = plan.manifest, Path("heatscale-results")
    variables = None if plan.machine.scheduler else manifest.inputs[results.VARIABLES]
    points = list(map(growth.identity, manifest.points))
    name = re.sub(r"[^\w.-]+", "-", plan.sweep.name).strip("-.")[:40] or "sweep"
    own = parent / f"{name}-{short_digest(points, manifest.machine, manifest.inputs[growth.MACHINE], variables)[:8]}"
    earlier = (folder for folder in sorted(parent.glob(f"{name}-{'?' * 8}")) if growth.only_adds_to(folder, manifest))
    return own if own.exists() else next(earlier, own)


def _print_forecast(plan: Plan, tasks: list[Task]) -> None:
    points, repeats = counted(len(tasks), "point"), plan.sweep.repeats
    groups = (
        [jobs.tasks_on(counts, tasks) for counts in jobs.groups(plan, tasks)] if plan.machine.needs_job else [tasks]
    )
    runs = f"{repeats.least} to " * (repeats.least < repeats.most) + counted(repeats.most, "run")
    lines = [f"{plan.sweep.name} on {plan.machine.name}: {points}, {runs} each", ""]
    lines += [*forecast.table(tasks), "", *forecast.totals(plan, groups)]
    print(*(f"# {line}".rstrip() for line in "\n".join(lines).split("\n")), sep="\n", end="\n\n")


def _print_commands(machine: Machine, tasks: list[Task]) -> None:
    print(f"# Each command runs in an empty folder, with the study's deck as {DECK} and the files shown.")
    print(f"# A node has {machine.topology}.")
    launches = [(describe_probe(task.point), task.point, probe) for task, probe in probes(tasks)]
    for title, point, launch in launches + [(describe(task.point), task.point, task.launch()) for task in tasks]:
        print(f"\n# {title}")
        if machine.topology.known:
            print(f"#   on each node: {machine.map(point.layout, point.series.on_gpu)}")
        for name, content in launch.files.items():
            if name != DECK:
                lines = content.decode().splitlines()
                print(f"#   {name!r}:", *lines[:8], *["..."] * (len(lines) > 8), sep="\n#     ")
        print(command_line(launch))


def _conclude(folder: Path, report: bool) -> int:
    """1 if some point was given up."""
    stored = results.load(folder)
    print_rejections(stored)
    if unfinished(stored):
        print(f"Other node counts are still to run: heatscale status {shlex.quote(str(folder))}")
    elif report:
        from heatscale.report import write_report

        write_report(folder)
    schedule = Schedule(stored.points, stored.repeats, stored.runs)
    return int(any(map(schedule.given_up, schedule.points)))
