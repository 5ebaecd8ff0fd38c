"""A walker on the general kernel."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Flags, Floats, Ints
from parflat.errors import InputError, WalkError
from parflat.grid import Axis, Grid, intersect
from parflat.models.contract import Contract, State, place
from parflat.sampling.general.assembly import Kernels
from parflat.sampling.general.kernels import NOT_A_NUMBER, ON_EDGE, Bins, Lanes
from parflat.sampling.tallies import GROUPS, Drive
from parflat.sampling.walker import Landmark, Walker

ENTRY_SWEEPS = 25  # times `Engine.sweep`, for each strength of the pull towards a window


class Engine(NamedTuple):
    """What all walkers of a run share."""

    contract: Contract
    kernels: Kernels
    state: State  # an example
    lanes: int
    sweep: int  # moves between measurements


def _bins(axis: Axis) -> Bins:
    widths = np.diff(axis.edges[1:-1])
    width = float(widths.min()) if len(widths) else 1.0
    even = len(widths) and np.ptp(widths) < 1e-9 * width
    if even:
        width = float(widths.mean())
    edges = axis.edges + ON_EDGE * width
    return Bins(edges, edges[1] - width, 1 / width if even else 0.0, axis.reach)


class GeneralWalker(Walker):
    def __init__(
        self, engine: Engine, grid: Grid, window: range, random: np.random.Generator
    ) -> None:
        shape = GROUPS, len(grid.jumps), 2 + len(engine.contract.observables)
        super().__init__(window, shape, 0, engine.state)
        self.engine, self._grid = engine, grid
        self._axes = _bins(grid.axes[0]), _bins(grid.axes[-1]), window.start, engine.sweep
        self.lanes = Lanes(
            states=np.zeros((engine.lanes, *engine.state.shape), engine.state.dtype),
            levels=np.zeros(engine.lanes, np.int32),
            streams=random.integers(2**64, size=(engine.lanes, 4), dtype=np.uint64),
            last_end=np.zeros(engine.lanes, np.int8),
        )
        self.levels = self.lanes.levels

    def enter(self, landmarks: list[Landmark]) -> None:
        """Start from the landmarks nearest to evenly spread goals, and pull any outside in."""
        grid, kernels, edges = self._grid, self.engine.kernels, self._axes[0].edges
        span = range(self.window.start // grid.row, self.window.stop // grid.row)
        inside, by_energy = (edges[span.start], edges[span.stop]), grid.outer.name == "energy"
        found = intersect(span, grid.outer.found)
        step = np.ptp(grid.outer.centres) / len(grid.outer.centres) * grid.outer.reach
        for lane, (state, words) in enumerate(
            zip(self.lanes.states, self.lanes.streams, strict=True)
        ):
            goal = grid.outer.centres[found[len(found) * (2 * lane + 1) // (2 * len(self.levels))]]
            nearest = sorted(landmarks, key=lambda landmark: abs(landmark.value - goal))
            for attempt, pull in enumerate(np.tile(np.geomspace(0.1, 1000, 8) / step, 3)):
                if attempt % 8 == 0:
                    state[:] = nearest[attempt // 8].state
                moves = ENTRY_SWEEPS * self.engine.sweep
                value = kernels.temper(state, words, by_energy, pull, inside, moves, np.zeros(1))[0]
                if inside[0] < value <= inside[1]:
                    break
            else:
                raise InputError(
                    f"parallel.windows: no state was found with {grid.outer.name} from "
                    f"{inside[0]:g} to {inside[1]:g}; use fewer windows or a wider range"
                )
            energy, _, order = kernels.evaluate(state)
            level = (np.searchsorted(edges, value) - 1) * grid.row
            if grid.row > 1:
                level += np.searchsorted(self._axes[1].edges, order) - 1
            self.levels[lane] = level - self.window.start
            if energy < self.tallies.best[0]:
                self.tallies.best[0], self.tallies.best_state[:] = energy, state

    def _walk(self, drive: Drive, ln_g: Floats, histogram: Ints) -> int:
        propose, walk = self.engine.contract.propose, self.engine.kernels.walk
        try:
            outcome = walk(self.lanes, self.tallies, self._axes, drive, ln_g, histogram)
        except (ArithmeticError, AssertionError, LookupError, ValueError) as error:
            raise WalkError(
                f"{place(propose)}: the model raised {error!r} during the run"
            ) from None
        if outcome < 0:
            fault = "led to NaN" if outcome == NOT_A_NUMBER else "gave a wrong energy change"
            raise WalkError(f"{place(propose)}: a rare move {fault}; `parflat check` may show it")
        return outcome

    def configurations(self) -> NDArray[Any]:
        return self.lanes.states.copy()

    def adopt(self, configurations: NDArray[Any], lanes: Flags) -> None:
        self.lanes.states[lanes] = configurations[lanes]

    def best(self) -> tuple[float, NDArray[Any]]:
        state = self.tallies.best_state
        return self.engine.kernels.evaluate(state)[0], self.engine.contract.present(state)
