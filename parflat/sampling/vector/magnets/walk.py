"""A magnet's part in the walk: tempered blocks, reflections, and flows in place of counted moves.

For any f(E), the integral of div(f ∇E) over all states is 0. Let f rise from 0 to 1 across a bin.
Then g ⟨f′ |∇E|² + f ∇²E⟩ over the bin is the flow through its upper edge, and with f - 1 it is
that through its lower edge. The two bins at an edge agree on its flow, as counted moves do by
detailed balance. That is exact for any width of the bins.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Floats, Ints
from parflat.models.magnets import probes
from parflat.sampling.jit.compiler import SLOT
from parflat.sampling.jit.memory import call
from parflat.sampling.streams import below
from parflat.sampling.tallies import add_energy, add_observables
from parflat.sampling.vector.magnets.loops import BACKWARDS, ENERGY, LAPLACIAN, SWEEPS, TORQUE
from parflat.sampling.vector.tempering import draw_betas, judge, reflect_betas
from parflat.sampling.vector.walk import Walk

SETTLE = GAUGES = SLOT
KICKS = 3  # ticks, of which all but one have kicks in place of the heat bath
AFRESH = 32  # ticks from one fresh draw of β, and one fresh sum of the energy, to the next


class Room(NamedTuple):
    visits: Ints  # [level], in the current batch
    values: Floats  # [observable, lane of a chunk]
    measured: Floats  # [observable]
    state: Floats  # of one lane


class Own(NamedTuple):
    table: int  # the address of those of `Work`
    heat: int  # those of `Sweeps`
    kick: int
    reflect: int
    survey: int
    counts: Ints  # these four as in `Work`
    targets: NDArray[np.float32]
    betas: NDArray[np.float32]
    sums: Floats
    reflections: int  # sweeps of them in a tick
    is_linear: bool
    unit: float
    constant: float
    edges: Floats  # [level + 1]
    flow: float  # a factor on all flows
    # [level, 3]: f(t) = start + rise × (1 - exp(-tilt × t)), for t from 0 to 1 across the bin
    ramps: Floats
    spin_sums: probes.Sums
    twists: probes.Twists
    faces: probes.Faces


def _run(own: Own, address: int, sweeps: int) -> None:
    own.counts[SWEEPS] = sweeps
    call(address, own.table)


def _sum(own: Own, kind: int, lane: int) -> float:
    width = own.sums.shape[2]
    total: float = own.sums[np.uint32(lane) // np.uint32(width), kind, lane & (width - 1)]
    return total


def _level(edges: Floats, energy: float) -> int:
    """-1 below the window. This bisection has no branch to mispredict."""
    first, size = 0, len(edges)
    while size > 1:
        half = size >> 1
        first, size = first + half * (edges[np.uint64(first + half)] < energy), size - half
    return first if edges[0] < energy else -1


def _copy(source: Any, target: Any) -> None:
    for index in range(len(source)):
        target[index] = source[index]


def _survey(walk: Walk) -> None:
    own = walk.own
    own.sums.fill(0)
    _run(own, own.survey, 1)
    for lane in range(len(walk.lanes.energy)):
        walk.lanes.energy[lane] = own.constant + own.unit * _sum(own, ENERGY, lane)


def _sweep_at_betas(walk: Walk, tick: int) -> None:
    """A coin sets the direction of it all, which makes it reversible."""
    own, backwards = walk.own, below(walk.lanes.shared_stream, 2) > 0
    for lane, beta in enumerate(walk.block.betas):
        own.betas[lane] = beta * own.unit
    own.sums.fill(0)
    own.counts[BACKWARDS] = backwards
    for turn in range(1 if own.is_linear else 2):
        if own.is_linear or (turn == 1) == backwards:
            _run(own, own.kick if tick % KICKS else own.heat, 1)
        else:
            _run(own, own.reflect, own.reflections)


def move(walk: Walk, tick: int, loaded: bool) -> bool:
    (spins, levels, energy, _, shared, _), own = walk.lanes, walk.own
    guide, before, betas, tried, moved, stands = walk.block
    if tick % AFRESH == 0 or tick == walk.orders.start:
        draw_betas(guide, levels, shared, betas)
    else:
        reflect_betas(guide, levels, betas)
    _copy(spins.reshape(spins.size), before.reshape(spins.size))
    _sweep_at_betas(walk, tick)
    for lane in range(len(levels)):
        moved[lane] = own.unit * _sum(own, ENERGY, lane)
        tried[lane] = _level(own.edges, energy[lane] + moved[lane])
        if 0 <= tried[lane] < len(walk.ln_g):
            walk.tallies.proposed[tried[lane]] = True
    judge(guide, walk.ln_g, levels, tried, moved, betas, shared, stands)
    chunks, sites, components, width = spins.shape
    for chunk in range(chunks):
        kept = 0
        for lane in range(chunk * width, (chunk + 1) * width):
            energy[lane] += moved[lane] if stands[lane] else 0.0
            kept += stands[lane]
        if kept < width:
            arrays = spins[chunk], own.targets[chunk], before[chunk]
            SETTLE(*arrays, sites * components, stands[chunk * width :])
    if tick % AFRESH == 0 or not own.is_linear:
        _survey(walk)
    if own.is_linear:  # each reflection leads to a state as likely, so the torque is taken en route
        own.sums.fill(0)
        own.counts[BACKWARDS] = 0
        _run(own, own.reflect, own.reflections)
    return loaded


def _lane(spins: Any, lane: int, state: Floats) -> None:
    chunk, place = divmod(lane, spins.shape[3])
    for site in range(len(state)):
        for axis in range(state.shape[1]):
            state[site, axis] = spins[chunk, site, axis, place]


def count(walk: Walk, offset: int) -> None:
    tallies, own = walk.tallies, walk.own
    counts, middle = tallies.transitions, tallies.transitions.shape[2] // 2
    scale = own.flow / (own.reflections if own.is_linear else 1)
    for lane, level in enumerate(walk.lanes.levels):
        group, energy = (offset + lane) & (len(counts) - 1), walk.lanes.energy[lane]
        across = walk.frame.scales[level] / 2  # one over the width
        torque = scale * _sum(own, TORQUE, lane) * own.unit * across
        laplacian = scale * _sum(own, LAPLACIAN, lane)
        start, rise, tilt = own.ramps[level, 0], own.ramps[level, 1], own.ramps[level, 2]
        decay = math.exp(-tilt * ((energy - walk.frame.centres[level]) * across + 0.5))
        up = rise * tilt * decay * torque + (start + rise * (1 - decay)) * laplacian
        counts[group, level, middle] += 1
        counts[group, level, middle + 1] += up
        counts[group, level, middle - 1] += up - laplacian
        add_energy(tallies, walk.frame, group, level, energy, 1.0)
        if energy < tallies.best[0]:
            tallies.best[0] = energy
            _lane(walk.lanes.spins, lane, tallies.best_state)


def _probe(own: Own, spins: Any, values: Floats) -> int:
    """Returns the number of rows that it has filled."""
    probes.sums(own.spin_sums, spins, values)
    probes.twists(own.twists, spins, values[len(own.spin_sums.rows) :])
    first = len(own.spin_sums.rows) + 3 * (len(own.twists.starts) - 1)
    if len(own.faces.starts) == 1:
        return first
    if spins.shape[1] == 2:
        probes.vortices(own.faces, spins, values[first:])
        return first + 1
    probes.skyrmions(own.faces, spins, values[first:])
    return first + 2


def measure(walk: Walk, offset: int) -> None:
    (spins, levels, energy, _, _, _), room = walk.lanes, walk.room
    width = spins.shape[3]
    for chunk in range(len(spins)):
        probed = _probe(walk.own, spins[chunk], room.values)
        for lane in range(chunk * width, (chunk + 1) * width):
            for place in range(probed):
                room.measured[place] = room.values[place, lane - chunk * width]
            if probed < len(room.measured):
                _lane(spins, lane, room.state)
                GAUGES(room.state, room.measured[probed:])
            group = (offset + lane) & (len(walk.tallies.moments) - 1)
            add_observables(
                walk.tallies, walk.frame, group, levels[lane], energy[lane], room.measured, 1.0
            )
