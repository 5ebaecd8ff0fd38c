"""Lanes of a magnet's spins, and canonical sweeps of them from Python."""

from typing import Any

import numpy as np

from parflat.arrays import Floats
from parflat.models.magnets.model import normalised
from parflat.sampling.vector.magnets.layout import Layout
from parflat.sampling.vector.magnets.loops import BACKWARDS, CHUNK, ENERGY, SWEEPS, Sweeps, Work
from parflat.sampling.vector.walker import aligned


class SpinLanes:
    """The sweeps know these arrays by their addresses, so they are only ever changed in place."""

    def __init__(
        self, layout: Layout, sweeps: Sweeps, lanes: int, random: np.random.Generator
    ) -> None:
        self._layout, self._sweeps, sites = layout, sweeps, len(layout.order)
        chunks, width = divmod(lanes, CHUNK)[0] or 1, min(lanes, CHUNK)
        spins = aligned((chunks, sites, layout.form.components, width), np.float32)
        self.work = Work(
            np.array([sites, chunks, 0, 0]),
            spins,
            spins,
            *layout[2:],
            betas=np.zeros(lanes, np.float32),
            streams=random.integers(2**32, size=(chunks, 4, width), dtype=np.uint32),
            sums=np.zeros((chunks, 3, width)),
        )
        self._table = np.array([array.ctypes.data for array in self.work])
        self.address = self._table.ctypes.data

    def _index(self, lanes: Any) -> tuple[Any, ...]:
        chunk, place = np.divmod(np.arange(len(self.work.betas))[lanes], self.work.spins.shape[3])
        return chunk, slice(None), slice(None), place

    def __setitem__(self, lanes: Any, states: Floats) -> None:
        self.work.spins[self._index(lanes)] = states

    def __getitem__(self, lanes: Any) -> Floats:
        return normalised(self.work.spins[self._index(lanes)].astype(float))

    def _run(self, sweep: Any, count: int) -> None:
        self.work.counts[[SWEEPS, BACKWARDS]] = count, 0
        sweep.ctypes(self.address)

    def energies(self) -> Floats:
        """Without the magnet's constant."""
        self.work.sums[:] = 0
        self._run(self._sweeps.survey, 1)
        return self._layout.unit * self.work.sums[:, ENERGY].ravel()

    def anneal(self, betas: Floats | float, turns: int) -> Floats:
        """Returns the `energies`."""
        self.work.betas[:] = betas * self._layout.unit
        for _ in range(turns):
            self._run(self._sweeps.heat, 1)
            self._run(self._sweeps.reflect, 1)
            if self._sweeps.kick is not self._sweeps.heat:
                self._run(self._sweeps.kick, 2)
        return self.energies()
