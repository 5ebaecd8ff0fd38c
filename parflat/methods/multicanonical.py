"""The multicanonical recursion, as in eq. 9 of Liang, J. Stat. Phys. 122, 511 (2006).

The weights stand still for an iteration. Then ln g += ln(H + α), for the histogram H of all the
window's walkers and the prior count α.
"""

from dataclasses import dataclass, field

import numpy as np

from parflat.arrays import Floats, Ints
from parflat.methods.base import Gain, Method, Stages


@dataclass(frozen=True)
class Multicanonical(Method):
    prior_count: float
    stages: Stages = field()  # with no default

    def gain(self, stage_gain: float, expected: Floats) -> Gain:
        return Gain(0.0, 0.0)

    def correction(self, visits: Ints) -> Floats:
        return np.log((visits + self.prior_count) / (visits.mean() + self.prior_count))

    def memory(self, ticks: int) -> float:
        return self.stages.first + (self.stages.growth - 1) * ticks
