"""What a kernel offers to the rest of the package, and what it is told."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Flags, Floats
from parflat.job.schema import Bins, Energy
from parflat.models.contract import Contract
from parflat.models.description import Fingerprint, Origin
from parflat.models.discrete.model import SiteModel
from parflat.models.magnets.model import Magnet
from parflat.sampling.grid import Axis, Grid
from parflat.sampling.walker import Landmark, Walker

Model = SiteModel | Magnet | Contract


@dataclass(frozen=True)
class Request:
    """How a model is to be walked. `None` leaves the choice to the kernel."""

    axes: Mapping[str, Bins] = field(default_factory=lambda: {"energy": Energy()})
    beta: float = 0.0  # ψ has a factor exp(-βE)
    lanes: int | None = None
    site_order: str | None = None
    tempering: bool = False
    may_temper: bool = True  # the job sets nothing that rules tempered blocks out
    batch: int | None = None  # samples between updates of the weights
    subtracts_shares: bool = False  # the method's update lowers all levels, as CMC's does
    measures: bool = True  # the observables are wanted

    @property
    def is_in_energy(self) -> bool:
        """The walk is in the energy alone, with no temperature of its own."""
        return list(self.axes) == ["energy"] and not self.beta


class Sampler(ABC):
    """A model on one kernel. The class says what the kernel can do, and its defaults."""

    NAME: ClassVar[str]
    # Raised whenever stored walkers or counts would no longer mean the same to the kernel.
    REVISION: ClassVar[int]
    LANES: ClassVar[int]
    SITE_ORDERS: ClassVar[tuple[str, ...]]  # the default first
    BATCH: ClassVar[int | None]  # CMC's L; None lets it grow as the gain falls
    CAN_TEMPER: ClassVar[bool]
    COUNTS_LEAD: ClassVar[bool]  # its counts say enough to lead lanes into unexplored levels
    COUNTS_ALL_JUMPS: ClassVar[bool] = False  # however long they are

    lanes: int
    sites: int
    sweep_ticks: int
    tick_moves: int  # over all lanes
    least_batch: int  # the samples that are taken together, between which no weight can change
    shortest_round: int  # ticks; less would be all overhead
    move_cost: int  # a cautious estimate, in moves of the vector kernel
    proposals: int  # moves counted for each configuration sampled
    state_bytes: int
    observables: tuple[str, ...]
    moves: tuple[str, ...] = ()  # the kinds whose acceptance is counted
    volume = 0.0  # as in the contract
    has_sites = True  # otherwise `sites` is only the size of a state
    fingerprint: Fingerprint  # of anything about the model that the job does not spell out
    ln_total: float | None  # ln Σ ψ over all states
    ln_ground: float | None  # ln g of level 0
    counts_states: bool  # g is a number of states, so any state adds at least 1
    is_ferromagnet: bool  # as in the contract
    # On a regular lattice, the energies of the lowest and the highest ordered state. If no state
    # lies beyond one of them, no deep valley hides at that end.
    ordered_energies: tuple[float, float] | None
    origin: Origin  # the file that the model was read from

    @abstractmethod
    def __init__(self, model: Model, request: Request) -> None: ...

    @classmethod
    @abstractmethod
    def accepts(cls, model: Model, request: Request) -> bool: ...

    @abstractmethod
    def prepare(self, thorough: bool = False) -> None:
        """Compile the kernels or load them, and check the model."""

    def test_moves(self, grid: Grid, landmarks: list[Landmark]) -> tuple[list[str], list[str]]:
        """What a statistical test of the model's own moves has shown, and what it doubts."""
        return [], []

    @abstractmethod
    def explore(
        self, random: np.random.Generator, axes: tuple[Axis, ...] = ()
    ) -> tuple[Grid, list[Landmark]]:
        """The pilot: find the range and divide it into bins, those of `axes` if they can serve."""

    @abstractmethod
    def warm(self, state: NDArray[Any], temperature: float, random: np.random.Generator) -> Floats:
        """Samples of the energy at a temperature, from a walk that starts in a state."""

    @abstractmethod
    def present(self, state: NDArray[Any]) -> NDArray[Any]:
        """A state as users see it."""

    @abstractmethod
    def walker(self, grid: Grid, window: range, random: np.random.Generator) -> Walker:
        """A walker whose lanes are still to be filled: by `enter`, `place` or a checkpoint."""

    @abstractmethod
    def guess_weights(
        self,
        grid: Grid,
        window: range,
        counts: Floats,
        ln_g: Floats,
        settled: Flags,
        frequencies: Floats,
    ) -> Floats:
        """`ln_g` with the unsettled levels set from the counts, for the desired `frequencies`."""

    def recognises(self, grid: Grid, window: range, stored: Mapping[str, NDArray[Any]]) -> bool:
        """Whether the model still gives a stored walker's states the values that they had."""
        return True
