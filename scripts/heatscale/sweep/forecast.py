"""What a sweep should cost: the table that opens a dry run, the wall time of a job, and how the estimates fared."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from heatscale import results
from heatscale.columns import columns
from heatscale.plural import counted
from heatscale.results import Run
from heatscale.sweep import estimate
from heatscale.sweep.plan import Plan, probes
from heatscale.sweep.progress import clock
from heatscale.sweep.tasks import Task

SAFETY, MARGIN = 2.0, 300.0  # A job asks for its runs' time by this factor, and these seconds.


@dataclass(frozen=True)
class Cost:
    """Of tasks that run one after another in one allocation, in seconds."""

    nodes: int
    least: float  # if no point needs more than its `repeats`
    most: float  # if all go on to `max_repeats`, or until the budget is spent
    walltime: float


def cost(plan: Plan, tasks: Sequence[Task]) -> Cost:
    repeats, one_round = plan.sweep.repeats, sum(task.estimate.wall for task in tasks)
    warmups = {task.warmed: task.estimate.wall for task in tasks} if plan.sweep.warmup else {}
    once = sum(warmups.values()) + sum(task.estimate.launch + estimate.PROBE for task, _ in probes(tasks))

    def seconds(slowness: float) -> tuple[float, float]:
        least = slowness * (once + repeats.least * one_round)
        most = slowness * (once + repeats.most * one_round)
        return least, min(most, max(least, repeats.budget + slowness * one_round))

    needed = 60.0 * math.ceil((seconds(SAFETY)[1] + MARGIN) / 60)
    walltime = plan.machine.walltime or min(needed, plan.machine.max_walltime or math.inf)
    return Cost(max(task.point.layout.nodes for task in tasks), *seconds(1), walltime)


def table(tasks: Sequence[Task]) -> list[str]:
    heads = ["study", "series", "ranks x threads", "cells", "cells/worker", "GiB/node", "cache", "solve s", "run s"]
    return columns(heads, [_row(task) for task in tasks])


def _row(task: Task) -> list[str]:
    point, expected = task.point, task.estimate
    fill = expected.working_set / expected.cache
    return [
        point.study.name,
        point.series.label,
        str(point.layout),
        point.size,
        f"{math.prod(point.cells) / point.workers:,.0f}",
        f"{expected.memory / point.layout.nodes / 2**30:.3f}",
        f"{_figure(fill)}x, {'in' if fill <= 1 else 'out'}",
        _figure(expected.solve),
        _figure(expected.wall),
    ]


def _figure(value: float) -> str:
    return f"{value:.0f}" if value >= 10 else f"{value:.2g}"


def totals(plan: Plan, groups: Sequence[Sequence[Task]]) -> list[str]:
    """A line for each allocation, and one for all."""
    costs, lines = [cost(plan, tasks) for tasks in groups], []
    if plan.machine.simulated:
        return [f"In all: {clock(sum(each.least for each in costs))} of one core to simulate, by estimate"]
    for each in costs:
        line = f"On {counted(each.nodes, 'node')}: {_span(clock(each.least), clock(each.most))}"
        if plan.machine.needs_job:
            line += f", in a job of {clock(each.walltime)}"
            line += "; the same command submits what it leaves" * (each.walltime < each.least)
        lines.append(line)
    least, most = (sum(getattr(each, end) * each.nodes for each in costs) / 3600 for end in ("least", "most"))
    return [*lines, f"In all: {_span(_figure(least), _figure(most))} node-hours, by estimate"]


def _span(least: str, most: str) -> str:
    return least if least == most else f"{least} to {most}"


def against_measurement(folder: Path) -> int:
    """Print each point's estimate beside the medians of its runs, and the sums over all runs."""
    stored, runs = results.load(folder), defaultdict[int, list[Run]](list)
    for run in stored.runs:
        if run.counts and run.point.expected_wall:
            runs[run.point.id].append(run)
    if not runs:
        print(f"{folder} has no good run with an estimate.")
        return 1
    rows = []
    for point in (point for point in stored.points if point.id in runs):
        solve, wall = (median(getattr(run, name) for run in runs[point.id]) for name in ("time", "wall"))
        figures = [point.expected, solve, solve / point.expected, point.expected_wall, wall, wall / point.expected_wall]
        rows.append([point.study.name, point.series.label, str(point.layout), point.size, *map(_figure, figures)])
    heads = ["study", "series", "ranks x threads", "cells", "solve: expected", "took", "ratio"]
    print(*columns([*heads, "run: expected", "took", "ratio"], rows), sep="\n")
    every = [run for of_point in runs.values() for run in of_point]
    expected, took = sum(run.point.expected_wall for run in every), sum(run.wall for run in every)
    print(f"{counted(len(every), 'run')}: expected {clock(expected)}, took {clock(took)}, ratio {took / expected:.2f}")
    return 0
