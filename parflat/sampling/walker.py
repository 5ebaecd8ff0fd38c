"""A walker: lanes of configurations inside one window, and what they have seen."""

from abc import ABC, abstractmethod
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Flags, Floats, Ints, Levels
from parflat.sampling.grid import Grid
from parflat.sampling.tallies import GROUPS, OBSERVABLE_POWERS, POWERS, Orders, Tallies


class Landmark(NamedTuple):
    """A state that the pilot found, from which lanes can set out."""

    value: float  # along the first axis
    state: NDArray[Any]


class RoundTotals(NamedTuple):
    """What a walker has done in one round. Those of a window's walkers add up."""

    ln_g: Floats
    histogram: Ints
    passages: int
    proposed: Flags  # the levels that some move has led to, in any round

    def plus(self, other: RoundTotals) -> RoundTotals:
        return RoundTotals(*map(add, self, other, strict=True))


class Sizes(NamedTuple):
    lanes: int
    observables: int
    powers: int = 0  # of the energy, to sum where its bins are exact or are no axis
    padding: int = 0  # of `Tallies.proposed`
    groups: int = GROUPS


class Walker(ABC):
    lanes: Any  # a named tuple of arrays
    levels: Levels  # [lane], from the window's first

    def __init__(self, grid: Grid, window: range, sizes: Sizes, state: NDArray[Any]) -> None:
        groups, levels, columns = sizes.groups, len(window), 1 + sizes.observables
        if grid.has_real_energies:
            sizes = sizes._replace(powers=POWERS)
            columns = POWERS + OBSERVABLE_POWERS * sizes.observables
        self.window, self.frame, self._padding = window, grid.frame(window), sizes.padding
        self.tallies = Tallies(
            transitions=np.zeros((groups, levels, len(grid.jumps))),
            energies=np.zeros((groups, levels, sizes.powers)),
            moments=np.zeros((groups, levels, columns)),
            ground=np.zeros((groups, 2 + sizes.observables)),
            proposed=np.zeros(levels + 2 * sizes.padding, bool),
            arrivals=np.zeros(levels + 1, np.int64),
            best=np.array([np.inf]),
            best_state=np.zeros_like(state),
        )
        # As `follow` keeps it. Nothing counts as an arrival until a configuration has melted.
        self.reached = np.tile([-np.inf, np.inf, -np.inf], (sizes.lanes, 1))
        self.swaps = np.zeros(2, np.int64)  # accepted and tried, with the window above
        self.moves = np.zeros((0, 2), np.int64)  # likewise, for each of `Sampler.moves`

    @abstractmethod
    def enter(self, landmarks: list[Landmark]) -> None:
        """Spread the lanes over the window."""

    @abstractmethod
    def place(self, lanes: int | slice, states: NDArray[Any]) -> None:
        """Put one state into all of these lanes, or one into each. They must lie in the window."""

    @abstractmethod
    def _walk(self, orders: Orders, ln_g: Floats, histogram: Ints) -> int:
        """Update `ln_g` and `histogram` in place, and return the number of passages."""

    @abstractmethod
    def configurations(self) -> Any:
        """A copy of the lanes' states, for a partner to `adopt`."""

    @abstractmethod
    def adopt(self, configurations: Any, lanes: Flags) -> None: ...

    @abstractmethod
    def lowest(self) -> Landmark:
        """The lowest energy sampled, and its state."""

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The whole state, as views that a checkpoint reads or fills."""
        own = {"reached": self.reached, "swaps": self.swaps}
        return dict(**self.lanes._asdict(), **self.tallies._asdict(), **own)  # no name twice

    @property
    def proposed(self) -> Flags:
        """The levels of the window that some move from a sampled state leads to."""
        return self.tallies.proposed[self._padding : self._padding + len(self.window)]

    def counts(self) -> Floats:
        """The transition counts of all groups together."""
        return self.tallies.transitions.sum(axis=0)

    def fade(self, factor: float) -> None:
        for sums in self.tallies[:4]:
            sums *= factor

    def lighten(self, factors: Floats) -> None:
        """Multiply the tallies of each level by its factor."""
        heavy = np.flatnonzero(factors < 1)
        for sums in self.tallies[:3]:
            sums[:, heavy] *= factors[heavy, None]
        if len(sampled := np.flatnonzero(self.tallies.energies[..., :1].any(axis=(0, 2)))):
            self.tallies.ground[:] *= factors[sampled[0]]  # it is a part of the lowest level

    def advance(self, ln_g: Floats, orders: Orders) -> RoundTotals:
        """Walk one round, starting from the weights exp(-ln_g)."""
        ln_g, histogram = ln_g.copy(), np.zeros(len(ln_g), np.int64)
        passages = self._walk(orders, ln_g, histogram)
        return RoundTotals(ln_g, histogram, passages, self.proposed)
