"""The loop that launches a plan's tasks and stores what they give."""

import shlex
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from heatscale import results, store
from heatscale.agreement import cross_check
from heatscale.errors import InputError
from heatscale.plural import counted
from heatscale.results import Probe, Record, Run
from heatscale.sweep import host
from heatscale.sweep.choices import Choices
from heatscale.sweep.inputs import digest
from heatscale.sweep.judge import Judge
from heatscale.sweep.plan import Plan, probes
from heatscale.sweep.privacy import without_paths
from heatscale.sweep.process import Launch, Outcome, Supervisor, supervise
from heatscale.sweep.progress import Progress, describe, describe_probe
from heatscale.sweep.schedule import Schedule
from heatscale.sweep.tasks import RECORD, Task

LOG_CHARACTERS = 20_000


def run_tasks(plan: Plan, tasks: list[Task], folder: Path) -> None:
    """Run what these tasks still lack, in a folder that `growth.claim` has accepted."""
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
    unset = [f"unset {shlex.join(launch.dropped)};"] * bool(launch.dropped)
    return " ".join([*unset, *variables, shlex.join(launch.command)])


class _Runner:
    def __init__(self, plan: Plan, tasks: list[Task], folder: Path, supervisor: Supervisor) -> None:
        self.plan, self.folder, self.supervisor = plan, folder, supervisor
        self.tasks = {task.point.id: task for task in tasks}
        self.stored = results.load(folder)
        self.runs = list(self.stored.runs)
        self.attempts = Counter(run.point.id for run in self.runs if not run.warmup)
        self.described = {run.point.id for run in self.runs if run.record and not run.rejected}
        self.judge = Judge(plan.machine, self.runs)
        self.choices = Choices(self.stored.points, self.runs)
        self.round = max((run.round for run in self.runs), default=0)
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
            probe = Probe(point.series.driver, point.layout, record and _without_bulk(record), fault, point.runtime)
            store.append(self.folder, probe, sync=True)

    def repeat(self) -> None:
        """Points that an earlier start gave up on get new tries: the cause may have been put right."""
        points = [task.point for task in self.tasks.values()]
        repeats = self.plan.sweep.repeats
        while True:
            schedule = Schedule(points, repeats, cross_check(self.runs), len(self.stored.runs), self.stored.points)
            if not (chosen := schedule.next_round()):
                return
            self.progress.start_round(schedule, chosen)
            self.round += 1
            for point in sorted(chosen, key=self.choices.must_wait):
                task = self.tasks[point.id]
                if self._warm_up(task):
                    self.attempts[point.id] += 1
                    self.progress.ran(self._launch(task, self.attempts[point.id]).wall)

    def _warm_up(self, task: Task) -> bool:
        if not self.plan.sweep.warmup or task.warmed in self.warm:
            return True
        self.warm.add(task.warmed)
        return self._launch(task, 0).rejected is None

    def _launch(self, task: Task, repeat: int) -> Run:
        point = task.point
        self.progress.show(describe(point))
        self._check_unchanged(task.executable)
        launch, started = task.launch(self.choices.options(point, task.choices)), round(time.time(), 3)
        with self.supervisor.run(launch, self.plan.sweep.time_limit) as outcome:
            self._check_unchanged(task.executable)
            run = replace(self.judge.run(point, repeat, outcome, task.program), round=self.round, started=started)
            if run.record and not run.rejected:
                run = replace(run, rejected=self.choices.fault(point, run.record))
            if run.rejected:
                self._reject(describe(point), f"point-{point.id}", run.rejected, launch, outcome)
            if task.runtime.wrapper:
                written = [path for path in outcome.folder.iterdir() if path.name not in (*launch.files, RECORD)]
                run = replace(run, files=store.keep_files(self.folder, f"point-{point.id}", written))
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
    """The CPUs of thousands of workers, run after run, would make a folder too large to publish or read."""
    slim = {name: value for name, value in record.items() if name != "history"}
    for section, key in (("placement", "workers"), ("problem", "deck_text")):
        if slim.get(section):
            slim[section] = {name: value for name, value in slim[section].items() if name != key}
    return slim
