"""What every method provides.

All methods update ln g[i] += gain × (visits[i] - samples × share[i]) after each batch of samples.
A run may open with stages of constant gain; `stage_gain` is that gain, or 0 once they are over.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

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


class Stages(NamedTuple):
    """Stages of set lengths, in ticks: first, first × growth, and so on."""

    first: int
    growth: float

    def end_after(self, ticks: int) -> int:
        if self.growth == 1:
            return (ticks // self.first + 1) * self.first
        excess = self.growth - 1
        stage = int(math.log1p(ticks * excess / self.first) / math.log1p(excess))
        while (end := round(self.first * math.expm1(stage * math.log1p(excess)) / excess)) <= ticks:
            stage += 1
        return end


class Method(ABC):
    """The defaults describe a flat target and no stages."""

    batch: int | None = None  # samples between updates, where the method fixes that
    stages: Stages | None = None  # otherwise the histogram decides when a stage ends

    @property
    def first_gain(self) -> float:
        """The gain of the first stage when the weights start flat, or 0 for no such stages."""
        return 0.0

    def shares(self, occupied: Flags, position: Floats) -> Shares:
        """`position` places each level in the whole range, from 0 to 1."""
        return Shares(np.zeros(len(occupied)), occupied / np.count_nonzero(occupied))

    @abstractmethod
    def gain(self, stage_gain: float, expected: Floats) -> Gain: ...

    def next_stage(self, stage_gain: float, visits: Ints, one_over_t: float) -> float | None:
        """The next `stage_gain`, if `visits`, those of the occupied levels, complete the stage.

        These are Belardinelli and Pereyra's stages. They ask for no flatness, so they always end.
        """
        if visits.min() == 0:
            return None
        return stage_gain / 2 if stage_gain / 2 > one_over_t else 0.0

    def seeded_stage(self, one_over_t: float) -> float:
        """The `stage_gain` with which to take over weights seeded from transition counts."""
        return 0.0

    def correction(self, visits: Ints) -> Floats | float:
        """What the end of one of the `stages` adds to ln g."""
        return 0.0

    def memory(self, ticks: int) -> float:
        """For how many ticks the weights last before a correction replaces them."""
        return math.inf


def best_kappa(expected: Floats) -> float:
    """The least kappa under which every level's error decays as 1/t: one over the least share."""
    return float(1 / expected[expected > 0].min())
