"""Sites joined by bonds."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from parflat.arrays import Floats, Ints, Spins, Words
from parflat.models.description import NO_FILE, Fingerprint, Origin

MAX_SITES = 2**24


def places_among(keys: Ints) -> Ints:
    """For each key, how often it has occurred before."""
    order, counts = np.argsort(keys, kind="stable"), np.bincount(keys)
    places = np.empty_like(order)
    places[order] = np.arange(len(keys)) - (np.cumsum(counts) - counts)[keys[order]]
    return places


@dataclass(frozen=True, eq=False)
class Graph:
    shape: tuple[int, ...]  # of a state, as users see it
    bonds: Ints  # [bond, 2]: two different sites
    weights: Floats  # [bond]
    staggered: Spins  # [site]: 0 or 1, unlike across as many bonds as is easily arranged
    self_bonds: Floats | None = None  # [site]: the weight of those that a periodic side of 1 makes
    is_lattice: bool = False  # connected, with all weights 1 and no fields
    fields: Floats | None = None  # [site]: each adds -field × s to the energy
    tensors: Floats | None = None  # [bond, component, component], between vector spins
    separations: Floats | None = None  # [bond, axis]: from its first site to its second
    origin: Origin = NO_FILE
    fingerprint: Fingerprint = field(default_factory=dict)  # of what was read from a file

    @property
    def sites(self) -> int:
        return len(self.staggered)

    @cached_property
    def degrees(self) -> Ints:
        return np.bincount(self.bonds.ravel(), minlength=self.sites)

    @cached_property
    def _slots(self) -> tuple[Ints, Ints]:
        """Where each end of each bond stands in a table [site, degree]."""
        ends = self.bonds.ravel()
        return ends, places_among(ends)

    @cached_property
    def neighbours(self) -> Words:
        """[site, degree]. Spare places name the vacant site, numbered `sites`."""
        table = np.full((self.sites, self.degrees.max()), self.sites, np.uint32)
        table[self._slots] = self.bonds[:, ::-1].ravel()
        return table

    @cached_property
    def neighbour_weights(self) -> Floats:
        """[site, degree], and 0 in the spare places."""
        table = np.zeros(self.neighbours.shape)
        table[self._slots] = np.repeat(self.weights, 2)
        return table


def antisymmetric(vectors: Floats) -> Floats:
    """The tensors with s·J s′ = D·(s × s′), for each D."""
    tensors: Floats = np.cross(vectors[..., None, :], np.eye(3))
    return tensors


def _adjacency(bonds: Ints, sites: int) -> Any:
    from scipy.sparse import csr_array  # slow to import

    return csr_array((np.ones(len(bonds)), tuple(bonds.T)), shape=(sites, sites))


def components(bonds: Ints, sites: int) -> Ints:
    """[site]: the number of the connected piece that it belongs to."""
    from scipy.sparse.csgraph import connected_components

    return connected_components(_adjacency(bonds, sites), directed=False)[1].astype(np.int64)


def two_colours(bonds: Ints, sites: int) -> Spins:
    """The parity of each site's distance from the first of its component."""
    from scipy.sparse.csgraph import dijkstra

    graph, firsts = _adjacency(bonds, sites), np.unique_all(components(bonds, sites)).indices
    distance = dijkstra(graph, directed=False, indices=firsts, unweighted=True, min_only=True)
    return (distance % 2).astype(np.uint8)
