"""A result folder that takes in a changed sweep file: new points are added, and no run is lost or mixed up."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from heatscale import store
from heatscale.errors import InputError
from heatscale.results import MANIFEST, VARIABLES, Point, Probe, Results, Run, load, read_manifest

OF_STUDY, OF_SERIES = ("deck", "work"), ("binary", "settings")  # the parts of a point's `made_from`
MACHINE = "machine settings"


def claim(folder: Path, planned: Results) -> list[Point]:
    """Make the folder this sweep's, unless it holds anything else. Returns the points as the folder numbers them."""
    ours = (folder / MANIFEST).exists() or (folder / store.WORK / "lock").exists()
    if not ours and folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty and is not a result folder; name a new one")
    with store.lock_folder(folder):
        points = planned.points
        if (folder / MANIFEST).exists():
            planned, points = _grown(folder, planned)
        store.write_manifest(folder, planned)
    return points


def only_adds_to(folder: Path, planned: Results) -> bool:
    """Whether the folder would take this sweep in, and keep all of its own points."""
    try:
        return not any(point.retired for point in _grown(folder, planned)[0].points)
    except InputError:
        return False


def identity(point: Point) -> Hashable:
    """Labels are left out, since a series gets a longer one when others join it."""
    return point.study.name, replace(point.series, label=""), point.layout, point.cells, *point.made_from.values()


def _grown(folder: Path, planned: Results) -> tuple[Results, list[Point]]:
    stored = read_manifest(folder)
    _check_inputs(folder, stored, planned)
    ids = _match(stored.points, planned.points)
    fresh = iter(range(len(stored.points), len(stored.points) + len(planned.points)))
    points = [replace(point, id=ids[point.id] if point.id in ids else next(fresh)) for point in planned.points]

    by_id = {point.id: point for point in points}
    studies = {point.study.name: point.study for point in points}
    labels = {(old.study.name, old.series): by_id[old.id].series for old in stored.points if old.id in by_id}
    for old in stored.points:
        if old.id not in by_id:
            study = replace(old.study, base=studies.get(old.study.name, old.study).base)
            series = labels.get((old.study.name, old.series), old.series)
            by_id[old.id] = replace(old, study=study, series=series, retired=True)
    merged = [by_id[number] for number in sorted(by_id)]
    _check_alike(folder, merged)
    return replace(planned, points=merged, inputs=_merged(stored.inputs, planned.inputs)), points


def _match(stored: list[Point], planned: list[Point]) -> dict[int, int]:
    """The stored id of each planned point that has one. Two splits can meet in a point, so labels decide first."""
    free = defaultdict(list)
    for point in stored:
        free[identity(point)].append(point)
    ids: dict[int, int] = {}
    for by_label in (True, False):
        for point in planned:
            twins = free[identity(point)]
            fits = [twin for twin in twins if twin.series.label == point.series.label or not by_label]
            if fits and point.id not in ids:
                ids[point.id] = fits[0].id
                twins.remove(fits[0])
    return ids


def _check_alike(folder: Path, points: list[Point]) -> None:
    """A study is one problem, and a series one way to run it."""
    seen: dict[Hashable, object] = {}
    for point in points:
        study, series = f"study '{point.study.name}'", f"series '{point.series.label}' of study '{point.study.name}'"
        facts: list[tuple[str, str, object]] = [(study, part, point.made_from.get(part)) for part in OF_STUDY]
        facts += [(series, part, point.made_from.get(part)) for part in OF_SERIES] + [(series, "method", point.series)]
        if point.study.kind == "size":
            facts.append((f"{study} at {point.size}", "work", point.problem))
        for subject, part, value in facts:
            if seen.setdefault((subject, part), value) != value:
                _refuse(folder, f"other {part} for {subject}", "give it a new name, or name a new folder")


def _check_inputs(folder: Path, stored: Results, planned: Results) -> None:
    changed = ["machine names"] * (stored.machine != planned.machine)
    changed += [MACHINE] * (stored.inputs.get(MACHINE) != planned.inputs[MACHINE])
    changed += ["binaries"] * _rebuilt(set(stored.inputs.get("binaries", [])), set(planned.inputs["binaries"]))
    if changed:
        _refuse(folder, f"other {' and '.join(changed)}", "name a new folder, or delete this one")
    before, now = stored.inputs.get(VARIABLES), planned.inputs.get(VARIABLES)
    if before is not None and now is not None and before != now and _has_measured(folder):
        names = [name for name in before | now if before.get(name) != now.get(name)]
        earlier = ", ".join(f"{name}={before[name]}" if name in before else f"no {name}" for name in names)
        _refuse(folder, earlier, "set the variables as they were, or name a new folder")


def _rebuilt(before: set[str], now: set[str]) -> bool:
    """Whether a binary has given way to another of its name. A second build beside the first is welcome."""
    gone, new = ({entry.rpartition(" ")[0] for entry in entries} for entries in (before - now, now - before))
    return bool(gone & new)


def _refuse(folder: Path, what: str, advice: str) -> NoReturn:
    raise InputError(f"the runs in {folder} had {what}, and runs are never mixed; {advice}")


def _has_measured(folder: Path) -> bool:
    """Until then the variables may change, since setting one is often what gets MPI to start at all."""
    stored = load(folder)
    entries: list[Run | Probe] = [*stored.runs, *stored.probes]
    return any(not entry.rejected for entry in entries) or store.is_being_written(folder)


def _merged(before: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    both = before | now
    for part in before.keys() & now.keys() - {VARIABLES}:
        both[part] = sorted({*before[part], *now[part]}) if isinstance(now[part], list) else before[part] | now[part]
    return both
