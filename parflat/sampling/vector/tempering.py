"""Blocks of sweeps at a fixed β in each lane, as moves of the flat-histogram walk.

Within a block no threshold depends on the level, so the sweep needs no look-up. A lane at level E
draws β from q(β|E), a Gaussian about the slope of ln ĝ. It makes an odd number of half sweeps at
that β, over the two sublattices in turn and forwards or backwards by a fair coin. That is
reversible for exp(-βE). The block then stands with probability

    min(1, r(E′) / r(E)),    r(E) = q(β|E) exp(βE) / ĝ(E),

so the walk keeps exactly the weights 1 / ĝ. If q's variance is the curvature of ln ĝ, r is level.
"""

import math

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from parflat.arrays import Bytes, Flags, Floats, Levels
from parflat.sampling.streams import uniform

# An ordered sweep is ergodic only if every move is sometimes refused. Where the weights are level
# it would flip all spins and so change nothing; there it needs to be much lazier.
LAZINESS, LEVEL_LAZINESS = 0.02, 0.4
NO_GUIDE = np.zeros((0, 3))


def ease(ratio: float) -> float:
    """The chance of a downhill move, in units of 2^-32. `ratio` is that of the longest jump up."""
    return (1 - LAZINESS - LEVEL_LAZINESS * ratio**8) * 2.0**32


def spread(window: range, levels: int, reach: int) -> Floats:
    """About the thermal fluctuations, in levels. Near the ends they are those of a dilute gas."""
    nearest = np.minimum(window, levels - 1 - np.array(window))
    return reach + np.minimum(0.7 * math.sqrt(levels), 2 * np.sqrt(reach * nearest))


def guide(ln_g: Floats, known: Flags, spread: Floats, places: Floats | None = None) -> Floats:
    """[level, 3]: the mean of q, its standard deviation, and the ln of that.

    Differences of `ln_g` are taken over `spread`. There is no guide while the `known` levels span
    too little for that. Distances are in levels, or in the unit of their `places`.
    """
    places = np.arange(len(ln_g), dtype=float) if places is None else places
    seen = places[known]
    if not len(seen) or seen[-1] - seen[0] < spread.max():
        return NO_GUIDE
    spread = np.minimum(spread, (seen[-1] - seen[0]) / 2)
    levels = np.clip(places, seen[0], seen[-1])
    centre = np.clip(levels, seen[0] + spread, seen[-1] - spread)
    below, at, above = np.interp([centre - spread, centre, centre + spread], seen, ln_g[known])
    bend = (2 * at - below - above) / spread**2
    mean = (above - below) / (2 * spread) - bend * (levels - centre)
    # Across a first-order transition the curvature passes through 0.
    deviation = np.sqrt(np.hypot(bend, 0.3 / spread**2))
    return np.stack([mean, deviation, np.log(deviation)], axis=1)


def draw_betas(guide: Floats, levels: Levels, stream: NDArray[np.uint64], betas: Floats) -> None:
    for lane in range(0, len(levels), 2):  # Marsaglia's polar method
        x = y = square = 1.0
        while not 0 < square < 1:
            x, y = 2 * uniform(stream) - 1, 2 * uniform(stream) - 1
            square = x * x + y * y
        scale = math.sqrt(-2 * math.log(square) / square)
        betas[lane], betas[lane + 1] = x * scale, y * scale
    for lane in range(len(levels)):
        betas[lane] = guide[levels[lane], 0] + guide[levels[lane], 1] * betas[lane]


def reflect_betas(guide: Floats, levels: Levels, betas: Floats) -> None:
    """This keeps q too, and moves the lanes up to twice as fast as fresh draws would."""
    for lane in range(len(levels)):
        betas[lane] = 2 * guide[uint64(levels[lane]), 0] - betas[lane]


def fill_limits(betas: Floats, work: Floats, limits: Bytes) -> None:
    """`limits[byte, jump, lane]` gets the thresholds, and `limits[4, 0]` the sign of β."""
    reach, lanes = limits.shape[1] - 1, len(betas)
    for lane in range(lanes):
        work[0, lane] = math.exp(-abs(betas[lane]))
        work[1, lane] = 1.0
        limits[4, 0, lane] = 255 * (betas[lane] < 0)
    for _ in range(reach):
        for lane in range(lanes):
            work[1, lane] *= work[0, lane]
    for lane in range(lanes):
        work[1, lane] = ease(work[1, lane])
    for jump in range(reach + 1):
        for byte in range(4):
            for lane in range(lanes):  # offset, as only signed bytes compare in one step on AVX2
                limits[byte, jump, lane] = (
                    np.uint32(work[1, lane]) >> np.uint32(24 - 8 * byte)
                ) ^ 128
        for lane in range(lanes):
            work[1, lane] *= work[0, lane]


def _ln_r(guide: Floats, ln_g: Floats, level: int, beta: float) -> float:
    """Without βE."""
    row = uint64(level)
    score = (beta - guide[row, 0]) / guide[row, 1]
    return -ln_g[row] - score * score / 2 - guide[row, 2]


def judge(
    guide: Floats,
    ln_g: Floats,
    levels: Levels,
    tried: Levels,
    moved: Floats,
    betas: Floats,
    stream: NDArray[np.uint64],
    stands: Bytes,
) -> None:
    """Move each lane to the level that it `tried`, if its block `stands`.

    `moved` is its change in energy, in the unit of the guide.
    """
    for lane in range(len(levels)):
        old, new, beta = levels[lane], tried[lane], betas[lane]
        stands[lane] = 0
        if 0 <= new < len(ln_g):
            rise = _ln_r(guide, ln_g, new, beta) - _ln_r(guide, ln_g, old, beta)
            rise += beta * moved[lane]
            chance = uniform(stream)
            if chance < 1 + rise or chance < math.exp(rise):  # the first spares most of the exp
                stands[lane], levels[lane] = 1, new
