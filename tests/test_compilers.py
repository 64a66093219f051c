"""The build under compilers that are not the usual ones. Scripts stand in for them."""

import shutil
import subprocess

import pytest


@pytest.fixture
def make(root, tmp_path):
    def run(*arguments):
        command = ["make", "-s", "-C", root, f"BUILD={tmp_path}/build", "OFFLOAD_FLAGS=", "OPENCL_LIBS=", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return run


@pytest.fixture
def script(tmp_path):
    def write(text):
        path = tmp_path / "compiler"
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    return write


@pytest.mark.parametrize(("release", "built"), [("10.2", False), ("11.7", False), ("11.8", True), ("12.0", True)])
def test_an_old_nvcc_leaves_the_cuda_driver_out(make, script, release, built):
    nvcc = script(f"echo 'Cuda compilation tools, release {release}, V{release}.1'")
    (models,) = (line.split() for line in make("info", f"NVCC={nvcc}").stdout.splitlines() if line.startswith("MODELS"))
    assert ("cuda" in models) == built


def test_fast_maths_is_turned_off_as_a_default_and_refused_as_a_request(make, script, tmp_path):
    target = tmp_path / "build/obj/kernels/tile.o"
    assert make(target, "NVCC=", f"""CC={script('exec cc -ffast-math "$@"')}""").returncode == 0
    refused = make(target, "NVCC=", "CFLAGS=-O2 -ffast-math")
    assert refused.returncode != 0
    assert "remove -ffast-math" in refused.stderr


def test_a_compiler_gets_only_flags_that_it_knows(make, script, tmp_path):
    fussy = script('case "$*" in *-Wstrict*|*-mavx*|*-ffp-*|*-fno-fast*) exit 1;; esac; exec cc "$@"')
    built = make(tmp_path / "build/obj/kernels/cpu/simd/pointwise.baseline.o", "NVCC=", f"CC={fussy}")
    assert built.returncode == 0, built.stderr
    assert "avx" not in make("info", "NVCC=", f"CC={fussy}").stdout


def test_a_parallel_hdf5_of_another_mpi_is_refused(make, tmp_path):
    wrappers = ["mpicc.openmpi", "mpicc.mpich"]
    if not all(map(shutil.which, wrappers)) or subprocess.run(["pkg-config", "hdf5-openmpi"], check=False).returncode:
        pytest.skip("needs MPICH, and Open MPI with its parallel HDF5")
    own, other = (
        make(tmp_path / "build/obj/base/error.o", "NVCC=", "HDF5_PACKAGE=hdf5-openmpi", f"MPICC={wrapper}")
        for wrapper in wrappers
    )
    assert own.returncode == 0, own.stderr
    assert other.returncode != 0
    assert "which is not the MPI of mpicc.mpich. Install a serial HDF5" in other.stderr
