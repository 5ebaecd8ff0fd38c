"""The time that the real single-flip walk takes from one end of the spectrum to the other.

Sites are drawn at random, the weights are exact, no move is refused out of laziness, and the ends
are watched after every move. Lanes share only the sites drawn.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from parflat.analysis.averages import jackknife_error
from parflat.arrays import Floats, Levels, Words
from parflat.exact.flat_walk import CALL_MOVES, LANES, FlatWalk
from parflat.exact.progress import Progress
from parflat.models.rules import Rule
from parflat.sampling.compiler import specialise
from parflat.sampling.streams import below
from parflat.sampling.vector import loops
from parflat.sampling.vector.kernels import Lanes

SWEEP: Any = None
NOWHERE = -1  # the goal of a lane that has finished


def _until_arrival(lanes: Lanes, neighbours: Words, thresholds: Words, goals: Levels) -> int:
    """Move until some lane is at its goal, or for a while. Returns the moves of each lane."""
    spins, levels, streams, shared, _ = lanes
    site, draw = np.zeros(1, np.uint32), np.zeros(1, np.uint8)
    for move in range(CALL_MOVES // LANES):
        site[0] = below(shared, len(neighbours))
        SWEEP(spins, neighbours, 1, site, draw, levels, streams, thresholds)
        arrived = False
        for lane in range(LANES):
            arrived |= levels[lane] == goals[lane]
        if arrived:
            return move + 1
    return CALL_MOVES // LANES


@cache
def _kernel(rule: Rule) -> Callable[[Lanes, Words, Words, Levels], int]:
    variant = repr((rule, LANES, CALL_MOVES))
    return specialise(_until_arrival, variant, {"SWEEP": loops.sweep(rule, LANES)})


def _thresholds(ln_g: Floats, reach: int) -> Words:
    """min(1, gᵢ / gⱼ) in units of 2^-32, as [i, reach + j - i]."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(ln_g, reach, "edge"), 2 * reach + 1)
    return (np.exp(np.minimum(ln_g[:, None] - around, 0)) * (2**32 - 1)).astype(np.uint32)


def measure(
    walk: FlatWalk, passages: int, symmetric: bool, progress: Progress
) -> tuple[float, float]:
    """The mean moves in a passage, over at least so many, and its standard error.

    Unless g is `symmetric`, up and down differ, and only whole round trips count.
    """
    walker, rule, top = walk.walker, walk.ladder.rule, len(walk.ln_g) - 1
    until_arrival, thresholds = _kernel(rule), _thresholds(walk.ln_g, rule.jumps[-1])
    walker.place(slice(None), np.zeros(walk.exact.sites, np.uint8), 0)
    goals, now = np.full(LANES, top, np.int32), 0
    counts, times = np.zeros((2, LANES), np.int64)
    # Every lane ends the passage that it is on. Cutting those short would favour the quick ones.
    while (goals != NOWHERE).any():
        progress(min(counts.sum() / (passages + LANES), 1))
        now += until_arrival(walker.lanes, walker.engine.sites.neighbours, thresholds, goals)
        for lane in np.flatnonzero(walker.levels == goals).tolist():
            counts[lane], times[lane] = counts[lane] + 1, now
            finished = counts.sum() >= passages and (symmetric or goals[lane] == 0)
            goals[lane] = NOWHERE if finished else top - goals[lane]
    replicas = (times.sum() - times) / (counts.sum() - counts)
    return float(times.sum() / counts.sum()), float(jackknife_error(replicas))
