"""Which points to run next. All follows from the runs on disk, which is why a sweep can resume anywhere."""

import random
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from heatscale.axis import place_on, study_axis
from heatscale.grouping import grouped
from heatscale.leads import open_points
from heatscale.results import Point, Repeats, Run
from heatscale.statistics import median_estimate

TRIES = 2  # A point is given up after so many rejected runs in a row.


class Schedule:
    def __init__(
        self,
        points: Sequence[Point],
        repeats: Repeats,
        runs: Sequence[Run],
        forgiven: int = 0,
        planned: Sequence[Point] = (),
    ) -> None:
        """The rejections among the first `forgiven` runs do not count against their points. `planned` is the whole
        sweep, where `points` are one job's part of it."""
        self.planned, self.runs = planned or points, runs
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
        """The points short of their repeats, and while the budget lasts those with wide intervals or open verdicts."""
        owed = [point for point in self.points if self.runs_owed(point)]
        return owed + (self._loose() if self.spent < self.repeats.budget else [])

    def next_round(self) -> list[Point]:
        """The points furthest behind, shuffled, so that a drift in the machine's speed touches all alike."""
        due = self.due()
        fewest = min(map(self.good_runs, due), default=0)
        chosen = [point for point in due if self.good_runs(point) == fewest]
        return random.sample(chosen, len(chosen))

    def _loose(self) -> list[Point]:
        """Rivals, the series at one place on a study's axis, go on together until all of them are tight and the
        verdict between them is no longer open."""
        able = [
            point
            for point in self.points
            if not self.given_up(point) and self.repeats.least <= self.good_runs(point) < self.repeats.most
        ]
        if not able:
            return []
        axes = {study: study_axis(points) for study, points in grouped(self.planned, lambda p: p.study).items()}
        rivals = grouped(able, lambda point: (point.study, point.layout.nodes, place_on(axes[point.study], point)))
        undecided = open_points(self.planned, self.runs, self.repeats)
        return [
            point
            for group in rivals.values()
            if any(point.id in undecided or not self._tight(point) for point in group)
            for point in group
        ]

    def _tight(self, point: Point) -> bool:
        return median_estimate(self.times[point.id]).relative_width <= self.repeats.precision
