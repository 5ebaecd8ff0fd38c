"""The kinds of order that discrete models measure."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from parflat.arrays import Floats, Ints
from parflat.models.discrete.probes import UNLIKE, Amplitude, PairOrder
from parflat.models.geometry.graph import Graph, components
from parflat.models.geometry.lattice import Lattice
from parflat.models.observables import powers

MOST_PATTERNS = 8  # more that are equally good make a frustrated magnet, which has no such order
MOST_MEMBERS = 256  # of a cell whose patterns are sought
MOST_SPECIES = 12  # for which pairs are told apart


def _softest(graph: Graph, coupling: float, lattice: Lattice) -> Floats | None:
    """The eigenvectors of the couplings with the lowest energy, after Luttinger and Tisza."""
    members, sides = lattice.members, lattice.shape
    bonds, weights = np.r_[graph.bonds, graph.bonds[:, ::-1]], np.tile(graph.weights, 2)
    rows, own = np.zeros((members, graph.sites)), bonds[:, 0] < members
    np.add.at(rows, tuple(bonds[own].T), -coupling * weights[own])
    waves = np.fft.fftn(rows.reshape(members, *sides, members), axes=range(1, len(sides) + 1))
    energies, vectors = np.linalg.eigh(waves.reshape(members, -1, members).swapaxes(0, 1))
    wave, band = np.nonzero(energies <= energies.min() + 1e-9 * np.ptp(energies))
    if len(wave) > min(MOST_PATTERNS, max(graph.sites / 4, 1)):
        return None
    cells = np.indices(sides).reshape(len(sides), -1).T
    phases = np.exp(-2j * math.pi * (cells[wave] / sides) @ cells.T)
    patterns = (phases[:, :, None] * vectors[wave, :, band][:, None]).reshape(len(wave), -1)
    parts = np.r_[patterns.real, patterns.imag] * math.sqrt(members)
    return parts[np.abs(parts).max(axis=1) > 1e-6]


def favoured_patterns(graph: Graph, coupling: float, lattice: Lattice | None) -> Floats | None:
    """[pattern, site]: what spins order into, with entries of size 1. None if that is not plain."""
    for signs in (np.ones(graph.sites), 1 - 2.0 * graph.staggered):
        if (coupling * graph.weights * signs[graph.bonds].prod(axis=1)).min() >= 0:
            return signs[None]
    if lattice is None or lattice.members > MOST_MEMBERS:
        return None
    is_periodic = (np.equal(lattice.shape, 1) | lattice.periodic).all()
    return _softest(graph, coupling, lattice) if is_periodic else None


def are_uniform(patterns: Floats | None) -> bool:
    """As those of a ferromagnet are."""
    return patterns is not None and bool(np.ptp(patterns, axis=1).max() < 1e-6)


def staggered_order(patterns: Floats, spins: Sequence[int]) -> Amplitude:
    values = np.tile(np.array(spins, float), (len(patterns), 1))
    return Amplitude(powers("staggered_order"), patterns / patterns.shape[1], values)


def sublattice_order(lattice: Lattice, shares: Floats) -> list[Amplitude]:
    """How far the species part between the sublattices that second neighbours form, if any."""
    if len(shells := lattice.shells(2)) < 2:
        return []
    pieces = components(lattice.bonds(shells[1]), lattice.sites)
    if not 2 <= len(sizes := np.bincount(pieces)[:, None]) <= min(MOST_PATTERNS, lattice.sites / 2):
        return []
    excess = (pieces == np.arange(len(sizes))[:, None]) / sizes - 1 / lattice.sites
    profiles = excess * np.sqrt(sizes / lattice.sites / (1 - shares @ shares))
    values = np.tile(np.eye(len(shares)), (len(sizes), 1))
    return [Amplitude(powers("sublattice_order"), profiles.repeat(len(shares), axis=0), values)]


def structure_factors(
    lattice: Lattice, vectors: Sequence[Sequence[float]], of: Mapping[str, tuple[Floats, Floats]]
) -> list[Amplitude]:
    """`of` gives, by the ending of a name, a mask of sites and values[component, state]."""
    found = []
    for number, waves in enumerate(lattice.waves(vectors), 1):
        for ending, (mask, values) in of.items():
            profiles = np.tile(waves * mask, (len(values), 1))
            name = f"structure_factor[q{number}]{ending}"
            found.append(Amplitude({name: 2}, profiles, values.repeat(2, axis=0)))
    return found


def short_range_orders(
    lattice: Lattice, members: Ints, species: Sequence[str], shells: int
) -> list[PairOrder]:
    """In the first shells of a sublattice, which has these `members` of each cell."""
    found = []
    for number, shell in enumerate(lattice.shells(shells, members), 1):
        bonds = lattice.bonds(shell)
        pairs = {
            f"warren_cowley[{number}][{species[a]}-{species[b]}]": (a, b)
            for a, b in combinations(range(len(species) * (len(species) <= MOST_SPECIES)), 2)
        }
        if number == 1 and len(members) == lattice.members:
            pairs = {"unlike_neighbours": (UNLIKE, UNLIKE)} | pairs
        if pairs and len(bonds := bonds[bonds[:, 0] != bonds[:, 1]]):
            found.append(PairOrder(bonds, pairs))
    return found
