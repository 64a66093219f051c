"""A node of 2 sockets, 4 NUMA domains and 8 cores of 2 hardware threads, emulated by QEMU under a real kernel.

Binding and the placement of pages are real there. Times mean nothing.
"""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass

import pytest

from conftest import BUILD, ROOT

KERNEL = BUILD / "emulated"
QEMU = "qemu-system-x86_64"
TIME_LIMIT = 3600

# Without random addresses, QEMU translates a library once and not once in each process.
FOR_SPEED = "norandmaps mitigations=off init_on_alloc=0 transparent_hugepage=madvise cryptomgr.notests"

# Sixteen emulated CPUs share the host's few, so none may spin. Each component that Open MPI loads takes time.
ENVIRONMENT = {
    "PATH": f"{os.environ['PATH']}:/usr/sbin",
    "HOME": "/dev/shm",
    "TMPDIR": "/dev/shm",
    "HEATSCALE_BUILD": BUILD,
    "PYTHONPATH": ROOT / "scripts",
    "OMP_WAIT_POLICY": "passive",
    "OMPI_MCA_mpi_yield_when_idle": 1,
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_coll": "self,basic,libnbc",
    "OMPI_MCA_osc": "sm",
    "PMIX_MCA_gds": "hash",
    "HWLOC_PLUGINS_PATH": "",
}


@dataclass(frozen=True)
class Node:
    """The kernel's core n has the CPUs 2n and 2n + 1, and each socket has four cores."""

    interleaved: bool  # whether a socket's cores alternate between its two domains

    def domain_of(self, cpu):
        socket, core = divmod(cpu // 2, 4)
        return 2 * socket + (core % 2 if self.interleaved else core // 2)

    @property
    def cores(self):
        """The first CPU of each, domain by domain."""
        return sorted(range(0, 16, 2), key=self.domain_of)

    def run(self, folder, script):
        """Boots, and runs the Bash script in `folder`, which it sees as /mnt. `heatscale` is a command there."""
        if not shutil.which(QEMU) or not (KERNEL / "initrd").exists():
            pytest.skip("needs QEMU, and the kernel that `make emulated-node` gets")
        lines = [f"export {name}={shlex.quote(str(value))}" for name, value in ENVIRONMENT.items()]
        command = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m heatscale "$@"\n'
        (folder / "heatscale").write_text(command)
        (folder / "heatscale").chmod(0o755)
        (folder / "script").write_text("\n".join([*lines, "PATH=/mnt:$PATH", "cd /mnt", "set -x", script]))
        console = subprocess.run(
            self._command(folder), stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=TIME_LIMIT
        )
        assert (folder / "status").exists(), console.stdout + console.stderr
        assert (folder / "status").read_text() == "0\n", (folder / "output").read_text()

    def _command(self, folder):
        # Under another vendor's name, QEMU's generic CPU hides its hardware threads.
        words = [QEMU, "-cpu", "qemu64,vendor=GenuineIntel,family=6", "-smp", "sockets=2,cores=4,threads=2", "-m", "2G"]
        words += ["-accel", "tcg,thread=single"]  # Sixteen threads would spend more time on each other.
        for domain in range(4):
            cpus = ",".join(f"cpus={cpu}" for cpu in range(16) if self.domain_of(cpu) == domain)
            words += ["-object", f"memory-backend-ram,id=memory{domain},size=512M"]
            words += ["-numa", f"node,memdev=memory{domain},{cpus}"]
        share = "local,security_model=none,multidevs=remap,mount_tag="
        words += ["-virtfs", f"{share}system,readonly=on,path=/", "-virtfs", f"{share}folder,path={folder}"]
        words += ["-kernel", KERNEL / "vmlinuz", "-initrd", KERNEL / "initrd"]
        words += ["-append", f"console=ttyS0 quiet panic=-1 numa_balancing=disable {FOR_SPEED}"]
        return [*words, "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"]
