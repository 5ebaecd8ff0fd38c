"""What both kernels are told, and what they count."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Flags, Floats
from parflat.sampling.compiler import inlined

GROUPS = 32  # independent sets of counts, whose scatter gives the error bars


class Tallies(NamedTuple):
    """What a walker has seen. Levels count from the first one of its window."""

    # [group, level, column]: moves, by their jump, summed over the configurations sampled.
    # The middle column counts those configurations.
    transitions: Floats
    moments: Floats  # [group, level, 1 + observable]: the measurements made, and their sums
    proposed: Flags  # [padding + level]: some move leads here
    best: Floats  # [1]: the lowest energy, or on the vector kernel the lowest level
    best_state: NDArray[Any]


class Drive(NamedTuple):
    """Orders for a round. After a batch, ln g += gain × (scale × visits - samples × share).

    A tick gives one histogram sample in every lane: it is a sweep or a block of them on the vector
    kernel, and a single move on the general one.
    """

    start: int  # ticks before this round
    ticks: int
    batch: int  # ticks
    ceiling: float  # the gain per sample is min(ceiling, kappa / samples so far)
    kappa: float
    share: Floats  # [level]
    scale: Floats  # [level]: less than 1 where more effort is wanted
    lowest: int  # the ends between which passages are counted
    highest: int


def frozen(ticks: int, levels: int) -> Drive:
    """A drive that leaves the weights as they are."""
    return Drive(0, ticks, max(ticks, 1), 0.0, 0.0, np.zeros(levels), np.ones(levels), 0, levels)


@inlined
def gain(drive: Drive, samples: int) -> float:
    return min(drive.ceiling, drive.kappa / max(samples, 1))


@inlined
def first_group(tick: int, lanes: int, groups: int) -> int:
    """The group of lane 0; the others follow it.

    With fewer lanes than groups, time blocks make up the number. Their length grows with the run,
    so that it outlasts the correlations.
    """
    blocks = max(groups // lanes, 1)
    return int(blocks * math.log2(tick + 1)) % blocks * lanes


@inlined
def end_touched(level: int, last_end: int, lowest: int, highest: int) -> int:
    """-1 or 1 for the end of the window that a lane has touched last. A change is a passage."""
    return -1 if level <= lowest else 1 if level >= highest else last_end
