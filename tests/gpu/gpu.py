"""The mark that skips a test on a machine without a GPU."""

import shutil
import subprocess

import pytest


def has_gpu():
    if not shutil.which("nvidia-smi"):
        return False
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False)
    return "GPU 0" in listing.stdout


needs_gpu = pytest.mark.skipif(not has_gpu(), reason="nvidia-smi finds no GPU")
