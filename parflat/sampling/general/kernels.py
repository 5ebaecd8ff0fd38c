"""The general kernel's walks. `assembly.py` fills in the slots for one model."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from parflat.arrays import Floats, Ints, Levels
from parflat.sampling.general.moves import Mix, Values, copy, draw, ln_step_ratio, trial
from parflat.sampling.jit.compiler import SLOT
from parflat.sampling.jit.memory import blanks, borrowed, local_words
from parflat.sampling.jit.rng import Stream
from parflat.sampling.streams import happens, uniform
from parflat.sampling.tallies import (
    NEAR_GROUND,
    SAME_ENERGY,
    Frame,
    Orders,
    Tallies,
    add_energy,
    add_observables,
    ends_passage,
    first_group,
    follow,
    gain,
    has_real_bins,
    rounding,
    touch_ground,
    update,
)

ENERGY = APPLY = UNDO = PSI = ORDER = MEASURE = SEARCH = SLOT
IS_TUNED = HAS_BETA = SLOT  # as in moves.py
UNDOES = SLOT  # some move is made as it is proposed
BY_ENERGY = SLOT  # the first axis is the energy
JOINT = SLOT  # there is a second
SHARES = SLOT  # the update subtracts each level's share, as CMC's does

TEAM = 8  # lanes that advance together, and share the stream of the first
FOLLOWED = 16  # moves between looks at the lanes' travels. To miss a visit errs on the safe side.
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
    origin: float
    density: float  # of evenly spaced bins per unit, or 0 if they are uneven
    guide: NDArray[np.uint64]  # for those: the first bin that meets each of many even cells
    fine: float  # such cells per unit
    reach: int


class Chart(NamedTuple):
    """How the kernel finds a lane's level."""

    outer: Bins
    inner: Bins  # of a joint walk
    frame: Frame
    sweep: int  # moves between measurements
    huge: float  # a change in energy that would leave rounding errors behind
    mix: Mix
    tilt: Floats  # [bin]: a rough ln g, the same for all walkers, that centres the counts


class Room(NamedTuple):
    """What a walk needs to work in. The first five have an entry for each lane."""

    energies: Floats
    psis: Floats
    values: Floats  # of the observable walked in
    groups: NDArray[np.uint64]
    since: Ints  # the move from which its energy has not been tallied
    measured: Floats  # [observable]
    spare: NDArray[Any]  # a state
    moves: Ints  # [kind, 2]: accepted and tried
    visited: NDArray[np.uint64]  # the levels of the current batch


class Walk(NamedTuple):
    lanes: Lanes
    reached: Floats
    tallies: Tallies
    chart: Chart
    room: Room
    orders: Orders
    ln_g: Floats
    histogram: Ints


class Batch(NamedTuple):
    step: float  # the gain per sample
    samples: int  # before this batch
    pending: int  # in it so far
    owed: float  # ln g stands too high by owed × share; settling each batch would cost O(levels)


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
    found = bins.guide[uint64(min(max((value - bins.origin) * bins.fine, 0), len(bins.guide) - 1))]
    while value > edges[found + uint64(1)]:
        found += uint64(1)
    return int64(found)


