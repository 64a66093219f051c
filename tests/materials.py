"""A seeded family of decks that are hard for multigrid: many conductors, a few cells apart.

Cells are unit squares or cubes, and the conductors conduct 10,000 times as well as what lies between them.
A face within one is 400 for an even seed, as in the stock deck at 1000², and 40,000 for an odd one.

    python tests/materials.py bricks 1000x1000 3 > bricks.in
"""

import itertools
import math
import random
import sys

KINDS = ("discs", "layers", "tiles", "bricks")
CONTRAST = 1e4


def discs(shape, pitch, draw):
    for _ in range(math.prod(shape) // (2 * pitch) ** len(shape)):
        centre = " ".join(f"{x}min={draw.uniform(0, n):.2f}" for x, n in zip("xyz", shape, strict=False))
        yield f"geometry=circle {centre} radius={draw.uniform(0.4, 1.2) * pitch:.2f}"


def blocks(kind, shape, pitch, draw):
    """Courses are stacked along the last axis. A layer fills its course, and bricks are staggered."""
    gap, start = draw.randint(2, 4), -draw.randrange(pitch)
    for course, bottom in enumerate(range(start, shape[-1], pitch)):
        first = start - (pitch // 2 if kind == "bricks" and course % 2 else 0)
        across = [
            [(0, n)] if kind == "layers" else [(lo, lo + pitch - gap) for lo in range(first, n, pitch)]
            for n in shape[:-1]
        ]
        for box in itertools.product(*across, [(bottom, bottom + pitch - gap)]):
            if all(hi > 0 for _, hi in box):
                bounds = (f"{x}min={max(lo, 0)} {x}max={hi}" for x, (lo, hi) in zip("xyz", box, strict=False))
                yield f"geometry=rectangle {' '.join(bounds)}"


def materials_deck(kind, shape, seed):
    draw = random.Random(f"{kind} {len(shape)} {seed}")
    pitch = draw.randint(11, 24) if len(shape) == 2 else draw.randint(7, 14)
    shapes = discs(shape, pitch, draw) if kind == "discs" else blocks(kind, shape, pitch, draw)
    lines = [f"state 1 density={CONTRAST:g} energy=1e-6"]
    lines += [f"state {n} density=1 energy={draw.uniform(1, 25):.1f} {text}" for n, text in enumerate(shapes, 2)]
    lines += [f"{x}_cells={n} {x}max={n}" for x, n in zip("xyz", shape, strict=False)]
    return "\n".join([*lines, f"initial_timestep={40000 if seed % 2 else 400} end_step=1", ""])


if __name__ == "__main__":
    print(materials_deck(sys.argv[1], [int(n) for n in sys.argv[2].split("x")], int(sys.argv[3])), end="")
