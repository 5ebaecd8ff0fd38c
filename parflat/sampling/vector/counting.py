"""What the vector kernel tallies after each tick. `compile_kernels` fills in the capitals."""

from typing import Any

from parflat.arrays import Floats, Levels, Spins, Words
from parflat.sampling.tallies import Tallies, first_group

CENSUS: Any = None
POPULATIONS: Any = None
JUMPS: Any = None
LABELS: Any = None
STATES = REACH = COLUMNS = 0
IS_POTTS = False

MAGNETIC = ("magnetisation", "magnetisation_2", "magnetisation_4", "abs_magnetisation")
POTTS = ("order", "order_2", "order_4")


def record(
    spins: Spins, levels: Levels, tallies: Tallies, neighbours: Words, moves: Words, tick: int
) -> None:
    """Add all the moves that each lane could make now to the transition counts."""
    transitions, proposed = tallies.transitions, tallies.proposed
    sites, stride = len(neighbours), 255 // (STATES - 1)
    moves[:] = 0
    for first in range(0, sites, stride):
        CENSUS(spins, neighbours, first, min(first + stride, sites), moves)
    offset = first_group(tick, len(levels), len(transitions))
    for lane in range(len(levels)):
        group, level = (offset + lane) & (len(transitions) - 1), levels[lane]
        moves[COLUMNS // 2, lane] = 1
        for column in range(COLUMNS):
            transitions[group, level, column] += moves[column, lane]
            proposed[REACH + level + JUMPS[column]] |= moves[column, lane] > 0
        if level < tallies.best[0]:
            tallies.best[0] = level
            for site in range(sites):
                tallies.best_state[site] = spins[site, lane]


def measure(spins: Spins, levels: Levels, moments: Floats, sums: Words, tick: int) -> None:
    """Add each lane's order parameter and its powers to the moments."""
    sites = len(spins) - 1
    sums[:] = 0
    for first in range(0, sites, 255):
        POPULATIONS(spins, first, min(first + 255, sites), sums)
    offset = first_group(tick, len(levels), len(moments))
    for lane in range(len(levels)):
        rest, most, value = sites, 0, 0.0
        for state in range(1, STATES):
            rest -= sums[state, lane]
            most = max(most, sums[state, lane])
            value += LABELS[state] * sums[state, lane]
        value += LABELS[0] * rest
        group, level = (offset + lane) & (len(moments) - 1), levels[lane]
        if IS_POTTS:
            value = (STATES * max(most, rest) / sites - 1) / (STATES - 1)
        else:
            moments[group, level, 4] += abs(value)
        moments[group, level, 0] += 1
        moments[group, level, 1] += value
        moments[group, level, 2] += value**2
        moments[group, level, 3] += value**4