def _weighed(walk: Walk, lane: int, rng: Stream, owed: float) -> tuple[int, int, Any]:
    lanes, _, tallies, chart, room, orders, ln_g, _ = walk
    outer, inner, first, mix = chart.outer, chart.inner, chart.frame.first, chart.mix
    row, width = (len(inner.edges) - 1, 2 * inner.reach + 1) if JOINT else (1, 1)
    counts, middle = tallies.transitions, tallies.transitions.shape[2] // 2
    level, group = int64(lanes.levels[lane]), room.groups[lane]
    here, (a, b) = uint64(level), divmod(first + level, row)
    kind, heads, step = draw(mix, a, rng)
    now = Values(room.energies[lane], room.psis[lane], room.values[lane])
    outcome = trial(lanes.states[lane], rng, kind, step, mix.beta, room.spare, now)
    _, change, ln_ratio, _, new_order = outcome
    counts[group, here, uint64(middle)] += 1
    room.moves[kind, 1] += 1
    if ln_ratio == -math.inf:
        return 0, level, outcome
    new_a = locate(outer, now.energy + change if BY_ENERGY else new_order)
    new_b = locate(inner, new_order) if JOINT else 0
    if not (new_a >= 0 and new_b >= 0 and ln_ratio > -math.inf):
        is_nan = math.isnan(change) or math.isnan(ln_ratio) or math.isnan(new_order)
        return NOT_A_NUMBER if is_nan else 0, level, outcome
    if IS_TUNED:
        ln_ratio += ln_step_ratio(mix, kind, heads, a, new_a)
    new = new_a * row + new_b - first
    if abs(new_a - a) <= outer.reach and abs(new_b - b) <= inner.reach:
        # Moves within a level land in the middle column, so they get no weight.
        column = uint64(middle + (new_a - a) * width + new_b - b)
        ln_chance = ln_ratio
        if HAS_BETA and not BY_ENERGY:
            rise = chart.tilt[uint64(new_a)] - chart.tilt[uint64(a)]
            ln_chance = min(ln_ratio - rise, 0.0) + min(rise, 0.0)
        chance = 1.0 if ln_chance >= 0 else math.exp(ln_chance)
        counts[group, here, column] += chance * (new != level)
    there = uint64(new)
    if there >= uint64(len(ln_g)):
        return 0, level, outcome
    tallies.proposed[there] = True
    ln_ratio += ln_g[here] - ln_g[there]
    if SHARES:
        ln_ratio -= owed * (orders.share[here] - orders.share[there])
    stands = int64(happens(rng.words, ln_ratio))
    room.moves[kind, 0] += stands
    return stands, new, outcome


def _decide(walk: Walk, lane: int, rng: Stream, owed: float) -> tuple[int, int, Any]:
    """Try a move and count it.

    Returns 1 if it is accepted, 0 or NOT_A_NUMBER; the level that it leads to; and its `trial`.
    """
    stands, new, outcome = _weighed(walk, lane, rng, owed)
    if UNDOES and not stands:
        UNDO(walk.lanes.states[lane], outcome[0])
    return stands, new, outcome


def _apply(walk: Walk, lane: int, new: int, outcome: Any) -> None:
    lanes, tallies, room, frame = walk.lanes, walk.tallies, walk.room, walk.chart.frame
    move, change, _, room.psis[lane], room.values[lane] = outcome
    APPLY(lanes.states[lane], move)
    energy, scale = room.energies[lane] + change, frame.scales[uint64(new)]
    lanes.levels[lane], is_real = new, has_real_bins(tallies)
    is_low = (energy - tallies.best[0]) * scale < (NEAR_GROUND if is_real else -SAME_ENERGY)
    if (is_low and change != 0) or abs(change) > walk.chart.huge:
        if is_real or not is_low:
            energy = ENERGY(lanes.states[lane])
        slack = rounding(energy, scale)
        is_ground = energy <= tallies.best[0] + slack
        if is_ground and touch_ground(tallies, walk.reached, lane, energy, slack):
            copy(lanes.states[lane], tallies.best_state)
    room.energies[lane] = energy


def _tally_energy(walk: Walk, lane: int, now: int) -> None:
    """Of all the samples since the lane last moved, at once."""
    room, level = walk.room, uint64(walk.lanes.levels[lane])
    samples, room.since[lane] = now - room.since[lane], now
    add_energy(
        walk.tallies, walk.chart.frame, room.groups[lane], level, room.energies[lane], samples
    )


