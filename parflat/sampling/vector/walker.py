"""A walker on the vector kernel, whatever its kind of energy."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Flags, Floats, Ints, Spins
from parflat.errors import InputError
from parflat.models.discrete.model import SiteModel
from parflat.sampling.grid import Grid
from parflat.sampling.tallies import GROUPS, Orders, frozen, gain
from parflat.sampling.vector import walk
from parflat.sampling.vector.rules import VACANT
from parflat.sampling.vector.walk import Block, Lanes, Room, Sites, Walk
from parflat.sampling.walker import Sizes, Walker

BATCH_DRIFT = 0.05  # the mean change in ln g over a batch whose length is free


class Shared(NamedTuple):
    """What all walkers of a run share."""

    model: SiteModel
    sites: Sites
    lanes: int
    block: Block  # which all walkers of a rank use in turn
    kernel: Callable[[Any], Any]  # compiles a template for this model, or loads it


def aligned(shape: tuple[int, ...], dtype: Any, value: float = 0) -> NDArray[Any]:
    """Rows that start on cache lines; a load that straddles two costs double."""
    raw = np.full(math.prod(shape) + 64, value, dtype)
    start = -raw.ctypes.data % 64 // raw.itemsize
    return raw[start : start + math.prod(shape)].reshape(shape)


def aligned_spins(rows: int, lanes: int) -> Spins:
    return aligned((rows, lanes), np.uint8, VACANT)


def unreachable(grid: Grid, window: range) -> InputError:
    low, high = grid.label(np.array([window.start, window[-1]]))
    return InputError(
        f"parallel.windows: no state was found from {low:g} to {high:g}; "
        "use fewer windows or a wider range"
    )


def free_batch(orders: Orders, walker: Walker) -> int:
    """As many samples as change the weights only a little."""
    lanes = len(walker.levels)
    drift = gain(orders, orders.start * lanes) * lanes / len(walker.window)
    ticks = orders.ticks if drift * orders.ticks < BATCH_DRIFT else int(BATCH_DRIFT / drift)
    return max(ticks, 1) * lanes


class VectorWalker(Walker):
    DRAWS: ClassVar[type[np.unsignedinteger]]

    def __init__(
        self,
        shared: Shared,
        grid: Grid,
        window: range,
        random: np.random.Generator,
        *,
        padding: int,
        powers: int = 0,
        groups: int = GROUPS,
    ) -> None:
        sites, lanes = shared.model.sites, shared.lanes
        sizes = Sizes(lanes, len(shared.model.names), powers, padding, groups)
        super().__init__(grid, window, sizes, np.zeros(sites, np.uint8))
        self.shared, self.grid, self._observables = shared, grid, sizes.observables
        self.lanes = Lanes(
            spins=aligned_spins(sites + 1, lanes),
            levels=np.zeros(lanes, np.int32),
            energy=np.zeros(lanes),
            streams=random.integers(2**32, size=(4, lanes), dtype=np.uint32),
            shared_stream=random.integers(2**64, size=4, dtype=np.uint64),
            last_end=np.zeros(lanes, np.int8),
        )
        self.levels = self.lanes.levels

    @abstractmethod
    def _own(self) -> Any:
        """What the kernel needs for this kind of energy."""

    @abstractmethod
    def _guide(self, ln_g: Floats) -> Floats: ...

    def _goals(self, low: int, high: int) -> list[int]:
        """Levels spread over the window, far enough inside it for a near miss to count."""
        window, reach, lanes = self.window, self.grid.outer.reach, self.shared.lanes
        first = min(window.start + reach, window[-1]) if window.start > low else low
        last = max(window[-1] - reach, window.start) if window[-1] < high else high
        return [round(first + (last - first) * (lane + 0.5) / lanes) for lane in range(lanes)]

    def _given(self, orders: Orders, ln_g: Floats, histogram: Ints) -> Walk:
        model, sites, lanes, block, _ = self.shared
        if sites.halves > 2 and orders.ticks:
            block = block._replace(guide=self._guide(ln_g))
        if sites.shuffled:  # the walk overwrites the route
            sites = sites._replace(order=sites.order.copy())
        one, other = np.split(sites.order, [sites.split])
        plan = model.probes.plan
        room = Room(
            routes=(one, other, one[::-1].copy(), other[::-1].copy()),
            draws=np.zeros(model.sites + 3, self.DRAWS),
            populations=np.zeros((model.states, lanes), np.uint32),
            counts=np.zeros((len(plan.classes) - 1, model.states, lanes), np.uint32),
            pairs=np.zeros((len(plan.shells) - 1, model.states**2, lanes), np.uint32),
            state=np.zeros(model.sites, np.uint8),
            measured=np.zeros(self._observables),
            visits=np.zeros(len(self.window), np.int64),
        )
        orders = orders._replace(batch=orders.batch or free_batch(orders, self))
        state = self.lanes, self.reached, self.tallies, self.frame
        return Walk(*state, sites, room, block, plan, self._own(), orders, ln_g, histogram)

    def _idle(self) -> Walk:
        """For a kernel that makes no round."""
        size = len(self.window)
        return self._given(frozen(0, size), np.zeros(size), np.zeros(size, np.int64))

    def count_moves(self) -> None:
        self.shared.kernel(walk.count_moves)(self._idle())

    def _walk(self, orders: Orders, ln_g: Floats, histogram: Ints) -> int:
        return self.shared.kernel(walk.advance)(self._given(orders, ln_g, histogram))

    def configurations(self) -> tuple[NDArray[Any], ...]:
        return self.lanes.spins.copy(), self.lanes.energy.copy()

    def adopt(self, configurations: tuple[NDArray[Any], ...], lanes: Flags) -> None:
        spins, (theirs, energies) = self.lanes.spins, configurations
        spins ^= (spins ^ theirs) * lanes.view(np.uint8)  # far faster than a masked copy
        self.lanes.energy[lanes] = energies[lanes]
