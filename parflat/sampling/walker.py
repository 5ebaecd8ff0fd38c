"""What a kernel offers to the rest of the package: a sampler, and the walkers that it makes."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Flags, Floats, Ints, Levels
from parflat.grid import Grid
from parflat.sampling.tallies import Drive, Tallies


class Landmark(NamedTuple):
    """A state that the pilot found, from which lanes can set out."""

    value: float  # along the first axis
    state: NDArray[Any]


class Stretch(NamedTuple):
    """The outcome of one walker's round."""

    ln_g: Floats
    histogram: Ints
    passages: int


class Sampler(Protocol):
    """A model with the way it is walked."""

    lanes: int
    per_move: bool  # a tick is a single move, not a sweep
    sweep_ticks: int
    tick_moves: int  # over all lanes
    move_cost: int  # a cautious estimate, in moves of the vector kernel
    proposals: int  # moves counted for each configuration sampled
    state_bytes: int
    observables: tuple[str, ...]
    fingerprint: str  # changes with anything about the model that the job does not spell out
    ln_total: float | None  # ln Σ ψ over all states
    ln_ground: float | None  # ln g of level 0

    def prepare(self, thorough: bool = False) -> None:
        """Compile the kernels or load them, and check the model."""

    def explore(self, random: np.random.Generator) -> tuple[Grid, list[Landmark]]:
        """The pilot: find the range, and divide it into bins."""

    def walker(self, grid: Grid, window: range, random: np.random.Generator) -> "Walker":
        """A walker whose lanes are still to be filled, by `enter` or from a checkpoint."""


class Walker(ABC):
    """Lanes of configurations inside one window, and what they have seen."""

    lanes: Any  # a named tuple of arrays
    levels: Levels  # [lane], from the window's first

    def __init__(
        self, window: range, shape: tuple[int, int, int], padding: int, state: NDArray[Any]
    ) -> None:
        """`shape` gives the numbers of groups, of jumps and of observables."""
        groups, jumps, observables = shape
        self.window, self._padding = window, padding
        self.tallies = Tallies(
            transitions=np.zeros((groups, len(window), jumps)),
            moments=np.zeros((groups, len(window), 1 + observables)),
            proposed=np.zeros(len(window) + 2 * padding, bool),
            best=np.array([np.inf]),
            best_state=np.zeros_like(state),
        )
        self.swaps = np.zeros(2, np.int64)  # accepted and tried, with the window above

    @abstractmethod
    def enter(self, landmarks: list[Landmark]) -> None:
        """Spread the lanes over the window."""

    @abstractmethod
    def _walk(self, drive: Drive, ln_g: Floats, histogram: Ints) -> int:
        """Update `ln_g` and `histogram` in place, and return the number of passages."""

    @abstractmethod
    def configurations(self) -> NDArray[Any]:
        """A copy of the lanes' states, for a partner to `adopt`."""

    @abstractmethod
    def adopt(self, configurations: NDArray[Any], lanes: Flags) -> None: ...

    @abstractmethod
    def best(self) -> tuple[float, NDArray[Any]]:
        """The lowest energy sampled, and its state as users see it."""

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The whole state, as views that a checkpoint reads or fills."""
        return self.lanes._asdict() | self.tallies._asdict() | {"swaps": self.swaps}

    @property
    def proposed(self) -> Flags:
        """The levels of the window that some move from a sampled state leads to."""
        return self.tallies.proposed[self._padding : self._padding + len(self.window)]

    def counts(self) -> Floats:
        """The transition counts of all groups together."""
        return self.tallies.transitions.sum(axis=0)

    def fade(self, factor: float) -> None:
        for sums in (self.tallies.transitions, self.tallies.moments):
            sums *= factor

    def advance(self, ln_g: Floats, drive: Drive) -> Stretch:
        """Walk one round, starting from the weights exp(-ln_g)."""
        ln_g, histogram = ln_g.copy(), np.zeros(len(ln_g), np.int64)
        return Stretch(ln_g, histogram, self._walk(drive, ln_g, histogram))
