"""Sweeps through a batch system: a real Slurm, and stand-ins for what cannot be had on one computer."""

import os
import subprocess
from collections import Counter

import pytest
from slurm import private_slurm
from sweeping import (
    HOSTILE,
    ONCE,
    PATIENCE,
    alive,
    heatscale,
    needs_two_cores,
    script,
    stand_ins,
    stored,
    sweep,
    sweep_arguments,
    toml,
    wait_for,
)

from conftest import BUILD

STUDY = '[[study]]\nkind = "strong"\ndeck = "problem1"\n'


@pytest.fixture(scope="module")
def slurm():
    with private_slurm() as running:
        yield running


@needs_two_cores
def test_a_job_is_cancelled_midway_and_resumed(tmp_path, slurm):
    """The launcher counts its calls, and swaps the fourth run for one that lasts until it is cancelled."""
    calls, pid = tmp_path / "calls", tmp_path / "pid"
    launcher = script(
        tmp_path / "counting-srun",
        f"""echo >>{calls}
[ "$(wc -l <{calls})" = 4 ] && exec srun -n 1 sh -c 'echo $$ >{pid}.new; mv {pid}.new {pid}; exec sleep 300'
exec srun --mpi=pmix "$@" """,
    )
    machine = heatscale(tmp_path, "init", env=slurm.env)
    assert 'partition = "small"' in machine
    assert "\ntopology = " in machine
    machine = machine.replace('["srun"]', toml([str(launcher)])) + f"account = {toml(HOSTILE)}\n"
    text = f"name = {toml(HOSTILE)}\n" + ONCE.replace("= 1", "= 2") + STUDY
    text += 'drivers = ["mpi", "omp", "hybrid"]\nworkers = 2'
    (folder := tmp_path / HOSTILE).mkdir()

    assert "Submitted job" in sweep(folder, text, machine, env=slurm.env)
    wait_for(lambda: pid.exists() or not slurm.queue(), "the fourth run")
    assert "Under way" in heatscale(folder, "status", "out", env=slurm.env, exit=1)
    assert "still RUNNING" in sweep(folder, text, machine, env=slurm.env)
    (job,) = slurm.queue()
    assert slurm("squeue", "--noheader", "--format=%a").strip() == HOSTILE.lower()
    slurm("scancel", job)
    wait_for(lambda: not slurm.queue(), "the job to end")
    assert not alive(pid.read_text().strip())
    before = stored(folder).runs
    assert [run.counts for run in before] == [True] * 3
    assert "Stopped" in heatscale(folder, "status", "out", env=slurm.env, exit=1)

    assert "Submitted job" in sweep(folder, text, machine, env=slurm.env)
    wait_for(lambda: not slurm.queue(), "the second job to end")
    assert "Finished" in heatscale(folder, "status", "out", env=slurm.env)
    after = stored(folder).runs
    assert after[:3] == before
    assert Counter((run.point.id, run.repeat) for run in after) == {(p, n): 1 for p in range(3) for n in (1, 2)}
    assert {(run.rejected, run.record["status"]) for run in after} == {(None, "passed")}
    assert len(calls.read_text()) == 7
    assert not list(tmp_path.rglob("pwned"))


@needs_two_cores
def test_a_sweep_runs_inside_a_step_that_holds_every_cpu(tmp_path, slurm):
    """As in the shell of `srun --pty bash`."""
    arguments = sweep_arguments(tmp_path, ONCE + STUDY + 'drivers = "omp"\nworkers = 2', 'launcher = "srun"')
    step = ["srun", "--ntasks=1", f"--cpus-per-task={os.cpu_count()}", f"--chdir={tmp_path}"]
    slurm(*step, BUILD / "heatscale", *arguments)
    assert [run.counts for run in stored(tmp_path).runs] == [True]


