"""Exact finite-size thermodynamics of the Ising model, straight from its partition function."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from flint import arb
from numpy.typing import ArrayLike

from parflat.arrays import Floats
from parflat.exact.balls import CUMULANT_BITS, Partition, certain
from parflat.exact.ising import Solvable
from parflat.thermo.tables import checked_temperatures

MAX_SITES = 2**28
FROZEN = 800.0  # a state this many T above the ground state weighs too little for a float


@dataclass(frozen=True)
class ExactThermodynamics:
    """Per site, with k_B = 1."""

    temperature: Floats
    energy: Floats
    heat_capacity: Floats
    free_energy: Floats
    entropy: Floats


def _state(lattice: Solvable, z: Partition, temperature: float) -> list[arb]:
    """The energy, heat capacity and entropy per site."""
    coldest = FROZEN / (1 + lattice.periodic)  # going on would only raise the precision needed
    size = min(2 * abs(lattice.coupling) / temperature, coldest) if temperature else coldest
    ln_x = -math.copysign(size, lattice.coupling)
    ln_z, broken, variance = z.cumulants(ln_x)
    totals = lattice.coupling * (2 * broken - lattice.bonds), variance * ln_x * ln_x
    return [total / lattice.sites for total in (*totals, ln_z - ln_x * broken)]


def ising_thermodynamics(
    shape: Sequence[int], temperatures: ArrayLike, coupling: float = 1.0, boundary: str = "periodic"
) -> ExactThermodynamics:
    """Each value is good to 12 digits of its own, however small it is."""
    lattice = Solvable(tuple(shape), coupling, boundary)
    lattice.refuse_above(MAX_SITES, "exact thermodynamics goes")
    temperature = checked_temperatures(temperatures)
    z, values = Partition(lattice.shape, lattice.periodic), np.empty((3, len(temperature)))
    for column, value in enumerate(temperature.tolist()):
        balls, _ = certain(partial(_state, lattice, z, value), 1e-13, 1e-320, CUMULANT_BITS)
        values[:, column] = [float(ball) for ball in balls]
    energy, heat_capacity, entropy = values + 0.0
    free_energy = energy - temperature * entropy
    return ExactThermodynamics(temperature, energy, heat_capacity, free_energy, entropy)
