"""`heatscale status`: how far a sweep has come."""

import shlex
from pathlib import Path

from heatscale import results, store
from heatscale.plural import counted
from heatscale.results import Results
from heatscale.sweep import jobs
from heatscale.sweep.progress import clock, describe
from heatscale.sweep.schedule import Schedule


def unfinished(stored: Results, retry: bool = False) -> set[int]:
    """The node counts at which runs are still due. With `retry`, also to the points that were given up."""
    schedule = Schedule(stored.points, stored.repeats, stored.runs, forgiven=len(stored.runs) if retry else 0)
    return {point.layout.nodes for point in schedule.due()}


def print_rejections(stored: Results) -> None:
    for (point, reason), times in stored.rejections.items():
        print(f"rejected{f' {times} times' * (times > 1)}: {describe(point)}: {reason}")


def status(folder: Path) -> int:
    """0 once the sweep has finished, and 1 until then."""
    stored = results.load(folder)
    schedule = Schedule(stored.points, stored.repeats, stored.runs)
    print(f"{stored.name} on {stored.machine}{' (simulated)' * stored.simulated}")
    for study in stored.studies:
        points = [point for point in stored.points if point.study == study]
        done, owed = (sum(map(figure, points)) for figure in (schedule.good_runs, schedule.runs_owed))
        retired = sum(point.retired for point in points)
        lost = sum(schedule.given_up(point) and not point.retired for point in points)
        tally = f"{counted(len(points), 'point')}, {counted(done, 'good run')}, {owed} to go"
        print(f"  {study.name}: {tally}" + f", {lost} given up" * (lost > 0) + f", {retired} retired" * (retired > 0))
    print_rejections(stored)

    active = store.is_being_written(folder)
    for job in jobs.submitted(folder):
        state = job.state()
        active |= state is not None
        print(f"job {job.id}: {state or 'ended'}; its log is {jobs.log_path(folder, job.node_counts)}")
    if not active and not unfinished(stored):
        print(f"Finished. For the figures: heatscale report {shlex.quote(str(folder))}")
        return 0
    seconds = sum(schedule.runs_owed(point) * schedule.expected_wall(point) for point in stored.points)
    left = f", with about {clock(seconds)} of runs to go" if seconds else ""
    print(f"Under way{left}." if active else f"Stopped{left}. The same `heatscale sweep` command resumes it.")
    return 1
