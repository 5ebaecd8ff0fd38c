"""The general kernel's walks. The capitalised names are filled in by `assembly.py`.

`PSI_AFTER` and `ORDER_AFTER` give the value that a move would lead to.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from parflat.arrays import Floats, Ints, Levels
from parflat.sampling.compiler import inlined
from parflat.sampling.general.rng import Stream, borrowed, local_words
from parflat.sampling.streams import happens, uniform
from parflat.sampling.tallies import Drive, Tallies, end_touched, first_group, gain

ENERGY: Any = None
PROPOSE: Any = None
APPLY: Any = None
PSI: Any = None
PSI_AFTER: Any = None
ORDER: Any = None
ORDER_AFTER: Any = None
MEASURE: Any = None
TRIAL: Any = None
BETA = 0.0  # ψ has a factor exp(-BETA × E)
HAS_PSI = False  # and one of the model's own
BY_ENERGY = JOINT = SHARED = False  # the first axis is energy; there is a second; CMC's π is in use

TEAM = 8  # lanes that advance together, and share the stream of the first
NOT_A_NUMBER, DRIFTED = -1, -2  # in place of a count of passages
ON_EDGE = 1e-7  # of a bin's width: a value on an edge stays below it despite rounding


class Lanes(NamedTuple):
    states: NDArray[Any]  # [lane, ...]
    levels: Levels
    streams: NDArray[np.uint64]  # [lane, 4]
    last_end: NDArray[np.int8]


class Bins(NamedTuple):
    """An axis, as the kernel searches it."""

    edges: Floats  # raised by ON_EDGE
    origin: float  # of evenly spaced bins
    density: float  # their number per unit, or 0 if they are uneven
    reach: int


@inlined
def locate(bins: Bins, value: float) -> int:
    """The bin of a value, or -1."""
    edges, last = bins.edges, len(bins.edges) - 2
    place = (value - bins.origin) * bins.density
    if 1 <= place < last:
        return int(place)
    if not edges[0] < value <= edges[-1]:
        return -1
    if bins.density:
        return 0 if place < 1 else last
    low, high = 0, last
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if value <= edges[middle + 1] else (middle + 1, high)
    return low


def trial(state: Any, rng: Stream, scratch: Any, psi: float, order: float) -> Any:
    """A move; ΔE; ln of the Hastings ratio times ψ′/ψ; and ln ψ and the order after it."""
    move, change, ln_ratio = PROPOSE(state, rng)
    if change == math.inf or ln_ratio == -math.inf:
        return move, 0.0, -math.inf, 0.0, 0.0
    new_psi = PSI_AFTER(state, move, psi, scratch)
    if new_psi == -math.inf:
        return move, 0.0, -math.inf, 0.0, 0.0
    if HAS_PSI:
        ln_ratio += new_psi - psi
    if BETA:
        ln_ratio -= BETA * change
    return move, change, ln_ratio, new_psi, ORDER_AFTER(state, move, order, scratch)


def walk(
    lanes: Lanes,
    tallies: Tallies,
    axes: tuple[Bins, Bins, int, int],
    drive: Drive,
    ln_g: Floats,
    histogram: Ints,
) -> int:
    """Advance the lanes, a team at a time. Returns the number of passages, or a failure.

    All lanes of a team decide on their moves before any is applied. No branch then waits for a
    decision, so the processor works on several lanes at once.
    """
    outer, inner, first, sweep = axes
    row, width = (len(inner.edges) - 1, 2 * inner.reach + 1) if JOINT else (1, 1)
    count, size, share, scale = len(lanes.levels), len(ln_g), drive.share, drive.scale
    proposed, best, columns = tallies.proposed, tallies.best[0], tallies.transitions.shape[2]
    states, levels, counts = borrowed(lanes.states), lanes.levels, tallies.transitions
    spare, visited = states[0].copy(), np.zeros(drive.batch, np.uint64)
    energies, psis, orders = np.zeros(count), np.zeros(count), np.zeros(count)
    groups, rng = np.zeros(count, np.uint64), Stream(local_words())
    for lane in range(count):
        state = states[lane]
        energies[lane], psis[lane], orders[lane] = ENERGY(state), PSI(state), ORDER(state)
    # A trial on a copy of the stream gives the list its type.
    example = TRIAL(states[0], Stream(lanes.streams[0].copy()), spare, psis[0], orders[0])
    accepted = [(uint64(0), 0, example)] * TEAM
    passages = pending = 0
    step = largest = 0.0
    owed = 0.0  # ln g stands too high by owed × share; settling each batch would cost O(levels)
    samples, end = drive.start * count, drive.start + drive.ticks
    for leader in range(0, count, TEAM):
        team = range(uint64(leader), uint64(min(leader + TEAM, count)))
        scratch = borrowed(spare)  # within the loop, or numba would free `spare` before it
        for word in range(4):
            rng.words[word] = lanes.streams[leader, word]
        for begin in range(drive.start - drive.start % sweep, end, sweep):
            for lane in team:
                groups[lane] = (first_group(begin, count, len(counts)) + int64(lane)) % len(counts)
            moves = min(begin + sweep, end) - max(begin, drive.start)
            if not SHARED:  # Wang-Landau's 1/t hardly changes between two measurements
                step, samples = gain(drive, samples), samples + moves * int64(len(team))
            for _ in range(moves):
                taken = uint64(0)
                for lane in team:
                    level, group = int64(levels[lane]), groups[lane]
                    here = uint64(level)
                    a, b = divmod(first + level, row)
                    outcome = TRIAL(states[lane], rng, scratch, psis[lane], orders[lane])
                    _, change, ln_ratio, _, new_order = outcome
                    new_a = locate(outer, energies[lane] + change if BY_ENERGY else new_order)
                    new_b = locate(inner, new_order) if JOINT else 0
                    counts[group, here, uint64(columns // 2)] += 1
                    if new_a >= 0 and new_b >= 0 and ln_ratio > -math.inf:
                        # Moves within a level land in the middle column, so they get no weight.
                        new = new_a * row + new_b - first
                        if abs(new_a - a) <= outer.reach and abs(new_b - b) <= inner.reach:
                            column = uint64(columns // 2 + (new_a - a) * width + new_b - b)
                            chance = 1.0 if ln_ratio >= 0 else math.exp(ln_ratio)
                            counts[group, here, column] += chance * (new != level)
                        there = uint64(new)
                        if there < uint64(size):
                            proposed[there] = True
                            ln_ratio += ln_g[here] - ln_g[there]
                            if SHARED:
                                ln_ratio -= owed * (share[here] - share[there])
                            accepted[taken] = lane, new, outcome
                            taken += uint64(happens(rng.words, ln_ratio))
                    elif math.isnan(change) or math.isnan(ln_ratio) or math.isnan(new_order):
                        return NOT_A_NUMBER
                for turn in range(taken):
                    lane, new, (move, change, _, psi, order) = accepted[turn]
                    APPLY(states[lane], move)
                    energy, side = energies[lane] + change, lanes.last_end[lane]
                    levels[lane], energies[lane], psis[lane], orders[lane] = new, energy, psi, order
                    touched = end_touched(new, side, drive.lowest, drive.highest)
                    passages, lanes.last_end[lane] = passages + (touched * side < 0), touched
                    largest = max(largest, abs(change))
                    if energy < best - 1e-9 * largest:
                        best = energy
                        copy(states[lane], tallies.best_state)
                for lane in team:
                    here = uint64(levels[lane])
                    if not SHARED:
                        ln_g[here] += step * scale[here]
                        histogram[here] += 1
                        continue
                    visited[uint64(pending)] = here
                    pending += 1
                    if pending == drive.batch:
                        step = gain(drive, samples)
                        for sample in range(pending):
                            ln_g[visited[sample]] += step * scale[visited[sample]]
                            histogram[visited[sample]] += 1
                        owed, samples, pending = owed + step * pending, samples + pending, 0
            if begin + sweep <= end:
                for lane in team:
                    sums = borrowed(tallies.moments[groups[lane], levels[lane]])
                    MEASURE(states[lane], energies[lane], sums)
        for word in range(4):
            lanes.streams[leader, word] = rng.words[word]
    for lane in range(count):
        energy = energies[lane]
        if not abs(ENERGY(states[lane]) - energy) <= 1e-3 * largest + 1e-7 * abs(energy):
            return DRIFTED
    tallies.best[0] = best
    for level in range(size):
        ln_g[level] -= owed * share[level]
    return passages


@inlined
def copy(source: Any, target: Any) -> None:
    one, other = source.reshape(source.size), target.reshape(target.size)
    for i in range(source.size):
        other[i] = one[i]


def temper(
    state: Any,
    words: NDArray[np.uint64],
    by_energy: bool,
    pull: float,
    goal: tuple[float, float],
    moves: int,
    values: Floats,
) -> tuple[float, float, float]:
    """A Metropolis walk on ψ × exp(-pull × distance of the value from the `goal` interval).

    Stops on reaching the goal; with an empty goal, the distance is the value itself. Fills
    `values` with evenly spaced samples. Returns the last value, and the mean and the largest size
    of the changes proposed.
    """
    rng, scratch, (low, high) = Stream(words), state.copy(), goal
    energy, psi, order = ENERGY(state), PSI(state), ORDER(state)
    value, total, largest, changed = energy if by_energy else order, 0.0, 0.0, 0
    for sample in range(len(values)):
        for _ in range(moves // len(values)):
            if low < value <= high:
                return value, 0.0, 0.0
            move, change, ln_ratio, new_psi, new_order = TRIAL(state, rng, scratch, psi, order)
            new = energy + change if by_energy else new_order
            if new != value and ln_ratio > -math.inf and math.isfinite(new):
                total, changed = total + abs(new - value), changed + 1
                largest = max(largest, abs(new - value))
            further = new - value
            if low < high:
                further = max(low - new, new - high, 0) - max(low - value, value - high, 0)
            if math.isfinite(new) and uniform(rng.words) < math.exp(ln_ratio - pull * further):
                APPLY(state, move)
                energy, psi, order, value = energy + change, new_psi, new_order, new
        values[sample] = value
    return value, total / max(changed, 1), largest


def evaluate(state: Any) -> tuple[float, float, float]:
    return ENERGY(state), PSI(state), ORDER(state)
