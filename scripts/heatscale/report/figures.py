"""Draws every figure of a report into figures/."""

import gc
import os
import signal
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from multiprocessing import Pool
from pathlib import Path

import matplotlib.style

from heatscale.report import breakdowns, curves
from heatscale.report.chart import FORMATS, Chart, Subject

MOST_PROCESSES = 4  # Reports are made on login nodes, which others share.
FIGURES: dict[str, Callable[[Subject], Chart | None]] = {
    "scaling": curves.scaling_figure,
    "exchange": curves.exchange_figure,
    "phases": breakdowns.phases_figure,
    "splits": breakdowns.splits_figure,
    "pop": curves.pop_figure,
    "memory": curves.memory_figure,
    "amdahl": curves.amdahl_figure,
}


@dataclass(frozen=True)
class Drawn:
    stem: Path  # of its files
    caption: str


def _draw(subject: Subject, kind: str, stem: Path) -> Drawn | None:
    with matplotlib.style.context(["default", Path(__file__).with_name("paper.mplstyle")]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        if chart := FIGURES[kind](subject):
            chart.save(stem)
            return Drawn(stem, chart.caption)
    return None


def _stem(folder: Path, name: str, kind: str) -> Path:
    return folder / f"{name}-{kind}"


def _start_drawing() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends the pool.
    gc.freeze()  # Otherwise the collector keeps walking through the parent's thousands of records.


def draw_all(subjects: dict[str, Subject], folder: Path) -> dict[str, list[Drawn]]:
    """The figures of each study, by the name that their files start with."""
    folder.mkdir(exist_ok=True)
    jobs = {(name, kind): (subjects[name], kind, _stem(folder, name, kind)) for name in subjects for kind in FIGURES}
    processes = min(MOST_PROCESSES, os.cpu_count() or 1)
    with Pool(processes, _start_drawing) as pool:
        drawn = dict(zip(jobs, pool.starmap(_draw, jobs.values(), chunksize=1), strict=True))
    return {name: [figure for kind in FIGURES if (figure := drawn[name, kind])] for name in subjects}


def remove_stale(names: Iterable[str], drawn: dict[str, list[Drawn]], folder: Path) -> None:
    """What an earlier report drew of these studies and this one did not, since later runs can outvote earlier ones."""
    fresh = {figure.stem for figures in drawn.values() for figure in figures}
    for stem in {_stem(folder, name, kind) for name in names for kind in FIGURES} - fresh:
        for suffix in FORMATS:
            stem.with_suffix(f".{suffix}").unlink(missing_ok=True)
