"""A spin model on the vector kernel, and the pilot that finds its range."""

import math

import numpy as np

from parflat.grid import Axis, Grid, default_margin, intersect
from parflat.job import Job
from parflat.models.rules import Rule
from parflat.models.spins import Ladder, SpinModel
from parflat.sampling.tallies import frozen
from parflat.sampling.vector.counting import MAGNETIC, POTTS
from parflat.sampling.vector.kernels import Sites, Tempering, compile_kernels
from parflat.sampling.vector.loops import NEGATIVE
from parflat.sampling.vector.tempering import NO_GUIDE
from parflat.sampling.vector.walker import Engine, VectorWalker, aligned_spins
from parflat.sampling.walker import Landmark

LEAST_SITES = 128  # for a block of sweeps to outweigh its bookkeeping
TEMPERATURES = 12
PILOT_MOVES = 3 * 10**8  # per end. A rough answer will do: the outer windows are open-ended.


def _halves(rule: Rule, sites: int, lanes: int) -> int:
    """The half sweeps in a tick: 2 where tempered blocks would not pay."""
    # Gaps among the jumps, as in a field, make a ragged ln g that no β follows.
    is_smooth = len(rule.jumps) == 2 * rule.jumps[-1] + 1 <= 25
    if not (is_smooth and sites >= LEAST_SITES and lanes >= 16):
        return 2
    # Spins with more states change more slowly, and their open moves cost more to count.
    return 3 if rule.states == 2 else 7


class VectorSampler:
    per_move, sweep_ticks = False, 1

    def __init__(self, model: SpinModel, ladder: Ladder, job: Job) -> None:
        graph, rule = model.graph, ladder.rule
        self.lanes, self._spec = job.method.lanes or 1, job.energy
        halves = _halves(rule, model.sites, self.lanes) if job.method.tempering else 2
        self.tick_moves = self.lanes * model.sites * halves // 2
        self.move_cost = max(64 // self.lanes, 1)
        self.proposals, self.state_bytes = model.sites * (model.states - 1), model.sites
        self.observables: tuple[str, ...] = POTTS if model.is_potts else MAGNETIC
        self.ln_total: float | None = model.ln_total
        self.ln_ground = model.ln_ground
        self.fingerprint = graph.fingerprint
        neighbours = graph.neighbours
        if rule.signed:
            neighbours = (neighbours | (graph.neighbour_weights < 0) << NEGATIVE).astype(np.uint32)
        # One sublattice after the other, so that no move waits for the spin stored by the last.
        order = np.argsort(graph.staggered, kind="stable").astype(np.uint32)
        split = int(np.count_nonzero(graph.staggered == 0))
        sites = Sites(neighbours, order, split, halves, job.method.site_order == "random", True)
        kernels = compile_kernels(rule, model.labels, model.is_potts, self.lanes, halves > 2)
        limits = aligned_spins(5 * (rule.jumps[-1] + 1), self.lanes).reshape(5, -1, self.lanes)
        room = Tempering(NO_GUIDE, aligned_spins(model.sites * (halves > 2), self.lanes), limits)
        self.engine = Engine(model, ladder, kernels, sites, self.lanes, len(self.observables), room)

    def walker(self, grid: Grid, window: range, random: np.random.Generator) -> VectorWalker:
        return VectorWalker(self.engine, window, random)

    def prepare(self, thorough: bool = False) -> None:
        """Call each kernel with nothing to do."""
        walker = VectorWalker(self.engine, range(1), np.random.default_rng(0), groups=1)
        walker.place(slice(None), np.zeros(self.engine.model.sites, np.uint8), 0)
        walker.advance(np.zeros(1), frozen(0, 1))
        walker.observe()
        spins, stream = np.zeros((2, 1), np.uint8), walker.lanes.shared_stream
        self.engine.kernels.steer(spins, self.engine.sites.neighbours, stream, 0, 0)

    def _cool(
        self, start: Landmark, betas: list[float], random: np.random.Generator
    ) -> list[Landmark]:
        """The extreme lanes, after some sweeps at each inverse temperature."""
        ladder = self.engine.ladder
        walker = VectorWalker(self.engine, range(ladder.levels), random, groups=1)
        walker.place(slice(None), start.state, ladder.level(start.value))
        sweeps = int(np.clip(PILOT_MOVES // (TEMPERATURES * self.tick_moves), 1, 50))
        found = []
        for beta in betas:
            ln_g = beta * ladder.spacing * np.arange(ladder.levels, dtype=float)
            walker.advance(ln_g, frozen(sweeps, ladder.levels))
            for lane in (walker.levels.argmin(), walker.levels.argmax()):
                energy = float(ladder.energy(int(walker.levels[lane])))
                found.append(Landmark(energy, walker.lanes.spins[:-1, lane].copy()))
        return found

    def _extremes(self, random: np.random.Generator) -> list[Landmark]:
        model, ladder = self.engine.model, self.engine.ladder
        found = [Landmark(model.energy(state), state) for state in model.ordered_states()]
        betas = np.geomspace(1, 32, TEMPERATURES) / (ladder.spacing * ladder.rule.jumps[-1])
        for side, bound in ((1, 0), (-1, ladder.levels - 1)):
            best = min(found, key=lambda landmark: side * landmark.value)
            if ladder.level(best.value) != bound:
                found += self._cool(best, list(side * betas), random)
        return [pick(found, key=lambda landmark: landmark.value) for pick in (min, max)]

    def _wanted(self, lowest: Landmark, random: np.random.Generator) -> range:
        ladder, spec = self.engine.ladder, self._spec
        low = -math.inf if spec.min is None else spec.min
        if spec.lowest_temperature is not None:
            # Warming up errs on the low side. Twice the lanes' spread below them is about 10σ.
            coldest, warmest = self._cool(lowest, [1 / spec.lowest_temperature] * 2, random)[-2:]
            spread = max(warmest.value - coldest.value, ladder.spacing * ladder.rule.jumps[-1])
            low = coldest.value - 2 * spread * (1 if self.lanes >= 16 else math.inf)
        limits = np.array([low, math.inf if spec.max is None else spec.max])
        first, last = np.clip((limits - ladder.energy(0)) / ladder.spacing, -1, ladder.levels)
        wanted = range(math.ceil(first - 1e-6), math.floor(last + 1e-6) + 1)
        return intersect(wanted, range(ladder.levels))

    def _margin(self) -> int:
        """In levels."""
        model, ladder = self.engine.model, self.engine.ladder
        reach = ladder.rule.jumps[-1]
        if self._spec.margin is None:
            return math.ceil(default_margin(reach, model.sites))
        return math.ceil(min(max(self._spec.margin / ladder.spacing, reach), ladder.levels))

    def explore(self, random: np.random.Generator) -> tuple[Grid, list[Landmark]]:
        ladder, (low, high) = self.engine.ladder, self._extremes(random)
        wanted, margin = self._wanted(low, random), self._margin()
        energies = ladder.energy(np.arange(ladder.levels + 1))
        axis = Axis(
            name="energy",
            edges=energies - ladder.spacing / 2,
            centres=energies[:-1],
            found=range(ladder.level(low.value), ladder.level(high.value) + 1),
            wanted=wanted,
            allowed=intersect(
                range(wanted.start - margin, wanted.stop + margin), range(ladder.levels)
            ),
            reach=ladder.rule.jumps[-1],
        )
        return Grid((axis,), np.array(ladder.rule.jumps)), [low, high]
