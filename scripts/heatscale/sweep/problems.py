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
    return short_digest(deck, cells, problem["steps"], problem.get("noise"), mirror)


def family(solver: str) -> str:
    """A classic form goes through the same iterates as the solver that it is named after."""
    return solver.removesuffix("-classic")


def goal_of(plan: Record) -> str:
    method = plan["method"]
    if method["fixed_iterations"]:
        return f"{method['fixed_iterations']} iterations of {family(method['solver'])}, {method['preconditioner']}"
    return f"{method['criterion']} {method['eps']:g}"


def iterates_of(record: Record) -> str | None:
    """What else the answer to fixed work depends on."""
    method = record["method"]
    if not method["fixed_iterations"]:
        return None
    parts = [method["inner_steps"], record["problem"]["mirror"]]
    if method["preconditioner"] == "jac_block":  # Its blocks start at each tile's edge.
        parts.append(record["model"]["grid"])
    return short_digest(*parts)
