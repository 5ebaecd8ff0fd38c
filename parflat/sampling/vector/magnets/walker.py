"""A walker whose lanes are magnets."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Flags, Floats, Ints
from parflat.models.magnets.model import normalised
from parflat.sampling.grid import Grid
from parflat.sampling.scan import STEEPEST
from parflat.sampling.tallies import Orders
from parflat.sampling.vector.magnets.walk import Room
from parflat.sampling.vector.tempering import guide
from parflat.sampling.vector.walk import Lanes, Walk
from parflat.sampling.vector.walker import free_batch, unreachable
from parflat.sampling.walker import Landmark, Sizes, Walker

if TYPE_CHECKING:
    from parflat.sampling.vector.magnets.sampler import MagnetSampler

MEASUREMENTS = 64  # at least, for each level while the run doubles in length
ENTRY_TURNS = 20, 2000  # the fewest and the most


class MagnetWalker(Walker):
    def __init__(
        self, sampler: MagnetSampler, grid: Grid, window: range, random: np.random.Generator
    ) -> None:
        magnet, lanes, axis = sampler.model, sampler.lanes, grid.outer
        super().__init__(
            grid, window, Sizes(lanes, len(magnet.names)), np.zeros_like(magnet.fields)
        )
        self._sampler, self._grid, self.spins = sampler, grid, sampler.spin_lanes(random)
        work = self.spins.work
        self.lanes = Lanes(
            spins=work.spins,
            levels=np.zeros(lanes, np.int32),
            energy=np.zeros(lanes),
            streams=work.streams,
            shared_stream=random.integers(2**64, size=4, dtype=np.uint64),
            last_end=np.zeros(lanes, np.int8),
        )
        self.levels, self._widths = self.lanes.levels, 2 / self.frame.scales
        self._edges = axis.edges[window.start : window.stop + 1]
        self._slopes = np.interp(self.frame.centres, *axis.slopes)
        self._spread = np.maximum(sampler.spread(self._slopes), self._widths)
        self._is_closed = np.isfinite(np.diff(self._edges))
        self._own = sampler.own(self.spins, self._edges, float(axis.widths.min()))
        self._room = Room(
            visits=np.zeros(len(window), np.int64),
            values=np.zeros((len(magnet.names), work.spins.shape[3])),
            measured=np.zeros(len(magnet.names)),
            state=np.zeros_like(magnet.fields),
        )

    def _guide(self, ln_g: Floats) -> Floats:
        """A window too narrow to show the curvature of ln g takes it from the pilot."""
        known, centres = self._is_closed & self.proposed, self.frame.centres
        if np.count_nonzero(known) < 3:
            return np.column_stack([self._slopes, 1 / self._spread, -np.log(self._spread)])
        spread = np.minimum(self._spread, np.ptp(centres[known]))
        return guide(ln_g - np.log(self._widths), known, spread, centres)

    def _ramps(self, tilt: Floats) -> Floats:
        """With the slope of ln g as its tilt, a sample's flow hardly depends on where it lies."""
        tilt = np.copysign(np.clip(np.abs(tilt), 1e-4, 30), tilt)
        closed = self._is_closed
        return np.column_stack(
            [np.isinf(self._edges[:-1]), closed / -np.expm1(-tilt), closed * tilt]
        )

    def _walk(self, orders: Orders, ln_g: Floats, histogram: Ints) -> int:
        sampler = self._sampler
        block = sampler.block._replace(guide=self._guide(ln_g))
        own = self._own._replace(ramps=self._ramps(block.guide[:, 0] * self._widths))
        orders = orders._replace(batch=orders.batch or free_batch(orders, self))
        enough = 1 + orders.start * len(self.levels) // (MEASUREMENTS * len(self.window))
        route = sampler.route._replace(period=min(sampler.route.period, enough))
        state = self.lanes, self.reached, self.tallies, self.frame, route, self._room
        passages: int = sampler.kernel(Walk(*state, block, None, own, orders, ln_g, histogram))
        return passages

    def place(self, lanes: Any, states: NDArray[Any]) -> None:
        self.spins[lanes] = states
        energies = self._sampler.model.constant + self.spins.energies()
        self.lanes.energy[lanes] = energies[lanes]
        self.levels[lanes] = np.searchsorted(self._edges[1:-1], energies)[lanes]

    def enter(self, landmarks: list[Landmark]) -> None:
        """Heat the lowest state, each lane towards a goal of its own."""
        sampler, lanes = self._sampler, len(self.levels)
        is_found = np.isin(self.window, self._grid.outer.found)
        # The energies of a connected space leave no gaps, but no lane enters a very steep bin.
        self.proposed[:] = is_found & (np.abs(self._slopes) * self._widths < 2 * STEEPEST)
        rows = np.flatnonzero(self.proposed if self.proposed.any() else is_found)
        rows = rows[len(rows) * (2 * np.arange(lanes) + 1) // (2 * lanes)]
        goals, betas = self.frame.centres[rows], self._slopes[rows]
        gain = 0.1 / self._spread[rows] ** 2
        self.spins[:] = min(landmarks, key=lambda landmark: landmark.value).state
        spins = self.spins.work.spins
        kept, has_entered = spins.copy(), np.zeros(lanes, bool)
        for turn in range(ENTRY_TURNS[1]):
            energies = sampler.model.constant + self.spins.anneal(betas, 1)
            if turn >= ENTRY_TURNS[0] // 2:
                betas += gain * (energies - goals)
                is_inside = (self._edges[0] < energies) & (energies <= self._edges[-1])
                np.copyto(kept, spins, where=is_inside.reshape(len(spins), 1, 1, -1))
                has_entered |= is_inside
            if turn >= ENTRY_TURNS[0] and has_entered.all():
                break
        if not has_entered.any():
            raise unreachable(self._grid, self.window)
        spins[:] = kept
        sources = np.where(has_entered, range(lanes), np.resize(np.flatnonzero(has_entered), lanes))
        self.place(slice(None), self.spins[sources])
        lowest = int(self.lanes.energy.argmin())
        self.tallies.best[0] = self.lanes.energy[lowest]
        self.tallies.best_state[:] = self.spins[lowest]

    def configurations(self) -> tuple[NDArray[Any], ...]:
        return self.lanes.spins.copy(), self.lanes.energy.copy()

    def adopt(self, configurations: tuple[NDArray[Any], ...], lanes: Flags) -> None:
        spins, (theirs, energies) = self.lanes.spins.view(np.uint32), configurations
        spins ^= (spins ^ theirs.view(np.uint32)) * lanes.reshape(len(spins), 1, 1, -1)
        self.lanes.energy[lanes] = energies[lanes]

    def lowest(self) -> Landmark:
        state = normalised(self.tallies.best_state)
        return Landmark(self._sampler.model.energy(state), state)
