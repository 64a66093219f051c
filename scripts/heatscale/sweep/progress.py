"""What a sweep says while it runs. It speaks only between runs, so as not to disturb them."""

import math
import shutil
import sys
from collections.abc import Sequence

from heatscale.plural import counted
from heatscale.results import Point
from heatscale.sweep.schedule import Schedule


def clock(seconds: float) -> str:
    minutes, rest = divmod(math.ceil(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def describe(point: Point) -> str:
    return f"{point.study.name}: {point.series.label}, {counted(point.workers, 'worker')}, {point.size}"


def describe_probe(point: Point) -> str:
    return f"probe of {point.series.driver} as {point.layout}"


class Progress:
    """On a terminal, a line that is rewritten before each launch. In a log, a line for each round."""

    def __init__(self) -> None:
        self.live = sys.stderr.isatty()
        self.schedule: Schedule | None = None
        self.done = self.owed = 0
        self.seconds_owed = self.seconds_spare = 0.0
        self.walls: list[float] = []

    def start_round(self, schedule: Schedule, points: Sequence[Point]) -> None:
        self.schedule, self.walls = schedule, []
        self.done = sum(map(schedule.good_runs, schedule.points))
        self.owed = sum(map(schedule.runs_owed, schedule.points))
        self.seconds_owed = sum(schedule.runs_owed(each) * schedule.expected_wall(each) for each in schedule.points)
        further = sum((schedule.repeats.most - schedule.good_runs(p)) * schedule.expected_wall(p) for p in points)
        self.seconds_spare = min(further, schedule.repeats.budget - schedule.spent)
        if not self.live:
            self.say(self._state())

    def show(self, activity: str) -> None:
        if self.live:
            line = f"{self._state()} | {activity}" if self.schedule else activity
            print(f"\r\033[K{line[: shutil.get_terminal_size().columns - 1]}", end="", file=sys.stderr, flush=True)

    def ran(self, wall: float) -> None:
        self.walls.append(wall)

    def say(self, line: str) -> None:
        self.clear()
        print(line, file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self.live:
            print("\r\033[K", end="", file=sys.stderr, flush=True)

    def _state(self) -> str:
        runs, elapsed = len(self.walls), sum(self.walls)
        if not self.owed:
            left = clock(max(0, self.seconds_spare - elapsed))
            return f"{self.done + runs} runs, tightening the intervals, at most {left} left"
        expected = self.seconds_owed or (self.owed * elapsed / runs if runs else 0)
        left = f", about {clock(max(0, expected - elapsed))} left" if expected else ""
        return f"{self.done + runs} of {self.done + self.owed} runs{left}"
