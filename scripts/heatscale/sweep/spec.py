"""The sweep file: what to run."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, cast

from heatscale.errors import InputError, about
from heatscale.results import Kind, Repeats
from heatscale.sweep import outside
from heatscale.sweep.drivers import described_drivers
from heatscale.sweep.layouts import Extent, read_counts
from heatscale.sweep.machine import Machine
from heatscale.sweep.series import SERIES_KEYS, SeriesSet, read_series_set
from heatscale.sweep.settings import (
    Reader,
    Table,
    build_folder,
    choice,
    count,
    duration,
    find,
    flag,
    folded,
    positive,
    prose,
    read_text,
    several,
    text,
    word,
)
from heatscale.sweep.sizing import cache_multiple

# The options that all series of a study share.
WORK: dict[str, Reader[object]] = {
    "steps": count,
    "iterations": count,
    "max_iters": count,
    "eps": positive,
    "noise": positive,
    "history": word,
    "criterion": choice("relative", "absolute"),
}

STUDY_KEYS = ("name", "kind", "deck", "cells", "workers", "nodes", "base", "series", "least_time", *WORK, *SERIES_KEYS)
SWEEP_KEYS = ("name", "description", "machine", "runs", "defaults", "study", "program")
RUNS_KEYS = ("repeats", "max_repeats", "precision", "budget", "time_limit", "warmup", "probe")


@dataclass(frozen=True)
class StudySpec:
    name: str
    kind: Kind
    deck: Path
    cells: list[str | None]  # meshes or multiples of the cache, several only in a size study; None: the deck's
    work: dict[str, str]  # as a driver's options
    extent: Extent
    series: list[SeriesSet]
    base: str | None
    least_time: float | None = None  # that each point should solve for; more steps see to it


@dataclass(frozen=True)
class Sweep:
    path: Path
    source: str
    name: str
    description: str
    machine: Path | None
    repeats: Repeats
    time_limit: float
    warmup: bool
    probe: bool
    studies: list[StudySpec]
    programs: dict[str, outside.Program]


def load_sweep(path: Path) -> Sweep:
    source = read_text(path)
    values = Table.parse(source, path, None).values
    _refuse_misplaced_keys(Table(values, str(path), map(folded, values)))
    return read_sweep(Table(values, str(path), SWEEP_KEYS), path, source)


def _refuse_misplaced_keys(top: Table) -> None:
    """A right key in the wrong table is told where it goes. The nearest spelling would mislead: 'eps' for 'repeats'."""
    parts = [(top, SWEEP_KEYS), (top.table("runs", None), RUNS_KEYS), (top.table("defaults", None), STUDY_KEYS)]
    for table, known in parts + [(study, STUDY_KEYS) for study in top.tables("study", None)]:
        for key in (key for key in map(folded, table.values) if key not in known):
            variants = {folded(name) for driver in described_drivers(build_folder()) for name in driver.variants}
            homes: dict[str, Container[str]] = {
                "in [runs]": RUNS_KEYS,
                "in a [[study]] or in [defaults]": STUDY_KEYS,
                "at the top of the file": ("description", "machine"),
                f"in a study's variants, as in variants = {{ {key} = [...] }}": variants,
                "in a machine file, which is given with -m": [field.name for field in fields(Machine)],
            }
            if home := next((where for where, keys in homes.items() if key in keys), None):
                raise table.error(f"'{key}' belongs {home}")


def with_programs(sweep: Sweep, paths: dict[str, str]) -> Sweep:
    """An optional program that has no path is left out, and so is a study that loses all of its programs."""
    programs = {name: replace(each, path=paths.get(name, each.path)) for name, each in sweep.programs.items()}
    absent = {name for name, program in programs.items() if program.optional and not program.path}
    studies = []
    for study in sweep.studies:
        named = {each.program for each in study.series if each.program}
        if not named or named - absent:
            studies.append(replace(study, series=[each for each in study.series if each.program not in absent]))
    if not studies:
        raise InputError(f"{sweep.path}: say where one of its programs is, with --program {min(absent)}=PATH")
    return replace(sweep, programs=programs, studies=studies)


def read_sweep(table: Table, path: Path, source: str) -> Sweep:
    defaults, tables = table.table("defaults", STUDY_KEYS), table.tables("study", STUDY_KEYS)
    if not tables:
        raise table.error("there is no [[study]]")
    named = table.table("program", None)
    programs = {name: outside.read_program(named.table(name, outside.KEYS)) for name in named.values}
    studies = [study for own in tables for study in _studies(own.over(defaults), path.parent, programs)]
    if repeated := [name for name, times in Counter(study.name for study in studies).items() if times > 1]:
        raise table.error(f"two studies are called '{repeated[0]}'; give each a name")
    runs = table.table("runs", RUNS_KEYS)
    machine = table.get("machine", text, None)
    return Sweep(
        path=path,
        source=source,
        name=table.get("name", text, path.stem),
        description=" ".join(table.get("description", prose, "").split()),
        machine=find(machine, "machine", ".toml", path.parent) if machine else None,
        repeats=_repeats(runs),
        time_limit=runs.get("time_limit", duration, 1800.0),
        warmup=runs.get("warmup", flag, True),
        probe=runs.get("probe", flag, True),
        studies=studies,
        programs=programs,
    )


def _repeats(table: Table) -> Repeats:
    usual = Repeats()
    least = table.get("repeats", count, usual.least)
    most = table.get("max_repeats", count, max(least, usual.most))
    if most < least:
        raise table.error(f"'max_repeats' is {most}, which is less than the {least} of 'repeats'")
    precision = table.get("precision", positive, usual.precision)
    if precision >= 1:
        raise table.error(f"'precision' is a share, so {precision:g}% is written {precision / 100:g}")
    return Repeats(least, most, precision, table.get("budget", duration, usual.budget))


def _studies(table: Table, folder: Path, programs: dict[str, outside.Program]) -> list[StudySpec]:
    """A study for each deck and, unless sizes are its axis, for each size."""
    kind = cast(Kind, table.need("kind", choice("strong", "weak", "size")))
    deck_names = table.get("deck", several(text), ["problem2"])
    with about(table.where):
        decks = [find(name, "deck", ".in", folder) for name in deck_names]
    sizes: list[str | None] = [*dict.fromkeys(table.get("cells", several(_read_cells), []))] or [None]
    if kind == "size" and sizes == [None]:
        raise table.error("a size study needs 'cells', a list of sizes")
    totals = [math.prod(map(int, size.split("x"))) for size in sizes if size and not cache_multiple(size)]
    if kind == "size" and len(set(totals)) < len(totals):
        raise table.error("two of its sizes have the same number of cells, which is the axis; write a study for each")
    axes = [sizes] if kind == "size" else [[size] for size in sizes]
    work = {key.replace("_", "-"): str(table.need(key, read)) for key, read in WORK.items() if key in table}
    base, least_time = table.get("base", text, None), table.get("least_time", duration, None)
    usual_workers: Any = [] if "nodes" in table else "all" if kind == "size" else "doubling"
    extent = Extent(
        table.get("workers", read_counts, usual_workers),
        table.get("nodes", read_counts, []),
    )
    sets = [own.over(table) for own in table.tables("series", SERIES_KEYS)] or [table]
    series = [read_series_set(each, folder, programs) for each in sets]
    studies = []
    for deck, cells in itertools.product(decks, axes):
        name = [table.get("name", text, str(kind))] + [deck.stem] * (len(decks) > 1) + [str(cells[0])] * (len(axes) > 1)
        studies.append(StudySpec(", ".join(name), kind, deck, cells, work, extent, series, base, least_time))
    return studies


def _read_cells(value: Any) -> str:
    given = re.sub(r"\s*[x×*]\s*", "x", str(value).strip().lower())
    if multiple := cache_multiple(given):
        if not 1e-6 <= multiple <= 1e6:
            raise ValueError(f"must be from a millionth of the cache to a million times it, not {value!r}")
        return given.replace("xcache", "x cache")
    if not re.fullmatch(r"\d+x\d+(x\d+)?", given):
        raise ValueError(f'must be written as in "1000x500", "200x200x100" or "4x cache", not {value!r}')
    return given
