"""The writing side of a result folder."""

import fcntl
import itertools
import json
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO

from heatscale.errors import InputError
from heatscale.results import FORMAT, MANIFEST, Probe, Results, Run

WORK = "work"
LOCK_PATIENCE = 3.0  # seconds, in which a sweep that was just killed has its processes ended


def write_manifest(folder: Path, results: Results) -> None:
    plan = asdict(replace(results, runs=[], probes=[]))
    del plan["runs"], plan["probes"]
    points = ",\n".join(json.dumps(point) for point in plan.pop("points"))
    head = json.dumps({"format": FORMAT} | plan, indent=1).removesuffix("\n}")
    (folder / "runs").mkdir(parents=True, exist_ok=True)
    replace_file(folder / MANIFEST, f'{head},\n "points": [\n{points}\n]}}\n')


def replace_file(path: Path, text: str) -> None:
    """Readers see all of the new text or none."""
    draft = path.with_name(f".{path.name}.new")
    draft.write_text(text)
    draft.replace(path)


def append(folder: Path, entry: Run | Probe, sync: bool = False) -> None:
    """Add a finished run or probe; with `sync`, so that it survives the loss of the node."""
    if isinstance(entry, Run):
        nodes, fields = entry.point.layout.nodes, vars(entry) | {"point": entry.point.id}
        del fields["unchecked"]
    else:
        nodes, fields = entry.layout.nodes, vars(entry) | {"layout": vars(entry.layout)}
    with _runs_file(folder, nodes).open("a") as file:
        file.write(json.dumps(fields, separators=(",", ":")) + "\n")
        if sync:
            file.flush()
            os.fsync(file)


def write_log(folder: Path, name: str, text: str) -> Path:
    """Never over an earlier log."""
    (logs := folder / "logs").mkdir(exist_ok=True)
    numbered = (logs / f"{name}-{number}.txt" for number in itertools.count(1))
    path = next(path for path in numbered if not path.exists())
    path.write_text(text, "utf-8", "replace")
    return path


def keep_files(folder: Path, name: str, paths: Iterable[Path]) -> str:
    """Move files into a new folder under files/, and return where that is."""
    numbered = (Path("files") / f"{name}-{number}" for number in itertools.count(1))
    kept = next(path for path in numbered if not (folder / path).exists())
    (folder / kept).mkdir(parents=True)
    for path in paths:
        shutil.move(path, folder / kept)
    return str(kept)


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Held briefly, to change the manifest or to submit jobs."""
    (folder / WORK).mkdir(parents=True, exist_ok=True)
    with (folder / WORK / "lock").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        (folder / WORK / ".gitignore").write_text("*\n")
        yield


@contextmanager
def lock_runs(folder: Path, node_counts: Iterable[int]) -> Iterator[list[int]]:
    """Become the only writer of these node counts. Jobs for other counts may run meanwhile: appends from several
    nodes to one file would not be safe on NFS. Yields the descriptors that hold the locks."""
    with ExitStack() as stack:
        files = [stack.enter_context(_runs_file(folder, nodes).open("a+b")) for nodes in node_counts]
        deadline = time.monotonic() + LOCK_PATIENCE
        for file in files:
            while not _try_lock(file, fcntl.LOCK_EX):
                if time.monotonic() > deadline:
                    raise InputError(f"another sweep is writing to {folder}")
                time.sleep(0.05)
            file.seek(0)
            file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))  # A kill may have cut the last.
        yield [file.fileno() for file in files]


def is_being_written(folder: Path) -> bool:
    for path in folder.glob("runs/*.jsonl"):
        with path.open("rb") as file:
            if not _try_lock(file, fcntl.LOCK_SH):
                return True
    return False


def _try_lock(file: IO[bytes], mode: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, mode | fcntl.LOCK_NB)
        return True
    return False


def _runs_file(folder: Path, nodes: int) -> Path:
    return folder / "runs" / f"{nodes}-nodes.jsonl"
