"""Other programs as series: how to start one, and where in its output the time and the answer are."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from heatscale.errors import InputError, suggestion
from heatscale.results import Layout, Record
from heatscale.sweep.machine import read_environment
from heatscale.sweep.problems import family
from heatscale.sweep.process import Launch
from heatscale.sweep.settings import Table, choice, flag, prose, several, text, whole

KEYS = (
    *("preset", "path", "optional", "device", "arguments", "files", "environment"),
    *("log", "time", "answer", "require", "exit"),
)
TEALEAF_SOLVERS = ("cg", "jacobi", "chebyshev", "ppcg")
NUMBER = r"([-+]?[\d.]+(?:[eE][-+]?\d+)?)"


@dataclass(frozen=True)
class Program:
    """In `arguments` and `files`, {name} stands for one of the values that `launch` lists."""

    time: str  # the group of this pattern's last match is the seconds of solving
    path: str | None = None
    arguments: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=lambda: {"tea.in": "{deck}"})
    environment: dict[str, str] = field(default_factory=dict)
    log: str | None = None  # a file that is searched after the program's output
    answer: str | None = None  # likewise for U
    require: str | None = None  # a good run's output matches this
    exit: list[int] = field(default_factory=lambda: [0])
    on_gpu: bool = False
    optional: bool = False  # Without a path it is left out, and no error.
    criterion: str | None = None  # the only stopping rule that it has
    solvers: tuple[str, ...] = ()  # the only ones that it has

    def uses(self, *names: str) -> bool:
        """Whether any of these values is passed on to it."""
        return any(f"{{{name}}}" in template for name in names for template in (*self.arguments, *self.files.values()))

    def launch(self, path: str, deck: bytes, plan: Record, layout: Layout) -> Launch:
        """`plan` is what a driver says that it would do with the deck and the study's options."""
        problem, method = plan["problem"], plan["method"]
        fixed, solver = method["fixed_iterations"], family(method["solver"])
        if self.criterion not in (None, method["criterion"]) and not fixed:
            raise InputError(f'it stops by the {self.criterion} rule only; set criterion = "{self.criterion}"')
        if self.solvers and solver not in self.solvers:
            raise InputError(f"it has no {solver}, only {', '.join(self.solvers)}")
        source = deck.decode("utf-8-sig", errors="replace")
        values = {
            "deck": source,
            "settings": re.sub(r"(?i)\*(end)?tea\b", "", source),
            "mirror": "x".join(map(str, problem["mirror"][: problem["dims"]])),
            **{f"n{axis}": n // m for axis, n, m in zip("xyz", problem["cells"], problem["mirror"], strict=True)},
            "steps": problem["steps"],
            "noise": problem["noise"],
            "solver": solver,
            "preconditioner": method["preconditioner"],
            "eps": f"{1e-300 if fixed else method['eps']:.15e}",
            "max_iters": fixed or method["max_iters"] or 100_000,
            "ranks": layout.ranks,
            "threads": layout.threads,
        }
        files = {name: _fill(body, values).encode() for name, body in self.files.items()}
        return Launch([path, *(_fill(word, values) for word in self.arguments)], self.environment, files)


# Both read the deck as it is, with the study's settings around it: of a repeated key the last counts, but in the
# C++ port the first cell count. That port fails a run that is not in its table, so we compare its U ourselves.
PRESETS = {
    "tealeaf-ref": Program(
        files={
            "tea.in": "*tea\n{settings}\nx_cells={nx}\ny_cells={ny}\nend_step={steps}\nend_time=1.0e30\n"
            "tl_use_{solver}\ntl_preconditioner_type {preconditioner}\ntl_eps={eps}\ntl_max_iters={max_iters}\n"
            "test_problem 0\n*endtea\n"
        },
        log="tea.out",
        time=rf"(?s).*Wall clock +{NUMBER}\s+Average time per cell",
        answer=rf"step: +\d+(?: +\S+){{4}} +{NUMBER}",
        require="Calculation complete",
        criterion="relative",
        solvers=TEALEAF_SOLVERS,
    ),
    "tealeaf-cpp": Program(
        files={
            "tea.in": "*tea\nx_cells={nx}\ny_cells={ny}\n{settings}\nend_step={steps}\nuse_{solver}\neps={eps}\n"
            "max_iters={max_iters}\nuse_c_kernels\n*endtea\n",
            "tea.problems": "1 1 1 1.0\n",
        },
        time=rf"Wallclock:\s+{NUMBER}",
        answer=rf"Actual\s+{NUMBER}",
        exit=[0, 1],
        criterion="absolute",
        solvers=TEALEAF_SOLVERS,
    ),
}


def read_program(table: Table) -> Program:
    preset = table.get("preset", choice(*PRESETS), None)
    base = PRESETS[preset] if preset else Program(time=table.need("time", _pattern_with_group))
    files = table.table("files", None)
    for name in files.values:
        if not re.fullmatch(r"\w[^/\0]*", name):
            raise files.error(f"{name!r} must be a plain file name")
    return replace(
        base,
        path=table.get("path", text, None),
        arguments=table.get("arguments", several(prose, may_be_empty=True), base.arguments),
        files=base.files | {name: files.need(name, prose) for name in files.values},
        environment=read_environment(table),
        log=table.get("log", text, base.log),
        time=table.get("time", _pattern_with_group, base.time),
        answer=table.get("answer", _pattern_with_group, base.answer),
        require=table.get("require", _pattern, base.require),
        exit=table.get("exit", several(whole), base.exit),
        on_gpu=table.get("device", choice("cpu", "gpu"), "cpu") == "gpu",
        optional=table.get("optional", flag, False),
    )


def _pattern(value: Any) -> str:
    try:
        return re.compile(prose(value)).pattern
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from error


def _pattern_with_group(value: Any) -> str:
    if re.compile(_pattern(value)).groups != 1:
        raise ValueError("must have exactly one (group), around the number")
    return _pattern(value)


def _fill(template: str, values: dict[str, Any]) -> str:
    def value(match: re.Match[str]) -> str:
        if match[1] not in values:
            raise InputError(f"there is no {match[0]} to fill in; {suggestion(match[1], values)}")
        return str(values[match[1]])

    return re.sub(r"(?<!\$)\{(\w+)\}", value, template)
