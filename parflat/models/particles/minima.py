"""Minima of the energy, in double precision: the nearest one, and a cluster's lowest."""

import math
from collections.abc import Callable
from itertools import combinations, pairwise

import numpy as np

from parflat.arrays import Floats
from parflat.models.contract import Rng
from parflat.models.particles.potential import CLOSEST, Potential, fast

Surface = Callable[[Floats, Floats], float]  # of positions [3, particle]; it fills in the gradient

LONGEST_STEP = 0.1  # of any coordinate, on the way down
SEARCH_PAIRS = 1e7  # the hops of a search, times the pairs of particles
HOP_TEMPERATURE = 0.3
PATIENCE = 2  # hops without a gain, for each particle, after which the search starts afresh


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


def _nearest(points: Floats, count: int) -> Floats:
    """To the origin."""
    return points[np.argsort((points**2).sum(axis=1).round(6), kind="stable")[:count]]


def packings(count: int) -> Floats:
    """[packing, site, axis]: Mackay's icosahedron, a decahedron and the face-centred crystal.

    The lowest clusters are mostly pieces of these. Neighbours are about 1 apart.
    """
    shells, golden = math.ceil(count ** (1 / 3)) + 1, (1 + math.sqrt(5)) / 2
    steps = np.indices((shells + 1,) * 3).reshape(3, -1).T
    corners = np.array(
        [np.roll([0, a, b * golden], k) for a in (1, -1) for b in (1, -1) for k in range(3)]
    )
    faces = [f for f in combinations(corners, 3) if all(a @ b > 0 for a, b in combinations(f, 2))]
    ring = [np.r_[0.86 * np.cos(a), 0.86 * np.sin(a), 0.5] for a in np.arange(6) * 2 * math.pi / 5]
    wedges = [(*pair, [0, 0, 1]) for pair in pairwise(ring)]
    grid = np.indices((2 * shells + 1,) * 3).reshape(3, -1).T - shells
    sites = (
        np.vstack([steps @ np.array(face) / 1.95 for face in faces]),
        np.vstack([grid[(grid[:, :2] >= 0).all(axis=1)] @ np.array(wedge) for wedge in wedges]),
        grid[grid.sum(axis=1) % 2 == 0] / math.sqrt(2),
    )
    return np.array([_nearest(np.unique(s.round(6) + 0.0, axis=0), count) for s in sites])


def searcher(pair: Potential, n: int) -> Callable[[Floats, Rng], None]:
    descend, hops = descender(surface(pair)), int(min(SEARCH_PAIRS / n**2, 10 * n**2))
    distances = np.linspace(0.5, 3, 251)
    spacing = float(distances[np.argmin([pair.energy(r * r) for r in distances])])
    sites = spacing * packings(3 * n + 20)

    def cut_out(at: Floats, rng: Rng) -> None:
        """The sites of some packing that lie nearest to some point."""
        own, reach = sites[rng.integers(len(sites))], spacing * rng.random()
        x, y, z = rng.normal(0.0, reach / 2), rng.normal(0.0, reach / 2), rng.normal(0.0, reach / 2)
        far = np.empty(len(own))
        for site in range(len(own)):
            far[site] = (own[site, 0] - x) ** 2 + (own[site, 1] - y) ** 2 + (own[site, 2] - z) ** 2
        for i in range(n):
            site = int(far.argmin())
            at[0, i], at[1, i], at[2, i], far[site] = own[site, 0], own[site, 1], own[site, 2], 1e99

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
            is_afresh = waited > PATIENCE * n
            if is_afresh:
                cut_out(trial, rng)
            else:
                perturb(trial, rng, 0.36 * spacing * (rng.random() < 0.2))
            found = descend(trial, 1e-3, 1000)
            if is_afresh or found < energy - HOP_TEMPERATURE * math.log(1 - rng.random()):
                here, energy = trial, found
            if is_afresh or found < record - 1e-4:
                record, waited = found, 0
            if found < lowest - 1e-4:
                lowest = found
                for axis in range(3):
                    for i in range(n):
                        best[axis, i] = trial[axis, i]

    return search
