"""The vector kernel's walk. `exact.py`, `real.py` or `magnets/` fills in the slots."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Bytes, Floats, Ints, Levels, Spins, Words
from parflat.models.discrete.probes import Plan
from parflat.sampling.jit.compiler import SLOT
from parflat.sampling.jit.memory import borrowed
from parflat.sampling.streams import below
from parflat.sampling.tallies import (
    Frame,
    Orders,
    Tallies,
    ends_passage,
    first_group,
    follow,
    gain,
    update,
)
from parflat.sampling.vector.tempering import draw_betas, judge, reflect_betas

TEMPERED = SETTLE = SLOT
MOVE = SLOT  # (walk, tick, whether the weights are loaded): one tick; returns that again
DRAW = SLOT  # (stream, count, draws): what the lanes share of so many moves
MEASURE = SLOT  # (walk, first group): tally the observables of each lane
LOAD_WEIGHTS = SLOT  # (walk): prepare for look-ups in the weights as they are now
PLAIN_SWEEP = SLOT  # (walk, route): each move stands or falls by the weights
BEGIN_BLOCK = TEMPERED_SWEEP = SLOT  # (walk) and (walk, route), at the β of each lane
END_BLOCK = SLOT  # (walk): fill in `tried` and `moved`
KEEP_BLOCK = SLOT  # (walk): take in the blocks that stand
COUNT = SLOT  # (walk, first group): tally the moves open to each lane, and its energy

# Blocks end where canonical sweeps end, so they seldom find a level with few states. In so many
# half sweeps, two therefore use the weights themselves.
LOOK_UP_HALVES = 64


class Sites(NamedTuple):
    order: Words  # [site]: the route of a sweep
    split: int  # where its second half starts
    halves: int  # half sweeps in a tick: 2, or an odd number if they are tempered
    shuffled: bool  # draw sites at random instead
    period: int  # ticks from one measurement of the observables to the next; 0 for none


class Room(NamedTuple):
    """What a walk needs to work in."""

    routes: tuple[Words, Words, Words, Words]  # each half of a sweep, then each backwards
    draws: NDArray[Any]  # [site]: shared by the lanes, to choose a new state or a partner
    populations: Words  # [state, lane]
    counts: Words  # [class, state, lane], as `probes.evaluate` needs them
    pairs: Words  # [shell, pair of states, lane]
    state: Spins  # of one lane
    measured: Floats  # [observable]
    visits: Ints  # [level], in the current batch


class Block(NamedTuple):
    """The same for tempered blocks."""

    guide: Floats  # with no rows, all sweeps look their thresholds up
    before: NDArray[Any]  # the spins at the start of the block
    betas: Floats
    tried: Levels  # where each lane ended
    moved: Floats  # and how far it went
    stands: Bytes


class Lanes(NamedTuple):
    """The configurations of a walker and their random streams."""

    spins: NDArray[Any]  # [site, lane], and one more row for the vacant site; or as in a magnet
    levels: Levels  # [lane]
    energy: Floats  # [lane]: whole numbers of a small unit; unused in exact levels
    streams: Words  # [4, lane]
    shared_stream: NDArray[np.uint64]  # [4]
    last_end: NDArray[np.int8]  # [lane]: -1 or 1 for the end of the window last touched, or 0


class Walk(NamedTuple):
    lanes: Lanes
    reached: Floats
    tallies: Tallies
    frame: Frame
    graph: Sites
    room: Any  # a `Room`, or that of a magnet
    block: Block
    probes: Plan | Any
    own: Any  # what the kind of energy needs besides
    orders: Orders
    ln_g: Floats
    histogram: Ints


def route_of(walk: Walk, half: int, backwards: bool) -> Words:
    """The sites of a half sweep, with a fresh draw for each."""
    route: Words = walk.room.routes[2 * backwards + half % 2]
    DRAW(walk.lanes.shared_stream, len(route), walk.room.draws)
    return route


def _tempered_block(walk: Walk, halves: range, afresh: bool) -> None:
    """Half sweeps at a fixed β in each lane. `afresh` is for lanes that have moved otherwise."""
    spins, levels, shared = walk.lanes.spins, walk.lanes.levels, walk.lanes.shared_stream
    guide, before, betas, tried, moved, stands = walk.block
    if afresh:
        stands[:] = 1
        SETTLE(spins, before, len(walk.graph.order), stands)
        draw_betas(guide, levels, shared, betas)
    else:
        reflect_betas(guide, levels, betas)
    BEGIN_BLOCK(walk)
    backwards = below(shared, 2) > 0
    for half in halves:
        TEMPERED_SWEEP(walk, route_of(walk, half, backwards))
    END_BLOCK(walk)
    judge(guide, walk.ln_g, levels, tried, moved, betas, shared, stands)
    SETTLE(spins, before, len(walk.graph.order), stands)
    KEEP_BLOCK(walk)


def _sample(walk: Walk, tick: int) -> int:
    """Count where the lanes are. Returns the passages that they have ended."""
    lanes, passages = walk.lanes, 0
    offset = first_group(tick, len(lanes.levels), len(walk.tallies.moments))
    for lane, level in enumerate(lanes.levels):
        walk.room.visits[level] += 1
        follow(walk.tallies, walk.frame, walk.reached, lane, level)
        passages += ends_passage(lanes.last_end, lane, level, walk.orders)
    COUNT(walk, offset)
    if walk.graph.period and tick % walk.graph.period == 0:
        MEASURE(walk, offset)
    return passages


def sweep(walk: Walk, tick: int, loaded: bool) -> bool:
    """The `MOVE` of discrete spins."""
    graph, is_guided = walk.graph, len(walk.block.guide) > 0
    half, stop = tick * graph.halves, (tick + 1) * graph.halves
    plain = 2 * (half % LOOK_UP_HALVES < graph.halves) if is_guided else graph.halves
    if plain and not loaded:
        LOAD_WEIGHTS(walk)
    if graph.shuffled:
        for site in range(len(graph.order)):
            graph.order[site] = below(walk.lanes.shared_stream, len(graph.order))
    for part in range(half, half + plain):
        PLAIN_SWEEP(walk, route_of(walk, part, False))
    if is_guided if TEMPERED else False:  # in this form numba drops the branch
        _tempered_block(walk, range(half + plain, stop), plain > 0 or tick == walk.orders.start)
    return loaded or plain > 0


def advance(given: Walk) -> int:
    """Advance all lanes in lockstep, and return the number of passages."""
    walk = borrowed(given)
    orders, count, passages = walk.orders, len(walk.lanes.levels), 0
    end = orders.start + orders.ticks
    for first in range(orders.start, end, orders.batch // count):
        last, loaded = min(first + orders.batch // count, end), np.bool_(False)
        for tick in range(first, last):
            loaded = MOVE(walk, tick, loaded)
            passages += _sample(walk, tick)
        step = gain(orders, first * count)
        samples = (last - first) * count
        visits = walk.room.visits
        for level in range(len(visits)):
            update(walk.ln_g, walk.histogram, orders, step, level, visits[level], samples)
            visits[level] = 0
    return passages


def count_moves(given: Walk) -> None:
    """Count the moves open to each lane, without making any."""
    COUNT(borrowed(given), 0)
