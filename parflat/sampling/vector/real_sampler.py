"""Discrete models with any real terms: their walker, their pilot and their sampler."""

import math
from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Floats, Spins
from parflat.models.discrete.model import SiteModel
from parflat.sampling.binning import make_axis
from parflat.sampling.grid import Axis, Grid
from parflat.sampling.growth import adopted
from parflat.sampling.sampler import Model, Request
from parflat.sampling.scan import PULLS, STEEPEST, Scan
from parflat.sampling.tallies import GROUPS, frozen
from parflat.sampling.vector import real
from parflat.sampling.vector.couplings import Couplings, fits_lanes
from parflat.sampling.vector.sampler import DiscreteSampler, pilot_steps
from parflat.sampling.vector.tempering import guide
from parflat.sampling.vector.walker import VectorWalker, unreachable
from parflat.sampling.walker import Landmark

LEAST_SITES = 33  # fewer may have so few energies that the general kernel gives each its own bin
# A glass is limited by how fast its lanes move, so it gets tempered blocks and few counts. Other
# models are limited by the counts, and their uneven spectra follow no β.
HALVES = 7  # half sweeps in a tempered block
COUNTED = 0.25  # the share of its sites whose moves are then counted
ON_EDGE = 1e-5  # of a bin's width: an energy on an edge stays below it despite rounded couplings
PILOT_MOVES = 3 * 10**8
ENTRY_STAGES = 8


class RealWalker(VectorWalker):
    DRAWS = np.uint32

    def __init__(
        self,
        sampler: RealSampler,
        grid: Grid,
        window: range,
        random: np.random.Generator,
        groups: int = GROUPS,
    ) -> None:
        self._sampler = sampler
        self._random = random
        couplings = sampler.couplings
        axis = grid.outer
        self._width = width = float(axis.widths.mean())
        padding = min(math.ceil(couplings.longest / width) + 1, len(axis.centres))
        super().__init__(
            sampler.shared, grid, window, random, padding=padding, powers=3, groups=groups
        )
        order, lanes = self.shared.sites.order, self.shared.lanes
        offset = (couplings.origin - axis.edges[1]) / width + 1 - ON_EDGE
        self._fixed = real.Own(
            couplings.layout.near,
            couplings.layout.terms,
            couplings.unit,
            couplings.origin,
            ruler=np.array(
                [couplings.unit / width, offset, len(axis.centres) - 1, window.start - padding]
            ),
            heights=np.full(len(window) + 2 * padding, np.inf, np.float32),
            padding=padding,
            betas=np.zeros(lanes, np.float32),
            energies=np.zeros(lanes),
            circuit=np.resize(order, len(order) + sampler.proposals),
            rows=np.zeros((3, lanes), np.uint32),
            places=np.zeros(sampler.proposals * lanes, np.uint32),
            samples=np.zeros(lanes),
        )

    def _own(self) -> real.Own:
        return self._fixed

    def _guide(self, ln_g: Floats) -> Floats:
        """Slopes are taken over the thermal fluctuations, which shrink near the ground state."""
        step, known = self._sampler.step / self._width, self.proposed
        lowest = self.grid.outer.found.start
        above = np.maximum(np.array(self.window) - lowest, 0)
        spread = np.minimum(step / 2 + above / 3, step * math.sqrt(self.shared.model.sites) / 3)
        return guide(ln_g, known, np.maximum(spread, 1))

    @property
    def energies(self) -> Floats:
        return self._fixed.origin + self._fixed.unit * self.lanes.energy

    def place(self, lanes: int | slice, states: Spins) -> None:
        self.lanes.spins[:-1].T[lanes] = states
        energies = list(map(self._sampler.couplings.energy, np.atleast_2d(states)))
        self.lanes.energy[lanes] = np.squeeze(energies)
        factor, offset, last, _ = self._fixed.ruler
        places = np.clip(self.lanes.energy * factor + offset, 0, last).astype(np.int32)
        self.levels[lanes] = (places - self.window.start)[lanes]

    def anneal(self, beta: float, sweeps: int) -> Floats:
        """Canonical sweeps, after which the lanes have energies but no levels."""
        self.shared.kernel(real.anneal)(self._idle(), beta, sweeps)
        return self.energies

    def enter(self, landmarks: list[Landmark]) -> None:
        """Heat the lowest state up to one goal after the other, and take some lanes from each."""
        axis, lanes, sampler = self.grid.outer, self.shared.lanes, self._sampler
        everywhere, lowest = range(len(axis.centres)), min(landmarks, key=lambda mark: mark.value)
        scout = RealWalker(sampler, self.grid, everywhere, self._random, groups=1)
        scout.place(slice(None), lowest.state)
        goals = self._goals(int(scout.levels[0]), axis.found[-1])
        levels, steps = np.array(everywhere), pilot_steps(self.grid, everywhere)
        rough = np.r_[0, np.cumsum(np.zeros(len(levels) - 1) if steps is None else steps)]
        for stage in np.array_split(np.arange(lanes), min(ENTRY_STAGES, lanes)):
            goal = max(goals[stage[-1]], int(scout.levels.max()))
            for pull in np.geomspace(0.05, 5, 100) * self._width / sampler.step:
                ln_g = np.where(levels > goal, 1e9, rough - pull * levels)
                scout.advance(ln_g, frozen(2, len(ln_g)))
                if np.median(scout.levels) >= max(goals[stage[0]], self.window.start):
                    break
            if not len(inside := np.flatnonzero(np.isin(scout.levels, self.window))):
                raise unreachable(self.grid, self.window)
            for lane, source in zip(stage, np.resize(inside, lanes)[stage], strict=True):
                self.place(int(lane), scout.lanes.spins[:-1, source])
        self.count_moves()

    def lowest(self) -> Landmark:
        state = self.tallies.best_state
        return Landmark(self.shared.model.energy(state), state.copy())


