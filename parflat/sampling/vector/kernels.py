"""The vector kernel's walk. The capitalised names are filled in by `compile_kernels`."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import int8, uint64
from numpy.typing import NDArray

from parflat.arrays import Bytes, Floats, Ints, Levels, Spins, Words
from parflat.models.rules import Rule
from parflat.sampling.compiler import inlined, specialise
from parflat.sampling.streams import below, sfc64
from parflat.sampling.tallies import Drive, Tallies, end_touched, gain
from parflat.sampling.vector import counting, loops
from parflat.sampling.vector.tempering import draw_betas, ease, fill_limits, judge, reflect_betas

SWEEP: Any = None
TEMPERED_SWEEP: Any = None
SETTLE: Any = None
TRIAL: Any = None
RECORD: Any = None
MEASURE: Any = None
JUMPS: Any = None
STATES = REACH = COLUMNS = 0
TEMPERED = False

# Blocks end where canonical sweeps end, so they seldom find a level with few states. In so many
# half sweeps, two therefore use the weights themselves.
LOOK_UP_HALVES = 64


class Sites(NamedTuple):
    neighbours: Words  # [site, degree]
    order: Words  # [site]: the route of a sweep
    split: int  # where its second half starts
    halves: int  # half sweeps in a tick: 2, or an odd number if they are tempered
    shuffled: bool  # draw sites at random instead
    measured: bool  # accumulate the observables


class Tempering(NamedTuple):
    guide: Floats  # with no rows, all sweeps look their thresholds up
    before: Spins  # room for the spins at the start of a block
    limits: Bytes  # and for the lanes' thresholds


class Lanes(NamedTuple):
    """The configurations of a walker and their random streams."""

    spins: Spins  # [site, lane], and one more row for the vacant site
    levels: Levels  # [lane]
    streams: Words  # [4, lane]
    shared_stream: NDArray[np.uint64]  # [4]
    last_end: NDArray[np.int8]  # [lane]: -1 or 1 for the end of the window last touched, or 0


@inlined
def _fill_thresholds(ln_g: Floats, jumps: Ints, thresholds: Words) -> None:
    """Acceptance probabilities in units of 2^-32. Those of moves out of the window stay 0."""
    reach = thresholds.shape[1] // 2
    for level in range(len(ln_g)):
        longest = min(reach, len(ln_g) - 1 - level)
        easy = ease(math.exp(-abs(ln_g[level + longest] - ln_g[level])))
        for jump in jumps[len(jumps) // 2 :]:
            if jump > longest:
                break
            rise = ln_g[level + jump] - ln_g[level]
            ratio = math.exp(-abs(rise))
            thresholds[level, reach + jump] = easy * ratio if rise > 0 else easy
            thresholds[level + jump, reach - jump] = easy if rise > 0 else easy * ratio


@inlined
def _draw_states(stream: NDArray[np.uint64], states: int, count: int, draws: Bytes) -> None:
    """Four from each random word. Their slight unevenness cannot bias symmetric moves."""
    for first in range(0, count, 4):
        bits = sfc64(stream)
        for part in range(4):
            draws[first + part] = (
                ((bits >> uint64(16 * part)) & uint64(65535)) * uint64(states)
            ) >> uint64(16)


def _walk(
    lanes: Lanes,
    tallies: Tallies,
    graph: Sites,
    tempering: Tempering,
    drive: Drive,
    ln_g: Floats,
    histogram: Ints,
) -> int:
    """Advance all lanes in lockstep, and return the number of passages."""
    spins, levels, streams, shared, last_end = lanes
    guide, before, limits = tempering
    neighbours, order, shuffled = graph.neighbours, graph.order.copy(), graph.shuffled
    one, other = order[: graph.split], order[graph.split :]
    routes = one, other, one[::-1].copy(), other[::-1].copy()
    sites, passages = len(order), 0
    draws = np.zeros(sites + -sites % 4, np.uint8)
    thresholds = np.zeros((len(ln_g), 2 * REACH + 1), np.uint32)
    moves = np.zeros((COLUMNS, len(levels)), np.uint32)
    sums = np.zeros((STATES, len(levels)), np.uint32)
    visits = np.zeros(len(ln_g), np.int64)
    betas, tried, stands = np.zeros(len(levels)), levels.copy(), np.zeros(len(levels), np.uint8)
    work = np.zeros((2, len(levels)))
    end = drive.start + drive.ticks
    for first in range(drive.start, end, drive.batch):
        last, filled = min(first + drive.batch, end), False
        for tick in range(first, last):
            half, stop = tick * graph.halves, (tick + 1) * graph.halves
            plain = 2 * (half % LOOK_UP_HALVES < graph.halves) if len(guide) else graph.halves
            if plain and not filled:
                _fill_thresholds(ln_g, JUMPS, thresholds)
                filled = True
            if shuffled:
                for site in range(sites):
                    order[site] = below(shared, sites)
            for part in range(half, half + plain):
                route = routes[part % 2]
                if STATES > 2:
                    _draw_states(shared, STATES, len(route), draws)
                SWEEP(spins, neighbours, len(route), route, draws, levels, streams, thresholds)
            if len(guide) if TEMPERED else False:  # in this form numba drops the unused branch
                if plain or tick == drive.start:
                    stands[:] = 1
                    SETTLE(spins, before, sites, stands)
                    draw_betas(guide, levels, shared, betas)
                else:
                    reflect_betas(guide, levels, betas)
                fill_limits(betas, work, limits)
                for lane in range(len(levels)):
                    tried[lane] = levels[lane]
                coin = 2 * int(below(shared, 2))
                for part in range(half + plain, stop):
                    route = routes[coin + part % 2]
                    if STATES > 2:
                        _draw_states(shared, STATES, len(route), draws)
                    TEMPERED_SWEEP(
                        spins, neighbours, len(route), route, draws, tried, streams, limits
                    )
                judge(guide, ln_g, levels, tried, betas, shared, stands)
                SETTLE(spins, before, sites, stands)
            RECORD(spins, levels, tallies, neighbours, moves, tick)
            # Spins with many states take long to sort, and also change slowly.
            if graph.measured and tick % (1 + STATES // 16) == 0:
                MEASURE(spins, levels, tallies.moments, sums, tick)
            for lane in range(len(levels)):
                visits[levels[lane]] += 1
                side = end_touched(levels[lane], last_end[lane], drive.lowest, drive.highest)
                passages += side * last_end[lane] < 0
                last_end[lane] = side
        step, samples = gain(drive, first * len(levels)), (last - first) * len(levels)
        for level in range(len(ln_g)):
            ln_g[level] += step * (
                drive.scale[level] * visits[level] - samples * drive.share[level]
            )
            histogram[level] += visits[level]
            visits[level] = 0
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
    walk: Callable[[Lanes, Tallies, Sites, Tempering, Drive, Floats, Ints], int]
    record: Callable[[Spins, Levels, Tallies, Words, Words, int], None]
    steer: Callable[[Spins, Words, NDArray[np.uint64], int, int], int]


@cache
def compile_kernels(
    rule: Rule, labels: tuple[int, ...], is_potts: bool, lanes: int, tempered: bool
) -> Kernels:
    """The kernels for one model. Each is compiled, or loaded from disk, when first called."""
    names: dict[str, Any] = {
        "STATES": rule.states,
        "REACH": rule.jumps[-1],
        "JUMPS": np.array(rule.jumps),
        "COLUMNS": len(rule.jumps),
        "LABELS": np.array(labels, float),
        "IS_POTTS": is_potts,
        "SWEEP": loops.sweep(rule, lanes),
        "TEMPERED": tempered,
        "TEMPERED_SWEEP": loops.tempered_sweep(rule, lanes),
        "SETTLE": loops.settle(lanes),
        "CENSUS": loops.census(rule, lanes),
        "POPULATIONS": loops.populations(rule.states, lanes),
        "TRIAL": loops.trial(rule),
    }
    variant = repr((rule, labels, is_potts, lanes))
    names["RECORD"] = specialise(counting.record, variant, names)
    names["MEASURE"] = specialise(counting.measure, variant, names)
    walk = specialise(_walk, f"{variant}{tempered}", names)
    return Kernels(walk, names["RECORD"], specialise(_steer, repr(rule), names))
