"""Handing a sweep to Slurm or PBS. A job runs the same `heatscale sweep`, which finds itself in an allocation."""

import getpass
import json
import math
import os
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import heatscale
from heatscale import store
from heatscale.errors import InputError
from heatscale.plural import counted
from heatscale.sweep import forecast, host
from heatscale.sweep.plan import Plan
from heatscale.sweep.progress import clock
from heatscale.sweep.settings import build_folder, configs_folder, read_text
from heatscale.sweep.tasks import Task

LEDGER = "jobs.json"


@dataclass(frozen=True)
class Job:
    """One that was submitted."""

    scheduler: str
    id: str
    node_counts: list[int]

    def state(self) -> str | None:
        """The scheduler's word for it, with Slurm's reason for a wait, or None once it has ended."""
        if self.scheduler == "slurm":
            queue = host.answer(["squeue", "--noheader", "--all", "--user", getpass.getuser(), "--format=%i %T (%r)"])
            return dict(line.removesuffix(" (None)").split(" ", 1) for line in queue.splitlines()).get(self.id)
        result = host.ask(["qstat", "-f", self.id])
        if result.returncode and not re.search("Unknown Job|has finished", result.stderr):
            raise InputError(f"qstat failed: {result.stderr.strip()}")
        letter = re.search(r"job_state = (\w)", result.stdout)
        return None if not letter or letter[1] in "CFX" else "RUNNING" if letter[1] in "RE" else "PENDING"


def groups(plan: Plan, tasks: list[Task]) -> list[list[int]]:
    """The node counts of each job."""
    counts = sorted({task.point.layout.nodes for task in tasks})
    return [[nodes] for nodes in counts] if plan.machine.jobs == "per-node-count" else [counts]


def tasks_on(node_counts: list[int], tasks: list[Task]) -> list[Task]:
    return [task for task in tasks if task.point.layout.nodes in node_counts]


def log_path(folder: Path, node_counts: list[int]) -> Path:
    return folder / store.WORK / f"job-{max(node_counts)}-nodes.log"


def script(plan: Plan, node_counts: list[int], arguments: list[str], folder: Path) -> str:
    """`arguments` are those of `heatscale sweep`, with absolute paths."""
    import jinja2  # Only here, so that a compute node needs nothing but Python to run a sweep.

    machine, tasks = plan.machine, tasks_on(node_counts, plan.tasks)
    uses_gpus = any(task.point.series.on_gpu for task in tasks)
    path = machine.template or Path(__file__).with_name("templates") / f"{machine.scheduler}.sh.j2"
    engine = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    engine.filters.update(quote=shlex.quote, directive=_directive)
    try:
        return engine.from_string(read_text(path)).render(
            name=re.sub(r"[^A-Za-z0-9._]+", "-", f"heatscale {plan.sweep.name}")[:50],
            nodes=max(node_counts),
            cores=machine.cores,
            smt=max(task.point.layout.smt for task in tasks),
            memory=int((machine.memory if math.isfinite(machine.memory) else max(map(_memory, tasks))) / 2**20),
            gpus=machine.gpus if uses_gpus else 0,
            walltime=clock(forecast.cost(plan, tasks).walltime),
            partition=machine.partition,
            account=machine.account,
            launcher=machine.launcher,
            modules=machine.modules,
            directives=machine.directives,
            body=_body(plan, node_counts, arguments, folder),
        )
    except jinja2.TemplateError as error:
        raise InputError(f"{path}: {error}") from error


def _memory(task: Task) -> float:
    """Of a node, with room for MPI and the harness. A PBS job that asks for no memory can get 256 MB."""
    layout = task.point.layout
    return (1.25 * task.estimate.memory + 2**27 * layout.ranks) / layout.nodes + 2**30


def _directive(value: str) -> str:
    """No shell reads a directive, but the scheduler splits it at spaces and takes quotes and backslashes."""
    return value if re.fullmatch(r"[\w.,@/+-]+", value) else '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'


def _python_path() -> str:
    """This package, then the rest of this process's path: under Spack or a site's modules, matplotlib is there."""
    inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    folders = [Path(heatscale.__file__).parent.parent, *map(Path, inherited)]
    return os.pathsep.join(dict.fromkeys(str(folder.absolute()) for folder in folders))


def _body(plan: Plan, node_counts: list[int], arguments: list[str], folder: Path) -> str:
    variables = {
        "HEATSCALE_BUILD": build_folder(),
        "HEATSCALE_CONFIGS": configs_folder(),
        "PYTHONPATH": _python_path(),
    }
    command = [sys.executable, "-P", "-m", "heatscale", "sweep", *arguments, "--nodes", ",".join(map(str, node_counts))]
    lines = [
        f"exec >>{shlex.quote(str(log_path(folder.absolute(), node_counts)))} 2>&1",
        *plan.machine.setup,
        *(f"module load {shlex.quote(module)} || exit" for module in plan.machine.modules),
        *(f"export {name}={shlex.quote(str(value))}" for name, value in variables.items()),
        f"exec {shlex.join(command)}",
    ]
    return "\n".join(lines)


def submitted(folder: Path) -> list[Job]:
    path = folder / store.WORK / LEDGER
    return [Job(**job) for job in json.loads(path.read_bytes())] if path.exists() else []


def submit(plan: Plan, unfinished: list[Task], arguments: list[str], folder: Path) -> None:
    """Submit a job for the node counts that have work left and no job yet."""
    work, scheduler = folder / store.WORK, str(plan.machine.scheduler)
    with store.lock_folder(folder):
        jobs = []
        for job in submitted(folder):
            if state := job.state():
                print(f"Job {job.id} is still {state}.")
                jobs.append(job)
        covered = {nodes for job in jobs for nodes in job.node_counts}
        tasks = [task for task in unfinished if task.point.layout.nodes not in covered]
        for node_counts in filter(None, groups(plan, tasks)):
            path = log_path(folder, node_counts).with_suffix(".sh")
            path.write_text(script(plan, node_counts, arguments, folder), "utf-8", "surrogateescape")
            command = ["sbatch", "--parsable"] if scheduler == "slurm" else ["qsub"]
            number = host.answer([*command, path.name], cwd=work).split()[-1].partition(";")[0]
            jobs.append(Job(scheduler, number, node_counts))
            store.replace_file(work / LEDGER, json.dumps([vars(job) for job in jobs]))
            print(f"Submitted job {number} on {counted(max(node_counts), 'node')}.")
