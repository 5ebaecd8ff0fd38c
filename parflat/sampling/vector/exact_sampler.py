"""Spins with equal bonds, in exact energy levels: their walker, their pilot and their sampler."""

import math
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Floats, Ints, Levels, Spins, Words
from parflat.models.discrete.model import SiteModel
from parflat.sampling.grid import Axis, Grid
from parflat.sampling.limits import between, limits, margin
from parflat.sampling.sampler import Model, Request
from parflat.sampling.scan import lowest_needed
from parflat.sampling.tallies import GROUPS, frozen
from parflat.sampling.vector import exact
from parflat.sampling.vector.ladder import Ladder, ladder_of
from parflat.sampling.vector.loops import NEGATIVE
from parflat.sampling.vector.rules import VACANT, Rule
from parflat.sampling.vector.sampler import DiscreteSampler
from parflat.sampling.vector.tempering import guide, spread
from parflat.sampling.vector.walker import VectorWalker, aligned_spins, unreachable
from parflat.sampling.walker import Landmark

LEAST_SITES = 128  # for a block of sweeps to outweigh its bookkeeping
ENTRY_SWEEPS = 1000
TEMPERATURES = 12  # of the pilot
PILOT_MOVES = 3 * 10**8  # per end. A rough answer will do: the outer windows are open-ended.


class ExactWalker(VectorWalker):
    DRAWS = np.uint8

    def __init__(
        self,
        sampler: ExactSampler,
        grid: Grid,
        window: range,
        random: np.random.Generator,
        groups: int = GROUPS,
    ) -> None:
        self.ladder, self._neighbours, reach = sampler.ladder, sampler.neighbours, grid.outer.reach
        super().__init__(sampler.shared, grid, window, random, padding=reach, groups=groups)
        self._spread = spread(window, self.ladder.levels, reach)

    def _own(self) -> exact.Own:
        reach, lanes = self.grid.outer.reach, self.shared.lanes
        return exact.Own(
            self._neighbours,
            thresholds=np.zeros((len(self.window), 2 * reach + 1), np.uint32),
            moves=np.zeros((len(self.grid.jumps), lanes), np.uint32),
            limits=aligned_spins(5 * (reach + 1), lanes).reshape(5, -1, lanes),
            work=np.zeros((2, lanes)),
        )

    def _guide(self, ln_g: Floats) -> Floats:
        return guide(ln_g, self.proposed, self._spread)

    def place(self, lanes: int | slice, states: Spins) -> None:
        levels = [self.ladder.level(self.shared.model.energy(s)) for s in np.atleast_2d(states)]
        self._put(lanes, states, np.squeeze(levels))

    def _put(self, lanes: int | slice, states: Spins, levels: Ints | int) -> None:
        self.lanes.spins[:-1].T[lanes] = states
        self.levels[lanes] = levels - self.window.start

    def enter(self, landmarks: list[Landmark]) -> None:
        """Fill the lanes by disordering the lowest and the highest state.

        Going towards infinite temperature there is always a move ahead, so nothing gets stuck,
        and no domain walls freeze in as they would in a quench.
        """
        model, ladder, steer = self.shared.model, self.ladder, self.shared.kernel(exact.steer)
        ends = [pick(landmarks, key=lambda landmark: landmark.value) for pick in (min, max)]
        low, high = (ladder.level(landmark.value) for landmark in ends)
        typical, attempts = ladder.level(model.typical_energy), ENTRY_SWEEPS * model.sites
        for lane, goal in enumerate(self._goals(low, high)):
            origin, landmark = (low, ends[0]) if goal <= typical else (high, ends[1])
            spins = np.append(landmark.state, np.uint8(VACANT))[:, None]
            stream = self.lanes.shared_stream
            level = goal - steer(spins, self._neighbours, stream, goal - origin, attempts)
            if level not in self.window:
                raise unreachable(self.grid, self.window)
            self._put(lane, spins[:-1, 0], level)
        self.count_moves()

    def textbook_thresholds(self, ln_g: Floats) -> Words:
        """min(1, gᵢ / gⱼ) in units of 2^-32, as [i, reach + j - i], with no laziness."""
        reach = self.grid.outer.reach
        padded = np.pad(ln_g, reach, constant_values=np.inf)
        around = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1)
        return (np.exp(np.minimum(ln_g[:, None] - around, 0)) * (2**32 - 1)).astype(np.uint32)

    def walk_to(self, goals: Levels, thresholds: Words, most: int) -> int:
        """Move at random sites, counting nothing, until some lane is at its goal.

        Returns the moves that each lane made, at most `most`.
        """
        until_arrival = self.shared.kernel(exact.until_arrival)
        return until_arrival(self.lanes, self._neighbours, thresholds, goals, most)

    def lowest(self) -> Landmark:
        energy = self.ladder.energy(self.window.start + int(self.tallies.best[0]))
        return Landmark(float(energy), self.tallies.best_state.copy())


def _halves(rule: Rule, sites: int, lanes: int) -> int:
    """The half sweeps in a tick: 2 where tempered blocks would not pay."""
    # Gaps among the jumps, as in a field, make a ragged ln g that no β follows.
    is_smooth = len(rule.jumps) == 2 * rule.jumps[-1] + 1 <= 25
    if not (is_smooth and sites >= LEAST_SITES and lanes >= 16):
        return 2
    # Spins with more states change more slowly, and their open moves cost more to count.
    return 3 if rule.states == 2 else 7


