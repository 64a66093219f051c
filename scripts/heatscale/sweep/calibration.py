"""What a simulated core costs: a machine file's [core] and [arithmetic], which `heatscale calibrate` measures."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from heatscale.errors import InputError, about
from heatscale.results import Record
from heatscale.sweep.settings import Table, duration, find, rate, read_text, text

KEYS = ("calibration", "core", "arithmetic")
CORE_KEYS = ("bandwidth", "packing", "thread_latency")
SHIPPED = "zen5"
NANOSECOND = 1e-9


class Arithmetic(NamedTuple):
    """Of one method, in seconds."""

    stencil: float  # A applied to one cell, in cache
    row: float  # the start of a row of those
    stall: float  # what a stencil takes more where its data come from an idle memory


@dataclass(frozen=True)
class Calibration:
    bandwidth: float  # that one core gets from an idle memory
    packing: float  # bytes a second that it packs into a halo, or unpacks
    thread_latency: float  # until one core sees what another wrote
    arithmetic: dict[str, Arithmetic]  # by `method_key`

    def arithmetic_of(self, plan: Record) -> Arithmetic:
        if (key := method_key(plan)) not in self.arithmetic:
            raise InputError(f"the machine's [arithmetic] has no '{key}'; measure it with `heatscale calibrate`")
        return self.arithmetic[key]


def method_key(record: Record) -> str:
    """Of a plan or a run, as in "cg-keep-2d"."""
    method = record["method"]
    return f"{method['solver']}{'-keep' * method['keeps_product']}-{record['problem']['dims']}d"


def read_calibration(own: Table, folder: Path) -> Calibration:
    """What a machine file leaves out comes from the one that it names as its `calibration`."""
    core, arithmetic = own.table("core", CORE_KEYS), own.table("arithmetic", None)
    if "calibration" in own or len(core.values) < len(CORE_KEYS) or not arithmetic.values:
        with about(f"{own.where}, 'calibration'"):
            path = find(own.get("calibration", text, SHIPPED), "machine", ".toml", folder)
        named = Table.parse(read_text(path), path, None)
        core = core.over(named.table("core", CORE_KEYS))
        arithmetic = arithmetic.over(named.table("arithmetic", None))
    return Calibration(
        core.need("bandwidth", rate),
        core.need("packing", rate),
        core.need("thread_latency", duration),
        {key: arithmetic.need(key, _arithmetic) for key in arithmetic.values},
    )


def _arithmetic(value: Any) -> Arithmetic:
    times = value if isinstance(value, list) else []
    if len(times) != 3 or not all(type(each) in (int, float) and 0 <= each < math.inf for each in times):
        raise ValueError(f"must be the nanoseconds of a stencil, a row and a stall, as in [0.7, 9, 0.2], not {value!r}")
    return Arithmetic(*(each * NANOSECOND for each in times))