def _is_even(axis: Axis) -> bool:
    is_open = np.isinf(axis.edges[[0, -1]]).all()
    return bool(is_open and np.ptp(axis.widths) < 1e-9 * axis.widths.max())


def _slopes(scan: Scan, axis: Axis) -> Floats:
    """At the mean energy of each pull, that pull is the slope of ln g, until the lanes freeze."""
    pulls = np.r_[scan.pulls[:0:-1], -scan.pulls]
    energies = np.maximum.accumulate(np.r_[scan.down[:0:-1], scan.up].mean(axis=1))
    most = STEEPEST / 2 / axis.widths[0]
    return np.array([energies, np.clip(pulls, -most, most)])


class RealSampler(DiscreteSampler):
    REVISION, MOVE_NS = 2, 1.0

    @classmethod
    def accepts(cls, model: Model, request: Request) -> bool:
        if not (super().accepts(model, request) and cls._fits_real_bins(request)):
            return False
        model = cast(SiteModel, model)
        return model.sites >= LEAST_SITES and fits_lanes(model)

    def __init__(self, model: Model, request: Request) -> None:
        model, lanes = cast(SiteModel, model), request.lanes or self.LANES
        self.couplings = couplings = Couplings(model)
        bonds = [terms for terms in model.terms if terms.order > 1]
        strengths = sum(len(np.unique(np.abs(terms.weights))) for terms in bonds)
        is_glass = strengths > model.sites / 2
        halves = HALVES if is_glass and request.tempering and lanes >= 2 else 2
        self._bind(model, request, halves, real.slots(couplings.layout.rule, lanes))
        counted = max(int(COUNTED * model.sites), LEAST_SITES - 1) if is_glass else model.sites
        self.proposals, self.ln_ground = counted, None
        # In a comb of levels near an ordered state, most of the moves make one and the same jump.
        self.ways_back = 1.0 if is_glass else counted
        random = np.random.default_rng(0)
        changes = np.concatenate(
            [model.changes(model.initial_state(random), random) for _ in range(4)]
        )
        self.step = float(changes.mean())  # the mean change at infinite temperature

    def walker(self, grid: Grid, window: range, random: np.random.Generator) -> RealWalker:
        return RealWalker(self, grid, window, random)

    def _scout(self, state: Spins, random: np.random.Generator) -> RealWalker:
        """A walker to anneal."""
        grid = Grid.with_all_jumps(Axis.open_ended("energy", np.arange(2.0), reach=1))
        scout = RealWalker(self, grid, range(3), random, groups=1)
        scout.place(slice(None), state)
        return scout

    def _load(self) -> None:
        scout = self._scout(np.zeros(self.sites, np.uint8), np.random.default_rng(0))
        scout.advance(np.zeros(3), frozen(0, 3))
        scout.count_moves()
        scout.anneal(0.0, 0)

    def _samples(self, scout: RealWalker, beta: float, turns: int = 4) -> Floats:
        sweeps = int(np.clip(PILOT_MOVES // (5 * len(PULLS) * self.lanes * self.sites), 2, 16))
        scout.anneal(beta, sweeps)
        return np.ravel(
            [scout.anneal(beta, sweeps) for _ in range(turns * max(16 // self.lanes, 1))]
        )

    def warm(self, state: NDArray[Any], temperature: float, random: np.random.Generator) -> Floats:
        return self._samples(self._scout(state, random), 1 / temperature, 8)

    def explore(
        self, random: np.random.Generator, axes: tuple[Axis, ...] = ()
    ) -> tuple[Grid, list[Landmark]]:
        model, pulls = self.shared.model, PULLS / self.step
        landmarks = [Landmark(model.energy(state), state) for state in model.ordered_states()]
        start, scans = model.initial_state(random), []
        for side in (1, -1):
            scout = self._scout(start, random)
            scans.append(np.array([self._samples(scout, side * pull) for pull in pulls]))
            lane = int((side * scout.energies).argmin())
            landmarks.append(Landmark(scout.energies[lane], scout.lanes.spins[:-1, lane].copy()))
        (down, up), values = scans, [landmark.value for landmark in landmarks]
        down[-1, 0], up[-1, 0] = min(values), max(values)
        # The bound is far above any change that occurs, if a site has many weak terms.
        seen = max(model.changes(mark.state, random).max(initial=0) for mark in landmarks[-2:])
        longest = min(self.couplings.longest, 1.5 * max(seen, 4 * self.step))
        sizes = self.step, longest, model.typical_energy
        scan = Scan(pulls, down, up, *sizes, unbounded=False, discrete=True, sites=model.sites)
        lowest = min(landmarks, key=lambda landmark: landmark.value).state
        axis = make_axis(
            scan, self.spec, "energy", lambda t: self.warm(lowest, t, random), even=True
        )
        axis = replace(axis, slopes=_slopes(scan, axis))
        if axes and _is_even(axes[0]):
            axis = adopted(axes[0], axis)
        return Grid.with_all_jumps(axis), landmarks
