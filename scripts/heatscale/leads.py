"""Which series leads which, over which places. The report says it, and a sweep spends repeats where it is not known.

Each pair of series is tested over every range of neighbouring places, in both directions, and these tests share one
error rate. The least of their p-values, so weighted, is the pair's. Hochberg's rule over all pairs of a report then
says which differ. Only those get leads.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import combinations
from math import log, sqrt
from statistics import fmean, geometric_mean, median

from heatscale.axis import Axis, Method, method_of, place_on, study_axis
from heatscale.evidence import PairedTimes, p_value
from heatscale.grouping import grouped
from heatscale.results import Point, Repeats, Run, Series, Study
from heatscale.statistics import ALPHA, Estimate, family_threshold, paired_ratio


@dataclass(eq=False)
class Line:
    """A series of one study, with its good runs at each place, in the axis' order."""

    series: Series
    runs: dict[int, list[Run]]

    def point(self, place: int) -> Point:
        return self.runs[place][0].point

    @cached_property
    def log_times(self) -> dict[int, float]:
        return {place: log(median(run.time for run in runs if run.time)) for place, runs in self.runs.items()}

    def mean_log_time(self, places: Iterable[int]) -> float:
        return fmean(self.log_times[place] for place in places)


@dataclass(frozen=True, eq=False)
class Gap:
    """The time of `slow` over that of `fast`, at some places."""

    fast: Line
    slow: Line
    times: dict[int, PairedTimes]

    def within(self, places: Iterable[int]) -> "Gap":
        return Gap(self.fast, self.slow, {place: self.times[place] for place in places if place in self.times})

    @cached_property
    def ratio(self) -> Estimate:
        """Pooled over the places."""
        if len(self.times) == 1:
            return next(iter(self.times.values())).ratio
        if all(times.exact for times in self.times.values()):
            return Estimate.exactly(geometric_mean(times.ratio.value for times in self.times.values()))
        return paired_ratio([each for times in self.times.values() for each in times.log_ratios])

    @property
    def widest(self) -> int:
        """The place of the greatest ratio."""
        return max(self.times, key=lambda place: self.times[place].ratio.value)

    @property
    def interleaved(self) -> bool:
        return all(times.interleaved for times in self.times.values())