def test_a_job_for_each_node_count_and_none_twice(tmp_path):
    queue = tmp_path / "queue"
    env = stand_ins(
        tmp_path,
        sbatch=f'n=$(sed -n "s/^#SBATCH --nodes=//p" "$2"); echo "10$n PENDING" >>{queue}; echo "10$n;cluster"',
        squeue=f"cat {queue}",
    )
    machine = 'scheduler = "slurm"\njobs = "per-node-count"\nnodes = 4\ncores = 2'
    text = STUDY + 'drivers = "mpi"\nnodes = "doubling"'
    sweep(tmp_path, text, machine, env=env)
    assert queue.read_text().split()[::2] == ["101", "102", "104"]
    assert (tmp_path / "out/work/job-2-nodes.sh").read_text().endswith("--nodes 2\n")
    queue.write_text("101 RUNNING (None)\n104 PENDING (Resources)\n")
    assert "104 is still PENDING (Resources)" in sweep(tmp_path, text, machine, env=env)
    assert queue.read_text().splitlines()[2:] == ["102 PENDING"]


def test_jobs_are_held_to_each_others_variables_and_not_to_the_login_nodes(tmp_path):
    login = stand_ins(
        tmp_path, sbatch="echo 7", squeue="true", srun='while [ "${1#--}" != "$1" ]; do shift; done; "$@"'
    )
    job = login | {"SLURM_JOB_ID": 7, "UCX_TLS": "rc"}
    machine = 'scheduler = "slurm"\nnodes = 1\ncores = 1'
    program = """program = "x"\n[program.x]\npath = "echo"\narguments = "took 1"\ntime = 'took (.)'"""
    for repeats in (1, 2):
        text = ONCE.replace("= 1", f"= {repeats}") + STUDY + program
        assert "Submitted" in sweep(tmp_path, text, machine, env=login)
        if repeats == 2:
            assert "had UCX_TLS=rc" in sweep(tmp_path, text, machine, env=job | {"UCX_TLS": "tcp"}, exit=2)
        sweep(tmp_path, text, machine, env=job)
    assert [run.counts for run in stored(tmp_path).runs] == [True, True]


def test_an_allocation_that_is_too_small(tmp_path):
    env = stand_ins(tmp_path, srun="exit 1") | {"SLURM_JOB_ID": 1, "SLURM_JOB_NUM_NODES": 2}
    machine = 'scheduler = "slurm"\nnodes = 4\ncores = 2'
    assert "needs 4 nodes and this allocation has 2" in sweep(
        tmp_path, STUDY + "nodes = [1, 4]", machine, env=env, exit=2
    )


def test_pbs_through_a_template(tmp_path):
    """The stand-in for qsub only keeps the script. The test then runs it as PBS would."""
    env = stand_ins(tmp_path, qsub=f'cp "$1" {tmp_path}/job; echo 7.server', qstat="echo '    job_state = Q'")
    (tmp_path / "site.j2").write_text("#!/bin/bash\n#PBS -l nodes={{ nodes }}:ppn={{ cores }}\n{{ body }}\n")
    machine = f'scheduler = "pbs"\ntemplate = "site.j2"\nnodes = 1\ncores = 1\nmodules = {toml([HOSTILE])}\n'
    machine += f"setup = {toml([f'module() {{ echo $# $2 >{tmp_path}/loaded; }}'])}"
    assert "job 7.server" in sweep(tmp_path, ONCE + STUDY + 'drivers = "mpi"', machine, env=env)
    assert "7.server: PENDING" in heatscale(tmp_path, "status", "out", env=env, exit=1)
    assert "#PBS -l nodes=1:ppn=1" in (tmp_path / "job").read_text()

    (tmp_path / "nodes").write_text("localhost\n")
    in_job = os.environ | {"PBS_NODEFILE": str(tmp_path / "nodes")}
    subprocess.run(["bash", "job"], cwd=tmp_path, env=in_job, check=True, timeout=PATIENCE)
    assert [run.record["status"] for run in stored(tmp_path).runs] == ["passed"]
    assert (tmp_path / "loaded").read_text() == f"2 {HOSTILE}\n"
    assert not list(tmp_path.rglob("pwned"))
