"""Wang and Landau, Phys. Rev. Lett. 86, 2050 (2001): each sample adds ln f to its level.

The 1/t schedule is that of Belardinelli and Pereyra, Phys. Rev. E 75, 046701 (2007).
"""

import math
from dataclasses import dataclass

from parflat.arrays import Floats, Ints
from parflat.methods.base import Gain, Method, Stages, best_kappa


@dataclass(frozen=True)
class WangLandau(Method):
    """With `flatness` or `stages`, ln f is halved for ever. With neither, it ends up as 1/t."""

    flatness: float | None = None
    stages: Stages | None = None

    @property
    def first_gain(self) -> float:
        return 1.0

    def gain(self, stage_gain: float, expected: Floats) -> Gain:
        if stage_gain:
            return Gain(stage_gain, math.inf)
        return Gain(self.first_gain, best_kappa(expected))

    def next_stage(self, stage_gain: float, visits: Ints, one_over_t: float) -> float | None:
        if not (self.flatness or self.stages):
            return super().next_stage(stage_gain, visits, one_over_t)
        if self.flatness and visits.min() <= self.flatness * visits.mean():
            return None
        return max(stage_gain / 2, 1e-300)  # 0 would mean that the stages are over

    def seeded_stage(self, one_over_t: float) -> float:
        return one_over_t if self.flatness or self.stages else 0.0
