"""A pilot's findings, kept on disk. It is the same for every seed, so it need run only once."""

import hashlib
import math
import pickle
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numba
import numpy as np

from parflat import cache
from parflat.models.description import Fingerprint
from parflat.sampling.general.walker import Shared
from parflat.sampling.grid import Axis
from parflat.sampling.jit.reach import digest
from parflat.sampling.sampler import Request
from parflat.sampling.walker import Landmark

Found = list[tuple[Axis, list[Landmark]]]

WORTH_KEEPING = 0.5  # seconds
MOST_KEPT, LARGEST = 50, 2**25  # pilots, and the bytes of one


def _name(shared: Shared, request: Request, model: Fingerprint, random: np.random.Generator) -> str:
    contract, own = shared.contract, Path(__file__).parents[2]
    total = hashlib.sha256(shared.state.tobytes())
    for file in sorted([*own.glob("sampling/**/*.py"), *own.glob("models/**/*.py")]):
        total.update(file.read_bytes())
    moves = [tuple(vars(move).values()) for move in contract.moves.values()]
    parts = (
        contract.energy,
        moves,
        contract.ln_psi,
        contract.search,
        [*contract.observables.values()],
    )
    code = digest({"": parts}, {}) if contract.compiled else ""
    settings = model, request.axes, request.beta, contract.highest_temperature, shared.size
    versions = np.__version__, numba.__version__, random.bit_generator.state
    total.update(repr((code, settings, versions)).encode())
    for state in contract.ordered_states:
        total.update(shared.packing.packed(state).tobytes())
    return total.hexdigest()[:32]


def _still_holds(found: Found, shared: Shared) -> bool:
    """A model in plain Python may have changed in a way that only its values show."""
    axis, landmarks = found[0]
    return all(
        math.isclose(
            shared.kernels.evaluate(state)[0 if axis.name == "energy" else 2],
            value,
            rel_tol=1e-4,
            abs_tol=1e-2 * axis.widths.min(),
        )
        for value, state in landmarks
    )


def _keep(path: Path, found: Found) -> None:
    if len(data := pickle.dumps(found)) > LARGEST:
        return
    with cache.drafted(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("pilot", data)
    for old in sorted(path.parent.glob("*.zip"), key=lambda p: p.stat().st_mtime)[:-MOST_KEPT]:
        old.unlink()


def remembered(
    pilot: Callable[[], Found],
    shared: Shared,
    request: Request,
    model: Fingerprint,
    random: np.random.Generator,
) -> Found:
    path = cache.folder() / "pilots" / f"{_name(shared, request, model, random)}.zip"
    with suppress(*cache.UNREADABLE), zipfile.ZipFile(path) as archive:
        if _still_holds(found := pickle.loads(archive.read("pilot")), shared):
            return found
    start = time.monotonic()
    found = pilot()
    if time.monotonic() - start > WORTH_KEEPING:
        with suppress(OSError):
            _keep(path, found)
    return found
