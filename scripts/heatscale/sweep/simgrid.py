"""What heatscale-smpi needs to simulate a point: the cluster, and the model's prices for one of its workers."""

import json
import math
from dataclasses import replace

from heatscale import model
from heatscale.errors import InputError
from heatscale.results import Layout, Record
from heatscale.sweep.machine import Machine
from heatscale.sweep.process import Launch

CLUSTER, PLATFORM = "cluster.json", "platform.xml"
MOST_WORKERS = 16384  # as in comm/simgrid/cluster.h


def ceilings(machine: Machine, layout: Layout, plan: Record) -> model.Ceilings:
    """Every worker is given the share of one in the fullest NUMA domain."""
    core, network, topology = machine.calibration, machine.network, machine.topology
    assert core
    assert network
    domains, sharers = 1, layout.workers // layout.nodes
    if topology.has("numa"):
        domains, sharers = topology.domains["numa"], max(machine.map(layout).shares("numa"))
    share = min(core.bandwidth, machine.node_bandwidth / domains / sharers)
    missed = model.missed(plan["cost"]["working_set"] * math.prod(plan["problem"]["cells"]), _cache(machine, layout))
    stencil, row, stall = core.arithmetic_of(plan)
    stages = (
        math.log2(layout.workers / layout.nodes) * network.local_latency + math.log2(layout.nodes) * network.latency
    )
    return model.Ceilings(
        layout.workers * share / missed if missed else math.inf,
        halo_latency=2 * plan["problem"]["dims"] * network.local_latency * (layout.workers > 1),
        halo_bandwidth=1 / (2 / core.packing + 1 / _local_bandwidth(machine, layout)),
        reduction_latency=stages,
        stencil=stencil + missed * stall,
        row=row,
    )


def _cache(machine: Machine, layout: Layout) -> float:
    return machine.effective_cache * machine.cache_bytes(layout)


def _local_bandwidth(machine: Machine, layout: Layout) -> float:
    """Of one rank, whose first thread copies no faster than it packs."""
    assert machine.calibration
    assert machine.network
    return min(machine.network.local_bandwidth * layout.nodes / layout.ranks, machine.calibration.packing)


def _prices(machine: Machine, layout: Layout, plan: Record) -> dict[str, float]:
    limits = ceilings(machine, layout, plan)
    return {
        "byte": layout.workers / limits.bandwidth,
        "cached_cells": model.FITS * _cache(machine, layout) / layout.workers / plan["cost"]["working_set"],
        "stencil": limits.stencil,
        "row": limits.row,
    }


def on_cluster(launch: Launch, machine: Machine, driver: str, layout: Layout, usual: Record, kept: Record) -> Launch:
    """`usual` is the driver's plan for the point, and `kept` its plan if cg turns out to keep A p."""
    core, network = machine.calibration, machine.network
    assert core
    assert network
    if layout.workers > MOST_WORKERS:
        raise InputError(f"{layout.workers} workers are more than the {MOST_WORKERS} that can be simulated")
    cluster = {
        "driver": driver,
        "platform": PLATFORM,
        "nodes": layout.nodes,
        "node_ranks": layout.ranks // layout.nodes,
        "threads": layout.threads,
        "latency": network.latency,
        "bandwidth": network.bandwidth,
        "local_latency": network.local_latency,
        "local_bandwidth": _local_bandwidth(machine, layout),
        "thread_latency": core.thread_latency,
        "cache": machine.cache_bytes(layout) / layout.workers,
        "packed_byte": 1 / core.packing,
        "usual": _prices(machine, layout, usual),
        "kept": _prices(machine, layout, kept),
    }
    # The links have no latency, which the simulation adds to each message. Otherwise every flow would wait it out.
    platform = f"""<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="cluster" prefix="node" suffix="" radical="0-{layout.nodes - 1}" speed="1Gf"
           bw="{network.bandwidth:.0f}Bps" lat="0s" sharing_policy="SPLITDUPLEX"/>
</platform>
"""
    files = {CLUSTER: json.dumps(cluster).encode(), PLATFORM: platform.encode()}
    return replace(launch, command=[*launch.command, "--cluster", CLUSTER], files=launch.files | files)
