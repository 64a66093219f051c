"""Making series that are compared run the same algorithm.

A driver left to itself picks cg's form by its cache, and the halo depth and inner steps by its kernels. The plan pins
what it can foresee. For the rest, the first series at each place of a study picks, and its rivals are told to follow.
"""

from collections.abc import Hashable, Iterable, Sequence

from heatscale.axis import place_on, study_axis
from heatscale.grouping import grouped
from heatscale.results import Point, Record, Run

FORM, DEPTH = "cg-form", "halo-depth"
CHOICES = (FORM, DEPTH, "inner-steps")
KEEP, RECOMPUTE = "keep", "recompute"  # Every back end has the second form.
OWN = "auto"  # as the value of such a variant: each series picks for itself


def rivalry(point: Point) -> Hashable:
    """What the series have in common that must choose alike. None for one that is free."""
    series = point.series
    given = tuple(sorted(option for option in series.options if option[0] in (*CHOICES, "preconditioner")))
    if series.outside or any(value == OWN for _, value in given):
        return None
    return point.study.name, series.solver, given


def rivals(points: Iterable[Point]) -> list[list[Point]]:
    """The groups of points that must choose alike, in the order of the plan."""
    groups: list[list[Point]] = []
    for study in grouped(points, lambda point: point.study.name).values():
        axis, bound = study_axis(study), [point for point in study if rivalry(point)]
        groups += grouped(bound, lambda point: (rivalry(point), place_on(axis, point))).values()  # noqa: B023
    return groups


def made_in(record: Record) -> dict[str, str]:
    """Of a run or a plan."""
    return {name: str(value) for name in CHOICES if (value := record["method"][name.replace("-", "_")])}


class Choices:
    """Those that have been made, by the id of the point that leads its rivals."""

    def __init__(self, points: Sequence[Point], earlier: Iterable[Run]) -> None:
        self.leaders = {point.id: group[0].id for group in rivals(points) for point in group}
        self.made: dict[int | None, dict[str, str]] = {}
        for run in earlier:
            if run.record and not run.rejected:
                self.fault(run.point, run.record)

    def must_wait(self, point: Point) -> bool:
        """Whether the series that picks for this point is another, and has yet to run."""
        leader = self.leaders.get(point.id, point.id)
        return leader != point.id and leader not in self.made

    def options(self, point: Point, has: Iterable[str]) -> list[str]:
        """The words that pin a run, of the options that its solver has."""
        made = self.made.get(self.leaders.get(point.id), {})
        return [word for name in has if name in made for word in (f"--{name}", made[name])]

    def fault(self, point: Point, record: Record) -> str | None:
        """Call it for good runs only: the first among rivals sets their choices."""
        if point.id not in self.leaders:
            return None
        found = made_in(record)
        for name, value in self.made.setdefault(self.leaders[point.id], found).items():
            if found.get(name) != value:
                return f"its {name} was {found.get(name)}, where its rivals had {value}"
        return None
