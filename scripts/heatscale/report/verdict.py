"""What one contest comes to: which series to use where, by how much and why, and what to avoid."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from heatscale.grouping import grouped
from heatscale.leads import Contest, Gap, Line
from heatscale.report import words
from heatscale.report.causes import cause, unlike
from heatscale.report.choice import Crossover, Stretch, crossovers, stretches
from heatscale.report.finding import Finding, numbers
from heatscale.report.measures import Measure
from heatscale.report.scaling import Scaling
from heatscale.statistics import MIN_REPEATS, Estimate

WIDE = 1.1  # A gap beyond this is worth avoiding, and is not called a tie even if it can be chance.
VAGUE = 1.5  # A tie that could hide this ratio says little.
MOST_RIVALS = 3  # in one recommendation


def _gap_data(gap: Gap) -> dict[str, Any]:
    return {
        "faster": gap.fast.series.label,
        "slower": gap.slow.series.label,
        **numbers(gap.ratio, "ratio"),
        "interleaved": gap.interleaved,
        "places": [{"at": place} | numbers(times.ratio, "ratio") for place, times in gap.times.items()],
    }


def _interval(ratio: Estimate) -> str:
    return f" (95% interval {words.interval(ratio)})" if ratio.interval and not ratio.exact else ""


def _extremes(gap: Gap) -> list[int]:
    """The places of the least and the greatest clear lead, unless noise could explain how they differ."""
    ratios = {place: times.ratio for place, times in gap.times.items() if times.ratio.above(1)}
    ordered = sorted(ratios, key=lambda place: ratios[place].value)
    if ordered and (least := ratios[ordered[0]].interval) and ratios[ordered[-1]].above(1.03 * least[1]):
        return [ordered[0], ordered[-1]]
    return []


def _at_worst(gap: Gap) -> Gap:
    return gap.within(_extremes(gap)[1:] or gap.times)


def _is_wide(ratio: Estimate) -> bool:
    return ratio.above(WIDE) if ratio.interval else ratio.value > WIDE


def _hidden(level: list[Gap]) -> str:
    """What a tie can hide."""
    if all(gap.ratio.exact for gap in level):
        apart = [max(at.ratio.value, 1 / at.ratio.value) for gap in level for at in gap.times.values()]
        return f"any gap is under {words.percent(max(*apart, 1.001) - 1)}"
    ends = [end for gap in level for end in gap.ratio.interval or (VAGUE,)]
    worst = max(max(ends), 1 / min(ends), 1.001)
    if worst >= VAGUE:
        return "the runs are so few or vary so much that a large gap could hide"
    return f"any {'mean ' * any(len(gap.times) > 1 for gap in level)}gap is under {words.percent(worst - 1)}"


class Verdict:
    def __init__(self, scaling: Scaling, contest: Contest) -> None:
        self.scaling, self.contest = scaling, contest
        self.measures = {measure.point.id: measure for measure in scaling.measures}
        self.stretches = stretches(contest)
        leads = (lead for stretch in self.stretches for lead in self._leads_within(stretch))
        wide = [lead for lead in leads if contest.method and _at_worst(lead).ratio.value > WIDE]
        # The series that fall far behind a recommended one, with their losses, the worst first.
        self.losers = grouped(sorted(wide, key=lambda lead: -_at_worst(lead).ratio.value), lambda lead: lead.slow)

    def findings(self) -> Iterator[Finding]:
        for stretch in self.stretches:
            yield from self._on_stretch(stretch)
        yield from map(self._crossover, crossovers(self.contest, self.stretches))
        if self.losers:
            yield self._avoid()
        if picked := [line.series.label for line, count in self.contest.picked_from.items() if count > 1]:
            names = words.listed(list(map(words.quoted, picked)))
            yield Finding("picked", "", f"A method's best series stands for it: {names}.", {"series": picked})

    def _measure(self, line: Line, place: int) -> Measure:
        return self.measures[line.point(place).id]

    def _at(self, places: Iterable[int]) -> str:
        return words.at(self.scaling, places)

    def _name(self, line: Line) -> str:
        """Without what the heading says; or where it stands for a method of several series, the method."""
        measures = [self._measure(line, place) for place in line.runs]
        if self.contest.picked_from.get(line, 1) > 1:
            name = words.method(measures[0].method, self.scaling)
        else:
            name = words.quoted(words.variant(measures[0]) if self.contest.method else line.series.label)
        return name + " (unchecked)" * any(measure.unchecked for measure in measures)

    def _names(self, lines: Sequence[Line], last: str = "and") -> str:
        return words.listed(list(map(self._name, lines)), last)

    def _leads_within(self, stretch: Stretch) -> list[Gap]:
        """Over each loser, those of the first recommended series that has any."""
        leads = [lead for line in stretch.best for lead in self.contest.leads if lead.fast is line]
        by_loser = grouped(
            (part for lead in leads if (part := lead.within(stretch.places)).times), lambda gap: gap.slow
        )
        return [lead for own in by_loser.values() for lead in own if lead.fast is own[0].fast]

    def _on_stretch(self, stretch: Stretch) -> Iterator[Finding]:
        first, at = stretch.best[0], self._at(stretch.places)
        every = {line: self.contest.gaps[first, line] for line in self.contest.lines if line is not first}
        gaps = {line: part for line, gap in every.items() if (part := gap.within(stretch.places)).times}
        doubts = self._doubts(gaps.values())
        level = [gaps[line] for line in stretch.best[1:] if all(doubt.slow is not line for doubt in doubts)]
        best = [first, *(gap.slow for gap in level)]
        data = {"series": [line.series.label for line in best], "from": stretch.places[0], "to": stretch.places[-1]}
        if leads := self._leads_within(stretch):
            evidence = f" They are tied: {_hidden(level)}." if level else ""
            evidence += self._evidence(stretch, leads, None if level else first)
            claim = f"{at.capitalize()}, use {self._names(best, 'or')}."
            yield Finding("use", claim, evidence, data | {"leads": list(map(_gap_data, leads))})
        elif not gaps:
            yield Finding("alone", "", f"{at.capitalize()}, only {self._name(first)} has a time.", data)
        elif not any(gap.ratio.interval for gap in gaps.values()):
            evidence = f" {at}: {MIN_REPEATS} of each are enough. The least median is that of {self._name(first)}."
            yield Finding("too_few", "Too few repeats for a verdict", evidence, data)
            return
        elif level or not doubts:
            level = level or list(gaps.values())
            names = self._names([first, *(gap.slow for gap in level)])
            yield Finding("tie", "No measurable difference", f" between {names} {at}: {_hidden(level)}.", data)
        if doubts:
            yield self._undecided(doubts)

    def _doubts(self, gaps: Iterable[Gap]) -> list[Gap]:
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

    def _undecided(self, doubts: list[Gap]) -> Finding:
        gap, more = doubts[0], len(doubts) - 1
        evidence = (
            f": {self._at(gap.times)}, {self._name(gap.fast)} looks {words.factor(gap.ratio.value)} as fast as"
            f" {self._name(gap.slow)}{_interval(gap.ratio)}, but among so many comparisons the runs are too few to"
            f" rule out chance.{f' The same holds for {more} more.' if more else ''} More repeats would tell."
        )
        return Finding("undecided", "Undecided", evidence, {"gaps": list(map(_gap_data, doubts))})

    def _notable(self, leads: list[Gap], first: Line) -> list[Gap]:
        """Over the best series of each other driver, or else the nearest; between methods, the nearest and the last."""
        longest = (max(own, key=lambda lead: len(lead.times)) for own in grouped(leads, lambda gap: gap.slow).values())
        nearest = sorted(longest, key=lambda lead: lead.ratio.value)
        if not self.contest.method:
            return nearest if len(nearest) <= MOST_RIVALS else [*nearest[: MOST_RIVALS - 1], nearest[-1]]
        by_driver = grouped(nearest, lambda lead: lead.slow.series.driver)
        others = [own[0] for driver, own in by_driver.items() if driver != first.series.driver]
        return others[:MOST_RIVALS] or nearest[:1]

    def _evidence(self, stretch: Stretch, leads: list[Gap], subject: Line | None) -> str:
        """The notable leads, the cause of the first, and the losers that nothing else names."""
        text, notable = "", self._notable(leads, stretch.best[0])
        for lead in notable:
            text += f" {'It' if lead.fast is subject else self._name(lead.fast)} is {self._size(lead, stretch)}."
            text += self._cause(lead) * (lead is notable[0]) + self._reservations(lead)
        named = {*self.losers, *(lead.slow for lead in notable)}
        beaten = dict.fromkeys(line for x in stretch.places for line, by in self.contest.beaten[x].items() if by)
        if others := [line for line in beaten if line not in named]:
            text += f" Also beaten: {self._names(others)}."
        return text

    def _size(self, lead: Gap, stretch: Stretch) -> str:
        """One ratio if it is much the same at all places, else the least and the greatest."""
        first, *last = [lead.within([place]) for place in sorted(_extremes(lead))] or [lead]
        where = "" if list(first.times) == stretch.places else f" {self._at(first.times)}"
        text = f"{words.factor(first.ratio.value)} as fast as {self._name(lead.slow)}{where}{_interval(first.ratio)}"
        return text + "".join(f", and {words.ratio(each.ratio)} {self._at(each.times)}" for each in last)

    def _cause(self, lead: Gap) -> str:
        """Where the gap is widest, or if it is even, at the last place that shows it."""
        clear = [place for place, times in lead.times.items() if times.ratio.above(1)]
        place = (_extremes(lead) or clear or list(lead.times))[-1]
        why = cause(self._measure(lead.fast, place), self._measure(lead.slow, place))
        clause = f"{self._at([place])}, {why}" if len(lead.times) > 1 else why
        return f" {clause[0].upper()}{clause[1:]}." if why else ""

    def _reservations(self, lead: Gap) -> str:
        text, choices = "", {x: unlike(self._measure(lead.fast, x), self._measure(lead.slow, x)) for x in lead.times}
        if places := [place for place in choices if choices[place]]:
            text += f" They did not run the same algorithm {self._at(places)} ({choices[places[0]]})."
        if not lead.interleaved:
            text += " The two did not take turns, so a drift of the machine would look the same."
        return text

    def _crossover(self, change: Crossover) -> Finding:
        between = words.span(self.scaling, [change.last, change.first], "and")
        data = {"old": change.old.series.label, "new": change.new.series.label, "between": [change.last, change.first]}
        evidence = f", from {self._name(change.old)} to {self._name(change.new)}."
        return Finding("crossover", f"The lead changes hands between {between}", evidence, data)

    def _avoid(self) -> Finding:
        (loser, losses), others = next(iter(self.losers.items())), list(self.losers)[1:]
        far = {x for loss in losses for x, at in loss.times.items() if at.ratio.value > WIDE or not _extremes(loss)}
        unbroken = all(place in far for place in self.contest.places if min(far) <= place <= max(far))
        worst = _at_worst(losses[0])
        where = "" if unbroken and far == worst.times.keys() else f" {self._at(worst.times)}"
        evidence = f":{where} it takes {words.ratio(worst.ratio)} the time of {self._name(worst.fast)}."
        if others:
            evidence += f" Also over {words.percent(WIDE - 1)} behind in places: {self._names(others)}."
        data = {
            "series": [line.series.label for line in self.losers],
            "gaps": [_gap_data(_at_worst(own[0])) for own in self.losers.values()],
        }
        return Finding("avoid", f"Avoid {self._name(loser)}" + f" {self._at(far)}" * unbroken, evidence, data)
