"""A walker on the general kernel."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Flags, Floats, Ints
from parflat.errors import InputError, WalkError
from parflat.models.contract import Contract, State, place
from parflat.models.packing import Packing
from parflat.sampling.general.assembly import Kernels
from parflat.sampling.general.kernels import (
    NOT_A_NUMBER,
    ON_EDGE,
    Bins,
    Chart,
    Lanes,
    Log,
    Pull,
    Room,
    Walk,
)
from parflat.sampling.general.moves import mix_of
from parflat.sampling.grid import Axis, Grid, intersect
from parflat.sampling.tallies import Orders
from parflat.sampling.walker import Landmark, Sizes, Walker

ENTRY_SWEEPS = 25  # times `Shared.sweep`, for each strength of the pull towards a window
GUIDE = 2**15  # the most cells that lead to uneven bins
HUGE = 1e6  # bin widths
MEASUREMENTS = 256  # for each level, while the run doubles in length


class Shared(NamedTuple):
    """What all walkers of a run share."""

    contract: Contract
    kernels: Kernels
    state: State  # an example
    lanes: int
    packing: Packing
    size: int  # the moves in a sweep
    beta: float

    @property
    def sweep(self) -> int:
        """The most moves between measurements."""
        return max(4 * self.size, 64 if self.contract.compiled else 16)

    @property
    def knows_lowest(self) -> bool:
        """The model offers a lowest state. Its valley must not go unweighed."""
        contract = self.contract
        return bool(contract.search or (contract.is_tuned and len(contract.ordered_states)))

    def temper(
        self, state: State, words: Any, ln_steps: Floats, pull: Pull, moves: int, *sizes: int
    ) -> Log:
        """`sizes` are the numbers of samples and of changes to keep. Those not filled are NaN."""
        tried = np.zeros((len(ln_steps), 2), np.int64)
        log = Log(np.full(sizes[0], np.nan), np.full(sizes[1], np.nan), tried)
        mix = mix_of(self.contract, ln_steps[None], self.beta)
        log.values[-1] = self.kernels.temper(state, words, mix, pull, moves, log)
        return log

    def ln_steps(self, axis: Axis) -> Floats:
        """[bin, kind]"""
        if not axis.steps.size:
            return np.zeros((len(axis.centres), len(self.contract.moves)))
        return np.transpose([np.interp(axis.centres, axis.steps[0], s) for s in axis.steps[1:]])


def _bins(axis: Axis) -> Bins:
    widths = np.diff(axis.edges[1:-1])
    width = float(widths.min()) if len(widths) else 1.0
    even = len(widths) and np.ptp(widths) < 1e-9 * width
    if even:
        width = float(widths.mean())
    edges = axis.edges + ON_EDGE * width
    origin, span = edges[1] - width, float(widths.sum()) + 2 * width
    cells = 1 if even or not np.isfinite(origin) else min(int(4 * span / width), GUIDE)
    # A cell's values may round to a little below it.
    guide = np.searchsorted(edges, origin + (np.arange(cells) - 1e-6) * span / cells) - 1
    guide[0] = 0
    density = 1 / width if even else 0.0
    origin = origin if np.isfinite(origin) else 0.0
    return Bins(edges, origin, density, guide.astype(np.uint64), cells / span, axis.reach)


class GeneralWalker(Walker):
    def __init__(
        self, shared: Shared, grid: Grid, window: range, random: np.random.Generator
    ) -> None:
        sizes = Sizes(shared.lanes, len(shared.contract.names), powers=3)
        super().__init__(grid, window, sizes, shared.state)
        self.shared, self._grid, self._by_energy = shared, grid, grid.outer.name == "energy"
        huge = HUGE * float(grid.outer.widths.max()) if self._by_energy else np.inf
        self._ln_steps = shared.ln_steps(grid.outer)
        mix = mix_of(shared.contract, self._ln_steps, shared.beta)
        bins = _bins(grid.axes[0]), _bins(grid.axes[-1])
        self._chart = Chart(*bins, self.frame, 0, huge, mix, grid.outer.rough_ln_g)
        self.moves = np.zeros((len(shared.contract.moves), 2), np.int64)
        self.lanes = Lanes(
            states=np.zeros((shared.lanes, *shared.state.shape), shared.state.dtype),
            levels=np.zeros(shared.lanes, np.int32),
            streams=random.integers(2**64, size=(shared.lanes, 4), dtype=np.uint64),
            last_end=np.zeros(shared.lanes, np.int8),
        )
        self.levels = self.lanes.levels

    def enter(self, landmarks: list[Landmark]) -> None:
        """Start from the landmarks nearest to evenly spread goals, and pull any outside in."""
        grid, edges = self._grid, self._chart.outer.edges
        span = range(self.window.start // grid.row, self.window.stop // grid.row)
        inside, by_energy = (edges[span.start], edges[span.stop]), self._by_energy
        found = intersect(span, grid.outer.found)
        step = np.ptp(grid.outer.centres) / len(grid.outer.centres) * grid.outer.reach
        for lane, (state, words) in enumerate(
            zip(self.lanes.states, self.lanes.streams, strict=True)
        ):
            aim = found[len(found) * (2 * lane + 1) // (2 * len(self.levels))]
            goal, steps = grid.outer.centres[aim], self._ln_steps[aim]
            if by_energy and self.shared.knows_lowest and not lane:
                goal = max(inside[0], min(landmark.value for landmark in landmarks))
            nearest = sorted(landmarks, key=lambda landmark: abs(landmark.value - goal))
            for attempt, pull in enumerate(np.tile(np.geomspace(0.1, 1000, 8) / step, 3)):
                if attempt % 8 == 0:
                    state[:] = nearest[min(attempt // 8, len(nearest) - 1)].state
                moves = ENTRY_SWEEPS * self.shared.sweep
                towards = Pull(by_energy, pull, *inside)
                value = self.shared.temper(state, words, steps, towards, moves, 1, 0).values[0]
                if inside[0] < value <= inside[1]:
                    break
            else:
                raise InputError(
                    f"parallel.windows: no state was found with {grid.outer.name} from "
                    f"{inside[0]:g} to {inside[1]:g}; use fewer windows or a wider range"
                )
            self.place(lane, state)

    def place(self, lanes: int | slice, states: State) -> None:
        self.lanes.states[lanes] = states
        states = self.lanes.states[np.atleast_1d(np.arange(len(self.levels))[lanes])]
        energies, _, orders = np.array(list(map(self.shared.kernels.evaluate, states))).T
        levels = (
            np.searchsorted(self._chart.outer.edges, energies if self._by_energy else orders) - 1
        )
        if self._grid.row > 1:
            levels = levels * self._grid.row + np.searchsorted(self._chart.inner.edges, orders) - 1
        self.levels[lanes] = np.squeeze(levels) - self.window.start
        if energies.min() < self.tallies.best[0]:
            self.tallies.best[0] = energies.min()
            self.tallies.best_state[:] = states[energies.argmin()]

    def _interval(self, ticks: int) -> int:
        """Moves between measurements: few until each level has had many, then a few sweeps."""
        enough = ticks * len(self.levels) // (MEASUREMENTS * len(self.window))
        return self.shared.sweep >> min((self.shared.sweep // max(enough, 1)).bit_length(), 4)

    def _walk(self, orders: Orders, ln_g: Floats, histogram: Ints) -> int:
        count = len(self.levels)
        energies, psis, values = np.zeros((3, count))
        groups, visited = np.zeros(count, np.uint64), np.zeros(orders.batch or 1, np.uint64)
        since, measured = np.zeros(count, np.int64), np.zeros(len(self.shared.contract.names))
        spare = self.shared.state.copy()
        room = Room(energies, psis, values, groups, since, measured, spare, self.moves, visited)
        chart = self._chart._replace(sweep=self._interval(orders.start))
        walk = Walk(self.lanes, self.reached, self.tallies, chart, room, orders, ln_g, histogram)
        try:
            outcome = self.shared.kernels.walk(walk)
        except InputError as error:
            raise WalkError(str(error)) from None
        except (ArithmeticError, AssertionError, LookupError, ValueError) as error:
            raise self._failure(f"the model raised {error!r} during the run") from None
        if outcome < 0:
            fault = "led to NaN" if outcome == NOT_A_NUMBER else "gave a wrong energy change"
            raise self._failure(f"a rare move {fault}; `parflat check` may show it")
        return outcome

    def _failure(self, what: str) -> WalkError:
        places = dict.fromkeys(place(move.propose) for move in self.shared.contract.moves.values())
        return WalkError(f"{' or '.join(places)}: {what}")

    def arrays(self) -> dict[str, NDArray[Any]]:
        return super().arrays() | {"moves": self.moves}

    def configurations(self) -> NDArray[Any]:
        return self.lanes.states.copy()

    def adopt(self, configurations: NDArray[Any], lanes: Flags) -> None:
        self.lanes.states[lanes] = configurations[lanes]

    def lowest(self) -> Landmark:
        state = self.tallies.best_state
        return Landmark(self.shared.kernels.evaluate(state)[0], state.copy())
