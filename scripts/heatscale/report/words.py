"""Numbers and names as the report spells them."""

import re
from collections.abc import Callable, Iterable, Sequence
from math import floor, log10
from pathlib import PurePath

from heatscale.axis import Method
from heatscale.plural import counted
from heatscale.report.measures import Measure
from heatscale.report.scaling import Scaling
from heatscale.results import Point
from heatscale.statistics import Estimate

NONE = "–"
TIME_UNITS = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
BYTE_UNITS = {"TB": 1e12, "GB": 1e9, "MB": 1e6, "kB": 1e3, "B": 1}
COUNT_UNITS = {"T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3, "": 1}
ENERGY_UNITS = {"MJ": 1e6, "kJ": 1e3, "J": 1, "mJ": 1e-3}
MOST_NAMES = 4  # in one list
KINDS = {"strong": "strong scaling", "weak": "weak scaling", "size": "size sweep"}


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    magnitude = floor(log10(abs(float(f"{value:.2e}")))) if value else 2
    return f"{value:,.{max(0, 2 - magnitude)}f}"


def _unit(value: float, units: dict[str, float]) -> str:
    """The first of the falling units that leaves at least 1."""
    return next((unit for unit, size in units.items() if value >= 0.9995 * size), list(units)[-1])


def _in_units(value: float, units: dict[str, float]) -> str:
    unit = _unit(value, units)
    return f"{number(value / units[unit])} {unit}" if value else "0"


def seconds(value: float) -> str:
    return _in_units(value, TIME_UNITS)


def size(value: float) -> str:
    return _in_units(value, BYTE_UNITS)


def rate(value: float) -> str:
    return f"{size(value)}/s"


def large(value: float) -> str:
    return _in_units(value, COUNT_UNITS).rstrip()


def joules(value: float) -> str:
    return _in_units(value, ENERGY_UNITS)


def factor(value: float) -> str:
    return f"{number(value)}×"


def percent(value: float) -> str:
    return f"{value:.0%}" if abs(value) >= 0.0995 else f"{100 * value:.2g}%"


def optional(value: float | None, spell: Callable[[float], str]) -> str:
    return NONE if value is None else spell(value)


def interval(estimate: Estimate) -> str:
    return " to ".join(map(number, estimate.interval)) if estimate.interval and not estimate.exact else NONE


def time_interval(estimate: Estimate) -> str:
    """In the unit that `seconds` gives the value."""
    unit = _unit(estimate.value, TIME_UNITS)
    return f"{interval(estimate.scaled(1 / TIME_UNITS[unit]))} {unit}" if estimate.interval else NONE


def ratio(estimate: Estimate) -> str:
    return factor(estimate.value) + (f" ({interval(estimate)})" if estimate.interval and not estimate.exact else "")


def quoted(label: str) -> str:
    """A label in a sentence, where one of several words needs quotation marks."""
    return f"“{label}”" if " " in label else label


def name(measure: Measure) -> str:
    return quoted(measure.label)


def variant(measure: Measure) -> str:
    """A series' label without its method, for where that is already said."""
    series = measure.point.series
    said = (series.solver, f"preconditioner={measure.method.preconditioner}")
    return ", ".join(part for part in series.label.split(", ") if part not in said) or series.driver


def method(one: Method, scaling: Scaling) -> str:
    if one.program:
        return one.program
    preconditioner = f" + {one.preconditioner}" if one.preconditioner else ""
    hardware = (" on GPUs" if one.on_gpu else " on CPUs") if scaling.mixes_cores_and_gpus else ""
    return f"{one.solver or 'the solver'}{preconditioner}{hardware}"


def listed(names: Sequence[str], last: str = "and") -> str:
    if len(names) > MOST_NAMES:
        names = [*names[: MOST_NAMES - 1], f"{len(names) - MOST_NAMES + 1} others"]
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else names[0]


def mesh(point: Point) -> str:
    return "×".join(map(str, point.cells if point.cells[2] > 1 else point.cells[:2]))


def workers(point: Point) -> str:
    return counted(point.workers, "worker")


def planned_place(point: Point) -> str:
    """Where a point lies in its study, whatever the axis."""
    nodes = f" on {point.layout.nodes} nodes" * (point.layout.nodes > 1)
    return f"{mesh(point)} cells" if point.study.kind == "size" else workers(point) + nodes


def tick(measure: Measure) -> str:
    """Its place, without the unit."""
    return mesh(measure.point) if measure.axis == "cells" else f"{measure.x:,}"


def place(measure: Measure) -> str:
    return f"{tick(measure)} cells" if measure.axis == "cells" else counted(measure.x, measure.axis[:-1])


def span(scaling: Scaling, places: Iterable[int], link: str = "to") -> str:
    """From the least of these places to the greatest."""
    first, *others = (scaling.columns[x][0] for x in sorted(set(places)))
    return f"{tick(first)} {link} {place(others[-1])}" if others else place(first)


def at(scaling: Scaling, places: Iterable[int]) -> str:
    return f"{'at' if scaling.axis == 'cells' else 'on'} {span(scaling, places)}"


def _hardware(scaling: Scaling) -> str:
    """The workers of a size study, where a node's cores can stand against its GPUs."""
    kinds = sorted({(measure.on_gpu, measure.point.workers) for measure in scaling.measures})
    return " or ".join(counted(count, "GPU worker" if on_gpu else "worker") for on_gpu, count in kinds)


def problem(scaling: Scaling) -> str:
    """What a study holds fixed."""
    study, first = scaling.study, scaling.measures[0].point
    if not scaling.one_problem:
        return f"{KINDS[study.kind]} of {PurePath(study.deck).name}, with other meshes or settings in each folder"
    fixed = {
        "strong": f"{mesh(first)} cells",
        "weak": f"{mesh(first)} cells on {place(scaling.measures[0])}",
        "size": f"on {_hardware(scaling)}",
    }
    work = f", fixed at {counted(scaling.fixed_iterations, 'iteration')} a step" if scaling.fixed_iterations else ""
    solver = f" with {scaling.solver}" if scaling.solver else ""
    return f"{KINDS[study.kind]} of {PurePath(study.deck).name}{solver}, {fixed[study.kind]}{work}"


def title(scaling: Scaling) -> str:
    """A study that is named after its kind does not say so twice."""
    study, text = scaling.study, problem(scaling)
    return text[0].upper() + text[1:] if study.name == study.kind else f"{study.name}: {text}"


def stated(base: Measure) -> str:
    """A base with its absolute time."""
    return f"{name(base)} on {place(base)} ({seconds(base.time.value)})"


def base(scaling: Scaling) -> str:
    if scaling.study.kind == "size":
        return f"{name(scaling.base)} at each size ({seconds(scaling.base.time.value)} at {place(scaling.base)})"
    return stated(scaling.base)


def printable(text: str) -> str:
    """Without the control characters that would steer a terminal or break an SVG file."""
    return "".join(character if character.isprintable() else " " for character in text)


def file_names(names: Iterable[str]) -> list[str]:
    """A plain and distinct file name for each name."""
    taken: list[str] = []
    for text in names:
        stem = candidate = re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-") or "unnamed"
        copy = 1
        while candidate in taken:
            copy += 1
            candidate = f"{stem}-{copy}"
        taken.append(candidate)
    return taken
