"""What a rank does and allocates as the job grows, counted by tests/c/tally.c in a simulation."""

import pytest
from sweeping import script, stored, sweep

from conftest import BUILD

COUNTED = BUILD / "tests/counted-smpi"
RANKS = (64, 512, 4096)

pytestmark = pytest.mark.skipif(not COUNTED.exists(), reason="needs SimGrid")

MACHINE = """launcher = "simgrid"
nodes = 256
topology = "pack:1 numa:4 l2:4(size=1MiB) core:1 pu:1"
[network]
bandwidth = "200 Gb/s"
latency = "1.5 us"
local_bandwidth = "100 GB/s"
local_latency = "0.5 us"
"""


@pytest.mark.parametrize(
    "series",
    [
        'drivers = "mpi"\nsolvers = "mgcg"',
        *(
            pytest.param(series, marks=pytest.mark.exhaustive)
            for series in (
                'drivers = "mpi"\nsolvers = "cg"',
                'drivers = "mpi"\nsolvers = "mgcg"\nvariants.halo = "shm"',
                'drivers = "hybrid"\nsplits = "numa"\nsolvers = "mgcg"',
            )
        ),
    ],
    ids=["mgcg", "cg", "windows", "hybrid"],
)
def test_a_ranks_work_and_memory_grow_as_the_logarithm_of_the_job(tmp_path, series):
    """Then each factor of 8 adds as much as the one before. One block or one byte for each worker would show."""
    wrapper = script(tmp_path / "counted", f'shift; exec "{COUNTED}" "$@"')
    text = f'[[study]]\nkind = "weak"\ndeck = "problem6"\ncells = "256x256"\nsteps = 1\niterations = 1\n{series}\n'
    sweep(tmp_path, f'{text}workers = {list(RANKS)}\nwrapper = ["{wrapper}"]\n', MACHINE)
    runs = sorted(stored(tmp_path).runs, key=lambda run: run.point.workers)
    tallies = [map(int, (tmp_path / "out" / run.files / "tally").read_text().split()) for run in runs]
    linear = RANKS[2] - 2 * RANKS[1] + RANKS[0]
    for few, more, most in zip(*tallies, strict=True):
        assert 0 < most <= 2 * few
        assert (most - more) - (more - few) < 0.9 * linear
