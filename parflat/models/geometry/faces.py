"""The faces that nearest neighbours enclose in a plane lattice."""

import numpy as np

from parflat.arrays import Ints
from parflat.models.geometry.lattice import Lattice

MOST_MEMBERS = 1000  # of a cell


def faces(lattice: Lattice) -> list[Ints]:
    """Arrays [face, corner] of sites, anticlockwise in x and y, if the bonds tile that plane."""
    shape, vectors = lattice.shape, np.array(lattice.cell.vectors)
    is_plane = len(shape) == 2 or (lattice.is_from_file and shape[2] == 1)
    if not is_plane or lattice.members > MOST_MEMBERS or not (shells := lattice.shells(1)):
        return []
    (sites, offsets, _), plane = shells[0], vectors[:2, :2]
    if offsets[:, 2:].any() or abs(np.linalg.det(plane)) < 1e-6 * np.abs(plane).max() ** 2:
        return []
    sites, offsets = np.r_[sites, sites[:, ::-1]], np.r_[offsets, -offsets]
    x, y = lattice.separations(sites, offsets).T[:2]
    # To go round a face, take at each corner the bond that is next clockwise from the way back.
    around = np.lexsort((-np.arctan2(y, x), sites[:, 0]))
    turn = np.empty(len(sites), int)
    for fan in np.split(around, 1 + np.flatnonzero(np.diff(sites[around, 0]))):
        turn[fan] = np.roll(fan, -1)
    following, left, rings = np.roll(turn, len(sites) // 2), set(range(len(sites))), []
    while left:
        ring = [min(left)]
        while following[ring[-1]] != ring[0]:
            ring.append(int(following[ring[-1]]))
        left -= set(ring)
        rings.append(ring)
    is_torus = lattice.members - len(sites) // 2 + len(rings) == 0  # by Euler's formula
    if not is_torus or any(offsets[ring].sum(axis=0).any() for ring in rings):
        return []
    return [lattice.tiled(sites[ring, 1][None], offsets[ring].cumsum(axis=0)) for ring in rings]
