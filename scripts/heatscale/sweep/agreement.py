"""Which points must find the same answer, and how closely. `results.load` holds their runs to it."""

import hashlib

from heatscale.results import Layout, Record, Series

SAME_ITERATES = {"cg-classic": "cg", "pipecg": "cg"}
ROUNDING = 1e-9
LOOSEST = 1e-5  # TeaLeaf's own tolerance
ERROR_PER_EPS = 1e5  # |dU| <= |rho| |r| V and |r| <= eps |r0| come to about this for the stock deck at 4000 x 4000


def problem_and_tolerance(deck: bytes, plan: Record, series: Series, layout: Layout) -> tuple[str, float]:
    """Those of a Point. Mirrored copies have the same U each, so their number is no part of the problem."""
    problem, method = plan["problem"], plan["method"]
    cells = [n // copies for n, copies in zip(problem["cells"], problem["mirror"], strict=True)]
    key: list[object] = [deck, cells, problem["steps"]]
    if problem["exchange_fraction"]:  # The exchange knows nothing of mirrors.
        key.append(problem["mirror"])
    if method["fixed_iterations"]:
        # An unfinished solve has no one answer: it depends on the method, for some on the tiles too, and CG
        # magnifies rounding on its way.
        solver = SAME_ITERATES.get(method["solver"], method["solver"])
        key += [solver, method["fixed_iterations"], method["preconditioner"], method["inner_steps"]]
        if solver == "mgcg" or method["preconditioner"] == "jac_block":
            key += [series.driver, layout, series.options]
        if solver != "cg":
            key += [problem["mirror"], series.outside and series.label]
        tolerance = LOOSEST
    else:
        tolerance = max(LOOSEST if series.outside else ROUNDING, ERROR_PER_EPS * method["eps"])
    return hashlib.sha256(repr(key).encode()).hexdigest()[:12], tolerance
