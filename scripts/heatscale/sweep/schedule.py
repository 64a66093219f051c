"""Which points to run next. All follows from the runs on disk, which is why a sweep can resume anywhere."""

import random
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from heatscale.results import Point, Repeats, Run
from heatscale.statistics import median_estimate

TRIES = 2  # A point is given up after so many rejected runs in a row.


class Schedule:
    def __init__(self, points: Sequence[Point], repeats: Repeats, runs: Sequence[Run], forgiven: int = 0) -> None:
        """The rejections among the first `forgiven` runs do not count against their points."""
        self.points, self.repeats = [point for point in points if not point.retired], repeats
        self.times: dict[int, list[float]] = defaultdict(list)
        self.walls: dict[int, list[float]] = defaultdict(list)
        self.failures: dict[int, int] = defaultdict(int)
        for index, run in enumerate(runs):
            self.walls[run.point.id].append(run.wall)
            if run.counts and run.time:
                self.times[run.point.id].append(run.time)
                self.failures[run.point.id] = 0
            elif run.rejected and index >= forgiven:
                self.failures[run.point.id] += 1
        self.spent = sum(run.wall for run in runs)
        expected = sum(run.point.expected_wall for run in runs)
        self._slowness = self.spent / expected if expected else 1.0
        self._usual_wall = self.spent / max(1, len(runs))

    def good_runs(self, point: Point) -> int:
        return len(self.times[point.id])

    def given_up(self, point: Point) -> bool:
        return self.failures[point.id] >= TRIES

    def expected_wall(self, point: Point) -> float:
        """Before its first run, its estimate, put right by how the others' fared."""
        if point.id in self.walls:
            return fmean(self.walls[point.id])
        return point.expected_wall * self._slowness or self._usual_wall

    def runs_owed(self, point: Point) -> int:
        return 0 if point.retired or self.given_up(point) else max(0, self.repeats.least - self.good_runs(point))

    def due(self) -> list[Point]:
        """The points short of their repeats, and while the budget lasts those whose intervals are wide."""
        owed = [point for point in self.points if self.runs_owed(point)]
        return owed + (self._loose() if self.spent < self.repeats.budget else [])

    def next_round(self) -> list[Point]:
        """The points furthest behind, shuffled, so that a drift in the machine's speed touches all alike."""
        due = self.due()
        fewest = min(map(self.good_runs, due), default=0)
        chosen = [point for point in due if self.good_runs(point) == fewest]
        return random.sample(chosen, len(chosen))

    def _loose(self) -> list[Point]:
        """Rivals, the series at one place on a study's axis, go on together until all of them are tight."""
        rivals = defaultdict(list)
        for point in self.points:
            if not self.given_up(point) and self.repeats.least <= self.good_runs(point) < self.repeats.most:
                place = point.cells if point.study.kind == "size" else point.workers
                rivals[point.study, point.layout.nodes, place].append(point)
        return [point for group in rivals.values() if not all(map(self._tight, group)) for point in group]

    def _tight(self, point: Point) -> bool:
        return median_estimate(self.times[point.id]).relative_width <= self.repeats.precision
