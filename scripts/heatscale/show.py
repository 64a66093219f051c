"""Draws a field from an HDF5 file: one step, or all of them as an animation; a 3D mesh as slices."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from heatscale.errors import InputError

Array = NDArray[np.float64]

FORMAT_VERSION = 1
LABELS = {"u": "temperature u", "density": "density", "energy": "specific energy"}
PICTURES = (".png", ".pdf", ".svg")
ANIMATION = ".gif"
AXES = "xyz"

MOST_PIXELS = 1000  # along an axis; a finer mesh is averaged down to this
MOST_FRAMES = 200
BAND_CELLS = 1 << 22  # read at a time
MOST_DECADES = 6
FRAME_MILLISECONDS, LAST_FRAME_MILLISECONDS = 150, 1000


@dataclass(frozen=True)
class Panel:
    """A plane of cells: the axes that run across and up the picture and, in 3D, where it cuts the third."""

    across: int
    up: int
    cut: int | None = None

    @property
    def normal(self) -> int:
        return 3 - self.across - self.up


@dataclass(frozen=True)
class Scene:
    """What every frame has in common."""

    field: str
    edges: list[Array]
    panels: list[Panel]

    def planes(self, step: h5py.Group) -> list[Array]:
        return [self._read(step[self.field], panel) for panel in self.panels]

    def _read(self, field: h5py.Dataset, panel: Panel) -> Array:
        """Averages blocks of cells, a band of rows at a time, so that any mesh fits in memory."""
        columns, rows = (len(self.edges[axis]) - 1 for axis in (panel.across, panel.up))
        width, height = (math.ceil(cells / MOST_PIXELS) for cells in (columns, rows))
        band = height * max(1, BAND_CELLS // (columns * height))
        bands = []
        for first in range(0, rows, band):
            index = {panel.across: slice(None), panel.up: slice(first, first + band), panel.normal: panel.cut}
            cells = field[tuple(index[axis] for axis in reversed(range(len(self.edges))))]
            bands.append(_average(_average(cells, height, axis=0), width, axis=1))
        return np.concatenate(bands)


def _average(values: Array, block: int, axis: int) -> Array:
    starts = np.arange(0, values.shape[axis], block)
    counts = np.diff(starts, append=values.shape[axis])
    means: Array = np.add.reduceat(values, starts, axis=axis) / np.expand_dims(counts, 1 - axis)
    return means


def _open(path: Path) -> h5py.File:
    if not path.is_file():
        raise InputError(f"cannot read {path}: no such file")
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is not an HDF5 file")
    file = h5py.File(path, "r", locking=False)
    version = file.attrs.get("heatscale_format")
    if version is None:
        raise InputError(f"{path} is HDF5, but heatscale did not write it")
    if version != FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, and this heatscale reads version {FORMAT_VERSION}")
    return file


def _parse_slice(text: str, edges: list[Array]) -> Panel:
    name, equals, number = (part.strip() for part in text.lower().partition("="))
    if name not in tuple(AXES):
        raise InputError(f"--slice takes x, y or z, or a plane such as z=2.5, not '{text}'")
    normal = AXES.index(name)
    lo, hi = edges[normal][[0, -1]]
    try:
        position = float(number) if equals else (lo + hi) / 2
    except ValueError:
        raise InputError(f"--slice {text}: '{number}' is not a number such as 2.5") from None
    if not (lo <= position <= hi or math.isclose(position, hi)):
        raise InputError(f"--slice {text} is outside the mesh, where {name} runs from {lo:g} to {hi:g}")
    across, up = (axis for axis in range(3) if axis != normal)
    return Panel(across, up, int(np.searchsorted(edges[normal][1:-1], position, side="right")))


def make_scene(file: h5py.File, field: str, slices: list[str] | None) -> Scene:
    edges = [file["mesh"][axis][...] for axis in AXES if axis in file["mesh"]]
    if len(edges) == 3:
        return Scene(field, edges, [_parse_slice(text, edges) for text in slices or "zyx"])
    if slices:
        raise InputError(f"--slice is for a 3D mesh, and {file.filename} holds a 2D one")
    return Scene(field, edges, [Panel(0, 1)])


def choose_steps(file: h5py.File, step: int | None, animate: bool) -> list[h5py.Group]:
    names = {int(name): name for name in file["steps"]}
    numbers = sorted(names)
    held = ", ".join(map(str, numbers if len(numbers) <= 8 else [*numbers[:3], "...", numbers[-1]]))
    if animate and len(numbers) == 1:
        raise InputError(f"{file.filename} holds step {held} alone; set visit_frequency in the deck for a series")
    if animate:
        picks = np.linspace(0, len(numbers) - 1, min(len(numbers), MOST_FRAMES)).round().astype(int)
        return [file["steps"][names[numbers[pick]]] for pick in picks]
    if step is not None and step not in names:
        raise InputError(f"{file.filename} has no step {step}; it holds {held}")
    return [file if step is None else file["steps"][names[step]]]


def colour_scale(scene: Scene, steps: list[h5py.Group], scale: str | None) -> Normalize:
    """One scale for all frames; by default logarithmic if positive values span over two decades."""
    lo, hi = math.inf, -math.inf
    for plane in (plane for step in steps for plane in scene.planes(step)):
        finite = plane[np.isfinite(plane)]
        lo, hi = finite.min(initial=lo), finite.max(initial=hi)
    if lo > hi:
        raise InputError(f"{scene.field} has no finite value to draw")
    if scale == "log" and hi <= 0:
        raise InputError(f"{scene.field} has no positive value for a logarithmic scale")
    if scale == "log" or (scale is None and 0 < 100 * lo < hi):
        return LogNorm(max(lo, hi / 10**MOST_DECADES), hi, clip=True)
    return Normalize(lo, hi)


def draw(scene: Scene, steps: list[h5py.Group], scale: Normalize) -> Iterator[Figure]:
    """Yields the same figure once for each step."""
    figure = Figure(figsize=(1.6 + 4.6 * len(scene.panels), 5.2), layout="compressed")
    images = []
    for number, panel in enumerate(scene.panels, 1):
        (left, right), (bottom, top) = (scene.edges[axis][[0, -1]] for axis in (panel.across, panel.up))
        axes = figure.add_subplot(1, len(scene.panels), number, xlabel=AXES[panel.across], ylabel=AXES[panel.up])
        if panel.cut is not None:
            axes.set_title(f"{AXES[panel.normal]} = {scene.edges[panel.normal][panel.cut : panel.cut + 2].mean():g}")
        image = axes.imshow([[np.nan]], cmap="inferno", norm=scale, origin="lower", extent=(left, right, bottom, top))
        axes.set_aspect("equal" if 1 / 8 < (right - left) / (top - bottom) < 8 else "auto")
        images.append(image)
    figure.colorbar(images[0], ax=figure.axes, label=LABELS[scene.field])
    cells = " × ".join(str(len(edges) - 1) for edges in scene.edges)
    for step in steps:
        for image, plane in zip(images, scene.planes(step), strict=True):
            image.set_data(plane)
        figure.suptitle(f"Step {step.attrs['step']}, time {step.attrs['time']:g}, {cells} cells")
        yield figure


def _encode_animation(figures: Iterator[Figure], out: io.BytesIO) -> None:
    frames = []
    for figure in figures:
        pixels, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
        frames.append(Image.frombytes("RGBA", size, pixels).convert("RGB").quantize())
        figure.set_layout_engine("none")  # or the axes would creep from frame to frame
    durations = [FRAME_MILLISECONDS] * (len(frames) - 1) + [LAST_FRAME_MILLISECONDS]
    frames[0].save(out, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)


def show(
    path: Path,
    output: Path | None,
    field: str,
    step: int | None,
    animate: bool,
    slices: list[str] | None,
    scale: str | None,
) -> None:
    """Write the picture, and print its path."""
    output = output or path.parent / (path.stem + (ANIMATION if animate else ".png"))
    suffix = output.suffix.lower()
    animate = animate or (suffix == ANIMATION and step is None)
    if suffix not in (suffixes := (ANIMATION,) if animate else PICTURES):
        raise InputError(f"{output} must end in {' or '.join(suffixes)}")

    picture = io.BytesIO()
    try:
        with _open(path) as file:
            scene = make_scene(file, field, slices)
            steps = choose_steps(file, step, animate)
            figures = draw(scene, steps, colour_scale(scene, steps, scale))
            if animate:
                _encode_animation(figures, picture)
            else:
                next(figures).savefig(picture, format=suffix[1:], dpi=150, bbox_inches="tight")
    except (OSError, KeyError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    try:
        output.write_bytes(picture.getvalue())
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from None
    print(output)