def _follow(walk: Walk, team: range) -> int:
    """Note how far the lanes have got, and return the passages that have ended."""
    passages = 0
    for lane in team:
        level = int64(walk.lanes.levels[lane])
        follow(walk.tallies, walk.chart.frame, walk.reached, lane, level)
        passages += ends_passage(walk.lanes.last_end, lane, level, walk.orders)
    return passages


def _update_weights(walk: Walk, team: range, batch: Batch) -> Batch:
    """Take each lane's level as a sample."""
    step, samples, pending, owed = batch
    ln_g, histogram, orders, visited = walk.ln_g, walk.histogram, walk.orders, walk.room.visited
    for lane in team:
        here = uint64(walk.lanes.levels[lane])
        if not SHARES:
            update(ln_g, histogram, orders, step, here, 1, 0)
            continue
        visited[uint64(pending)] = here
        pending += 1
        if pending == len(visited):
            step = gain(orders, samples)
            for level in visited:
                update(ln_g, histogram, orders, step, level, 1, 0)
            owed, samples, pending = owed + step * pending, samples + pending, 0
    return Batch(step, samples, pending, owed)


def _measure(walk: Walk, team: range) -> None:
    """A measurement weighs as the moves that it stands for, since their number changes."""
    tallies, room, frame, weight = walk.tallies, walk.room, walk.chart.frame, walk.chart.sweep
    for lane in team:
        group, level, energy = room.groups[lane], walk.lanes.levels[lane], room.energies[lane]
        MEASURE(walk.lanes.states[lane], room.measured)
        add_observables(tallies, frame, group, level, energy, room.measured, weight)


def _has_drifted(walk: Walk, largest: float) -> bool:
    """Whether a tracked energy has parted from that of its state."""
    for lane, energy in enumerate(walk.room.energies):
        if not abs(ENERGY(walk.lanes.states[lane]) - energy) <= 1e-3 * largest + 1e-7 * abs(energy):
            return True
    return False


def _move(
    walk: Walk, team: range, rng: Stream, accepted: Any, moves: int, batch: Batch, largest: float
) -> tuple[int, Batch, float]:
    """Returns the passages ended or NOT_A_NUMBER, the batch, and the `largest` change so far.

    All lanes of the team decide on their moves before any is applied. No branch then waits for a
    decision, so the processor works on several lanes at once.
    """
    passages = 0
    for now in range(1, moves + 1):
        taken = uint64(0)
        for lane in team:
            stands, new, outcome = _decide(walk, lane, rng, batch.owed)
            if stands == NOT_A_NUMBER:
                return NOT_A_NUMBER, batch, largest
            accepted[taken] = lane, new, outcome
            taken += uint64(stands)
        for turn in range(taken):
            lane, new, outcome = accepted[turn]
            largest = max(largest, min(abs(outcome[1]), walk.chart.huge))
            _tally_energy(walk, lane, now)
            _apply(walk, lane, new, outcome)
        batch = _update_weights(walk, team, batch)
        if now % FOLLOWED == 0 or now == moves:
            passages += _follow(walk, team)
    for lane in team:
        _tally_energy(walk, lane, moves)
        walk.room.since[lane] = 0
    return passages, batch, largest


def _room_for_moves(walk: Walk, rng: Stream) -> Any:
    """A list with the type of a team's accepted moves. The trial in it is never run."""
    now, spare = Values(0.0, 0.0, 0.0), walk.room.spare
    return blanks(
        [(uint64(0), 0, trial(spare, rng, uint64(0), 0.0, 0.0, spare, now)) for _ in range(0)], TEAM
    )


