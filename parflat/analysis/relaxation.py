"""The minimum of the energy that lies below a run's lowest state."""

from dataclasses import replace
from typing import Any

import numpy as np

from parflat.analysis.sources import Run, merge
from parflat.arrays import Floats
from parflat.errors import InputError
from parflat.models.description import changed_part
from parflat.models.magnets.model import Magnet, normalised
from parflat.result import Best

RESTARTS = 5  # the vectors grow as they turn, which slows the descent


def _minimum(magnet: Magnet, spins: Floats) -> Floats:
    """Each spin is the direction of a free vector."""
    from scipy.optimize import minimize  # slow to import

    scale = np.abs(magnet.pull(spins)).mean()

    def energy_and_slope(flat: Floats) -> tuple[float, Floats]:
        vectors = flat.reshape(spins.shape)
        state, lengths = normalised(vectors), np.linalg.norm(vectors, axis=1, keepdims=True)
        pull = magnet.pull(state)
        slope = (np.vecdot(pull, state)[:, None] * state - pull) / lengths
        return magnet.energy(state) / scale, slope.ravel() / scale

    for _ in range(RESTARTS):
        limits: Any = {"ftol": 0.0, "gtol": 1e-9, "maxiter": 2000}
        found = minimize(
            energy_and_slope, spins.ravel(), jac=True, method="L-BFGS-B", options=limits
        )
        spins = normalised(found.x.reshape(spins.shape))
    return spins


def relax(run: Run) -> Best:
    """A magnet's lowest state, taken downhill to a local minimum. It needs the model's files."""
    result = merge([run])
    magnet = result.job.model.build() if result.job.model.IS_CONTINUOUS else None
    if not isinstance(magnet, Magnet):
        raise InputError("relax: only XY and Heisenberg spins can be relaxed")
    if part := changed_part(result.fingerprint, magnet.fingerprint):
        raise InputError(f"relax: {part} changed after this run; put the earlier file back")
    spins = _minimum(magnet, result.best.state.reshape(magnet.fields.shape))
    return replace(result.best, energy=magnet.energy(spins), state=magnet.present(spins))
