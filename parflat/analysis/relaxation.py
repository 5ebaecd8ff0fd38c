"""The minimum of the energy that lies below a run's lowest state."""

from dataclasses import replace
from typing import Any

import numpy as np

from parflat.analysis.sources import Run, merge
from parflat.arrays import Floats
from parflat.errors import InputError
from parflat.models.contract import Contract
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
    """The lowest state, taken downhill to a local minimum. It needs the model's files."""
    from parflat.sampling.general.fingerprint import of_borrowed  # numba is slow to import
    from parflat.sampling.jit.compiler import compiled

    result = merge([run])
    keys, best = result.job.model, result.best
    if not keys.IS_CONTINUOUS:
        raise InputError("relax: only particles and XY or Heisenberg spins can be relaxed")
    model = keys.build()
    borrowed = of_borrowed(model.borrowed) if isinstance(model, Contract) else {}
    if part := changed_part(result.fingerprint, (model.fingerprint or {}) | borrowed):
        raise InputError(f"relax: {part} changed after this run; put the earlier file back")
    if isinstance(model, Magnet):
        spins = _minimum(model, best.state.reshape(model.fields.shape))
        return replace(best, energy=model.energy(spins), state=model.present(spins))
    energy, state = keys.relaxed(best.state, compiled)
    return replace(best, energy=energy, state=state)
