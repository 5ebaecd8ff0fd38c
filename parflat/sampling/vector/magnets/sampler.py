"""A magnet on the vector kernel: its pilot, and what its walkers share."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Floats
from parflat.job.schema import Energy
from parflat.models.magnets import probes
from parflat.models.magnets.model import Magnet
from parflat.sampling.binning import LEAST_BINS, make_axis
from parflat.sampling.grid import Axis, Grid
from parflat.sampling.growth import adopted, coarsened
from parflat.sampling.jit.compiler import specialise
from parflat.sampling.measuring import measuring
from parflat.sampling.sampler import Model, Request
from parflat.sampling.scan import PULLS, STEEPEST, Scan
from parflat.sampling.tallies import frozen
from parflat.sampling.vector.magnets import loops, walk
from parflat.sampling.vector.magnets.layout import lay_out
from parflat.sampling.vector.magnets.spins import SpinLanes
from parflat.sampling.vector.magnets.walker import MagnetWalker
from parflat.sampling.vector.sampler import VectorSampler, tempered_block
from parflat.sampling.vector.walk import Sites, advance
from parflat.sampling.vector.walker import aligned
from parflat.sampling.walker import Landmark

# Sweeps of reflections for each of the heat bath: where they measure the torque, and elsewhere.
MEASURING, REFLECTING = 8, 3
# The depth of an anisotropy's well over the strongest field, from which the heat bath misses it.
STIFF = 0.15
SHARE = 0.1  # of the time, that observables may take
STEP = {2: 0.41, 3: 0.54}  # the default width of a bin, over the mean local field at T = ∞
FINEST = 16  # a limit in a steep part of ln g makes the bins up to so many times narrower
HOT_TAIL = 3.2  # standard deviations
PILOT_MOVES = 10**8
NEIGHBOURS = np.arange(-1, 2)  # the only jumps, since flows cross one edge
_NO_TWISTS = probes.Twists(np.zeros(1, np.int64), np.zeros((0, 2), np.uint32), np.zeros((0, 3)))
_NO_FACES = probes.Faces(np.zeros(1, np.int64), np.zeros(0, np.uint32))


class MagnetSampler(VectorSampler[Magnet]):
    REVISION, MOVE_NS = 1, 1.0
    LANES, SITE_ORDERS = 32, ("sweep",)
    COUNTS_ALL_JUMPS = True

    @classmethod
    def accepts(cls, model: Model, request: Request) -> bool:
        if not (isinstance(model, Magnet) and request.is_in_energy and request.may_temper):
            return False
        return request.lanes != 1 and cls._fits_real_bins(request)

    def __init__(self, model: Model, request: Request) -> None:
        magnet = cast(Magnet, model)
        self._layout = lay_out(magnet)
        self._strongest, self._hot_spread = magnet.strongest_pull(), magnet.hot_spread()
        wells = np.ptp(np.linalg.eigvalsh(magnet.anisotropy), axis=1)
        self._is_stiff = bool(wells.max() > STIFF * self._strongest)
        usual = MEASURING if self._layout.form.is_linear else REFLECTING
        self._reflections = 1 if self._is_stiff else usual  # a stiff magnet refuses most
        self._describe(magnet, request, 2 * (1 + self._reflections))
        self.state_bytes, self.proposals = 4 * magnet.fields.size, magnet.sites
        self.counts_states, self.ln_ground = False, None
        width = min(self.lanes, loops.CHUNK)
        slots = {"MOVE": walk.move, "COUNT": walk.count, "MEASURE": walk.measure}
        slots |= {"SETTLE": loops.settle(width), "GAUGES": measuring([], magnet.gauges)}
        self.kernel = specialise(advance, slots)
        shape = self.lanes // width, *magnet.fields.shape, width
        self.block = tempered_block(aligned(shape, np.float32), self.lanes)
        cost = sum(probe.cost for probe in magnet.probes) + 5 * len(magnet.names)
        cost += 10 * magnet.fields.size * len(magnet.added)
        period = 1 + int(cost * self.lanes / (SHARE * self.MOVE_NS * self.tick_moves))
        self.route = Sites(self._layout.order, 0, 0, False, period * request.measures)

    @cached_property
    def sweeps(self) -> loops.Sweeps:
        return loops.sweeps(self._layout.form, self.lanes, self._is_stiff)

    def spread(self, betas: Floats) -> Floats:
        """Roughly, the standard deviation of the energy: by equipartition, or that at T = ∞."""
        cold = math.sqrt(self.sites * (self.model.components - 1) / 2)
        return cold / np.maximum(np.abs(betas), cold / self._hot_spread)

    def spin_lanes(self, random: np.random.Generator) -> SpinLanes:
        return SpinLanes(self._layout, self.sweeps, self.lanes, random)

    def own(self, spins: SpinLanes, edges: Floats, narrowest: float) -> walk.Own:
        plans = {type(probe.plan): probe.plan for probe in self.model.probes}
        return walk.Own(
            spins.address,
            heat=self.sweeps.heat.address,
            kick=self.sweeps.kick.address,
            reflect=self.sweeps.reflect.address,
            survey=self.sweeps.survey.address,
            counts=spins.work.counts,
            targets=spins.work.targets,
            betas=spins.work.betas,
            sums=spins.work.sums,
            reflections=self._reflections,
            is_linear=self._layout.form.is_linear,
            unit=self._layout.unit,
            constant=self.model.constant,
            edges=edges,
            flow=narrowest * self._layout.unit / self._strongest**2 / 4,  # so that T stays below 1
            ramps=np.zeros((0, 3)),
            spin_sums=plans[probes.Sums],
            twists=plans.get(probes.Twists, _NO_TWISTS),
            faces=plans.get(probes.Faces, _NO_FACES),
        )

    def walker(self, grid: Grid, window: range, random: np.random.Generator) -> MagnetWalker:
        return MagnetWalker(self, grid, window, random)

    def _load(self) -> None:
        axis = replace(Axis.open_ended("energy", np.arange(2.0), reach=1), slopes=np.zeros((2, 1)))
        walker = self.walker(Grid((axis,), NEIGHBOURS), range(3), np.random.default_rng(0))
        walker.advance(np.zeros(3), frozen(0, 3))

    def _samples(self, spins: SpinLanes, beta: float, count: int = 4) -> Floats:
        turns = int(np.clip(PILOT_MOVES // (24 * len(PULLS) * self.lanes * self.sites), 2, 4))
        spins.anneal(beta, 2 * turns)
        count *= max(32 // self.lanes, 1)
        return self.model.constant + np.ravel([spins.anneal(beta, turns) for _ in range(count)])

    def warm(self, state: NDArray[Any], temperature: float, random: np.random.Generator) -> Floats:
        spins = self.spin_lanes(random)
        spins[:] = state
        spins.anneal(1 / temperature, 30)
        return self._samples(spins, 1 / temperature, 16)

    def _cooled(self, spins: SpinLanes, betas: Floats) -> Landmark:
        for beta in betas:
            energies = spins.anneal(beta, 4)
        state = spins[int(energies.argmin())]
        return Landmark(self.model.energy(state), state)

    def _step(self, random: np.random.Generator) -> float:
        states = [self.model.initial_state(random) for _ in range(1 + 1000 // self.sites)]
        pulls = np.linalg.norm([self.model.pull(state) for state in states], axis=2)
        return STEP[self.model.components] * float(pulls.mean())

    def _scan(self, spins: SpinLanes, step: float, lowest: float) -> tuple[Scan, Floats, Energy]:
        """Heat the lanes up from a low state.

        Also returns the slopes of ln g, as in `Axis`, and the job's keys for the bins. A limit
        that lies beyond all states is dropped from those, so that an open bin takes its place.
        """
        spec, pulls = self.spec, PULLS / step
        down = np.array([self._samples(spins, pull) for pull in pulls[::-1]])[::-1]
        rising = np.count_nonzero(pulls * self._hot_spread < 8) if spec.max is None else len(pulls)
        up = np.array([down[0], *(self._samples(spins, -pull) for pull in pulls[1:rising])])
        energies = np.maximum.accumulate(np.r_[down[:0:-1], up].mean(axis=1))
        slopes = np.array([energies, np.r_[pulls[:0:-1], -pulls[:rising]]])
        typical = float(np.median(down[0]))
        top = min(typical + HOT_TAIL * self._hot_spread, up.max())
        if spec.min is not None and spec.min <= min(lowest, down.min()) + 1e-9 * step:
            spec = spec.model_copy(update={"min": None})
        if spec.max is not None and spec.max >= up.max():
            spec, top = spec.model_copy(update={"max": None}), up[pulls * step <= STEEPEST].max()
        if spec.max is None:
            up = np.full(down.shape, top)
        ends = [end for end in (spec.min, spec.max) if end is not None]
        steepest = np.abs(np.interp(ends, slopes[0], slopes[1])).max(initial=STEEPEST / step)
        sizes = max(STEEPEST / steepest, step / FINEST), 2 * self._strongest, typical
        scan = Scan(pulls, down, up, *sizes, unbounded=False, discrete=False, sites=self.sites)
        return scan, slopes, spec

    def explore(
        self, random: np.random.Generator, axes: tuple[Axis, ...] = ()
    ) -> tuple[Grid, list[Landmark]]:
        """Cooling finds a low state. The scan heats the lowest, in which no defects are frozen."""
        magnet, spins, step = self.model, self.spin_lanes(random), self._step(random)
        landmarks = [Landmark(magnet.energy(state), state) for state in magnet.ordered_states()]
        spins[:] = magnet.initial_state(random)
        landmarks.append(self._cooled(spins, PULLS / step))
        lowest = min(landmarks, key=lambda landmark: landmark.value)
        spins[:] = lowest.state
        scan, slopes, spec = self._scan(spins, step, lowest.value)
        axis = make_axis(scan, spec, "energy", lambda t: self.warm(lowest.state, t, random))
        axis = replace(axis, slopes=slopes)
        if axes:
            axis = adopted(axes[0], axis)
        elif spec.given() and not spec.is_binned:  # only a steep part needs narrow bins
            widest = min(step, np.ptp(axis.centres) / LEAST_BINS)
            betas = np.abs(np.interp(axis.centres, slopes[0], slopes[1]))
            axis = coarsened(axis, 1 / np.maximum(betas, 1 / widest))
            axis = replace(axis, reach=min(axis.reach, math.ceil(scan.longest / widest)))
        return Grid((axis,), NEIGHBOURS), landmarks

    def _guess(self, grid: Grid, window: range, counts: Floats) -> Floats:
        """From the flows where both sides of an edge have them, and else along the pilot's."""
        frame, middle = grid.frame(window), counts.shape[1] // 2
        slopes = np.interp(grid.outer.edges[window.start + 1 : window.stop], *grid.outer.slopes)
        steps = slopes * np.diff(frame.centres) - np.diff(np.log(frame.scales))
        down, samples, up = counts[:, middle - 1 : middle + 2].T
        known = np.flatnonzero(
            (samples[:-1] > 0) & (samples[1:] > 0) & (up[:-1] > 0) & (down[1:] > 0)
        )
        steps = steps.clip(-10 * STEEPEST, 10 * STEEPEST)
        steps[known] = np.log(up[known] / samples[known] * samples[known + 1] / down[known + 1])
        return np.r_[0, np.cumsum(steps)]
