"""How a series is drawn: its colour tells the driver, its marker and dashes tell the rest."""

from collections.abc import Iterable
from dataclasses import dataclass

from heatscale.report.measures import grouped
from heatscale.results import Series

# Okabe and Ito's palette, whose colours differ for readers with any colour deficiency.
DRIVER_COLOURS = {"mpi": "#0072b2", "omp": "#d55e00", "hybrid": "#009e73", "cuda": "#cc79a7"}
OUTSIDE_COLOUR = "#444444"
# From Paul Tol's muted palette, so that no phase has the colour of a driver.
PHASE_COLOURS = {
    "compute": "#c8c8c8",
    "pack": "#999933",
    "halo_wait": "#88ccee",
    "reduction": "#332288",
    "thread_sync": "#ddcc77",
    "exchange": "#882255",
}
MARKERS = "os^DvP<X>p*"
DASHES: tuple[tuple[float, ...], ...] = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (2.2, 1.2), (7, 1.5))


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str
    dashes: tuple[float, ...]


def colour(series: Series) -> str:
    return OUTSIDE_COLOUR if series.outside else DRIVER_COLOURS[series.driver]


def _shade(base: str, lightness: float) -> str:
    """Mixed with black below 0 and with white above."""
    target = 255 if lightness > 0 else 0
    return "#" + bytes(round(c + abs(lightness) * (target - c)) for c in bytes.fromhex(base[1:])).hex()


def assign_looks(series: Iterable[Series]) -> dict[Series, Look]:
    """One look for each series throughout a report. Where all share a driver, they take shades of its colour."""
    distinct = list(dict.fromkeys(series))
    by_colour = grouped(distinct, colour)
    result = {}
    for index, one in enumerate(distinct):
        kin = by_colour[colour(one)]
        rank = kin.index(one)
        lightness = 1.15 * rank / (len(kin) - 1) - 0.65 if len(by_colour) == 1 and len(kin) > 1 else 0
        result[one] = Look(_shade(colour(one), lightness), MARKERS[index % len(MARKERS)], DASHES[rank % len(DASHES)])
    return result
