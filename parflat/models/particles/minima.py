"""Minima of the energy, in double precision: the nearest one, and a cluster's lowest."""

import math
from collections.abc import Callable

import numpy as np

from parflat.arrays import Floats
from parflat.models.contract import Rng
from parflat.models.particles.potential import CLOSEST, Potential, fast

Surface = Callable[[Floats, Floats], float]  # of positions [3, particle]; it fills in the gradient

LONGEST_STEP = 0.1  # of any coordinate, on the way down
SEARCH_PAIRS = 1e7  # the hops of a search, times the pairs of particles
HOP_TEMPERATURE = 0.8
RESTART = 300  # hops without a gain, after which the search leaves its funnel


def surface(pair: Potential, bond: Potential | None = None, side: float = 0.0) -> Surface:
    """`side` is that of a periodic box."""
    (energy, slope, _), (bond_energy, bond_slope, _) = pair, bond or pair
    is_chain = bond is not None

    def apart(one: float, other: float) -> float:
        return one - other - side * np.rint((one - other) / side) if side else one - other

    @fast
    def height(at: Floats, gradient: Floats) -> float:
        n, total = at.shape[1], 0.0
        for i in range(n):
            own = u = v = w = 0.0
            for j in range(n):
                x, y = apart(at[0, i], at[0, j]), apart(at[1, i], at[1, j])
                z = apart(at[2, i], at[2, j])
                square = max(x * x + y * y + z * z, CLOSEST)
                term, pull = energy(square), 2 * slope(square)
                if is_chain and abs(i - j) == 1:
                    term, pull = term + bond_energy(square), pull + 2 * bond_slope(square)
                own += term if i != j else 0.0
                u, v, w = u + pull * x, v + pull * y, w + pull * z
            total += own
            gradient[0, i], gradient[1, i], gradient[2, i] = u, v, w
        return total / 2

    return height


def descender(height: Surface) -> Callable[[Floats, float, int], float]:
    def descend(at: Floats, tolerance: float, most: int) -> float:
        """Down the gradient, in Barzilai and Borwein's steps. Returns the energy."""
        gradient, rate = np.empty_like(at), 1e-3
        x, slope, before = at.reshape(at.size), gradient.reshape(at.size), np.empty(at.size)
        energy = height(at, gradient)
        for _ in range(most):
            steepest = 0.0
            for i in range(len(x)):
                steepest = max(steepest, abs(slope[i]))
            if steepest < tolerance:
                break
            rate = min(rate, LONGEST_STEP / steepest)
            for i in range(len(x)):
                x[i], before[i] = x[i] - rate * slope[i], slope[i]
            energy, along, square = height(at, gradient), 0.0, 0.0
            for i in range(len(x)):
                along += before[i] * (before[i] - slope[i])
                square += (before[i] - slope[i]) ** 2
            rate *= along / square if along > 0 else 2.0
        return energy

    return descend


def searcher(pair: Potential, n: int) -> Callable[[Floats, Rng], None]:
    descend, hops = descender(surface(pair)), int(min(SEARCH_PAIRS / n**2, 10 * n**2))

    def perturb(at: Floats, rng: Rng, reach: float) -> None:
        """Shakes all particles. With no reach, puts an outer one somewhere on the surface."""
        outer, furthest = 0, 0.0
        for axis in range(3):
            mean = at[axis].sum() / n
            for i in range(n):
                at[axis, i] += rng.uniform(-reach, reach) - mean
        for i in range(n):
            far = math.sqrt(at[0, i] ** 2 + at[1, i] ** 2 + at[2, i] ** 2) + rng.uniform(0, 0.5)
            outer, furthest = (i, far) if far > furthest else (outer, furthest)
        if not reach:
            x, y, z = rng.normal(), rng.normal(), rng.normal()
            scale = furthest / math.sqrt(x * x + y * y + z * z)
            at[0, outer], at[1, outer], at[2, outer] = x * scale, y * scale, z * scale

    def search(best: Floats, rng: Rng) -> None:
        """Wales and Doye's basin hopping."""
        lowest = descend(best, 1e-3, 1000)
        here, energy, record, waited = best.copy(), lowest, lowest, 0
        for _ in range(hops):
            trial, waited = here.copy(), waited + 1
            perturb(trial, rng, 0.7 if waited > RESTART else 0.4 * (rng.random() < 0.3))
            found = descend(trial, 1e-3, 1000)
            if waited > RESTART or found < energy - HOP_TEMPERATURE * math.log(1 - rng.random()):
                here, energy = trial, found
            if waited > RESTART or found < record - 1e-4:
                record, waited = found, 0
            if found < lowest - 1e-4:
                lowest = found
                for axis in range(3):
                    for i in range(n):
                        best[axis, i] = trial[axis, i]

    return search
