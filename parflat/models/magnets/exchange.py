"""The bonds of a magnet on a lattice, each with its tensor."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from parflat.arrays import Floats, Ints
from parflat.errors import InputError
from parflat.models.geometry.graph import Graph, antisymmetric
from parflat.models.geometry.lattice import Lattice
from parflat.models.magnets.terms import Bond


class CellBonds(NamedTuple):
    """Those that start in one cell."""

    sites: Ints  # [bond, 2]
    offsets: Ints  # [bond, axis]
    tensors: Floats  # [bond, component, component]


def by_shell(
    lattice: Lattice, exchange: Floats, dm: Floats, is_interfacial: bool
) -> list[CellBonds]:
    """From a tensor and the length of a DM vector for each shell."""
    found = []
    shells = lattice.sharp_shells(len(exchange)) if len(exchange) else []
    for (sites, offsets, _), tensor, strength in zip(shells, exchange, dm, strict=True):
        tensors = np.tile(tensor, (len(sites), 1, 1))
        if strength:
            if len(lattice.shape) > 3:
                raise InputError("model.dm: needs a lattice in at most 3 dimensions")
            along = np.pad(lattice.separations(sites, offsets), [(0, 0), (0, 3 - offsets.shape[1])])
            along /= np.linalg.norm(along, axis=1, keepdims=True)
            tensors += strength * antisymmetric(
                np.cross([0, 0, 1], along) if is_interfacial else along
            )
        found.append(CellBonds(sites, offsets, tensors))
    return found


def listed(lattice: Lattice, bonds: Sequence[Bond], components: int) -> CellBonds:
    dimensions, seen = len(lattice.shape), dict[tuple[int, ...], int]()
    offsets = [bond.offset or (0,) * dimensions for bond in bonds]
    for number, (bond, offset) in enumerate(zip(bonds, offsets, strict=True), 1):
        (one, other), name = bond.sites, f"model.bonds: bond {number}"
        if len(offset) != dimensions:
            raise InputError(f"{name} needs an offset of {dimensions} numbers, in cells")
        if max(one, other) >= lattice.members:
            raise InputError(f"{name} needs sites from 0 to {lattice.members - 1}, within a cell")
        if one == other and not any(offset):
            raise InputError(f"{name} joins a site to itself; give it an offset, or use anisotropy")
        key = min((one, other, *offset), (other, one, *(-step for step in offset)))
        if seen.setdefault(key, number) != number:
            raise InputError(f"{name} repeats bond {seen[key]}; list each in one direction, once")
    tensors = np.array([bond.tensor(components) for bond in bonds])
    return CellBonds(np.array([bond.sites for bond in bonds]), np.array(offsets), tensors)


def tiled(lattice: Lattice, graph: Graph, parts: Sequence[CellBonds]) -> Graph:
    """With these bonds, over all cells, in place of its own."""
    sites, offsets, tensors = (np.concatenate(column) for column in zip(*parts, strict=True))
    sites, offsets, tensors = (a[tensors.any(axis=(1, 2))] for a in (sites, offsets, tensors))
    bonds, kinds = lattice.repeated(sites, offsets)
    along = lattice.separations(sites, offsets)[kinds]
    return replace(graph, bonds=bonds, tensors=tensors[kinds], separations=along)
