"""heatscale as a ReFrame test: full nodes solve a problem with a published answer. See docs/integrations.md."""

# ReFrame takes these class attributes only as lists and sets.
# ruff: noqa: RUF012

import json
import math
import shlex
from pathlib import Path
from typing import Any

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import parameter, performance_function, run_before, sanity_function, variable

DECKS = Path(__file__).resolve().parents[2] / "configs/decks"
RECORD = "record.json"

# heatscale-bind places the ranks and threads, so the launcher must leave them free.
UNBOUND = {"srun": "--cpu-bind=none", "mpirun": "--bind-to none", "mpiexec": "--bind-to none"}


@rfm.simple_test
class HeatscaleCheck(rfm.RunOnlyRegressionTest):
    descr = "Heat diffusion with a rank for each core, or for each NUMA domain"
    valid_systems = ["*"]
    valid_prog_environs = ["*"]
    tags = {"benchmark", "heatscale"}
    exclusive_access = True
    time_limit = "30m"

    driver = parameter(["mpi", "hybrid"])
    nodes = variable(int, value=1)
    deck = variable(str, value="problem5")
    solver = variable(str, value="cg")

    @run_before("run")
    def fill_the_nodes(self) -> None:
        self.skip_if_no_procinfo()
        node = self.current_partition.processor
        ranks = node.num_cores if self.driver == "mpi" else node.num_numa_nodes or node.num_sockets
        threads = node.num_cores // ranks
        self.num_tasks, self.num_tasks_per_node = self.nodes * ranks, ranks
        self.num_cpus_per_task = threads * node.num_cpus_per_core

        launcher = self.job.launcher.registered_name
        self.skip_if(launcher not in UNBOUND, f"the launcher must be one of {', '.join(UNBOUND)}")
        self.job.launcher.options += [UNBOUND[launcher]]
        binding = [f"--ranks={ranks}", f"--threads={threads}"]
        solve = [f"heatscale-{self.driver}", str(DECKS / f"{self.deck}.in"), "--solver", self.solver, "--json", RECORD]
        self.executable, self.executable_opts = "heatscale-bind", list(map(shlex.quote, [*binding, "--", *solve]))
        self.workers = self.num_tasks * threads

    def record(self) -> Any:
        return json.loads(Path(self.stagedir, RECORD).read_bytes())

    @sanity_function
    def answer_and_placement_are_right(self) -> Any:
        sn.evaluate(sn.assert_true(sn.path_isfile(RECORD), "the run wrote no record"))
        record = self.record()
        return sn.all(
            [
                sn.assert_eq(record["status"], "passed", "its status is {0}, not {1}"),
                sn.assert_eq(record["model"]["nodes"], self.nodes, "it ran on {0} nodes, not {1}"),
                sn.assert_eq(record["model"]["workers"], self.workers, "it had {0} workers, not {1}"),
                sn.assert_false(record["placement"]["shared_cores"], "some workers shared a core"),
            ]
        )

    @performance_function("s")
    def solve_time(self) -> float:
        return float(self.record()["steady"]["time"])

    @performance_function("Mcell/s")
    def cell_updates(self) -> float:
        record = self.record()
        return float(math.prod(record["problem"]["cells"]) * record["iterations"] / record["steady"]["time"] / 1e6)

    @performance_function("GB/s")
    def bandwidth(self) -> float:
        return float(self.record()["steady"]["bandwidth"] / 1e9)
