"""Lattices as graphs, with bonds to any shell of neighbours."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from parflat.arrays import Floats, Ints
from parflat.errors import InputError
from parflat.formatting import counted
from parflat.models.description import NO_FILE, Cell, Origin
from parflat.models.geometry.graph import Graph, two_colours
from parflat.models.geometry.shells import Shell, nearest_shells

BLURRED = 1.1  # a shell's longest bond over its shortest, from which it is no shell

_RHOMBUS = [[1, 0], [0.5, math.sqrt(3) / 2]]
_FCC = np.array([[0, 0, 0], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]])
_PRISM = [[1, 0, 0], [0.5, math.sqrt(3) / 2, 0], [0, 0, math.sqrt(8 / 3)]]
# The cell's vectors, and its sites in units of them. Cubic crystals use the cubic cell.
CELLS: dict[str, tuple[Any, Any]] = {
    "triangular": (_RHOMBUS, [[0, 0]]),
    "honeycomb": (_RHOMBUS, [[0, 0], [1 / 3, 1 / 3]]),
    "kagome": (_RHOMBUS, [[0, 0], [0.5, 0], [0, 0.5]]),
    "bcc": (np.eye(3), [[0, 0, 0], [0.5, 0.5, 0.5]]),
    "fcc": (np.eye(3), _FCC),
    "diamond": (np.eye(3), [corner + shift for corner in _FCC for shift in (0, 0.25)]),
    "pyrochlore": (np.eye(3), [corner + shift for corner in _FCC for shift in _FCC / 2]),
    "hcp": (_PRISM, [[0, 0, 0], [1 / 3, 1 / 3, 0.5]]),
}


def built_in_cell(kind: str, dimensions: int) -> Cell:
    vectors, basis = CELLS.get(kind, (np.eye(dimensions), [[0] * dimensions]))
    return Cell(
        vectors=np.array(vectors, float).tolist(),
        basis=np.array(basis, float).tolist(),
        repeats=(True,) * dimensions,
        members=tuple(range(len(basis))),
    )


@dataclass(frozen=True)
class Lattice:
    """`shape` counts cells. Sites run through one cell after the other, the last axis fastest.

    A short periodic side bonds a pair twice, or a site to itself.
    """

    shape: tuple[int, ...]
    periodic: tuple[bool, ...]
    cell: Cell

    @property
    def members(self) -> int:
        """The sites of a cell."""
        return len(self.cell.members)

    @property
    def sites(self) -> int:
        return math.prod(self.shape) * self.members

    @property
    def is_from_file(self) -> bool:
        return bool(self.cell.elements)

    @property
    def elements(self) -> list[str]:
        """Of the sites of a cell, if they come from a file."""
        return [self.cell.elements[atom] for atom in self.cell.members if self.is_from_file]

    @cached_property
    def _basis(self) -> Floats:
        return np.array(self.cell.basis)[list(self.cell.members)]

    def positions(self) -> Floats:
        """[site, axis], in units of the cell's vectors."""
        cells = np.indices(self.shape).reshape(len(self.shape), -1).T
        return (cells[:, None] + self._basis).reshape(self.sites, -1)

    def shells(self, count: int, among: Ints | None = None) -> list[Shell]:
        """Between all sites of a cell, or those `among` them. There may be fewer than `count`."""
        among = np.arange(self.members) if among is None else among
        vectors, repeats = np.array(self.cell.vectors), np.array(self.cell.repeats)
        found = nearest_shells(vectors, self._basis[among], repeats, count)
        return [shell._replace(sites=among[shell.sites]) for shell in found]

    def sharp_shells(self, count: int) -> list[Shell]:
        """For couplings, which need each shell to be beyond doubt."""
        shells = self.shells(count)
        if shells and shells[0].lengths[0] < 1e-3 * np.abs(self.cell.vectors).max() / self.members:
            raise InputError("model.structure: two atoms stand in the same place; remove one")
        for number in range(count):
            lengths = shells[number].lengths if number < len(shells) else np.zeros(0)
            if len(lengths) < self.members / 10 or lengths[-1] > BLURRED * lengths[0]:
                raise InputError(
                    f"model.structure: its atoms form no clear shell {number + 1} of neighbours; "
                    "give the ideal positions, or couple fewer shells"
                )
        return shells

    def tiled(self, sites: Ints, offsets: Ints) -> Ints:
        """[figure, corner]: copies of some figures for each cell, unless they cross an open side.

        `sites[figure, corner]` lie in the cells at `offsets[corner, axis]`.
        """
        cells = np.arange(0, self.sites, self.members).reshape(self.shape)
        spans = zip(offsets.min(axis=0), offsets.max(axis=0), strict=True)
        inside = tuple(
            slice(None) if periodic else slice(max(-least, 0), max(side - max(most, 0), 0))
            for (least, most), side, periodic in zip(spans, self.shape, self.periodic, strict=True)
        )
        corners = [np.roll(cells, -step, range(len(step)))[inside].ravel() for step in offsets]
        return (np.stack(corners, axis=1)[:, None] + sites).reshape(-1, len(offsets))

    def repeated(self, sites: Ints, offsets: Ints) -> tuple[Ints, Ints]:
        """Bonds as in a `Shell`, over all cells: their sites, and which of the given each is."""
        bonds, kinds = [np.zeros((0, 2), int)], [np.zeros(0, int)]
        for offset in np.unique(offsets, axis=0):
            alike = np.flatnonzero((offsets == offset).all(axis=1))
            bonds.append(self.tiled(sites[alike], np.array([0 * offset, offset])))
            kinds.append(np.tile(alike, len(bonds[-1]) // len(alike)))
        return np.concatenate(bonds), np.concatenate(kinds)

    def bonds(self, shell: Shell) -> Ints:
        """[bond, 2], over all cells."""
        return self.repeated(shell.sites, shell.offsets)[0]

    def separations(self, sites: Ints, offsets: Ints) -> Floats:
        """[bond, axis]: Cartesian vectors, for bonds as in a `Shell`."""
        return (self._basis[sites[:, 1]] + offsets - self._basis[sites[:, 0]]) @ self.cell.vectors

    def waves(self, vectors: Sequence[Sequence[float]]) -> list[Floats]:
        """For each wave vector, the cosine and the sine at each site, over √sites."""
        if any(len(vector) != len(self.shape) for vector in vectors):
            raise InputError(
                f"model.wave_vectors: each needs {len(self.shape)} numbers, as in "
                f"[{[0.5] * len(self.shape)}]"
            )
        phases = (2 * math.pi * self.positions() @ vector for vector in vectors)
        return [np.array([np.cos(p), np.sin(p)]) / math.sqrt(self.sites) for p in phases]

    def origin(self, shells: list[Shell]) -> Origin:
        if not self.is_from_file:
            return NO_FILE
        found = [
            f"{2 * len(s.lengths) / self.members:.3g} at {s.lengths.mean():.3g}" for s in shells
        ]
        summary = counted(self.sites, "site") + f", with neighbours {', '.join(found)} Å" * bool(
            found
        )
        return NO_FILE._replace(summary=summary, cell=self.cell)

    def graph(self, strengths: Sequence[float] = (1,)) -> Graph:
        """With bonds of one strength for each shell, from the nearest on."""
        shells = self.sharp_shells(len(strengths)) if strengths else []
        parts = [(self.bonds(shell), w) for shell, w in zip(shells, strengths, strict=True) if w]
        bonds = np.concatenate([np.zeros((0, 2), int), *(bonds for bonds, _ in parts)])
        weights = np.repeat([float(w) for _, w in parts], [len(bonds) for bonds, _ in parts])
        proper = bonds[:, 0] != bonds[:, 1]
        staggered: Any
        if self.is_from_file:
            staggered = two_colours(parts[0][0] if parts else bonds, self.sites)
        elif self.members == 1:
            staggered = sum(np.indices(self.shape, sparse=True)) % 2
        else:
            staggered = np.arange(self.sites) % 2
        cells = () if self.is_from_file and self.sites == self.members else self.shape
        return Graph(
            (*cells, self.members) if self.members > 1 else self.shape,
            bonds[proper],
            weights[proper],
            np.asarray(staggered, np.uint8).ravel(),
            None if proper.all() else np.bincount(bonds[~proper, 0], weights[~proper], self.sites),
            is_lattice=list(strengths) == [1] and not self.is_from_file,
            origin=self.origin(shells),
            fingerprint={"the structure": self.cell.digest()} if self.is_from_file else {},
        )
