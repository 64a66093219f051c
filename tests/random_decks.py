"""Seeded decks of boxes on a mesh of unit cells, and their U from a direct solve in extended precision."""

import numpy as np
import scipy.sparse
import scipy.sparse.linalg


def random_deck(seed, folder):
    """Returns (path, U, stiffness). Densities differ by up to 1e8, and most dense regions are cold."""
    random = np.random.default_rng(seed)
    shape = random.integers(2, 12, 3) if seed % 5 == 0 else random.integers(2, 40, 2)
    inverse, steps = seed % 7 == 0, int(random.choice([1, 1, 2, 5]))
    contrast = 10 ** random.uniform(0, 8) if seed % 2 else 1e8
    density, energy, lines = np.empty(shape), np.empty(shape), []
    count = random.integers(2, 7)
    for state in range(1, count + 1):
        hot = state == count
        rho = float(0.1 * contrast ** random.choice([0, 1, random.random()], p=[0.8, 0.1, 0.1] if hot else None))
        e = float(10 ** random.uniform(-2, 3) / rho if hot or random.random() < 0.2 else 0)
        lo = random.integers(0, shape) if state > 1 else 0 * shape
        hi = shape if state == 1 else lo + 1 if hot and seed % 3 else random.integers(lo, shape) + 1
        box = tuple(map(slice, lo, hi))
        density[box], energy[box] = rho, e
        bounds = " ".join(f"{x}min={a} {x}max={b}" for x, a, b in zip("xyz", lo, hi, strict=False))
        lines.append(f"state {state} density={rho!r} energy={e!r} {f'geometry=rectangle {bounds}' * (state > 1)}")

    conductivity = density if inverse else 1 / density
    stiffness = 10 ** random.uniform(-1, 8.9) if seed % 4 == 0 else 10 ** random.uniform(-1, 3)
    timestep = float(stiffness / len(shape) / (0.1 * contrast if inverse else 10))
    lines += [f"{x}_cells={n} {x}max={n}" for x, n in zip("xyz", shape, strict=False)]
    lines += [f"initial_timestep={timestep!r} end_step={steps}", "tl_coefficient_inverse_density" * inverse]
    path = folder / f"random{seed}.in"
    path.write_text("\n".join(lines))
    return path, exact_u(density, energy, timestep * conductivity, steps), stiffness


def exact_u(density, energy, conductance, steps):
    index = np.arange(density.size).reshape(density.shape)
    below = np.concatenate([np.delete(index, -1, axis).ravel() for axis in range(index.ndim)])
    above = np.concatenate([np.delete(index, 0, axis).ravel() for axis in range(index.ndim)])
    c = conductance.ravel().astype(np.longdouble)
    faces = (c[below] + c[above]) / 2
    identity = scipy.sparse.identity(index.size, format="csr")
    difference = identity[below] - identity[above]
    matrix = identity + difference.T @ scipy.sparse.diags(faces.astype(float)) @ difference
    solve = scipy.sparse.linalg.factorized(matrix.tocsc())

    u = (density * energy).ravel().astype(np.longdouble)
    for _ in range(steps):
        b = u.copy()
        for _ in range(6):
            u += solve((b - u - difference.T @ (faces * (difference @ u))).astype(float))
    return float(density.ravel() @ u)
