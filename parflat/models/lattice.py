"""Hypercubic lattices as neighbour tables."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parflat.arrays import Spins, Words


@dataclass(frozen=True)
class Lattice:
    """Each site is bonded to the next along every axis, and round the end if that is periodic.

    A periodic side of 2 thus has double bonds, and one of 1 bonds each site to itself.
    """

    shape: tuple[int, ...]
    periodic: tuple[bool, ...]

    @cached_property
    def sites(self) -> int:
        return math.prod(self.shape)

    @property
    def _axes(self) -> list[int]:
        return [axis for axis, side in enumerate(self.shape) if side > 1]

    @property
    def degree(self) -> int:
        return 2 * len(self._axes)

    @property
    def has_surface(self) -> bool:
        return not all(self.periodic[axis] for axis in self._axes)

    @cached_property
    def bonds(self) -> int:
        """The number of bonds between different sites."""
        missing = sum(self.sites // self.shape[a] for a in self._axes if not self.periodic[a])
        return self.sites * len(self._axes) - missing

    @property
    def self_bonds(self) -> int:
        sides = zip(self.shape, self.periodic, strict=True)
        return self.sites * sum(side == 1 and periodic for side, periodic in sides)

    @cached_property
    def neighbours(self) -> Words:
        """[site, degree]. Beyond a surface stands the vacant site, numbered `sites`."""
        grid = np.arange(self.sites, dtype=np.uint32).reshape(self.shape)
        columns = []
        for axis in self._axes:
            for shift, face in ((1, 0), (-1, -1)):
                shifted = np.roll(grid, shift, axis)
                if not self.periodic[axis]:
                    np.moveaxis(shifted, axis, 0)[face] = self.sites
                columns.append(shifted.ravel())
        return np.stack(columns, axis=1)

    def checkerboard(self) -> Spins:
        return np.asarray(sum(np.indices(self.shape, sparse=True)) % 2, np.uint8).ravel()
