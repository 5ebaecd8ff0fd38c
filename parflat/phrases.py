"""Jobs and figures in words."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from parflat.job import Job

_NAMES = {"xy": "XY", "cmc": "CMC", "multicanonical": "multicanonical"}
ANCHORS = {
    "total": "normalised to the total number of states",
    "unit-sum": "normalised to a sum of 1",
    "ground-state": "anchored at the known count of ground states",
    "lowest-level": "relative to its lowest level",
}


def headline(job: "Job", ranks: int) -> str:
    model, method, parallel = job.model, job.method, job.parallel
    name = Path(model.file).name if model.file else _NAMES.get(model.name)
    traits = [f"{name or model.name.title()} {'×'.join(map(str, model.shape or ()))}".strip()]
    traits += [Path(model.couplings).name] if model.couplings else []
    shown = [key for key in model.given() if key in ("q", "J", "h", "D", "temperature")]
    traits += [f"{key} = {getattr(model, key):g}" for key in shown]
    traits += [model.lattice] if model.lattice != "cubic" else []
    traits += ["/".join(model.boundary)] if "open" in model.boundary else []
    traits += [f"in {'energy and ' * job.order.joint}{job.order.name}"] if job.order.name else []
    traits.append(_NAMES.get(method.name) or f"Wang-Landau ({method.schedule})")
    walkers = counted(parallel.walkers_per_window or 1, "walker")
    return (
        f"{', '.join(traits)}: {counted(parallel.windows or 1, 'window')} × {walkers} × "
        f"{counted(method.lanes or 1, 'lane')} on {counted(ranks, 'rank')}, seed {job.seed}"
    )


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.1f} s"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
