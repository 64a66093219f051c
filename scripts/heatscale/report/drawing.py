"""Draws every figure of a report into figures/."""

import gc
import os
import signal
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import matplotlib.style

from heatscale.report import breakdowns, figures
from heatscale.report.chart import FORMATS, Chart
from heatscale.report.scaling import Scaling
from heatscale.report.styles import PAPER

MOST_PROCESSES = 4  # Reports are made on login nodes, which others share.
FIGURES: dict[str, Callable[[Scaling], Chart | None]] = {
    "scaling": figures.scaling_figure,
    "relative": figures.relative_figure,
    "splits": breakdowns.splits_figure,
    "exchange": figures.exchange_figure,
    "phases": breakdowns.phases_figure,
    "expected": figures.expected_figure,
    "pop": figures.pop_figure,
    "memory": figures.memory_figure,
    "amdahl": figures.amdahl_figure,
    "energy": figures.energy_figure,
    "convergence": figures.convergence_figure,
}

_studies: dict[str, Scaling] = {}  # In a drawing process: inherited, for their records would take long to send.


@dataclass(frozen=True)
class Drawn:
    stem: Path  # of its files
    caption: str


@contextmanager
def paper_style(*more: str) -> Iterator[None]:
    with matplotlib.style.context(["default", PAPER, *more]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def _draw(name: str, kind: str, stem: Path) -> Drawn | None:
    with paper_style():
        if chart := FIGURES[kind](_studies[name]):
            chart.save(stem)
            return Drawn(stem, chart.caption)
    return None


def _stem(folder: Path, name: str, kind: str) -> Path:
    return folder / f"{name}-{kind}"


def _start_drawing(studies: dict[str, Scaling]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends the pool.
    gc.set_threshold(100_000)  # A figure makes many objects that all live until it is saved.
    _studies.update(studies)


def draw_all(studies: dict[str, Scaling], folder: Path) -> dict[str, list[Drawn]]:
    """The figures of each study, by the name that their files start with."""
    folder.mkdir(exist_ok=True)
    jobs = {(name, kind): (name, kind, _stem(folder, name, kind)) for name in studies for kind in FIGURES}
    processes = min(MOST_PROCESSES, os.cpu_count() or 1)
    with get_context("fork").Pool(processes, _start_drawing, [studies]) as pool:
        drawn = dict(zip(jobs, pool.starmap(_draw, jobs.values(), chunksize=1), strict=True))
    return {name: [figure for kind in FIGURES if (figure := drawn[name, kind])] for name in studies}


def remove_stale(names: Iterable[str], drawn: dict[str, list[Drawn]], folder: Path) -> None:
    """What an earlier report drew of these studies and this one did not, since later runs can reject earlier ones."""
    fresh = {figure.stem for figures in drawn.values() for figure in figures}
    for stem in {_stem(folder, name, kind) for name in names for kind in FIGURES} - fresh:
        for suffix in FORMATS:
            stem.with_suffix(f".{suffix}").unlink(missing_ok=True)
