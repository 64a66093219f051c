"""Launchers and heatscale-bind: the commands, what they really do on this computer, and wrong binding."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from sweeping import ONCE, heatscale, needs_two_cores, script, stored, sweep, sweep_arguments, toml

from conftest import BUILD
from heatscale.errors import InputError
from heatscale.results import Layout
from heatscale.sweep.launchers import Launcher
from heatscale.sweep.machine import load_machine
from heatscale.sweep.process import Launch
from heatscale.sweep.topology import read_topology

TINY = ONCE + '[[study]]\nkind = "strong"\ndeck = "problem1"\n'
ALONE = 'launcher = "none"\n'
CLUSTER = 'scheduler = "slurm"\nnodes = 2\ntopology = "pack:2 core:3 pu:2"\n'
LAST_CPU = max(os.sched_getaffinity(0))


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setenv("HEATSCALE_BUILD", str(BUILD))


def wrapped(folder, machine, environment=None):
    (folder / "machine.toml").write_text(machine)
    return Launcher(load_machine(folder / "machine.toml")).wrap(Launch(["driver"], environment or {}), Layout(4, 3, 2))


def cpus(run):
    return [worker["cpus"] for worker in run.record["placement"]["workers"]]


OPEN_MPI = "-n 4 --map-by ppr:2:node --rank-by slot --bind-to none"


@pytest.mark.parametrize(
    ("version", "flags", "variable"),
    [
        ("mpirun (Open MPI) 4.1.6", OPEN_MPI, "OMPI_COMM_WORLD_LOCAL_RANK"),
        ("mpiexec (OpenRTE) 4.1.6", OPEN_MPI, "OMPI_COMM_WORLD_LOCAL_RANK"),
        ("mpirun (Open MPI) 5.0.7", OPEN_MPI, "OMPI_COMM_WORLD_LOCAL_RANK"),
        ("HYDRA build details:", "-n 4 -ppn 2 -bind-to none /", "MPI_LOCALRANKID"),
        ("Intel(R) MPI Library for Linux* OS, Version 2021.13", "-n 4 -ppn 2 /", "MPI_LOCALRANKID"),
        ("mpiexec version 1.8.0", "-n 4 --ppn 2 --cpu-bind none /", "PALS_LOCAL_RANKID"),
        ("slurm 23.11.4", "--ntasks-per-node=2 --distribution=block --cpu-bind=none --overlap", "SLURM_LOCALID"),
    ],
)
def test_a_launcher_is_known_by_its_version_and_told_not_to_bind(tmp_path, version, flags, variable):
    launcher = script(tmp_path / "launch", f"echo '{version}'")
    command = shlex.join(wrapped(tmp_path, f"{CLUSTER}launcher_command = {toml(launcher)}").command)
    assert flags in command
    binding = "--ranks=2 --threads=3 --placement=packed --smt=1 --cores=6 --expect=2,1,0,6"
    assert command.endswith(f"/heatscale-bind {binding} --rank-from={variable} -- driver")


def test_hosts_are_named_to_the_launcher(tmp_path):
    launch = wrapped(tmp_path, 'launcher = "intel"\nhosts = ["a", "b", "c"]\ncores = 6')
    assert shlex.join(launch.command).startswith("mpiexec -hosts a,b -n 4 -ppn 2 ")
    assert launch.environment["I_MPI_PIN"] == "off"


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('[environment]\nOMP_PROC_BIND = "spread"', "OMP_PROC_BIND cannot be set"),
        ('[environment]\nI_MPI_PIN_DOMAIN = "omp"', "I_MPI_PIN_DOMAIN cannot be set"),
        ('launcher = "srun"\nlauncher_command = ["srun", "--gpu-bind=closest"]', "cannot have --gpu-bind=closest"),
        ('launcher = "srun"\nlauncher_command = ["srun", "-c", "4"]', "cannot have -c"),
        ('launcher = "hydra"\nlauncher_command = ["mpiexec", "-genv", "OMP_PLACES", "cores"]', "have OMP_PLACES"),
        ('launcher_command = ["flux", "run", "-n{ranks}", "-N{node}"]', "did you mean 'nodes'"),
        ('launcher_command = "true"', "does not name a known launcher"),
    ],
)
def test_a_setting_that_cannot_be_obeyed_is_refused(tmp_path, more, message):
    with pytest.raises(InputError, match=message):
        wrapped(tmp_path, CLUSTER + more)


@needs_two_cores
def test_a_template_starts_an_outside_program_with_each_rank_on_its_cpu(tmp_path):
    launcher = script(tmp_path / "run", 'n=$1; shift; for k in $(seq $n); do TASK=$((k - 1)) "$@" || exit; done')
    program = script(tmp_path / "x", f"echo $OMP_PLACES $(taskset -cp $$ | sed 's/.* //') >>{tmp_path}/seen; echo 1 s")
    machine = f'launcher_command = {toml([str(launcher), "{ranks}"])}\nlocal_rank = "TASK"'
    text = TINY + f"workers = 2\nprogram = 'x'\n[program.x]\npath = {toml(program)}\ntime = '(.) s'"
    output = sweep(tmp_path, text, machine, env={"OMP_PROC_BIND": "false"})
    assert "runs do not inherit OMP_PROC_BIND" in output
    planned = [place.cpus for place in read_topology(None).map(Layout(2, 1, 1)).workers]
    assert (tmp_path / "seen").read_text().splitlines() == [f"{{{cpu}}} {cpu}" for cpu in planned]


@needs_two_cores
@pytest.mark.parametrize("from_file", [False, True])
def test_a_sweep_keeps_to_its_cpu_mask(tmp_path, from_file):
    machine = heatscale(tmp_path, "init", "--local") if from_file else None
    arguments = sweep_arguments(tmp_path, TINY + 'drivers = "mpi"', machine)
    subprocess.run(["taskset", "-c", str(LAST_CPU), BUILD / "heatscale", *arguments], cwd=tmp_path, check=True)
    assert [cpus(run) for run in stored(tmp_path).runs] == [[str(LAST_CPU)]]


def test_a_node_of_another_shape_than_the_files_gives_no_point(tmp_path):
    output = sweep(tmp_path, TINY + 'drivers = "omp"\nworkers = 1', ALONE + 'topology = "pack:61 pu:1"', exit=1)
    assert "the machine's topology has 61 sockets, but a rank on" in output


@needs_two_cores
def test_hydra_binds_threads_and_is_caught_starting_another_mpi(tmp_path):
    if not shutil.which("mpiexec.hydra") or b"libmpich" in (BUILD / "heatscale-mpi").read_bytes():
        pytest.skip("needs MPICH's mpiexec.hydra, and drivers built with Open MPI")
    sweep(tmp_path, TINY + 'drivers = ["omp", "mpi"]\nworkers = 2', 'launcher_command = "mpiexec.hydra"', exit=1)
    assert {(run.point.series.driver, run.counts) for run in stored(tmp_path).runs} == {("omp", True), ("mpi", False)}


@needs_two_cores
@pytest.mark.parametrize(
    ("meddling", "reason"),
    [
        ("OMP_NUM_THREADS=1", "it ran as 1 x 1, not 1 x 2"),
        ("OMP_PROC_BIND=master", "workers shared a core"),
        ("OMP_PROC_BIND=false", "free to move"),
    ],
)
def test_wrong_binding_gives_no_point(tmp_path, meddling, reason):
    text = TINY + f'drivers = "omp"\nworkers = 2\nwrapper = ["env", "{meddling}"]'
    assert reason in sweep(tmp_path, text, ALONE, exit=1)
    assert [run.counts for run in stored(tmp_path).runs] == [False, False]


@needs_two_cores
def test_other_cpus_than_the_rivals_had_give_no_point(tmp_path):
    moved = toml(["taskset", "-c", str(LAST_CPU), "env", "-u", "OMP_PLACES"])
    text = TINY + f'drivers = "omp"\nworkers = 1\nseries = [{{}}, {{ label = "moved", wrapper = {moved} }}]'
    for _ in range(2):
        assert "worker 0 ran on CPU" in sweep(tmp_path, text, ALONE, exit=1)
    assert sum(run.counts for run in stored(tmp_path).runs) == 1


@pytest.mark.platform
def test_another_mpi_binds_as_planned(tmp_path):
    """For `make test-other-mpi`: its ranks and threads against the plan, and under a mask."""
    prefix = Path(os.environ["OTHER_MPI"])
    machine = f"launcher_command = {toml(prefix / 'bin/mpiexec')}"
    text = TINY + f'drivers = ["mpi", "hybrid"]\nbuild = {toml(BUILD / "other-mpi")}\nworkers = "doubling"'
    sweep(tmp_path, text, machine)
    for run in stored(tmp_path).runs:
        assert cpus(run) == [place.cpus for place in read_topology(None).map(run.point.layout).workers]
        print(run.point.launcher, run.record["build"]["mpi"], run.point.layout, cpus(run))
    shutil.rmtree(tmp_path / "out")
    arguments = sweep_arguments(tmp_path, text, machine)
    subprocess.run(["taskset", "-c", str(LAST_CPU), BUILD / "heatscale", *arguments], cwd=tmp_path, check=True)
    assert [cpus(run) for run in stored(tmp_path).runs] == [[str(LAST_CPU)]] * 2
