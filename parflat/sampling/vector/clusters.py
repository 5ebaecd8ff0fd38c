"""Cluster flips for large Ising lattices: Swendsen and Wang, Phys. Rev. Lett. 58, 86 (1987).

One flip of all clusters at a lane's β is reversible for exp(-βE), so it can take the place of the
sweeps in a tempered block. It costs as much as a hundred of them, but near a critical point does
the work of thousands.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numba import uint32, uint64
from numpy.typing import NDArray

from parflat.arrays import Bytes, Floats, Words
from parflat.sampling.compiler import inlined, specialise
from parflat.sampling.streams import sfc64
from parflat.sampling.vector.kernels import Lanes, Tempering
from parflat.sampling.vector.tempering import draw_betas, judge

TILE = 256  # sites, whose rows stay in the cache while each lane takes its byte


@inlined
def _root(parent: Words, site: int) -> int:
    while parent[site] != site:
        parent[site] = parent[parent[site]]
        site = parent[site]
    return site


@inlined
def _flip(spins: Bytes, bonds: Words, strength: float, stream: NDArray[np.uint64]) -> int:
    """`strength` is β times the cost of an unlike pair. Returns the rise in their number."""
    chance, wanted = uint64(-math.expm1(-abs(strength)) * 2.0**32), strength < 0
    joined, parent = np.empty(len(bonds) + 1, np.uint32), np.arange(len(spins), dtype=np.uint32)
    count, rise, bits = uint64(0), 0, uint64(0)
    for bond in range(len(bonds)):  # without branches, none of which could be predicted
        bits = bits >> uint64(32) if bond & 1 else sfc64(stream)
        unlike = spins[bonds[bond, 0]] != spins[bonds[bond, 1]]
        joined[count] = bond
        count += uint64((unlike == wanted) & (uint32(bits) < chance))
        rise -= unlike
    for bond in joined[:count]:
        one, other = _root(parent, bonds[bond, 0]), _root(parent, bonds[bond, 1])
        parent[max(one, other)] = min(one, other)
    flips = np.empty(len(spins), np.uint8)
    for site in range(len(spins)):  # a parent comes first, and a root is its own
        bits = bits >> uint64(1) if site & 63 else sfc64(stream)
        flips[site] = bits & uint64(1)
        flips[site] = flips[parent[site]]
        spins[site] ^= flips[site]
    for bond in range(len(bonds)):
        rise += spins[bonds[bond, 0]] != spins[bonds[bond, 1]]
    return rise


def _block(lanes: Lanes, room: Tempering, ln_g: Floats, bonds: Words, cost: float) -> None:
    """`cost` is that of an unlike pair, in levels."""
    spins, levels, _, stream, _ = lanes
    count, sites = len(levels), len(spins) - 1
    apart, words = room.before.reshape(count, sites), stream.copy()
    for first in range(0, sites, TILE):
        for lane in range(count):
            for site in range(uint64(first), uint64(min(first + TILE, sites))):
                apart[lane, site] = spins[site, lane]
    betas, tried, stands = np.zeros(count), levels.copy(), np.zeros(count, np.uint8)
    draw_betas(room.guide, levels, words, betas)
    for lane in range(count):
        tried[lane] += round(cost * _flip(apart[lane], bonds, cost * betas[lane], words))
    judge(room.guide, ln_g, levels, tried, betas, words, stands)
    for first in range(0, sites, TILE):
        for lane in np.flatnonzero(stands):
            for site in range(uint64(first), uint64(min(first + TILE, sites))):
                spins[site, lane] = apart[lane, site]
    for word in range(len(words)):
        stream[word] = words[word]


@cache
def cluster_block() -> Callable[[Lanes, Tempering, Floats, Words, float], None]:
    return specialise(_block, "", {})
