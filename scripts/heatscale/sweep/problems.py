"""Names for what a run solves, how far, and by which steps. `agreement` compares the runs that share them."""

import hashlib

from heatscale.results import Record


def short_digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def problem_of(deck: bytes, plan: Record) -> str:
    """Mirrored copies have the same U each, so their number is no part of the problem."""
    problem = plan["problem"]
    cells = [n // copies for n, copies in zip(problem["cells"], problem["mirror"], strict=True)]
    mirror = problem["mirror"] if problem["exchange_fraction"] else None  # The exchange knows nothing of mirrors.
    return short_digest(deck, cells, problem["steps"], problem["noise"], mirror)


def family(solver: str) -> str:
    """A classic form goes through the same iterates as the solver that it is named after."""
    return solver.removesuffix("-classic")


def goal_of(plan: Record, unpreconditioned: bool) -> str:
    """A cell at a mirror has a face where the deck has a wall. That changes A's diagonal, and so any preconditioner."""
    method = plan["method"]
    if not (iterations := method["fixed_iterations"]):
        return f"{method['criterion']} {method['eps']:g}"
    goal = f"{iterations} iterations of {family(method['solver'])}"
    mirror = "x".join(map(str, plan["problem"]["mirror"]))
    return goal if unpreconditioned else f"{goal}, preconditioner {method['preconditioner']}, mirror {mirror}"


def drift_of(plan: Record) -> float:
    """The greatest share of U by which rounding may part two runs of fixed work.

    CG magnifies rounding as it goes. On random decks with contrasts to 1e8, healthy runs differed by up to 1e-5 after
    50 iterations, 1e-2 after 100 and 0.12 after 300, and by 1e-4 with a preconditioner in single precision.
    """
    iterations = plan["method"]["fixed_iterations"]
    return float(min(max(1e-9 * iterations**4, 1e-3), 0.5)) if iterations else 0.0


def iterates_of(record: Record) -> str | None:
    """What the answer to fixed work depends on, of the things that a run chooses for itself."""
    method = record["method"]
    if not method["fixed_iterations"]:
        return None
    blocks = method["preconditioner"] == "jac_block"  # They start at each tile's edge.
    return short_digest(method["inner_steps"], blocks and record["model"]["grid"])