def advance(given: Walk) -> int:
    """Advance the lanes, a team at a time. Returns the number of passages, or a failure."""
    walk, rng = borrowed(given), Stream(local_words())
    lanes, room, orders, sweep = walk.lanes, walk.room, walk.orders, walk.chart.sweep
    count, groups, end = len(lanes.levels), len(walk.tallies.moments), orders.start + orders.ticks
    for lane in range(count):
        room.energies[lane], room.psis[lane], room.values[lane] = evaluate(lanes.states[lane])
    accepted = _room_for_moves(walk, rng)
    passages, largest, batch = 0, 0.0, Batch(0.0, orders.start * count, 0, 0.0)
    for leader in range(0, count, TEAM):
        team = range(uint64(leader), uint64(min(leader + TEAM, count)))
        for word in range(4):
            rng.words[word] = lanes.streams[leader, word]
        for begin in range(orders.start - orders.start % sweep, end, sweep):
            for lane in team:
                room.groups[lane] = (first_group(begin, count, groups) + int64(lane)) % groups
            moves = min(begin + sweep, end) - max(begin, orders.start)
            if not SHARES:  # Wang-Landau's 1/t hardly changes between two measurements
                samples = batch.samples + moves * int64(len(team))
                batch = Batch(gain(orders, batch.samples), samples, 0, 0.0)
            ended, batch, largest = _move(walk, team, rng, accepted, moves, batch, largest)
            if ended == NOT_A_NUMBER:
                return NOT_A_NUMBER
            passages += ended
            if begin + sweep <= end:
                _measure(walk, team)
        for word in range(4):
            lanes.streams[leader, word] = rng.words[word]
    for level in range(len(walk.ln_g)):
        update(walk.ln_g, walk.histogram, orders, 1.0, level, 0, batch.owed)
    return DRIFTED if _has_drifted(walk, largest) else passages


class Pull(NamedTuple):
    """A Metropolis walk on ψ × exp(-strength × distance of the value from the goal).

    The walk stops on reaching low < value <= high. If that is empty, the distance is the value.
    """

    by_energy: bool
    strength: float
    low: float = 0.0
    high: float = 0.0
    wall: float = math.inf  # no move raises the value past this


class Log(NamedTuple):
    values: Floats  # evenly spaced samples
    changes: Floats  # the last ones proposed that ψ and the wall would allow
    moves: Ints  # as in `Room`


def temper(
    state: Any, words: NDArray[np.uint64], mix: Mix, pull: Pull, moves: int, log: Log
) -> float:
    """With the steps of the first bin of `mix`. Returns the last value."""
    by_energy, strength, low, high, wall = pull
    values, changes, tried = borrowed(log)
    rng, spare, proposed = Stream(borrowed(words)), state.copy(), 0
    energy, psi, order = evaluate(state)
    value, lent = energy if by_energy else order, borrowed((state, mix))
    for sample in range(len(values)):
        for _ in range(moves // len(values)):
            if low < value <= high:
                return value
            (kind, _, step), now = draw(lent[1], 0, rng), Values(energy, psi, order)
            outcome = trial(lent[0], rng, kind, step, mix.beta, spare, now)
            move, change, ln_ratio, new_psi, new_order = outcome
            tried[kind, 1] += 1
            new = energy + change if by_energy else new_order
            stands = math.isfinite(new) and new <= max(wall, value) and ln_ratio > -700
            if stands:
                if new != value and len(changes):
                    changes[proposed % len(changes)] = change if by_energy else new - value
                    proposed += 1
                further = new - value
                if low < high:
                    further = max(low - new, new - high, 0) - max(low - value, value - high, 0)
                stands = uniform(rng.words) < math.exp(ln_ratio - strength * further)
            if not stands:
                UNDO(lent[0], move)
                continue
            APPLY(lent[0], move)
            tried[kind, 0] += 1
            # Leaving a huge energy would leave its rounding behind.
            energy = energy + change if -change < 1e3 * abs(energy + change) else ENERGY(lent[0])
            psi, order, value = new_psi, new_order, energy if by_energy else new_order
        values[sample] = value
    return value


def search(state: Any, words: NDArray[np.uint64]) -> None:
    SEARCH(state, Stream(words))


def evaluate(state: Any) -> tuple[float, float, float]:
    """The energy, ln ψ and the observable walked in."""
    return ENERGY(state), PSI(state), ORDER(state)