@cache
def _ranges(count: int) -> list[tuple[int, int, float]]:
    """(start, stop, weight). The whole has half of the weight. Long ranges start and stop on a coarser grid."""
    parts = [
        (start, stop)
        for start, stop in combinations(range(count + 1), 2)
        if (step := max(1, 2 ** (stop - start).bit_length() // 8))
        and start % step == 0
        and (stop % step == 0 or stop == count)
        and stop - start < count
    ]
    return [(0, count, 0.5 if parts else 1.0), *((start, stop, 0.5 / len(parts)) for start, stop in parts)]


def _holds_throughout(places: Sequence[PairedTimes]) -> bool:
    """A pooled test shows a lead somewhere in its range, which must not run on to where there is none. So a place
    that shows no lead by itself must allow the usual one if it is an end, and half of that if it lies between."""
    ratios = [place.ratio for place in places]
    usual = geometric_mean(ratio.value for ratio in ratios)

    def allows(ratio: Estimate, lead: float) -> bool:
        return ratio.interval is None or ratio.above(1) or ratio.interval[1] >= max(1, lead)

    return allows(ratios[0], usual) and allows(ratios[-1], usual) and all(allows(r, sqrt(usual)) for r in ratios)


def _tested_ranges(gap: Gap) -> Iterator[tuple[float, Gap]]:
    """Those that would be leads if this pair were the report's only one, with their weighted p-values."""
    places, times = list(gap.times), list(gap.times.values())
    ahead = [each.ratio.value > 1 for each in times]
    for start, stop, weight in _ranges(len(places)) if places else []:
        if ahead[start] and ahead[stop - 1] and (p := 2 * p_value(times[start:stop]) / weight) <= ALPHA:
            yield p, gap.within(places[start:stop])


def _longest(tested: list[tuple[float, Gap]]) -> list[Gap]:
    """Leads that do not overlap, the longest first. None reaches over a lead in the other direction."""
    leads: list[Gap] = []
    for _, gap in sorted(tested, key=lambda each: (-len(each[1].times), each[0])):
        places = gap.times.keys()
        if (
            all(places.isdisjoint(lead.times) for lead in leads)
            and not any(other.fast is gap.slow and other.times.keys() <= places for _, other in tested)
            and _holds_throughout(list(gap.times.values()))
        ):
            leads.append(gap)
    return leads


@dataclass(eq=False)
class Contest:
    """The series of one method; or, with no method, the best series of each method."""

    study: Study
    axis: Axis
    method: Method | None
    lines: list[Line]
    planned: int  # rounds
    picked_from: dict[Line, int] = field(default_factory=dict)  # how many series each line is the best of
    leads: list[Gap] = field(default_factory=list)

    @property
    def places(self) -> list[int]:
        return sorted({place for line in self.lines for place in line.runs})

    @cached_property
    def gaps(self) -> dict[tuple[Line, Line], Gap]:
        """By (fast, slow), at all places that the two share, whichever is in truth the faster."""
        found = {}
        for a, b in combinations(self.lines, 2):
            times = {x: PairedTimes.of_runs(b.runs[x], a.runs[x], self.planned) for x in a.runs if x in b.runs}
            found[a, b] = Gap(a, b, times)
            found[b, a] = Gap(b, a, {x: each.swapped() for x, each in times.items()})
        return found

    @cached_property
    def beaten(self) -> dict[int, dict[Line, set[Line]]]:
        """At each place, the lines that ran there, each with those that lead it."""
        found = {x: {line: set[Line]() for line in self.lines if x in line.runs} for x in self.places}
        for lead in self.leads:
            for place in lead.times:
                found[place][lead.slow].add(lead.fast)
        return found

    def fastest(self, place: int) -> Line:
        return min(self.beaten[place], key=lambda line: line.log_times[place])


def _best(lines: list[Line]) -> Line:
    """Of those with the most places, the one that falls least behind the fastest at each."""
    least = {x: min(line.log_times[x] for line in lines if x in line.runs) for line in lines for x in line.runs}
    return min(lines, key=lambda line: (-len(line.runs), fmean(line.log_times[x] - least[x] for x in line.runs)))


def contests(points: Iterable[Point], runs: Iterable[Run], planned: int) -> list[Contest]:
    """Those of one folder, as yet without leads."""
    good = grouped((run for run in runs if run.counts and run.time), lambda run: run.point.id)
    found = []
    for study, members in grouped(points, lambda point: point.study).items():
        by_series, axis = grouped(members, lambda point: point.series), study_axis(members)
        lines = [
            Line(series, dict(sorted(placed.items())))
            for series, line in by_series.items()
            if (placed := {place_on(axis, point): good[point.id] for point in line if point.id in good})
        ]
        by_method = grouped(lines, lambda line: method_of(line.series))
        found += [Contest(study, axis, method, group, planned) for method, group in by_method.items() if group[1:]]
        if len(by_method) > 1:
            best = {_best(group): len(group) for group in by_method.values()}
            found.append(Contest(study, axis, None, list(best), planned, best))
    return found


def find_leads(family: list[Contest], share: float = 1) -> list[Contest]:
    """Fill in the leads of all contests of a report, or of a part that has this share of its error rate."""
    pairs = []
    for contest in family:
        for a, b in combinations(contest.lines, 2):
            if contest.gaps[a, b].times:
                tested = [*_tested_ranges(contest.gaps[a, b]), *_tested_ranges(contest.gaps[b, a])]
                # The best of each method is picked after the times are seen, so every pick counts as tried.
                picks = contest.picked_from.get(a, 1) * contest.picked_from.get(b, 1)
                pairs.append((picks * min((p for p, _ in tested), default=1.0) / share, contest, tested))
    threshold = family_threshold([p for p, _, _ in pairs])
    for p, contest, tested in pairs:
        if p <= threshold:
            contest.leads += _longest(tested)
    return family


def _open_in(contest: Contest, precision: float) -> Iterator[Point]:
    for place, beaten in contest.beaten.items():
        unbeaten = sorted((line for line in beaten if not beaten[line]), key=lambda line: line.log_times[place])
        for rival in unbeaten[1:]:
            interval = contest.gaps[unbeaten[0], rival].times[place].ratio.interval
            if not interval or max(interval[1], 1 / interval[0]) > 1 + precision:
                yield from (unbeaten[0].point(place), rival.point(place))


def open_points(planned: Sequence[Point], runs: Sequence[Run], repeats: Repeats) -> set[int]:
    """The ids of the points that more repeats could tell apart: the fastest at a place, and each rival that has not
    been beaten there and may yet be more than `repeats.precision` behind or ahead.

    Each node count can be a job of its own, which must know when it is done. So it is judged by its own runs alone,
    as strictly as the report will judge a single place.
    """
    share = _ranges(len({point.layout.nodes for point in planned}))[-1][2]
    return {
        point.id
        for own in grouped(runs, lambda run: run.point.layout.nodes).values()
        for contest in find_leads(contests(planned, own, repeats.least), share)
        for point in _open_in(contest, repeats.precision)
    }
