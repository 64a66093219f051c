"""The recommendation: what a study's contests come to, in sentences and as data."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from heatscale.grouping import grouped
from heatscale.leads import Contest, Gap, Line, contests, find_leads
from heatscale.report import words
from heatscale.report.causes import cause, unlike
from heatscale.report.choice import Crossover, Stretch, crossovers, stretches
from heatscale.report.measures import Folder, Measure
from heatscale.report.scaling import Scaling, scalings
from heatscale.statistics import MIN_REPEATS, Estimate

WIDE = 1.1  # A gap beyond this is worth avoiding, and is not called a tie even if it can be chance.
EFFICIENCIES = (0.7, 0.5)
MOST_RIVALS = 3  # in one recommendation


@dataclass(frozen=True)
class Finding:
    kind: str
    claim: str
    evidence: str  # goes on from the claim
    data: dict[str, Any]

    def __str__(self) -> str:
        return self.claim + self.evidence


@dataclass(frozen=True)
class Topic:
    heading: str
    method: str | None  # whose series it compares
    findings: list[Finding]


@dataclass(frozen=True)
class Advice:
    """On one study of one folder."""

    scaling: Scaling
    contests: list[Contest]
    topics: list[Topic]


def _numbers(estimate: Estimate, name: str) -> dict[str, float | None]:
    low, high = estimate.interval or (None, None)
    return {name: estimate.value, "low": low, "high": high}


def _gap_data(gap: Gap) -> dict[str, Any]:
    return {
        "faster": gap.fast.series.label,
        "slower": gap.slow.series.label,
        **_numbers(gap.ratio, "ratio"),
        "interleaved": gap.interleaved,
        "places": [{"at": place} | _numbers(times.ratio, "ratio") for place, times in gap.times.items()],
    }


def _interval(ratio: Estimate) -> str:
    return f" (95% interval {words.interval(ratio)})" if ratio.interval else ""


class _Writer:
    """The findings of one contest."""

    def __init__(self, scaling: Scaling, contest: Contest) -> None:
        self.scaling, self.contest = scaling, contest
        self.measures = {measure.point.id: measure for measure in scaling.measures}

    def measure(self, line: Line, place: int) -> Measure:
        return self.measures[line.point(place).id]

    def at(self, places: Iterable[int]) -> str:
        return words.at(self.scaling, places)

    def name(self, line: Line) -> str:
        """Without what the heading says; or where it stands for a method of several series, the method."""
        measures = [self.measure(line, place) for place in line.runs]
        if self.contest.picked_from.get(line, 1) > 1:
            name = words.method(measures[0].method, self.scaling)
        else:
            name = words.quoted(words.variant(measures[0]) if self.contest.method else line.series.label)
        return name + " (unchecked)" * any(measure.unchecked for measure in measures)

    def names(self, lines: Sequence[Line], last: str = "and") -> str:
        return words.listed([self.name(line) for line in lines], last)

    def findings(self) -> Iterator[Finding]:
        found = stretches(self.contest)
        for stretch in found:
            yield from self.recommend(stretch)
        yield from map(self.crossover, crossovers(self.contest, found))
        if self.contest.method:
            yield from self.avoid(found)
        elif picked := [line.series.label for line, count in self.contest.picked_from.items() if count > 1]:
            evidence = (
                f"Each method is at its best over the whole axis: {words.listed(list(map(words.quoted, picked)))}."
            )
            yield Finding("picked", "", evidence, {"series": picked})

    def recommend(self, stretch: Stretch) -> Iterator[Finding]:
        first, at = stretch.best[0], self.at(stretch.places)
        gaps = [self.contest.gaps[first, line].within(stretch.places) for line in self.contest.lines if line != first]
        gaps = [gap for gap in gaps if gap.times]
        leads = [lead.within(stretch.places) for lead in self.contest.leads if lead.fast in stretch.best]
        leads = [lead for lead in leads if lead.times]
        doubts = self.doubts(gaps)
        level = [gap for gap in gaps if gap.slow in stretch.best and all(d.slow is not gap.slow for d in doubts)]
        best = [first, *(line for line in stretch.best if any(gap.slow is line for gap in level))]
        data = {"series": [line.series.label for line in best], "from": stretch.places[0], "to": stretch.places[-1]}
        if leads:
            claim = f"{at.capitalize()}, use {self.names(best, 'or')}."
            evidence = f" They are tied: {self.bound(level)}." if level else ""
            evidence += "".join(self.lead(lead, stretch, n == 0) for n, lead in enumerate(self.notable(leads, first)))
            yield Finding("use", claim, evidence, data | {"leads": list(map(_gap_data, leads))})
        elif not gaps:
            yield Finding("alone", "", f"{at.capitalize()}, only {self.name(first)} has a time.", data)
        elif not any(gap.ratio.interval for gap in gaps):
            evidence = f" {at}: {MIN_REPEATS} of each are enough. The least median is that of {self.name(first)}."
            yield Finding("too_few", "Too few repeats for a verdict", evidence, data)
            return
        elif level or not doubts:
            level = level or gaps
            names = self.names([first, *(gap.slow for gap in level)])
            yield Finding("tie", "No measurable difference", f" between {names} {at}: {self.bound(level)}.", data)
        if doubts:
            yield self.undecided(doubts)

    def bound(self, gaps: list[Gap]) -> str:
        """What a tie can hide."""
        ends = [end for gap in gaps for end in gap.ratio.interval or (float("inf"),)]
        worst = max(max(ends), 1 / min(ends)) - 1
        if worst > 0.5:
            return "the runs are so few or vary so much that a large gap could hide"
        mean = "mean " * any(len(gap.times) > 1 for gap in gaps)
        return f"any {mean}gap is under {words.percent(max(worst, 0.001))}"

    def doubts(self, gaps: list[Gap]) -> list[Gap]:
        """For each rival, the widest gap in either direction that is no lead and yet too wide to pass over."""
        found = []
        for gap in gaps:
            wide = [
                each.within([place])
                for each in (gap, self.contest.gaps[gap.slow, gap.fast])
                for place in gap.times
                if not self.contest.beaten[place][gap.slow] and _is_wide(each.times[place].ratio)
            ]
            found += [max(wide, key=lambda each: each.ratio.value)] if wide else []
        return sorted(found, key=lambda each: -each.ratio.value)

    def undecided(self, doubts: list[Gap]) -> Finding:
        gap, more = doubts[0], len(doubts) - 1
        evidence = (
            f": {self.at(gap.times)}, {self.name(gap.fast)} looks {words.factor(gap.ratio.value)} as"
            f" fast as {self.name(gap.slow)}{_interval(gap.ratio)}, but among so many comparisons the runs are too few"
            f" to rule out chance.{f' The same holds for {more} more.' if more else ''} More repeats would tell."
        )
        return Finding("undecided", "Undecided", evidence, {"gaps": list(map(_gap_data, doubts))})

    def notable(self, leads: list[Gap], first: Line) -> list[Gap]:
        """Over the best series of each other driver, or of each method; failing that, over the nearest series."""
        by_loser = grouped(leads, lambda lead: lead.slow).values()
        each = [max(group, key=lambda lead: (len(lead.times), lead.fast is first)) for group in by_loser]
        nearest = sorted(each, key=lambda lead: (lead.ratio.value, -len(lead.times)))
        if not self.contest.method:
            return nearest if len(nearest) <= MOST_RIVALS else [*nearest[: MOST_RIVALS - 1], nearest[-1]]
        by_driver = grouped(nearest, lambda lead: lead.slow.series.driver)
        others = [group[0] for driver, group in by_driver.items() if driver != first.series.driver]
        return others[:MOST_RIVALS] or nearest[:1]

    def size(self, lead: Gap, stretch: Stretch) -> str:
        """One ratio if it is much the same at all places, else those of the least and the greatest gap."""
        rival = f"as fast as {self.name(lead.slow)}"
        if extremes := _extremes(lead):
            first, last = (lead.within([place]) for place in sorted(extremes))
            return (
                f"{words.factor(first.ratio.value)} {rival} {self.at(first.times)}{_interval(first.ratio)},"
                f" and {words.ratio(last.ratio)} {self.at(last.times)}"
            )
        where = "" if list(lead.times) == stretch.places else f" {self.at(lead.times)}"
        return f"{words.factor(lead.ratio.value)} {rival}{where}{_interval(lead.ratio)}"

    def lead(self, lead: Gap, stretch: Stretch, with_cause: bool) -> str:
        text = f" {'It' if len(stretch.best) == 1 else self.name(lead.fast)} is {self.size(lead, stretch)}."
        pairs = {place: (self.measure(lead.fast, place), self.measure(lead.slow, place)) for place in lead.times}
        telling = lead.widest if _extremes(lead) else max(lead.times)
        if with_cause and (why := cause(*pairs[telling])):
            why = f"{self.at([telling])}, {why}" if len(pairs) > 1 else why
            text += f" {why[0].upper()}{why[1:]}."
        if differing := {place: choices for place, pair in pairs.items() if (choices := unlike(*pair))}:
            text += f" They did not run the same algorithm {self.at(differing)} ({next(iter(differing.values()))})."
        if not lead.interleaved:
            text += " The two did not take turns, so a drift of the machine would look the same."
        return text

    def crossover(self, change: Crossover) -> Finding:
        between = words.span(self.scaling, [change.last, change.first], "and")
        data = {"old": change.old.series.label, "new": change.new.series.label, "between": [change.last, change.first]}
        evidence = f", from {self.name(change.old)} to {self.name(change.new)}."
        return Finding("crossover", f"The lead changes hands between {between}", evidence, data)

    def avoid(self, found: list[Stretch]) -> Iterator[Finding]:
        """The series that are far behind a recommended one, worst first."""
        losses = [
            lead.within(stretch.places)
            for stretch in found
            for lead in self.contest.leads
            if lead.fast in stretch.best and not lead.times.keys().isdisjoint(stretch.places)
        ]
        worst: dict[Line, Gap] = {}
        places: dict[Line, set[int]] = {}
        for loss in sorted(losses, key=lambda loss: -_at_worst(loss).ratio.value):
            if _at_worst(loss).ratio.value > WIDE:
                far = {place for place, times in loss.times.items() if times.ratio.value > WIDE}
                worst.setdefault(loss.slow, _at_worst(loss))
                places.setdefault(loss.slow, set()).update(far if _extremes(loss) else loss.times)
        if not worst:
            return
        line, gap = next(iter(worst.items()))
        where = "" if places[line] == gap.times.keys() else f" {self.at(gap.times)}"
        evidence = f":{where} it takes {words.ratio(gap.ratio)} the time of {self.name(gap.fast)}."
        if others := list(worst)[1:]:
            evidence += f" Also over {words.percent(WIDE - 1)} behind in places: {self.names(others)}."
        data = [
            {"series": one.series.label, "at": sorted(places[one]), "worst": _gap_data(worst[one])} for one in worst
        ]
        loser = self.name(line) + f" {self.at(places[line])}" * self.is_one_span(places[line])
        yield Finding("avoid", f"Avoid {loser}", evidence, {"losers": data})

    def is_one_span(self, places: set[int]) -> bool:
        return all(place in places for place in self.contest.places if min(places) <= place <= max(places))


def _extremes(gap: Gap) -> tuple[int, int] | None:
    """The places of the least and the greatest ratio, if noise does not explain how they differ."""
    least, most = min(gap.times, key=lambda place: gap.times[place].ratio.value), gap.widest
    interval = gap.times[least].ratio.interval
    return (least, most) if interval and gap.times[most].ratio.above(1.03 * interval[1]) else None


def _at_worst(gap: Gap) -> Gap:
    return gap.within([gap.widest]) if _extremes(gap) else gap


def _is_wide(ratio: Estimate) -> bool:
    return ratio.above(WIDE) if ratio.interval else ratio.value > WIDE


def _efficiency(scaling: Scaling, measures: list[Measure]) -> Finding | None:
    """Of a method's fastest series at each place."""
    fastest = {x: min(column, key=lambda m: m.time.value) for x, column in grouped(measures, lambda m: m.x).items()}
    best = {x: estimate for x in sorted(fastest) if (estimate := scaling.efficiency(fastest[x]))}
    if len(best) < 2:
        return None
    name, last = words.method(measures[0].method, scaling), max(best)
    below = {limit: next((x for x in best if best[x].value < limit), None) for limit in EFFICIENCIES}
    falls = [f"below {words.percent(limit)} {words.at(scaling, [x])}" for limit, x in below.items() if x]
    if len(falls) > 1 and len(set(below.values())) == 1:
        falls = falls[-1:]
    course = f"falls {' and '.join(falls)}" if falls else f"stays above {words.percent(EFFICIENCIES[0])}"
    interval = f" ({' to '.join(map(words.percent, ends))})" if (ends := best[last].interval) else ""
    evidence = f" {course}. It is {words.percent(best[last].value)}{interval} {words.at(scaling, [last])}."
    data = {"of": name, "base": scaling.method_base(measures[0]).x, "at": last} | _numbers(best[last], "efficiency")
    return Finding("efficiency", name, evidence, data | {f"below_{100 * limit:.0f}": x for limit, x in below.items()})


def _topics(scaling: Scaling, held: list[Contest]) -> Iterator[Topic]:
    for contest in held:
        findings = list(_Writer(scaling, contest).findings())
        if contest.method:
            name = words.method(contest.method, scaling)
            yield Topic(f"With {name}", name, findings)
        else:
            yield Topic("Between methods", None, findings)
    if falls := [finding for group in scaling.methods.values() if (finding := _efficiency(scaling, group))]:
        yield Topic("Efficiency", None, falls)


def advise(folders: Sequence[Folder], studies: list[Scaling]) -> list[Advice]:
    """Folders were not run in turns, so each is judged by itself. All share one error rate."""
    held = {f: contests(f.results.points, f.results.runs, f.results.repeats.least) for f in folders}
    find_leads([contest for each in held.values() for contest in each])
    found = []
    for folder in folders:
        for scaling in studies if len(folders) == 1 else scalings([folder]):
            own = [contest for contest in held[folder] if contest.study == scaling.study]
            found.append(Advice(scaling, own, list(_topics(scaling, own))))
    return found
