"""heatscale's package for Spack 1.0 and later. docs/integrations.md says how far it has been run."""

from pathlib import Path

from spack.package import Executable, conflicts, depends_on, license, requires, variant, version
from spack_repo.builtin.build_systems.cuda import CudaPackage
from spack_repo.builtin.build_systems.makefile import MakefilePackage

CHECKOUT = Path(__file__).resolve().parents[6]


class Heatscale(MakefilePackage, CudaPackage):
    """A heat-diffusion benchmark that compares MPI, OpenMP, hybrid and GPU runs of one solver."""

    git = CHECKOUT.as_uri()

    license("MIT")

    version("main", branch="main")

    variant("simgrid", default=False, description="Build heatscale-smpi, for simulated clusters")

    requires("platform=linux")
    conflicts("cuda_arch=none", when="+cuda", msg="name the GPU's architecture, as in cuda_arch=90")

    depends_on("c", type="build")
    depends_on("cxx", type="build", when="+cuda")
    depends_on("pkgconfig", type="build")

    depends_on("mpi@3:", type=("build", "link", "run"))
    depends_on("hdf5@1.10:")
    depends_on("hwloc@2.1:")
    depends_on("jansson")
    depends_on("cuda@11.8:", when="+cuda")
    depends_on("simgrid", when="+simgrid")

    depends_on("python@3.11:", type=("build", "run"))
    depends_on("py-h5py", type="run")
    depends_on("py-jinja2", type="run")
    depends_on("py-matplotlib", type="run")
    depends_on("py-numpy", type="run")
    depends_on("py-pillow", type="run")
    depends_on("py-rich", type="run")

    def settings(self) -> list[str]:
        """Each optional part is turned on or off here, so that make picks up nothing that the spec lacks."""
        spec = self.spec
        cuda = ["NVCC="]
        if spec.satisfies("+cuda"):
            cuda = [f"NVCC={spec['cuda'].prefix}/bin/nvcc", f"CUDA_ARCH={' '.join(spec.variants['cuda_arch'].value)}"]
        return [
            f"PREFIX={self.prefix}",
            f"MPICC={spec['mpi'].mpicc}",
            f"PYTHON={spec['python'].command.path}",
            "HDF5_PACKAGE=hdf5",
            "OPENCL_LIBS=",
            "OFFLOAD_FLAGS=",
            *cuda,
        ]

    @property
    def build_targets(self) -> list[str]:
        return ["all", *["simgrid"] * self.spec.satisfies("+simgrid"), *self.settings()]

    @property
    def install_targets(self) -> list[str]:
        """`make install` would download what it finds missing."""
        return ["install-files", *self.settings()]

    def check(self) -> None:
        """Spack would run `make test`, which installs packages of its own."""

    def test_published_answer(self) -> None:
        """solve the smallest stock problem, and check its answer"""
        driver = Executable(f"{self.prefix}/bin/heatscale-omp")
        driver(f"{self.prefix}/share/heatscale/configs/decks/problem1.in")
