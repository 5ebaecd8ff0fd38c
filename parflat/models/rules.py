"""Single-site moves of spin models, written on SIMD vectors with one lane per configuration.

A jump is the change in level that a move causes, as a signed byte.
"""

from dataclasses import dataclass
from typing import Protocol

from parflat.simd import Vector, count, total

VACANT = 255  # the spin beyond an open surface, which equals no real one


class Rule(Protocol):
    """What the kernels need to know of a model. Its `repr` names the compiled code."""

    @property
    def states(self) -> int:
        """Spins run from 0 to `states - 1`."""

    @property
    def degree(self) -> int:
        """Neighbours per site."""

    @property
    def reach(self) -> int:
        """The largest jump."""

    def propose(self, spin: Vector, near: list[Vector], draw: Vector) -> tuple[Vector, Vector]:
        """The new spin and the jump.

        `draw` is uniform below `states` and shared by the lanes. For each draw the move must be
        its own inverse: lanes then stay independent although they share it.
        """

    def census(self, spin: Vector, near: list[Vector]) -> dict[int, Vector]:
        """For each non-zero jump, how many of the site's other states would cause it."""


def jumps(reach: int) -> list[int]:
    return [jump for jump in range(-reach, reach + 1) if jump]


def _matches(spin: Vector, near: list[Vector]) -> Vector:
    return count([spin.equals(other) for other in near])


@dataclass(frozen=True)
class Flip:
    """Two states. `sign` is +1 if a bond between unlike spins raises the level, else -1."""

    degree: int
    sign: int
    has_surface: bool
    states: int = 2

    @property
    def bonds_per_level(self) -> int:
        # Where every site has an even degree, bonds break in pairs.
        return 1 if self.has_surface else 2

    @property
    def reach(self) -> int:
        return self.degree // self.bonds_per_level

    def propose(self, spin: Vector, near: list[Vector], draw: Vector) -> tuple[Vector, Vector]:
        flipped = spin ^ 1
        if self.has_surface:
            broken = _matches(spin, near) - _matches(flipped, near)
        else:
            broken = spin.like(self.reach) - total([spin ^ other for other in near])
        return flipped, broken * self.sign

    def census(self, spin: Vector, near: list[Vector]) -> dict[int, Vector]:
        _, caused = self.propose(spin, near, spin)
        return {jump: count([caused.equals(jump)]) for jump in jumps(self.reach)}


@dataclass(frozen=True)
class Recolour:
    """Any number of states, with `sign` as in `Flip`. The move is s -> (draw - s) mod states."""

    degree: int
    sign: int
    states: int
    bonds_per_level: int = 1

    @property
    def reach(self) -> int:
        return self.degree

    def propose(self, spin: Vector, near: list[Vector], draw: Vector) -> tuple[Vector, Vector]:
        new = draw - spin + draw.below(spin).choose(spin.like(self.states), 0)
        return new, (_matches(spin, near) - _matches(new, near)) * self.sign

    def census(self, spin: Vector, near: list[Vector]) -> dict[int, Vector]:
        # Only the colours of the neighbours need a look; all others break the same bonds.
        kept = _matches(spin, near)
        offered, broken = [], []
        for i, colour in enumerate(near):
            is_new = colour.differs(spin) & colour.differs(VACANT)
            for earlier in near[:i]:
                is_new &= colour.differs(earlier)
            offered.append(is_new)
            broken.append(is_new.choose(kept - _matches(colour, near[i:]), 0))
        absent = spin.like(self.states - 1) - count(offered)
        return {
            jump * self.sign: count([bonds.equals(jump) for bonds in broken])
            + kept.equals(jump).choose(absent, 0)
            for jump in jumps(self.reach)
        }
