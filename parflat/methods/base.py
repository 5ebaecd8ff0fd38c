"""What every method provides.

All methods update ln g[i] += gain × (visits[i] - samples × share[i]) after each batch of samples.
A run may open with stages of constant gain; `stage_gain` is that gain, or 0 once they are over.
"""

from typing import NamedTuple, Protocol

from parflat.arrays import Flags, Floats, Ints


class Gain(NamedTuple):
    """The gain per sample: min(ceiling, kappa / samples so far)."""

    ceiling: float
    kappa: float

    def at(self, samples: int) -> float:
        return min(self.ceiling, self.kappa / max(samples, 1))


class Shares(NamedTuple):
    """The desired frequencies of a window's levels."""

    subtracted: Floats  # `share` in the update
    expected: Floats  # what the histogram tends to; 0 where no state is known


class Method(Protocol):
    @property
    def batch(self) -> int | None:
        """Samples between updates, where the method fixes that."""

    @property
    def first_gain(self) -> float:
        """The gain of the first stage when the weights start flat, or 0 for no stages."""

    def shares(self, occupied: Flags, position: Floats) -> Shares:
        """`position` places each level in the whole range, from 0 to 1."""

    def gain(self, stage_gain: float, expected: Floats) -> Gain: ...

    def next_stage(self, stage_gain: float, visits: Ints, one_over_t: float) -> float | None:
        """The next `stage_gain` if `visits`, those of the occupied levels, complete the stage."""

    def seeded_stage(self, one_over_t: float) -> float:
        """The `stage_gain` with which to take over weights seeded from transition counts."""


def best_kappa(expected: Floats) -> float:
    """The least kappa under which every level's error decays as 1/t: one over the least share."""
    return float(1 / expected[expected > 0].min())


def halve_when_covered(stage_gain: float, visits: Ints, one_over_t: float) -> float | None:
    """Belardinelli and Pereyra's stages. They ask for no flatness, so they always end."""
    if visits.min() == 0:
        return None
    return stage_gain / 2 if stage_gain / 2 > one_over_t else 0.0
