"""Wang and Landau, Phys. Rev. Lett. 86, 2050 (2001): each sample adds ln f to its level.

The 1/t schedule is that of Belardinelli and Pereyra, Phys. Rev. E 75, 046701 (2007).
"""

import math
from dataclasses import dataclass

import numpy as np

from parflat.arrays import Flags, Floats, Ints
from parflat.methods.base import Gain, Shares, best_kappa, halve_when_covered


@dataclass(frozen=True)
class WangLandau:
    flatness: float | None  # halve ln f for ever on this criterion, or None for the 1/t schedule
    batch: None = None
    first_gain: float = 1.0

    def shares(self, occupied: Flags, position: Floats) -> Shares:
        return Shares(np.zeros(len(occupied)), occupied / np.count_nonzero(occupied))

    def gain(self, stage_gain: float, expected: Floats) -> Gain:
        if stage_gain:
            return Gain(stage_gain, math.inf)
        return Gain(self.first_gain, best_kappa(expected))

    def next_stage(self, stage_gain: float, visits: Ints, one_over_t: float) -> float | None:
        if self.flatness is None:
            return halve_when_covered(stage_gain, visits, one_over_t)
        if visits.min() <= self.flatness * visits.mean():
            return None
        return max(stage_gain / 2, 1e-300)  # 0 would mean that the stages are over

    def seeded_stage(self, one_over_t: float) -> float:
        return 0.0 if self.flatness is None else one_over_t
