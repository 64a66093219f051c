"""Holding the runs of a folder to each other's answers.

Each driver's run says that the exact U and checksum lie within its bounds, and runs of one method under fixed work
must also agree up to rounding. Runs whose claims contradict each other are all rejected, however many side with each.
An outside program states no bound, so it is held to the drivers' runs.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from statistics import median
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from heatscale.results import Point, Run

# All of these are shares of the value, except DRIFT.
ROUNDING = 1e-12  # of the sums themselves
SAME_ITERATES = 1e-9  # two runs of one method may always differ by this,
DRIFT = 0.05  # and up to their points' tolerance by this share of their bounds; healthy ones have reached 0.0013
PRINTED = 1e-5  # TeaLeaf's own tolerance, which an outside program always gets
WIDEST = 1e-2  # no bound wider than this vouches for an answer


@dataclass(frozen=True)
class _Claim:
    """That some true value, for one copy of the deck, is within `radius` of `value`."""

    index: int
    run: Run
    value: float
    radius: float


Radius = Callable[[float, float, float], float]  # from a value's size, its bound and its point's tolerance


def cross_check(runs: list[Run]) -> list[Run]:
    """The runs, with `rejected` or `unchecked` set where their answers call for it."""
    if not any(run.point.goal for run in runs):
        return _by_vote(runs)
    good = {index: run for index, run in enumerate(runs) if not run.rejected}
    ours = {index: run for index, run in good.items() if not run.point.series.outside}
    faults = _contradictions(ours, _same_method, _drift) | _contradictions(ours, _same_problem, _exact)

    witnesses: dict[Hashable, dict[tuple[int, float | None], Run]] = defaultdict(dict)
    for index, run in ours.items():
        if index not in faults:
            witnesses[_same_goal(run)][run.point.id, run.answer] = run
    others = {index: run for index, run in good.items() if index not in ours and run.answer is not None}
    alone = {index: run for index, run in others.items() if _same_goal(run) not in witnesses}
    faults |= _contradictions(alone, _same_goal, lambda size, *_: WIDEST * size / 2)

    checked = list(runs)
    for index, run in good.items():
        beside = witnesses.get(_same_goal(run), {}).values()
        if fault := faults.get(index) or (index in others and _strays(run, beside)):
            checked[index] = replace(run, rejected=fault)
        elif doubt := _doubt(run, beside):
            checked[index] = replace(run, unchecked=doubt)
    return checked


def _same_problem(run: Run) -> Hashable:
    return run.point.problem


def _same_goal(run: Run) -> Hashable:
    return run.point.problem, run.point.goal


def _same_method(run: Run) -> Hashable:
    return run.iterates and (run.point.problem, run.point.goal, run.iterates)


def _exact(size: float, bound: float, _: float) -> float:
    return bound + ROUNDING * size


def _drift(size: float, bound: float, tolerance: float) -> float:
    return max(SAME_ITERATES * size, min(DRIFT * bound, tolerance * size)) / 2


def _per_copy(run: Run, name: str = "U") -> tuple[float, float]:
    """A value and its bound. Mirrored copies of a deck have the same share each."""
    value, bound = (run.answer, run.bound) if name == "U" else (run.checksum, run.checksum_bound)
    copies = run.point.copies
    return (math.nan if value is None else value / copies), (math.inf if bound is None else bound / copies)


def _contradictions(runs: dict[int, Run], key: Callable[[Run], Hashable], radius: Radius) -> dict[int, str]:
    faults: dict[int, str] = {}
    for name in ("the checksum", "U"):
        groups = defaultdict(list)
        for index, run in runs.items():
            value, bound = _per_copy(run, name)
            if (group := key(run)) and not math.isnan(value):
                groups[group].append(_Claim(index, run, value, radius(abs(value), bound, run.point.tolerance)))
        for claims in groups.values():
            for claim, other in _apart(claims):
                faults[claim.index] = _disagreement(name, claim.value, other.value, other.run.point)
    return faults


def _apart(claims: list[_Claim]) -> Iterator[tuple[_Claim, _Claim]]:
    """Each claim that cannot hold together with another. A point that the sweep file has dropped accuses no one."""
    accusers = [claim for claim in claims if not claim.run.point.retired] or claims
    lowest = min(accusers, key=lambda claim: claim.value + claim.radius)
    highest = max(accusers, key=lambda claim: claim.value - claim.radius)
    for claim in claims:
        for other in (lowest, highest):
            if abs(claim.value - other.value) > claim.radius + other.radius:
                yield claim, other


def _disagreement(name: str, found: float, against: float, point: Point) -> str:
    where = f"{point.series.label} as {point.layout} in '{point.study.name}'"
    return f"it disagrees with {where}: {name} is {found:.12g}, against {against:.12g}"


def _strays(run: Run, witnesses: Iterable[Run]) -> str | None:
    """An outside program may be as far from the exact U as a driver with the same goal may be."""
    found, fault = _per_copy(run)[0], None
    for witness in witnesses:
        value, bound = _per_copy(witness)
        if abs(found - value) <= max(PRINTED * abs(value), min(2 * bound, WIDEST * abs(value))):
            return None
        fault = fault or _disagreement("U", found, value, witness.point)
    return fault


def _doubt(run: Run, witnesses: Iterable[Run]) -> str | None:
    """Why nothing vouches for a run that nothing contradicts."""
    if run.answer is None:
        return None if run.exact else "the program's answer is not read"
    value, bound = _per_copy(run)
    if bound <= WIDEST * abs(value):
        return None
    others = [witness for witness in witnesses if witness.point.id != run.point.id]
    if run.point.series.outside:
        return None if others else "no driver did the same work"
    if any(abs(_per_copy(other)[0] - value) <= WIDEST * abs(value) for other in others):
        return None
    return "its bound on U is wide, and no other point with the same work came to the same U"


def _by_vote(runs: list[Run]) -> list[Run]:
    """Folders of 0.2.0 and before have no bounds, and are judged as they were: by the median over their points."""
    answers: dict[str, dict[Point, list[float]]] = {}
    for run in runs:
        if run.point.problem and run.answer is not None and not run.rejected:
            answers.setdefault(run.point.problem, {}).setdefault(run.point, []).append(_per_copy(run)[0])
    agreed = {}
    for problem, by_point in answers.items():
        voters = [point for point in by_point if not point.series.outside] or list(by_point)
        tightest = min(point.tolerance for point in voters)
        agreed[problem] = median(median(by_point[point]) for point in voters if point.tolerance == tightest)
    return [_held_to(run, agreed.get(run.point.problem)) for run in runs]


def _held_to(run: Run, agreed: float | None) -> Run:
    if agreed is None or run.answer is None or run.rejected:
        return run
    found = _per_copy(run)[0]
    if abs(found - agreed) <= run.point.tolerance * abs(agreed):
        return run
    return replace(run, rejected=f"it disagrees with the other runs: U is {found:.10g}, against {agreed:.10g}")
