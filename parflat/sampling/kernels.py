"""The compiled walks. Levels count from the first one of the walker's window.

A tick yields one histogram sample per lane: a sweep on the vector kernel, and a single move on
the textbook one. The capitalised names are filled in for each model by `compile_kernels`.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import int8
from numpy.typing import NDArray

from parflat.arrays import Flags, Floats, Ints, Levels, Spins, Words
from parflat.models.rules import Rule
from parflat.sampling import vector
from parflat.sampling.compiler import inlined, specialise
from parflat.sampling.streams import below, uniform

SWEEP: Any = None
CENSUS: Any = None
TRIAL: Any = None
RECORD: Any = None
STATES = REACH = 0

# An ordered sweep is ergodic only if every move is sometimes refused. Where the weights are level
# it would flip all spins and so change nothing; there it needs to be much lazier.
LAZINESS, LEVEL_LAZINESS = 0.02, 0.4


class Sites(NamedTuple):
    neighbours: Words  # [site, degree]
    order: Words  # [site]: the route of a sweep
    shuffled: bool  # draw sites at random instead


class Lanes(NamedTuple):
    """The configurations of a walker and their random streams."""

    spins: Spins  # [site, lane], and one more row for the vacant site
    levels: Levels  # [lane]
    streams: Words  # [4, lane]
    shared_stream: NDArray[np.uint64]  # [4]
    last_end: NDArray[np.int8]  # [lane]: -1 or 1 for the end of the window last touched, or 0


class Tallies(NamedTuple):
    """What a walker has seen."""

    # [group, level, reach + jump]: possible moves, summed over the configurations sampled.
    # The middle column counts those configurations.
    transitions: Floats
    proposed: Flags  # [reach + level]: some move leads here
    best_level: Ints  # [1]
    best_state: Spins  # [site]


class Drive(NamedTuple):
    """Orders for one round. After each batch, ln g += gain × (histogram - samples × share)."""

    start: int  # ticks before this round
    ticks: int
    batch: int  # ticks
    ceiling: float  # the gain per sample is min(ceiling, kappa / samples so far)
    kappa: float
    share: Floats  # [level]
    lowest: int  # the ends between which passages are counted
    highest: int


@inlined
def _gain(drive: Drive, samples: int) -> float:
    return min(drive.ceiling, drive.kappa / max(samples, 1))


@inlined
def _arrives(last_end: NDArray[np.int8], lane: int, level: int, lowest: int, highest: int) -> int:
    """1 if the lane has just completed a passage from one end of the window to the other."""
    if lowest < level < highest:
        return 0
    end = -1 if level <= lowest else 1
    crossed = last_end[lane] == -end
    last_end[lane] = end
    return int(crossed)


@inlined
def _fill_thresholds(ln_g: Floats, thresholds: Words) -> None:
    """Acceptance probabilities in units of 2^-32. Those of moves out of the window stay 0."""
    reach = thresholds.shape[1] // 2
    for level in range(len(ln_g)):
        longest = min(reach, len(ln_g) - 1 - level)
        evenness = math.exp(-8 * abs(ln_g[level + longest] - ln_g[level]))
        easy = (1 - LAZINESS - LEVEL_LAZINESS * evenness) * 2.0**32
        for jump in range(longest + 1):
            rise = ln_g[level + jump] - ln_g[level]
            ratio = math.exp(-abs(rise))
            thresholds[level, reach + jump] = easy * ratio if rise > 0 else easy
            thresholds[level + jump, reach - jump] = easy if rise > 0 else easy * ratio


def _record(lanes: Lanes, tallies: Tallies, neighbours: Words, moves: Words, tick: int) -> None:
    """Add all the moves that each lane could make now to the transition counts."""
    spins, levels, transitions, proposed = lanes[0], lanes[1], tallies[0], tallies[1]
    sites, stride = len(neighbours), 255 // (STATES - 1)
    moves[:] = 0
    for first in range(0, sites, stride):
        CENSUS(spins, neighbours, first, min(first + stride, sites), moves)
    # With fewer lanes than groups, time blocks make up the number. Their length grows with the
    # run, so that it outlasts the correlations.
    groups = len(transitions)
    blocks = max(groups // len(levels), 1)
    offset = int(blocks * math.log2(tick + 1)) % blocks * len(levels)
    for lane in range(len(levels)):
        group, level = (offset + lane) & (groups - 1), levels[lane]
        moves[REACH, lane] = 1
        for column in range(2 * REACH + 1):
            transitions[group, level, column] += moves[column, lane]
            proposed[level + column] |= moves[column, lane] > 0
        if level < tallies.best_level[0]:
            tallies.best_level[0] = level
            for site in range(sites):
                tallies.best_state[site] = spins[site, lane]


def _walk_lanes(
    lanes: Lanes, tallies: Tallies, graph: Sites, drive: Drive, ln_g: Floats, histogram: Ints
) -> int:
    """Advance all lanes in lockstep, and return the number of passages."""
    spins, levels, streams, shared, last_end = lanes
    neighbours, order, shuffled = graph.neighbours, graph.order.copy(), graph.shuffled
    sites, passages = len(order), 0
    draws = np.zeros(sites, np.uint8)
    thresholds = np.zeros((len(ln_g), 2 * REACH + 1), np.uint32)
    moves = np.zeros((2 * REACH + 1, len(levels)), np.uint32)
    visits = np.zeros(len(ln_g), np.int64)
    end = drive.start + drive.ticks
    for first in range(drive.start, end, drive.batch):
        last = min(first + drive.batch, end)
        _fill_thresholds(ln_g, thresholds)
        for tick in range(first, last):
            if shuffled:
                for site in range(sites):
                    order[site] = below(shared, sites)
            if STATES > 2:
                for site in range(sites):
                    draws[site] = below(shared, STATES)
            SWEEP(spins, neighbours, sites, order, draws, levels, streams, thresholds)
            RECORD(lanes, tallies, neighbours, moves, tick)
            for lane in range(len(levels)):
                visits[levels[lane]] += 1
                passages += _arrives(last_end, lane, levels[lane], drive.lowest, drive.highest)
        gain, samples = _gain(drive, first * len(levels)), (last - first) * len(levels)
        for level in range(len(ln_g)):
            ln_g[level] += gain * (visits[level] - samples * drive.share[level])
            histogram[level] += visits[level]
            visits[level] = 0
    return passages


def _walk_textbook(
    lanes: Lanes, tallies: Tallies, graph: Sites, drive: Drive, ln_g: Floats, histogram: Ints
) -> int:
    """One configuration, random sites, plain Metropolis acceptance and a sample at every move."""
    spins, levels, _, shared, last_end = lanes
    neighbours, share = graph.neighbours, drive.share
    sites, level, passages = len(neighbours), int(levels[0]), 0
    move, moves = np.zeros(2, np.uint8), np.zeros((2 * REACH + 1, 1), np.uint32)
    visited = np.zeros(drive.batch, np.int32)
    owed = 0.0  # ln g stands too high by owed × share; settling each batch would cost O(levels)
    until_record = sites - drive.start % sites
    for first in range(drive.start, drive.start + drive.ticks, drive.batch):
        for sample in range(drive.batch):
            site = below(shared, sites)
            if STATES > 2:
                move[0] = below(shared, STATES)
            TRIAL(spins, neighbours, site, move)
            new = level + int8(move[1])
            if 0 <= new < len(ln_g):
                fall = ln_g[level] - ln_g[new] - owed * (share[level] - share[new])
                if fall >= 0 or uniform(shared) < math.exp(fall):
                    spins[site, 0], level = move[0], new
            visited[sample] = level
            passages += _arrives(last_end, 0, level, drive.lowest, drive.highest)
            until_record -= 1
            if until_record == 0:
                levels[0], until_record = level, sites
                RECORD(lanes, tallies, neighbours, moves, first + sample)
        gain = _gain(drive, first)
        owed += gain * drive.batch
        for sample in range(drive.batch):
            ln_g[visited[sample]] += gain
            histogram[visited[sample]] += 1
    levels[0] = level
    for level in range(len(ln_g)):
        ln_g[level] -= owed * share[level]
    return passages


def _steer(
    spins: Spins, neighbours: Words, stream: NDArray[np.uint64], gap: int, attempts: int
) -> int:
    """Move one lane by about `gap` levels, never away from that goal. Returns the gap left."""
    move = np.zeros(2, np.uint8)
    for _ in range(attempts):
        if abs(gap) <= REACH:
            break
        site = below(stream, len(neighbours))
        move[0] = below(stream, STATES)
        TRIAL(spins, neighbours, site, move)
        if abs(gap - int8(move[1])) <= abs(gap):
            spins[site, 0] = move[0]
            gap -= int8(move[1])
    return gap


class Kernels(NamedTuple):
    walk: Callable[[Lanes, Tallies, Sites, Drive, Floats, Ints], int]
    record: Callable[[Lanes, Tallies, Words, Words, int], None]
    steer: Callable[[Spins, Words, NDArray[np.uint64], int, int], int]


@cache
def compile_kernels(rule: Rule, lanes: int, textbook: bool) -> Kernels:
    """The kernels for one model. Each is compiled, or loaded from disk, when first called."""
    names: dict[str, Any] = {
        "STATES": rule.states,
        "REACH": rule.reach,
        "SWEEP": vector.sweep(rule, lanes),
        "CENSUS": vector.census(rule, lanes),
        "TRIAL": vector.trial(rule),
    }
    variant = f"{rule!r}, {lanes} lanes"
    names["RECORD"] = specialise(_record, variant, names)
    walk = specialise(_walk_textbook if textbook else _walk_lanes, variant, names)
    return Kernels(walk, names["RECORD"], specialise(_steer, repr(rule), names))
