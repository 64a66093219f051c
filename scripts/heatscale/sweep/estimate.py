"""What a point should cost before anything has run: the model's time, under ceilings that suit today's servers."""

import math
from dataclasses import dataclass, replace

from heatscale import model
from heatscale.results import Layout, Record, Series
from heatscale.sweep import simgrid
from heatscale.sweep.drivers import Driver
from heatscale.sweep.machine import Machine

# Rounded from runs on Zen 3 cores and an H100. Bandwidths are in the bytes that the solvers model.
CORE_BANDWIDTH, CACHE_BANDWIDTH = 22e9, 65e9  # of one core: from an idle memory, and from cache
# Stencils a second in 2D, half as many in 3D. A core runs tuned kernels, the portable ones, or those as a device.
CORE_STENCILS, PORTABLE_STENCILS, CPU_DEVICE_STENCILS, GPU_STENCILS = 1.6e9, 1.6e8, 7e7, 4e11
GPU_BANDWIDTH, GPU_CACHE, GPU_LAUNCH = 2.5e12, 2.0**27, 5e-6
HOP_IN_NODE, HOP_BETWEEN_NODES, HOP_BETWEEN_GPUS = 0.5e-6, 2e-6, 15e-6
LINK_BANDWIDTH = 5e9  # of a worker's halos, with packing

UNTUNED = 2.5  # how much slower another program or the portable kernels on a GPU are taken to be
LAUNCH, MPI_START, GPU_START, RANK_START = 0.09, 0.2, 0.6, 0.005  # seconds; the last for each rank of a node
SETUP_BYTES = 12  # Painting, first touch and the checks cost as much as moving a run's memory so many times.
PROBE = 1.0  # seconds, beside the launch
SIMULATED_START, SIMULATED_MESSAGE = 300e-6, 2e-6  # seconds that it takes to simulate a worker's start, and a message


@dataclass(frozen=True)
class Estimate:
    memory: float  # bytes of the whole run
    working_set: float  # the bytes that an iteration touches
    cache: float  # the bytes above its workers
    solve: float  # seconds
    launch: float  # seconds to start and end it
    wall: float


def cache_bytes(machine: Machine, layout: Layout, on_gpu: bool) -> float:
    return GPU_CACHE * machine.gpus_for(layout) * layout.nodes if on_gpu else machine.cache_bytes(layout)


def estimate(plan: Record, driver: Driver, series: Series, layout: Layout, machine: Machine) -> Estimate:
    """`plan` is what the driver says of the point."""
    cost, iterations, cells = plan["cost"], plan["iterations"], math.prod(plan["problem"]["cells"])
    working_set, cache = cost["working_set"] * cells, cache_bytes(machine, layout, series.on_gpu)
    dims = plan["problem"]["dims"]
    faces = 2 * dims * (cells / layout.workers) ** (1 - 1 / dims) if layout.workers > 1 else 0
    stencils = iterations * cost["operator_applications"] * cells / layout.workers
    work = model.Work(
        bytes=iterations * cost["bytes"] * cells,
        passes=iterations * cost["operator_applications"],
        halo_exchanges=iterations * cost["halo_exchanges"],
        reductions=iterations * cost["reductions"],
        halo_bytes=iterations * cost["operator_applications"] * 8 * faces,
        stencils=stencils,
        rows=stencils * plan["grid"][0] / plan["problem"]["cells"][0],
    )
    if machine.simulated:
        times = model.expected(work, simgrid.ceilings(machine, layout, plan))
        messages = work.halo_exchanges * (3**dims - 1) + work.reductions
        wall = LAUNCH + layout.workers * (SIMULATED_START + SIMULATED_MESSAGE * messages)
        return Estimate(plan["memory"], working_set, cache, times.total, LAUNCH, wall)

    tuned = driver.is_tuned(series.options)
    on_a_core = CORE_STENCILS if tuned else CPU_DEVICE_STENCILS if driver.device else PORTABLE_STENCILS
    rate = GPU_STENCILS if series.on_gpu else on_a_core
    ceilings = _ceilings(machine, layout, series.on_gpu, working_set <= cache)
    times = model.expected(work, replace(ceilings, stencil=(dims - 1) / rate))
    compute = times.compute
    if series.outside or (series.on_gpu and not tuned):
        compute *= UNTUNED
    solve = compute + times.waits

    setup = SETUP_BYTES * plan["memory"] / layout.workers / CORE_BANDWIDTH
    launch = LAUNCH + MPI_START * driver.ranks + GPU_START * series.on_gpu + RANK_START * layout.ranks / layout.nodes
    return Estimate(plan["memory"], working_set, cache, solve, launch, launch + setup + solve)


def _ceilings(machine: Machine, layout: Layout, on_gpu: bool, in_cache: bool) -> model.Ceilings:
    bandwidth = layout.workers * (CACHE_BANDWIDTH if in_cache else CORE_BANDWIDTH)
    if on_gpu:
        bandwidth = machine.gpus_for(layout) * layout.nodes * (machine.gpu_bandwidth or GPU_BANDWIDTH)
    elif not in_cache:
        bandwidth = min(bandwidth, layout.nodes * machine.node_bandwidth)
    hop = HOP_BETWEEN_GPUS if on_gpu else HOP_BETWEEN_NODES if layout.nodes > 1 else HOP_IN_NODE
    return model.Ceilings(
        bandwidth,
        halo_latency=2 * hop * (layout.workers > 1),
        halo_bandwidth=LINK_BANDWIDTH,
        reduction_latency=hop * math.log2(layout.workers),
        launch_latency=GPU_LAUNCH * on_gpu,
    )
