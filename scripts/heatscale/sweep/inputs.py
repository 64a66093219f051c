"""All that can change a time, beside the points. Runs may share a folder only if they agree on it."""

import hashlib
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from heatscale.sweep.machine import Machine
from heatscale.sweep.privacy import without_paths
from heatscale.sweep.spec import Sweep


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def describe_inputs(sweep: Sweep, machine: Machine, digests: dict[Path, str]) -> dict[str, Any]:
    timed = {"launcher", "launcher_command", "cores", "gpus", "ranks_per_gpu", "environment", "network"}
    timed |= {"hosts", "partition", "directives", "modules", "setup"}
    used = sorted({each.program for study in sweep.studies for each in study.series if each.program})
    return {
        "binaries": sorted(f"{path.name} {value}" for path, value in digests.items()),
        "decks": sorted({f"{study.deck.name} {digest(study.deck)}" for study in sweep.studies}),
        "programs": {name: _published(asdict(replace(sweep.programs[name], path=None))) for name in used},
        "machine settings": _published({key: value for key, value in asdict(machine).items() if key in timed}),
    }


def _published(settings: dict[str, Any]) -> dict[str, Any]:
    """Without their paths, but with a digest that notices a change in those too."""
    text = json.dumps(settings)
    return {**json.loads(without_paths(text)), "digest": hashlib.sha256(text.encode()).hexdigest()[:16]}
