"""A walker: lanes of configurations inside one window, and what they have seen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Flags, Floats, Ints, Spins
from parflat.models.rules import VACANT
from parflat.models.spins import SpinModel
from parflat.sampling.kernels import Drive, Kernels, Lanes, Sites, Tallies, compile_kernels

GROUPS = 32  # independent sets of transition counts, whose scatter gives the error bars


@dataclass(frozen=True)
class Sampler:
    """A model with the way it is walked."""

    model: SpinModel
    lanes: int
    random_order: bool

    @property
    def textbook(self) -> bool:
        return self.lanes == 1 and self.random_order

    @property
    def tick_moves(self) -> int:
        """Trial moves per tick, over all lanes."""
        return 1 if self.textbook else self.lanes * self.model.sites

    @property
    def sweep_ticks(self) -> int:
        return self.model.sites if self.textbook else 1

    @cached_property
    def sites(self) -> Sites:
        # One sublattice after the other, so that no move waits for the spin stored by the last.
        order = np.argsort(self.model.lattice.checkerboard(), kind="stable").astype(np.uint32)
        return Sites(self.model.lattice.neighbours, order, self.random_order)

    @cached_property
    def kernels(self) -> Kernels:
        return compile_kernels(self.model.rule, self.lanes, self.textbook)


class Stretch(NamedTuple):
    """The outcome of one walker's round."""

    ln_g: Floats
    histogram: Ints
    passages: int


def _aligned_spins(rows: int, lanes: int) -> Spins:
    """Rows that start on cache lines; a load that straddles two costs double."""
    raw = np.full(rows * lanes + 64, VACANT, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + rows * lanes].reshape(rows, lanes)


class Walker:
    def __init__(
        self, sampler: Sampler, window: range, random: np.random.Generator, groups: int = GROUPS
    ) -> None:
        """A walker whose lanes are still to be filled, by `place` or from a checkpoint."""
        sites, reach, lanes = sampler.model.sites, sampler.model.rule.reach, sampler.lanes
        self.sampler, self.window = sampler, window
        self.lanes = Lanes(
            spins=_aligned_spins(sites + 1, lanes),
            levels=np.zeros(lanes, np.int32),
            streams=random.integers(2**32, size=(4, lanes), dtype=np.uint32),
            shared_stream=random.integers(2**64, size=4, dtype=np.uint64),
            last_end=np.zeros(lanes, np.int8),
        )
        self.tallies = Tallies(
            transitions=np.zeros((groups, len(window), 2 * reach + 1)),
            proposed=np.zeros(len(window) + 2 * reach, bool),
            best_level=np.array([len(window)]),
            best_state=np.zeros(sites, np.uint8),
        )
        self.swaps = np.zeros(2, np.int64)  # accepted and tried, with the window above

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The whole state, as views that a checkpoint reads or fills."""
        return self.lanes._asdict() | self.tallies._asdict() | {"swaps": self.swaps}

    def place(self, lane: int | slice, state: Spins, level: int) -> None:
        self.lanes.spins[:-1].T[lane] = state
        self.lanes.levels[lane] = level - self.window.start

    @property
    def proposed(self) -> Flags:
        """The levels of the window that some move from a sampled state leads to."""
        reach = self.sampler.model.rule.reach
        return self.tallies.proposed[reach:-reach]

    def counts(self) -> Floats:
        """The transition counts of all groups together."""
        total: Floats = self.tallies.transitions.sum(axis=0)
        return total

    def observe(self) -> None:
        """Count the moves open to each lane, without making any."""
        sampler, columns = self.sampler, self.tallies.transitions.shape[2]
        moves = np.zeros((columns, sampler.lanes), np.uint32)
        sampler.kernels.record(self.lanes, self.tallies, sampler.sites.neighbours, moves, 0)

    def fade(self, factor: float) -> None:
        np.multiply(self.tallies.transitions, factor, out=self.tallies.transitions)

    def advance(self, ln_g: Floats, drive: Drive) -> Stretch:
        """Walk one round, starting from the weights exp(-ln_g)."""
        ln_g, histogram = ln_g.copy(), np.zeros(len(ln_g), np.int64)
        walk = self.sampler.kernels.walk
        passages = walk(self.lanes, self.tallies, self.sampler.sites, drive, ln_g, histogram)
        return Stretch(ln_g, histogram, passages)
