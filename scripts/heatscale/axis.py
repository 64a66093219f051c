"""Which points of a study are compared: those at one place on its axis, and within one method."""

from collections.abc import Iterable, Sequence
from math import prod
from typing import Literal, NamedTuple

from heatscale.grouping import grouped
from heatscale.results import Point, Series

Axis = Literal["cells", "nodes", "cores", "workers"]


def choose_axis(lines: Iterable[Sequence[Point]]) -> Axis:
    """From each series' points. Nodes serve where there are several, and no series grows within a node."""
    lines = list(lines)
    if lines[0][0].study.kind == "size":
        return "cells"
    # With SMT, series on the same cores are rivals, whatever their workers.
    smt = any(point.layout.smt > 1 for line in lines for point in line)
    distinct = all(len({point.layout.cores for point in line}) == len(line) for line in lines)
    within_nodes: Axis = "cores" if smt and distinct else "workers"
    fillings = [{point.layout.cores / point.layout.nodes for point in line} for line in lines]
    growing = [filling for filling, line in zip(fillings, lines, strict=True) if len(line) > 1]
    if not growing or any(len(filling) > 1 for filling in growing):
        return within_nodes
    least = min(map(min, growing))  # A lone point on fewer workers, such as a serial run, does not stand for a node.
    return "nodes" if all(min(filling) >= least for filling in fillings) else within_nodes


def study_axis(points: Iterable[Point]) -> Axis:
    return choose_axis(grouped(points, lambda point: point.series).values())


def place_on(axis: Axis, point: Point) -> int:
    return prod(point.cells) if axis == "cells" else int(getattr(point.layout, axis))


class Method(NamedTuple):
    """Series with the same method do the same arithmetic on the same kind of processor."""

    solver: str | None
    preconditioner: str | None = None
    on_gpu: bool = False
    program: str | None = None  # An outside program's arithmetic is not known, so each is a method of its own.


def method_of(series: Series) -> Method:
    program = series.label if series.outside else None
    return Method(series.solver, dict(series.options).get("preconditioner"), series.on_gpu, program)
