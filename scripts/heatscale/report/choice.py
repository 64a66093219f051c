"""From a contest's leads to a choice: which series to use over which places, and where that changes."""

from dataclasses import dataclass
from itertools import pairwise, takewhile

from heatscale.leads import Contest, Line


@dataclass(frozen=True)
class Stretch:
    """Neighbouring places, and the series that nothing beats at any of them, fastest first."""

    places: list[int]
    best: list[Line]


def _unbeaten(contest: Contest, place: int) -> list[Line]:
    """Leads can in theory form a circle, which beats everyone. The least median then stands."""
    return [line for line, leaders in contest.beaten[place].items() if not leaders] or [contest.fastest(place)]


def _reach(contest: Contest, line: Line, places: list[int]) -> list[int]:
    """The first of these places, as far as the line stays unbeaten."""
    return list(takewhile(lambda place: line in _unbeaten(contest, place), places))


def _stretch(contest: Contest, places: list[int]) -> Stretch:
    best = [line for line in contest.lines if _reach(contest, line, places) == places]
    return Stretch(places, sorted(best, key=lambda line: line.mean_log_time(places)))


def stretches(contest: Contest) -> list[Stretch]:
    """As few as cover the axis. Where two series are level before they change over, their medians set the border."""
    found, left = [], contest.places
    while left:
        found.append(_stretch(contest, max((_reach(contest, line, left) for line in contest.lines), key=len)))
        left = left[len(found[-1].places) :]
    for index in range(1, len(found)):
        before, after = found[index - 1], found[index]
        old, new = before.best[0], after.best[0]
        moved = _reach(contest, new, before.places[:0:-1])
        while moved and new.log_times[moved[-1]] >= old.log_times[moved[-1]]:
            moved.pop()
        if moved:
            found[index - 1] = _stretch(contest, before.places[: -len(moved)])
            found[index] = _stretch(contest, sorted(moved) + after.places)
    return found


@dataclass(frozen=True)
class Crossover:
    """`new` is beaten or absent at `last`, and `old` is beaten at `first`. Neither is in between."""

    old: Line
    new: Line
    last: int
    first: int


def crossovers(contest: Contest, found: list[Stretch]) -> list[Crossover]:
    """A series that merely was not run further has lost no lead."""
    changes = []
    for before, after in pairwise(found):
        old, new = before.best[0], after.best[0]
        behind = [x for x in before.places if contest.beaten[x].get(new)]
        overtaken = [x for x in after.places if contest.beaten[x].get(old)]
        if overtaken:
            changes.append(Crossover(old, new, max(behind, default=before.places[-1]), min(overtaken)))
    return changes
