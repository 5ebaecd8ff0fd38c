"""Reading the files of earlier releases as the trees that this one would have written.

Each released format has a reader here. What it knows of that format must never change.
"""

import json
from typing import Any

import h5py
import numpy as np

from parflat.job.schema import Job
from parflat.storage.records import Tree, entry, verified

_HEADER = "fingerprint status steps learning_steps seconds steps_per_second ranks job"
_ESTIMATE = (
    "energy order ln_g ln_g_error replicas method_ln_g histogram level bin_low bin_high "
    "transitions jumps anchor error converged problems"
)
_GROUPS = {
    "windows": "low high crossed staged gain coverage error epsilon_f exchange_rate round_trips",
    "window_levels": "window level ln_g histogram",
    "history": "steps error coverage learning gain epsilon_f",
    "best": "energy state",
}
_BOOKMARK = "rounds ticks scouted jumps spans next_check learned_at outline outlined_at is_steady"
_AXIS = "name edges centres found wanted allowed reach"


def _group(group: h5py.Group, names: str) -> Tree:
    return verified(group, {name: entry(group, name) for name in names.split()})


def _job(file: h5py.File) -> Job:
    return Job.model_validate_json(file.attrs["job"])


def _kernel(file: h5py.File) -> str:
    return "general" if "energy" in file["observables"] else "vector"


def _fingerprint(file: h5py.File, job: Job) -> dict[str, str]:
    if job.model.name == "custom":  # a hash of bytecode, which only the same Python reproduces
        python = json.loads(file.attrs["versions"])["python"].rpartition(".")[0]
        return {f"its code or data, as 0.1.0 and Python {python} saw it": file.attrs["fingerprint"]}
    return {"the couplings": file.attrs["fingerprint"]} if file.attrs["fingerprint"] else {}


def result_1(file: h5py.File) -> Tree:
    tree = _group(file, _HEADER) | {
        name: _group(file[name], names) for name, names in _GROUPS.items()
    }
    estimate = "dos" if tree["status"] == "complete" else "provisional"
    tree[estimate] = _group(file[estimate], _ESTIMATE)
    observables = file["observables"].items()
    tree["observables"] = {
        name: _group(group, "mean error replicas") for name, group in observables
    }
    job, entries = _job(file), tree["best"]["state"].size
    sites = entries // {"xy": 2, "heisenberg": 3, "mixture": entries}.get(job.model.name, 1)
    # An edge file may have gone. Its bonds were ferromagnetic if the lowest state is uniform.
    state, is_ferromagnet = tree["best"]["state"].reshape(sites, -1), getattr(job.model, "J", 1) > 0
    if getattr(job.model, "couplings", None):
        is_ferromagnet = bool(
            (state @ state[0] > 0).all() if state.dtype.kind == "f" else not np.ptp(state)
        )
    names = [name for name in tree["observables"] if name not in ("energy", "energy_2")]
    return tree | {
        "model": job.model.describe(sites, names, is_ferromagnet)
        .model_copy(update={"sites_are_entries": job.model.name == "custom"})
        .model_dump_json(),
        "kernel": _kernel(file),
        "fingerprint": json.dumps(_fingerprint(file, job)),
    }


def checkpoint_1(file: h5py.File) -> Tree:
    old, job, kernel = _group(file["checkpoint"], _BOOKMARK), _job(file), _kernel(file)
    seeded = "counted" if kernel == "vector" else "corrected"
    exact = dict.fromkeys(("is_exact", "is_discrete"), kernel == "vector")
    return old | {
        "kernel": f"{kernel} 1",
        "observables": " ".join(set(file["observables"]) - {"energy", "energy_2"}),
        "earlier_steps": old["scouted"],
        "axes": {
            name: _group(axis, _AXIS) | exact for name, axis in file["checkpoint/axes"].items()
        },
        "learning": {
            "next_check": old["next_check"],
            "weights": seeded if job.method.seed_weights else "method",
            "phase": "sampling"
            if old["learned_at"]
            else "learning"
            if old["scouted"]
            else "scouting",
            "ended_at": old["learned_at"],
        },
    }


def _layout_1(file: h5py.File, job: Job, levels: int) -> list[Any]:
    """A walker's arrays, which format 1 knew by their positions alone."""
    lanes, jumps, best = job.method.lanes or 1, file["checkpoint/jumps"][()], file["best/state"]
    is_vector, columns = _kernel(file) == "vector", 1 + len(file["observables"])
    if is_vector:
        states = [("spins", "u1", (best.size + 1, lanes))]
        streams = [("streams", "<u4", (4, lanes)), ("shared_stream", "<u8", (4,))]
        kind = "u1"
    else:
        kind = (
            best.dtype.str
            if job.model.name in ("custom", "table") or best.dtype.kind == "f"
            else "u1"
        )
        states, streams = [("states", kind, (lanes, best.size))], [("streams", "<u8", (lanes, 4))]
    by_level = {"ln_g": "<f8", "effort": "<f8", "occupied": "?", "learned": "?"}
    by_level |= dict.fromkeys(("visits", "histogram", "stage_visits"), "<i8")
    return [
        *states,
        ("levels", "<i4", (lanes,)),
        *streams,
        ("last_end", "i1", (lanes,)),
        ("transitions", "<f8", (32, levels, len(jumps))),
        ("moments", "<f8", (32, levels, columns)),
        ("proposed", "?", (levels + 2 * int(jumps[-1]) * is_vector,)),
        ("best", "<f8", (1,)),
        ("best_state", kind, (best.size,)),
        ("swaps", "<i8", (2,)),
        *((name, dtype, (levels,)) for name, dtype in by_level.items()),
        ("stage_gain", "<f8", ()),
        ("passages", "<i8", ()),
        ("learning", "?", ()),
    ]


def index_1(file: h5py.File) -> Tree:
    old, job = _group(file["checkpoint/index"], "offsets checksums arrays"), _job(file)
    lengths = np.diff(file["checkpoint/spans"][()]).ravel().tolist()
    return old | {
        "layouts": json.dumps([_layout_1(file, job, levels) for levels in lengths]),
        "layout": np.repeat(np.arange(len(lengths)), job.parallel.walkers_per_window or 1),
    }


# For each earlier format, a reader of each part of the file.
READERS = {1: {"/": result_1, "checkpoint": checkpoint_1, "checkpoint/index": index_1}}
