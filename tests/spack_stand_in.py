"""Just enough of Spack to load the package's recipe and ask it for make's arguments. It resolves nothing."""

import runpy
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

RECIPE = "integrations/spack/spack_repo/heatscale/packages/heatscale/package.py"
DIRECTIVES = ("conflicts", "depends_on", "license", "requires", "variant", "version")


class Spec(dict):
    """Dependencies by name, as they are on this computer."""

    def __init__(self, enabled, cuda_arch, mpicc):
        python = SimpleNamespace(command=SimpleNamespace(path=sys.executable))
        super().__init__(mpi=SimpleNamespace(mpicc=mpicc), python=python, cuda=SimpleNamespace(prefix="/opt/cuda"))
        self.enabled, self.variants = enabled, {"cuda_arch": SimpleNamespace(value=cuda_arch)}

    def satisfies(self, variant):
        return variant in self.enabled


def executable(path):
    return lambda *arguments: subprocess.run([path, *arguments], check=True, capture_output=True, timeout=180)


def load_recipe(checkout, prefix, *enabled, cuda_arch=(), mpicc="mpicc"):
    """The package, with the calls of Spack's directives in its `directives`."""
    api = mock.Mock(spec=[*DIRECTIVES, "Executable"], Executable=executable)
    modules = {"spack.package": api}
    for name, base in {"makefile": "MakefilePackage", "cuda": "CudaPackage"}.items():
        modules[f"spack_repo.builtin.build_systems.{name}"] = SimpleNamespace(**{base: type(base, (), {})})
    with mock.patch.dict(sys.modules, modules):
        package = runpy.run_path(str(checkout / RECIPE))["Heatscale"]()
    package.spec, package.prefix, package.directives = Spec(enabled, cuda_arch, mpicc), prefix, api
    return package
