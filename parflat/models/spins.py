"""Ising, Potts and Blume-Capel spins on a graph."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from parflat.arrays import Floats, Ints, Spins
from parflat.grid import common_unit
from parflat.models.graph import Graph
from parflat.models.rules import Flip, Recolour, Rule, SpinOne

MAX_DEGREE = 24  # the vector kernel unrolls over neighbours
MAX_JUMP = 100  # and keeps jumps in bytes


class Ladder(NamedTuple):
    """Evenly spaced energies that include all of a model's. Some hold no state."""

    rule: Rule
    spacing: float
    anchor: float  # the energy of the uniform state
    below: int  # the levels under it
    levels: int

    def energy(self, level: Ints | int) -> Floats:
        return self.anchor + self.spacing * (np.asarray(level) - self.below)

    def level(self, energy: float) -> int:
        return self.below + round((energy - self.anchor) / self.spacing)


@dataclass(frozen=True, eq=False)
class SpinModel:
    """E = -J Σ w s s′ + D Σ s² - h Σ s, or for Potts spins -J Σ w δ(s, s′), for bond weights w."""

    graph: Graph
    labels: tuple[int, ...]  # the value s of each state of a spin
    J: float
    h: float = 0.0
    D: float = 0.0
    is_potts: bool = False

    @property
    def sites(self) -> int:
        return self.graph.sites

    @property
    def states(self) -> int:
        return len(self.labels)

    @cached_property
    def pair(self) -> Floats:
        """[state, state]: the energy of a bond of weight 1."""
        return -self.J * (
            np.eye(self.states) if self.is_potts else np.outer(self.labels, self.labels)
        )

    @cached_property
    def single(self) -> Floats:
        """[state]: the energy of a site, with any bonds to itself."""
        labels, own = np.array(self.labels), self.graph.self_bonds / self.sites
        return self.D * labels**2 - self.h * labels + own * self.pair.diagonal()

    def energy(self, state: Spins) -> float:
        first, second = state[self.graph.bonds.T]
        return float(
            (self.graph.weights * self.pair[first, second]).sum() + self.single[state].sum()
        )

    @property
    def typical_energy(self) -> float:
        """The mean at infinite temperature."""
        return self.graph.weights.sum() * self.pair.mean() + self.sites * self.single.mean()

    @property
    def ln_total(self) -> float:
        return self.sites * math.log(self.states)

    @property
    def ln_ground(self) -> float | None:
        """ln g of the lowest level of the ladder, where symmetry alone gives it."""
        plain = self.is_potts or (self.states == 2 and not self.h)
        return math.log(self.states) if plain and self.graph.is_lattice and self.J > 0 else None

    def ordered_states(self) -> list[Spins]:
        """Candidates for the two ends of the spectrum, which a search is slow to find."""
        last, staggered = self.states - 1, self.graph.staggered
        uniform = [np.full(self.sites, state, np.uint8) for state in range(min(self.states, 3))]
        return [*uniform, staggered * np.uint8(last)]

    def labelled(self, state: Spins) -> Ints:
        return np.array(self.labels)[state].reshape(self.graph.shape)

    def _rule(self) -> tuple[Rule, float] | None:
        weights, degrees = self.graph.weights, self.graph.degrees
        degree, signed = int(degrees.max()), weights.min() < 0 < weights.max()
        if np.ptp(np.abs(weights)) or degree > MAX_DEGREE or (signed and self.states > 2):
            return None
        coupling = self.J * float(weights.max())
        if self.states == 2:
            if signed and self.is_potts:
                return None
            paired = bool(degree % 2 == 0 and degrees.min() == degree)
            terms = [coupling * (1 if self.is_potts else 2) * (1 + paired), 2 * self.h]
        elif self.is_potts:
            return Recolour(degree, 1 if coupling > 0 else -1, self.states), abs(coupling)
        else:
            terms = [coupling, float(self.single[0] + self.single[2]) / 2, self.h]
        if (unit := common_unit(terms)) is None:
            return None
        steps = [round(term / unit) for term in terms]
        if self.states == 2:
            return Flip(degree, steps[0], steps[1], paired, bool(signed)), unit
        return SpinOne(degree, *steps), unit

    @cached_property
    def ladder(self) -> Ladder | None:
        """None if the couplings have no common unit that the vector kernel can count in."""
        found = self._rule()
        if found is None or found[0].jumps[-1] > MAX_JUMP:
            return None
        rule, spacing = found
        bonds = np.outer([self.pair.min(), self.pair.max()], self.graph.weights)
        lowest = bonds.min(axis=0).sum() + self.sites * self.single.min()
        highest = bonds.max(axis=0).sum() + self.sites * self.single.max()
        anchor = self.energy(np.zeros(self.sites, np.uint8))
        below, above = (int(gap / spacing + 1e-3) for gap in (anchor - lowest, highest - anchor))
        return Ladder(rule, spacing, anchor, below, below + above + 1)
