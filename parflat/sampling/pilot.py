"""Finding the ends of the spectrum, and bringing lanes from there into a window."""

from typing import NamedTuple

import numpy as np

from parflat.arrays import Spins
from parflat.models.rules import VACANT
from parflat.models.spins import SpinModel
from parflat.sampling.kernels import Drive
from parflat.sampling.walker import Sampler, Walker

TEMPERATURES = 12
PILOT_MOVES = 3 * 10**8  # per end. A rough answer will do: the outer windows are open-ended.
ENTRY_SWEEPS = 1000


class Extreme(NamedTuple):
    level: int
    state: Spins


def warm_up(sampler: Sampler) -> None:
    """Compile the kernels, or load them, by calling each with nothing to do."""
    walker = Walker(sampler, range(1), np.random.default_rng(0), groups=1)
    walker.advance(np.zeros(1), Drive(0, 0, 1, 0.0, 0.0, np.zeros(1), 0, 0))
    walker.observe()
    stream = walker.lanes.shared_stream
    sampler.kernels.steer(np.zeros((2, 1), np.uint8), sampler.sites.neighbours, stream, 0, 0)


def _anneal(sampler: Sampler, start: Extreme, side: int, random: np.random.Generator) -> Extreme:
    """The furthest state that cooling finds, towards low (-1) or high (+1) levels."""
    model = sampler.model
    walker = Walker(sampler, range(model.levels), random, groups=1)
    walker.place(slice(None), start.state, start.level)
    sweeps = int(np.clip(PILOT_MOVES // (TEMPERATURES * sampler.lanes * model.sites), 1, 50))
    ticks = sweeps * sampler.sweep_ticks
    drive = Drive(0, ticks, ticks, 0.0, 0.0, np.zeros(model.levels), 0, model.levels)
    found = [start]
    for slope in np.geomspace(0.5, 16, TEMPERATURES):
        walker.advance(-side * slope * np.arange(model.levels), drive)
        lane = np.argmax(side * walker.lanes.levels)
        found.append(Extreme(int(walker.lanes.levels[lane]), walker.lanes.spins[:-1, lane].copy()))
    return max(found, key=lambda extreme: side * extreme.level)


def find_extremes(sampler: Sampler, random: np.random.Generator) -> tuple[Extreme, Extreme]:
    """The lowest and the highest state that a short search finds."""
    model = sampler.model
    ordered = [Extreme(model.level(state), state) for state in model.ordered_states()]
    low, high = sorted(ordered, key=lambda extreme: extreme.level)
    if low.level > 0:
        low = _anneal(sampler, low, -1, random)
    if high.level < model.levels - 1:
        high = _anneal(sampler, high, +1, random)
    return low, high


def _goals(model: SpinModel, window: range, low: int, high: int, lanes: int) -> list[int]:
    """Levels spread over the window, far enough inside it for a near miss to count."""
    first = max(window.start + model.rule.reach, low) if window.start > low else low
    last = min(window[-1] - model.rule.reach, high) if window[-1] < high else high
    return [round(first + (last - first) * (lane + 0.5) / lanes) for lane in range(lanes)]


def enter(walker: Walker, low: Extreme, high: Extreme) -> None:
    """Fill the lanes by disordering the extreme states.

    Going towards infinite temperature there is always a move ahead, so nothing gets stuck, and
    no domain walls freeze in as they would in a quench.
    """
    sampler, window = walker.sampler, walker.window
    model = sampler.model
    for lane, goal in enumerate(_goals(model, window, low.level, high.level, sampler.lanes)):
        origin = low if goal <= model.typical_level else high
        spins = np.append(origin.state, np.uint8(VACANT))[:, None]
        level = goal - sampler.kernels.steer(
            spins,
            model.lattice.neighbours,
            walker.lanes.shared_stream,
            goal - origin.level,
            ENTRY_SWEEPS * model.sites,
        )
        if level not in window:
            lowest, highest = model.energy(window.start), model.energy(window[-1])
            raise RuntimeError(f"no state was found with an energy from {lowest:g} to {highest:g}")
        walker.place(lane, spins[:-1, 0], level)
    walker.observe()
