"""A private Slurm whose one node is this computer.

It asks for no credentials, so it listens on 127.0.0.1 in a network namespace of its own, which only the wrappers
that `Slurm.env` puts on PATH can enter.
"""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from sweeping import script, wait_for

CLIENTS = ("sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun")
CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MailProg=/bin/true
MessageTimeout=60
ReturnToService=2
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName={host} NodeAddr=127.0.0.1 {hardware}
PartitionName=small Nodes=ALL Default=YES MaxTime=30 State=UP
"""


class Slurm:
    def __init__(self, folder):
        self.env = {"SLURM_CONF": f"{folder}/slurm.conf", "PATH": f"{folder}/bin:{os.environ['PATH']}"}

    def __call__(self, *command):
        return subprocess.run(command, env=os.environ | self.env, capture_output=True, text=True, timeout=120).stdout

    def queue(self):
        return self("squeue", "--noheader", "--format=%i").split()


@contextlib.contextmanager
def private_slurm():
    tools = ("slurmctld", "slurmd", "unshare", "nsenter", "ip", *CLIENTS)
    paths = {name: shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin") for name in tools}
    if not all(paths.values()) or os.geteuid() or subprocess.run(["unshare", "--net", "true"]).returncode:
        pytest.skip("needs Slurm, iproute2, and root's right to make a network namespace")
    # Not under pytest's folder, whose name is too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="slurm-") as name, contextlib.ExitStack() as stack:
        folder, slurm = Path(name), Slurm(name)

        def start(*command, **more):
            process = stack.enter_context(subprocess.Popen(command, env=os.environ | slurm.env, cwd=folder, **more))
            stack.callback(process.terminate)
            return process

        # Slurm resolves no IPv4 address unless the system has one besides 127.0.0.1.
        hold = "{ip} link set lo up && {ip} address add 127.0.0.2/8 dev lo && echo ready && exec cat".format(**paths)
        holder = start("unshare", "--net", "sh", "-c", hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert holder.stdout.readline() == b"ready\n"
        enter = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
        for client in CLIENTS:
            script(folder / "bin" / client, f'exec {" ".join(enter)} {paths[client]} "$@"')

        (folder / "spool").mkdir()
        hardware = slurm(paths["slurmd"], "-C").splitlines()[0].partition(" ")[2]
        host = socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(CONFIG.format(folder=folder, host=host, hardware=hardware))
        start(*enter, paths["slurmctld"], "-D")
        start(*enter, paths["slurmd"], "-D")
        wait_for(lambda: slurm("sinfo", "--noheader", "--format=%t").strip() == "idle", "Slurm to start")
        try:
            yield slurm
        finally:
            slurm("scancel", "--partition=small")
            wait_for(lambda: not slurm.queue(), "Slurm's jobs to end")
