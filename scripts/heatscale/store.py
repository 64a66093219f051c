"""The writing side of a result folder."""

import json
from dataclasses import asdict
from pathlib import Path

from heatscale.results import FORMAT, MANIFEST, Probe, Results, Run


def write_manifest(folder: Path, results: Results) -> None:
    """Write the plan. Readers see all of it or none."""
    manifest = {"format": FORMAT} | {
        key: value for key, value in vars(results).items() if key not in ("runs", "probes")
    }
    manifest["points"] = [asdict(point) for point in results.points]
    (folder / "runs").mkdir(parents=True, exist_ok=True)
    draft = folder / f".{MANIFEST}.new"
    draft.write_text(json.dumps(manifest, indent=1) + "\n")
    draft.replace(folder / MANIFEST)


def append(folder: Path, entry: Run | Probe) -> None:
    """Add a finished run or probe."""
    if isinstance(entry, Run):
        nodes, fields = entry.point.layout.nodes, vars(entry) | {"point": entry.point.id}
    else:
        nodes, fields = entry.layout.nodes, vars(entry) | {"layout": vars(entry.layout)}
    with (folder / "runs" / f"{nodes}-nodes.jsonl").open("a") as file:
        file.write(json.dumps(fields, separators=(",", ":")) + "\n")
