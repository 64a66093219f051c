"""The time that a solve should take, from its counts and a machine's ceilings.

A dry run takes the counts from `--plan` and the ceilings from the machine file. The report and the benchmark take
both from measurements. A simulation takes its prices from the same ceilings, and applies them to one operation at a
time. Computing takes as long as its memory traffic or as its arithmetic, whichever is longer. The rest adds to it.
"""

from dataclasses import dataclass

from heatscale.results import Record

FITS = 2 / 3  # of a cache. A working set as large as the whole cache then misses half the time.


@dataclass(frozen=True)
class Work:
    """What a whole solve does. An exchange or a reduction counts once, whatever the workers."""

    bytes: float  # to and from memory, of all workers, if nothing stays in cache between passes
    passes: float  # applications of the operator
    halo_exchanges: float
    reductions: float
    halo_bytes: float = 0.0  # that one worker sends
    stencils: float = 0.0  # of one worker: cells that the operator is applied to,
    rows: float = 0.0  # and the rows that they lie in

    @classmethod
    def of_record(cls, record: Record) -> "Work":
        counts, traffic = record["counts"], record["traffic"]
        sent = traffic["bytes_sent"] / record["model"]["workers"] if traffic.get("bytes_sent") else 0.0
        passes = counts["operator_applications"]
        return cls(traffic["modelled_bytes"], passes, counts["halo_exchanges"], counts["reductions"], sent)


@dataclass(frozen=True)
class Ceilings:
    """Of one layout, in bytes and seconds. What does not apply to it is zero."""

    bandwidth: float  # of all workers together
    halo_latency: float = 0.0
    halo_bandwidth: float = 0.0  # of one worker
    reduction_latency: float = 0.0
    launch_latency: float = 0.0  # that each pass pays: of a kernel on a GPU, or of a parallel region
    stencil: float = 0.0  # seconds of arithmetic for one cell, and
    row: float = 0.0  # for the start of a row; a probe measures neither

    @classmethod
    def of_probe(cls, probe: Record, launches: bool = False) -> "Ceilings":
        """From a record's `probe`. `launches` is for a series that starts each pass anew, as one on a GPU does."""
        names = ["halo_latency", "halo_bandwidth", "reduction_latency", *["launch_latency"] * launches]
        return cls(probe["bandwidth"], **{name: probe.get(name) or 0.0 for name in names})


@dataclass(frozen=True)
class Times:
    """Seconds, by what they are spent on."""

    memory: float
    halos: float
    reductions: float
    launches: float
    arithmetic: float = 0.0

    @property
    def compute(self) -> float:
        return max(self.memory, self.arithmetic)

    @property
    def waits(self) -> float:
        """What is left where the mesh stays in cache."""
        return self.halos + self.reductions + self.launches

    @property
    def total(self) -> float:
        return self.compute + self.waits


def missed(working_set: float, cache: float) -> float:
    """The share of the traffic that goes to memory. Each pass evicts what the next one needs first, so that share goes
    from none to all as the working set doubles."""
    return min(max(working_set / (FITS * cache) - 1, 0.0), 1.0)


def expected(work: Work, ceilings: Ceilings) -> Times:
    transfer = work.halo_bytes / ceilings.halo_bandwidth if ceilings.halo_bandwidth else 0.0
    return Times(
        memory=work.bytes / ceilings.bandwidth,
        halos=work.halo_exchanges * ceilings.halo_latency + transfer,
        reductions=work.reductions * ceilings.reduction_latency,
        launches=work.passes * ceilings.launch_latency,
        arithmetic=work.stencils * ceilings.stencil + work.rows * ceilings.row,
    )