class ExactSampler(DiscreteSampler):
    REVISION, COUNTS_ALL_JUMPS, MOVE_NS = 1, True, 0.2

    @classmethod
    def accepts(cls, model: Model, request: Request) -> bool:
        if not super().accepts(model, request) or request.axes["energy"].is_binned:
            return False
        return ladder_of(cast(SiteModel, model)) is not None

    def __init__(self, model: Model, request: Request) -> None:
        model, lanes = cast(SiteModel, model), request.lanes or self.LANES
        self.ladder = ladder = cast(Ladder, ladder_of(model))
        halves = _halves(ladder.rule, model.sites, lanes) if request.tempering else 2
        self._bind(model, request, halves, exact.slots(ladder.rule, lanes))
        self.proposals, self.ln_ground = model.sites * (model.states - 1), model.ln_ground
        self.neighbours = model.graph.neighbours
        if ladder.rule.signed:
            signs = (model.graph.neighbour_weights < 0) << NEGATIVE
            self.neighbours = (self.neighbours | signs).astype(np.uint32)

    def grid(
        self, found: range | None = None, low: float = -math.inf, high: float = math.inf
    ) -> Grid:
        """The whole ladder, of which the part between the limits is reported."""
        ladder, beyond = self.ladder, self.margin()
        energies = ladder.energy(np.arange(ladder.levels + 1))
        axis = Axis(
            name="energy",
            edges=energies - ladder.spacing / 2,
            centres=energies[:-1],
            found=found or range(ladder.levels),
            wanted=between(energies[:-1], low, high, ladder.spacing),
            allowed=between(energies[:-1], low - beyond, high + beyond, ladder.spacing),
            reach=ladder.rule.jumps[-1],
            is_exact=True,
            is_discrete=True,
            typical=ladder.level(self.shared.model.typical_energy),
        )
        return Grid((axis,), np.array(ladder.rule.jumps))

    def margin(self) -> float:
        """A whole number of levels, and at least one move."""
        spacing, reach = self.ladder.spacing, self.ladder.rule.jumps[-1]
        levels = margin(self.spec, reach * spacing, self.sites) / spacing
        return math.ceil(max(levels - 1e-9, reach)) * spacing

    def walker(self, grid: Grid, window: range, random: np.random.Generator) -> ExactWalker:
        return ExactWalker(self, grid, window, random)

    def _load(self) -> None:
        level = self.ladder.below
        walker = ExactWalker(
            self, self.grid(), range(level, level + 1), np.random.default_rng(0), 1
        )
        walker.place(slice(None), np.zeros(self.sites, np.uint8))
        walker.advance(np.zeros(1), frozen(0, 1))
        walker.count_moves()
        spins, stream = np.zeros((2, 1), np.uint8), walker.lanes.shared_stream
        self.shared.kernel(exact.steer)(spins, self.neighbours, stream, 0, 0)

    def _anneal(
        self, state: Spins, betas: list[float], random: np.random.Generator
    ) -> tuple[Floats, list[Landmark]]:
        """The lanes' last energies, and the lowest and the highest lane after each β."""
        ladder, found = self.ladder, []
        walker = ExactWalker(self, self.grid(), range(ladder.levels), random, groups=1)
        walker.place(slice(None), state)
        sweeps = int(np.clip(PILOT_MOVES // (TEMPERATURES * self.tick_moves), 1, 50))
        for beta in betas:
            ln_g = beta * ladder.spacing * np.arange(ladder.levels, dtype=float)
            walker.advance(ln_g, frozen(sweeps, ladder.levels))
            for lane in (walker.levels.argmin(), walker.levels.argmax()):
                energy = float(ladder.energy(int(walker.levels[lane])))
                found.append(Landmark(energy, walker.lanes.spins[:-1, lane].copy()))
        return ladder.energy(walker.levels.astype(np.int64)), found

    def warm(self, state: NDArray[Any], temperature: float, random: np.random.Generator) -> Floats:
        turns = range(max(16 // self.lanes, 1))
        return np.ravel([self._anneal(state, [1 / temperature] * 2, random)[0] for _ in turns])

    def extremes(self, random: np.random.Generator) -> list[Landmark]:
        model, ladder = self.shared.model, self.ladder
        found = [Landmark(model.energy(state), state) for state in model.ordered_states()]
        betas = np.geomspace(1, 32, TEMPERATURES) / (ladder.spacing * ladder.rule.jumps[-1])
        for side, bound in ((1, 0), (-1, ladder.levels - 1)):
            best = min(found, key=lambda landmark: side * landmark.value)
            if ladder.level(best.value) != bound:
                found += self._anneal(best.state, list(side * betas), random)[1]
        return [pick(found, key=lambda landmark: landmark.value) for pick in (min, max)]

    def explore(
        self, random: np.random.Generator, axes: tuple[Axis, ...] = ()
    ) -> tuple[Grid, list[Landmark]]:
        ladder = self.ladder
        low, high = limits(self.spec)
        lowest, highest = self.extremes(random)
        if temperature := self.spec.lowest_temperature:
            gap = ladder.spacing * ladder.rule.jumps[-1] / 2
            low = lowest_needed(lambda t: self.warm(lowest.state, t, random), temperature, gap)
        found = range(ladder.level(lowest.value), ladder.level(highest.value) + 1)
        return self.grid(found, low, high), [lowest, highest]
