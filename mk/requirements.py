"""Usage: requirements.py [--missing] [EXTRA...]

Prints the Python packages that pyproject.toml asks for, or those of them that this Python lacks.
"""

import importlib.metadata
import re
import sys
import tomllib
from pathlib import Path


def installed(requirement: str) -> bool:
    return any(importlib.metadata.distributions(name=re.split(r"[^\w.-]", requirement)[0]))


project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
wanted = project["dependencies"] + [
    requirement
    for extra, listed in project["optional-dependencies"].items()
    if extra in sys.argv
    for requirement in listed
]
print(*(each for each in wanted if "--missing" not in sys.argv or not installed(each)), sep="\n")
