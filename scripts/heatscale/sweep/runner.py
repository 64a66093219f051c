"""The loop that launches a plan's tasks and stores what they give."""

import shlex
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from heatscale import results, store
from heatscale.errors import InputError
from heatscale.plural import counted
from heatscale.results import Probe, Record, Run
from heatscale.sweep import host
from heatscale.sweep.inputs import digest
from heatscale.sweep.judge import Judge
from heatscale.sweep.plan import Plan, Task, probes
from heatscale.sweep.privacy import without_paths
from heatscale.sweep.process import Launch, Outcome, Supervisor, supervise
from heatscale.sweep.progress import Progress, describe, describe_probe
from heatscale.sweep.schedule import Schedule

LOG_CHARACTERS = 20_000


def run_tasks(plan: Plan, tasks: list[Task], folder: Path) -> None:
    """Run what these tasks still lack, in a folder that `store.claim` has accepted."""
    node_counts = sorted({task.point.layout.nodes for task in tasks})
    with store.lock_runs(folder, node_counts) as locks, supervise(folder / store.WORK, locks) as supervisor:
        runner = _Runner(plan, tasks, folder, supervisor)
        where = plan.machine.name + " (simulated)" * plan.machine.simulated
        runner.progress.say(f"{plan.sweep.name}: {counted(len(tasks), 'point')} on {where}, into {folder}")
        try:
            runner.probe()
            runner.repeat()
        finally:
            runner.progress.clear()


def command_line(launch: Launch) -> str:
    """As it could be typed into a shell."""
    variables = (f"{name}={shlex.quote(value)}" for name, value in launch.environment.items())
    return " ".join([*variables, shlex.join(launch.command)])


class _Runner:
    def __init__(self, plan: Plan, tasks: list[Task], folder: Path, supervisor: Supervisor) -> None:
        self.plan, self.folder, self.supervisor = plan, folder, supervisor
        self.tasks = {task.point.id: task for task in tasks}
        self.stored = results.load(folder)
        self.runs = list(self.stored.runs)
        self.attempts = Counter(run.point.id for run in self.runs if not run.warmup)
        self.described = {run.point.id for run in self.runs if run.record and not run.rejected}
        self.judge = Judge(plan.machine, self.runs)
        self.progress = Progress()
        self.warm: set[object] = set()
        self.stamps: dict[Path, object] = {}

    def probe(self) -> None:
        for task, launch in probes(task for task in self.tasks.values() if not self.stored.probe(task.point)):
            point = task.point
            self.progress.show(describe_probe(point))
            with self.supervisor.run(launch, self.plan.sweep.time_limit) as outcome:
                record, fault = self.judge.record(point, outcome)
                if fault:
                    self._reject(describe_probe(point), f"probe-{point.id}", fault, launch, outcome)
            probe = Probe(point.series.driver, point.layout, record and _without_bulk(record), fault)
            store.append(self.folder, probe, sync=True)

    def repeat(self) -> None:
        """Points that an earlier start gave up on get new tries: the cause may have been put right."""
        points = [task.point for task in self.tasks.values()]
        repeats = self.plan.sweep.repeats
        while True:
            schedule = Schedule(points, repeats, results.cross_check(self.runs), forgiven=len(self.stored.runs))
            if not (chosen := schedule.next_round()):
                return
            self.progress.start_round(schedule, chosen)
            for point in chosen:
                task = self.tasks[point.id]
                if self._warm_up(task):
                    self.attempts[point.id] += 1
                    self.progress.ran(self._launch(task, self.attempts[point.id]).wall)

    def _warm_up(self, task: Task) -> bool:
        """Each run is a new process, so all there is to warm is a program's files on the nodes that it runs on."""
        key = (task.executable, task.point.layout.nodes)
        if not self.plan.sweep.warmup or key in self.warm:
            return True
        self.warm.add(key)
        return self._launch(task, 0).rejected is None

    def _launch(self, task: Task, repeat: int) -> Run:
        point = task.point
        self.progress.show(describe(point))
        self._check_unchanged(task.executable)
        with self.supervisor.run(task.launch, self.plan.sweep.time_limit) as outcome:
            self._check_unchanged(task.executable)
            run = self.judge.run(point, repeat, outcome, task.program)
            if run.rejected:
                self._reject(describe(point), f"point-{point.id}", run.rejected, task.launch, outcome)
        if run.record and not run.rejected:
            if point.id in self.described:
                run = replace(run, record=_without_bulk(run.record))
            self.described.add(point.id)
        store.append(self.folder, run, sync=True)
        self.runs.append(replace(run, record=None))
        return run

    def _reject(self, subject: str, name: str, reason: str, launch: Launch, outcome: Outcome) -> None:
        if host.allocated_nodes():
            time.sleep(1)  # A cancelled job loses its run a moment before we get the signal. That run did not fail.
        text = f"{subject}\n{reason}\n\n{command_line(launch)}\n\n{outcome.read()[-LOG_CHARACTERS:]}"
        log = store.write_log(self.folder, name, without_paths(text))
        self.progress.say(f"rejected: {subject}: {reason} ({log})")

    def _check_unchanged(self, executable: Path) -> None:
        status = executable.stat()
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns)
        if self.stamps.get(executable) != stamp and digest(executable) != self.plan.digests[executable]:
            raise InputError(f"{executable} changed during the sweep; the runs so far are kept, and none is added")
        self.stamps[executable] = stamp


def _without_bulk(record: Record) -> Record:
    """The seats of thousands of workers, run after run, would make a folder too large to publish or read."""
    slim = dict(record)
    for section, key in (("placement", "workers"), ("problem", "deck_text")):
        if slim.get(section):
            slim[section] = {name: value for name, value in slim[section].items() if name != key}
    return slim
