"""Ising and Potts models. Their energies lie on a grid, and a level is an index into it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parflat.arrays import Floats, Ints, Spins
from parflat.models.lattice import Lattice
from parflat.models.rules import VACANT, Flip, Recolour


@dataclass(frozen=True)
class SpinModel:
    """Each bond has one energy between like spins and another between unlike ones."""

    lattice: Lattice
    like: float
    unlike: float
    labels: tuple[int, ...]  # the value that users see for each state of a spin

    @property
    def sites(self) -> int:
        return self.lattice.sites

    @property
    def states(self) -> int:
        return len(self.labels)

    @cached_property
    def rule(self) -> Flip | Recolour:
        sign = 1 if self.unlike > self.like else -1
        if self.states == 2:
            return Flip(self.lattice.degree, sign, self.lattice.has_surface)
        return Recolour(self.lattice.degree, sign, self.states)

    @property
    def levels(self) -> int:
        """The size of the grid. Some levels hold no state, and frustration empties an end."""
        return self.lattice.bonds // self.rule.bonds_per_level + 1

    @property
    def spacing(self) -> float:
        return abs(self.unlike - self.like) * self.rule.bonds_per_level

    @property
    def ln_total(self) -> float:
        """ln of the number of states."""
        return self.sites * math.log(self.states)

    @property
    def ln_ground(self) -> float | None:
        """ln g of level 0, where symmetry alone gives it."""
        return math.log(self.states) if self.rule.sign > 0 else None

    @property
    def typical_level(self) -> float:
        """The mean level at infinite temperature."""
        unlike = self.lattice.bonds * (1 - 1 / self.states) / self.rule.bonds_per_level
        return unlike if self.rule.sign > 0 else self.levels - 1 - unlike

    def energy(self, level: Ints | int) -> Floats:
        steps = np.asarray(level if self.rule.sign > 0 else self.levels - 1 - level, float)
        unlike = steps * self.rule.bonds_per_level
        like = self.lattice.bonds + self.lattice.self_bonds - unlike
        return like * self.like + unlike * self.unlike + 0.0  # + 0.0 turns -0.0 into 0.0

    def level(self, state: Spins) -> int:
        """The level of one configuration, counted afresh."""
        near = np.append(state, np.uint8(VACANT))[self.lattice.neighbours]
        unlike = self.lattice.bonds - int(np.count_nonzero(near == state[:, None])) // 2
        steps = unlike // self.rule.bonds_per_level
        return steps if self.rule.sign > 0 else self.levels - 1 - steps

    def ordered_states(self) -> list[Spins]:
        """Candidates for the two ends of the spectrum, which a search is slow to find."""
        return [np.zeros(self.sites, np.uint8), self.lattice.checkerboard()]

    def labelled(self, state: Spins) -> Ints:
        return np.array(self.labels)[state].reshape(self.lattice.shape)


def ising(lattice: Lattice, coupling: float) -> SpinModel:
    """E = -J Σ s s′ with s = ±1."""
    return SpinModel(lattice, -coupling, coupling, (1, -1))


def potts(lattice: Lattice, coupling: float, q: int) -> SpinModel:
    """E = -J Σ δ(s, s′) with s = 0 … q - 1."""
    return SpinModel(lattice, -coupling, 0.0, tuple(range(q)))
