"""A spin model on the vector kernel, whatever its kind of energy."""

from abc import abstractmethod
from functools import cache
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Flags, Floats
from parflat.estimator.balance import guess_ln_g
from parflat.job.schema import Energy
from parflat.models.discrete.model import SiteModel
from parflat.models.magnets.model import Magnet
from parflat.sampling.general.audit import compile_failure
from parflat.sampling.general.fingerprint import of_added
from parflat.sampling.grid import Grid
from parflat.sampling.jit.compiler import CompileError, specialise, uncached_is_fine
from parflat.sampling.sampler import Model, Request, Sampler
from parflat.sampling.vector import loops, measure
from parflat.sampling.vector.tempering import NO_GUIDE
from parflat.sampling.vector.walk import Block, Sites, sweep
from parflat.sampling.vector.walker import Shared, aligned_spins

SHORTEST_ROUND = 200_000  # moves


def _sites(model: SiteModel, halves: int, request: Request, move_ns: float) -> Sites:
    # One sublattice after the other, so that no move waits for the spin stored by the last.
    order = np.argsort(model.graph.staggered, kind="stable").astype(np.uint32)
    split = int(np.count_nonzero(model.graph.staggered == 0))
    period = measure.period(model, move_ns * model.sites * halves / 2) * request.measures
    return Sites(order, split, halves, request.site_order == "random", period)


def pilot_steps(grid: Grid, window: range) -> Floats | None:
    """Of ln g from each level of a window to the next, if the pilot has measured them."""
    axis = grid.outer
    if not axis.slopes.size:
        return None
    return np.interp(axis.edges[window.start + 1 : window.stop], *axis.slopes) * axis.widths[0]


def tempered_block(before: NDArray[Any], lanes: int) -> Block:
    return Block(
        guide=NO_GUIDE,
        before=before,
        betas=np.zeros(lanes),
        tried=np.zeros(lanes, np.int32),
        moved=np.zeros(lanes),
        stands=np.zeros(lanes, np.uint8),
    )


class VectorSampler[Spins: (SiteModel, Magnet)](Sampler):
    NAME = "vector"
    LANES, BATCH = 64, None
    SITE_ORDERS: ClassVar[tuple[str, ...]] = "sweep", "random"
    CAN_TEMPER = COUNTS_LEAD = True
    MOVE_NS: ClassVar[float]  # roughly

    model: Spins

    @classmethod
    def _fits_real_bins(cls, request: Request) -> bool:
        is_whole = not (request.batch or 0) % (request.lanes or cls.LANES)
        return is_whole and not request.axes["energy"].edges

    def _describe(self, model: Spins, request: Request, halves: int) -> None:
        """`halves` is the number of half sweeps in a tick."""
        self.model, self.spec, graph = model, cast(Energy, request.axes["energy"]), model.graph
        self.lanes = self.least_batch = lanes = request.lanes or self.LANES
        self.sites = self.state_bytes = model.sites
        self.sweep_ticks, self.tick_moves = 1, lanes * model.sites * halves // 2
        self.move_cost = max(64 // lanes, 1)
        self.shortest_round = SHORTEST_ROUND // (self.tick_moves * self.move_cost)
        self.observables, self.ln_total = model.names, model.ln_total
        self.fingerprint = model.fingerprint | of_added(model.added)
        self.is_ferromagnet, self.origin = model.is_ferromagnet, model.origin
        self.ordered_energies = None
        if graph.is_lattice:
            energies = list(map(model.energy, model.ordered_states()))
            self.ordered_energies = min(energies), max(energies)

    @abstractmethod
    def _load(self) -> None:
        """Call each kernel with nothing to do."""

    def prepare(self, thorough: bool = False) -> None:
        try:
            with uncached_is_fine():
                self._load()
        except CompileError as error:
            if not self.model.added:
                raise
            raise compile_failure(error, "observables: each must return one type") from None

    def present(self, state: NDArray[Any]) -> NDArray[Any]:
        return self.model.present(state)

    @abstractmethod
    def _guess(self, grid: Grid, window: range, counts: Floats) -> Floats:
        """ln g at every level of a window, however few the counts."""

    def guess_weights(
        self,
        grid: Grid,
        window: range,
        counts: Floats,
        ln_g: Floats,
        settled: Flags,
        frequencies: Floats,
    ) -> Floats:
        guess, levels = self._guess(grid, window, counts), np.arange(len(ln_g))
        guess -= np.log(np.interp(levels, levels[frequencies > 0], frequencies[frequencies > 0]))
        if settled.any():
            guess += np.interp(levels, levels[settled], (ln_g - guess)[settled])
        return guess


class DiscreteSampler(VectorSampler[SiteModel]):
    ways_back = 1.0  # as in `guess_ln_g`

    @classmethod
    def accepts(cls, model: Model, request: Request) -> bool:
        is_textbook = request.lanes == 1 and request.site_order != "sweep"
        if not (isinstance(model, SiteModel) and request.is_in_energy) or is_textbook:
            return False
        return model.states**2 <= 256 or not len(model.probes.plan.bonds)  # a pair fits in a byte

    def _bind(self, model: SiteModel, request: Request, halves: int, slots: dict[str, Any]) -> None:
        """`slots` are those of the energy."""
        self._describe(model, request, halves)
        lanes, self.counts_states = self.lanes, True
        slots = slots | measure.slots(model, lanes)
        slots |= {
            "MOVE": sweep,
            "STATES": model.states,
            "TEMPERED": halves > 2,
            "SETTLE": loops.settle(lanes),
        }
        kernel = cache(lambda template: specialise(template, slots))
        block = tempered_block(aligned_spins(model.sites * (halves > 2), lanes), lanes)
        self.shared = Shared(
            model, _sites(model, halves, request, self.MOVE_NS), lanes, block, kernel
        )

    def _guess(self, grid: Grid, window: range, counts: Floats) -> Floats:
        return guess_ln_g(counts, grid.jumps, pilot_steps(grid, window), self.ways_back)
