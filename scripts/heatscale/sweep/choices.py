"""Making series that are compared run the same algorithm.

A driver left to itself picks cg's form by its cache, and the halo depth and inner steps by its kernels. So the first
series at each place of a study picks, and its rivals are told to follow.
"""

from collections.abc import Hashable, Iterable, Sequence

from heatscale.results import Point, Record, Run

FORM = "cg-form"
CHOICES = (FORM, "halo-depth", "inner-steps")
OWN = "auto"  # as the value of such a variant: each series picks for itself


def rivalry(point: Point) -> Hashable:
    """What the points have in common that must choose alike. None for a point that is free."""
    series = point.series
    given = tuple(sorted(option for option in series.options if option[0] in (*CHOICES, "preconditioner")))
    if series.outside or any(value == OWN for _, value in given):
        return None
    return point.study.name, series.solver, given


def _place(point: Point) -> Hashable:
    where = point.cells if point.study.kind == "size" else point.workers
    return (rivals := rivalry(point)) and (rivals, point.layout.nodes, where)


def _made_in(record: Record) -> dict[str, str]:
    return {name: str(value) for name in CHOICES if (value := record["method"].get(name.replace("-", "_")))}


class Choices:
    def __init__(self, points: Sequence[Point], earlier: Iterable[Run]) -> None:
        self.leaders = {_place(point): point.id for point in reversed(points)}
        self.made: dict[Hashable, dict[str, str]] = {}
        for run in earlier:
            if run.record and not run.rejected:
                self.fault(run.point, run.record)

    def must_wait(self, point: Point) -> bool:
        """Whether the series that picks for this point is another, and has yet to run."""
        place = _place(point)
        return bool(place) and place not in self.made and self.leaders[place] != point.id

    def options(self, point: Point, has: Iterable[str]) -> list[str]:
        """The words that pin a run, of the options that its solver has."""
        made = self.made.get(_place(point), {})
        return [word for name in has if name in made for word in (f"--{name}", made[name])]

    def fault(self, point: Point, record: Record) -> str | None:
        """Call it for good runs only: the first at a place sets the choices there."""
        if not (place := _place(point)):
            return None
        found = _made_in(record)
        for name, value in self.made.setdefault(place, found).items():
            if found.get(name) != value:
                return f"its {name} was {found.get(name)}, where its rivals had {value}"
        return None
