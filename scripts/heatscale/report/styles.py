"""How a series is drawn. Its marker tells it apart in grey; its colour tells the model where there are few series."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from heatscale.grouping import grouped
from heatscale.report.measures import Measure, lookup

PAPER = Path(__file__).with_name("paper.mplstyle")

# Okabe and Ito's colours, which differ for readers with any colour deficiency.
RANKS, THREADS, RANKS_AND_THREADS, GPU, OUTSIDE = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#444444"
SHADES = (0, -0.5, 0.42)  # for up to three series of one model
# For more. Dark and light alternate, so that neighbours differ in grey too.
PALETTE = (
    *("#117733", "#e69f00", "#332288", "#56b4e9", "#882255", "#7cc242", "#000000", "#ff8c94"),
    *("#7f4f24", "#2cc4b0", "#cc3311", "#a99bf5", "#004d5a", "#c9b400", "#aa33bb", "#999999"),
)
# From Paul Tol's muted palette.
PHASE_COLOURS = {
    "compute": "#c8c8c8",
    "pack": "#999933",
    "halo_wait": "#88ccee",
    "reduction": "#332288",
    "thread_sync": "#ddcc77",
    "exchange": "#882255",
}

Marker = str | tuple[int, int, int] | tuple[tuple[float, float], ...]
HOURGLASS = ((-1, -1), (1, -1), (-1, 1), (1, 1), (-1, -1))
BOW_TIE = ((-1, -1), (-1, 1), (1, -1), (1, 1), (-1, -1))
BAR = ((-1, -0.4), (1, -0.4), (1, 0.4), (-1, 0.4), (-1, -0.4))
POST = tuple((y, x) for x, y in BAR)
FOUR_POINTS = (4, 1, 0)  # a star
MARKERS: tuple[Marker, ...] = (*"os^DvP<X>*", HOURGLASS, "d", BOW_TIE, BAR, FOUR_POINTS, POST)
DASHES: tuple[tuple[float, ...], ...] = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (2.2, 1.2))


@dataclass(frozen=True)
class Style:
    colour: str
    marker: Marker
    dashes: tuple[float, ...]

    @property
    def size(self) -> float:
        """Of its marker, against the usual: stars have little ink."""
        return 1.35 if self.marker in ("*", FOUR_POINTS) else 1


def _model_colour(measures: Sequence[Measure]) -> str:
    """Of all that one driver ran."""
    first = measures[0]
    if first.point.series.outside or first.on_gpu:
        return OUTSIDE if first.point.series.outside else GPU
    ranks = any(m.point.layout.ranks > 1 or lookup(m.record, "build.mpi") for m in measures)
    threads = any(m.point.layout.threads > 1 or lookup(m.record, "model.threading") for m in measures)
    return RANKS if not threads else RANKS_AND_THREADS if ranks else THREADS


def _shade(base: str, lightness: float) -> str:
    """Mixed with black below 0 and with white above."""
    target = 255 if lightness > 0 else 0
    return "#" + bytes(round(c + abs(lightness) * (target - c)) for c in bytes.fromhex(base[1:])).hex()


def assign_styles(series: Mapping[str, Sequence[Measure]]) -> dict[str, Style]:
    """A style for each name in a legend."""

    def driver(measure: Measure) -> tuple[str, bool]:
        return measure.point.series.driver, measure.point.series.outside

    by_driver = grouped((measure for line in series.values() for measure in line), driver)
    colours = {key: _model_colour(measures) for key, measures in by_driver.items()}
    spare, names, styles = cycle(PALETTE), list(series), {}
    for colour, kin in grouped(names, lambda name: colours[driver(series[name][0])]).items():
        for rank, name in enumerate(kin):
            own = _shade(colour, SHADES[rank]) if len(kin) <= len(SHADES) else next(spare)
            styles[name] = Style(own, MARKERS[names.index(name) % len(MARKERS)], DASHES[rank % len(DASHES)])
    return styles
