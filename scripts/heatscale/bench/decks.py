"""The decks that the benchmark runs."""

import math
import random
import re
from pathlib import Path

from heatscale.sweep.settings import configs_folder

STATES = 500


def stock_deck(dims: int) -> Path:
    return configs_folder() / "decks" / ("problem2.in" if dims == 2 else "problem2-3d.in")


def write_stretched_deck(sides: list[int], scratch: Path) -> Path:
    """The stock deck, stretched at the same volume so that a mesh of these sides has square cells.

    Otherwise a long mesh would be a stiffer problem too: it would change the inner steps of ppcg and the levels of
    mgcg, and on a large node pass the drivers' limit.
    """
    stock, mean_side = stock_deck(len(sides)), math.prod(sides) ** (1 / len(sides))

    def stretch(bound: re.Match[str]) -> str:
        return f"{bound[1]}{bound[2]}={float(bound[3]) * sides['xyz'.index(bound[1])] / mean_side:.9g}"

    path = scratch / "x".join(map(str, sides)) / stock.name
    path.parent.mkdir(exist_ok=True)
    path.write_text(re.sub(r"\b([xyz])(min|max)=(\S+)", stretch, stock.read_text()))
    return path


def crowded_deck(dims: int) -> bytes:
    """Hundreds of boxes and balls, up to a fifth of the domain across."""
    draw, axes = random.Random(1).uniform, "xyz"[:dims]
    lines = ["*tea", "initial_timestep=0.004", "end_step=1", "state 1 density=100 energy=0.0001"]
    lines += [f"{axis}_cells=10 {axis}min=0 {axis}max=10" for axis in axes]
    for state in range(2, STATES + 1):
        corner = {axis: draw(0, 8) for axis in axes}
        bounds = [f"{axis}min={low:.3f}" for axis, low in corner.items()]
        if state % 2:
            shape = ["geometry=circle", f"radius={draw(0.1, 1):.3f}"]
        else:
            shape = ["geometry=" + ("rectangle" if dims == 2 else "cuboid")]
            bounds += [f"{axis}max={low + draw(0.1, 2):.3f}" for axis, low in corner.items()]
        lines.append(
            " ".join([f"state {state} density={draw(0.1, 10):.3f} energy={draw(0.1, 25):.3f}", *shape, *bounds])
        )
    return "\n".join([*lines, "*endtea\n"]).encode()
