"""Whether a run's workers were where the plan put them, by the evidence in its record."""

from heatscale.results import Layout, Point, Record
from heatscale.sweep.machine import Machine


class PlacementCheck:
    """Remembers the CPUs of the runs so far, since their rivals must have the same."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.cpus: dict[object, list[str]] = {}

    def misplaced(self, point: Point, record: Record) -> str | None:
        model, placement, layout = record["model"], record["placement"], point.layout
        if record["build"]["simulated"] != self.machine.simulated:
            return "it is a simulated build on a real machine, or the reverse"
        found = Layout(model["ranks"], model["threads"], model["nodes"], layout.placement, layout.smt)
        if found != layout:
            hint = "; is the launcher from the MPI that built the driver?" * (found.ranks == 1 < layout.ranks)
            return f"bound wrongly: it ran as {found}, not {layout}{hint}"
        if self.machine.simulated:
            return None
        workers = placement["workers"]
        if placement["shared_cores"] and layout.smt == 1:
            return "bound wrongly: workers shared a core"
        if placement["unbound"]:
            return "bound wrongly: a worker was free to move between cores"
        if layout.smt > 1 and len({(worker["host"], worker["cpus"]) for worker in workers}) < layout.workers:
            return "bound wrongly: workers shared a hardware thread"
        if point.series.on_gpu:
            gpus = len({(worker["host"], worker["gpu"]) for worker in workers})
            if gpus != (wanted := self.machine.gpus_for(layout) * layout.nodes):
                return f"bound wrongly: it used {gpus} GPUs, not {wanted}"
        return None

    def other_cpus(self, point: Point, record: Record) -> str | None:
        """Worker k must have had the same CPU in every model."""
        if self.machine.simulated or point.series.on_gpu or "workers" not in record["placement"]:
            return None
        layout, found = point.layout, [worker["cpus"] for worker in record["placement"]["workers"]]
        before = self.cpus.setdefault((layout.workers, layout.nodes, layout.placement, layout.smt), found)
        for worker, (now, earlier) in enumerate(zip(found, before, strict=True)):
            if now != earlier:
                return f"bound wrongly: worker {worker} ran on CPU {now}, where earlier runs had {earlier}"
        return None
