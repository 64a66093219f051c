"""What smpirun needs to simulate a cluster."""

from heatscale.results import Layout
from heatscale.sweep.machine import Machine

SETTINGS = (
    "smpi/host-speed:1Gf",
    # Take the links as described. By default they are rescaled to behave like TCP on gigabit Ethernet.
    "network/model:CM02",
    "network/crosstraffic:0",
    # By default collectives go rank by rank, and a test of a request costs 100 us.
    "smpi/coll-selector:mpich",
    "smpi/allreduce:rdb",
    "smpi/test:0",
    "smpi/iprobe:0",
    "smpi/wtime:0",
)


def flags_and_files(machine: Machine, layout: Layout) -> tuple[list[str], dict[str, bytes]]:
    """Each simulated core computes as fast as this computer's, so both get the same nominal speed."""
    network = machine.network
    assert network
    platform = f"""<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="cluster" prefix="node" suffix="" radical="0-{layout.nodes - 1}" core="{machine.cores}" speed="1Gf"
           bw="{network.bandwidth:.0f}Bps" lat="{network.latency / 2:.12f}s"
           loopback_bw="{network.local_bandwidth:.0f}Bps" loopback_lat="{network.local_latency:.12f}s"/>
</platform>
"""
    hosts = "".join(f"node{node}\n" * (layout.ranks // layout.nodes) for node in range(layout.nodes))
    flags = ["-np", str(layout.ranks), "-platform", "platform.xml", "-hostfile", "hosts", "-quiet"]
    flags += [f"--cfg={setting}" for setting in SETTINGS] + ["--log=root.thres:warning"]
    return flags, {"platform.xml": platform.encode(), "hosts": hosts.encode()}
