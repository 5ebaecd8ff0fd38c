"""A walker on the vector kernel."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Flags, Floats, Ints, Spins
from parflat.errors import InputError
from parflat.models.rules import VACANT
from parflat.models.spins import Ladder, SpinModel
from parflat.sampling.tallies import GROUPS, Drive
from parflat.sampling.vector.kernels import Kernels, Lanes, Sites, Tempering
from parflat.sampling.vector.tempering import guide, spread
from parflat.sampling.walker import Landmark, Walker

ENTRY_SWEEPS = 1000


class Engine(NamedTuple):
    """What all walkers of a run share."""

    model: SpinModel
    ladder: Ladder
    kernels: Kernels
    sites: Sites
    lanes: int
    observables: int
    room: Tempering  # which all walkers of a rank use in turn


def aligned_spins(rows: int, lanes: int) -> Spins:
    """Rows that start on cache lines; a load that straddles two costs double."""
    raw = np.full(rows * lanes + 64, VACANT, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + rows * lanes].reshape(rows, lanes)


class VectorWalker(Walker):
    def __init__(
        self, engine: Engine, window: range, random: np.random.Generator, groups: int = GROUPS
    ) -> None:
        sites, jumps, lanes = engine.model.sites, engine.ladder.rule.jumps, engine.lanes
        shape = groups, len(jumps), engine.observables
        super().__init__(window, shape, jumps[-1], np.zeros(sites, np.uint8))
        self.engine = engine
        self.lanes = Lanes(
            spins=aligned_spins(sites + 1, lanes),
            levels=np.zeros(lanes, np.int32),
            streams=random.integers(2**32, size=(4, lanes), dtype=np.uint32),
            shared_stream=random.integers(2**64, size=4, dtype=np.uint64),
            last_end=np.zeros(lanes, np.int8),
        )
        self.levels = self.lanes.levels
        self._spread = spread(window, engine.ladder.levels, jumps[-1])

    def place(self, lane: int | slice, state: Spins, level: int) -> None:
        self.lanes.spins[:-1].T[lane] = state
        self.levels[lane] = level - self.window.start

    def observe(self) -> None:
        """Count the moves open to each lane, without making any."""
        engine = self.engine
        moves = np.zeros((len(engine.ladder.rule.jumps), engine.lanes), np.uint32)
        engine.kernels.record(
            self.lanes.spins, self.levels, self.tallies, engine.sites.neighbours, moves, 0
        )

    def _goals(self, low: int, high: int) -> list[int]:
        """Levels spread over the window, far enough inside it for a near miss to count."""
        window, reach, lanes = self.window, self.engine.ladder.rule.jumps[-1], self.engine.lanes
        first = window.start + reach if window.start > low else low
        last = window[-1] - reach if window[-1] < high else high
        return [round(first + (last - first) * (lane + 0.5) / lanes) for lane in range(lanes)]

    def enter(self, landmarks: list[Landmark]) -> None:
        """Fill the lanes by disordering the lowest and the highest state.

        Going towards infinite temperature there is always a move ahead, so nothing gets stuck,
        and no domain walls freeze in as they would in a quench.
        """
        model, ladder, kernels, sites, *_ = self.engine
        low, high = (ladder.level(landmark.value) for landmark in landmarks)
        typical, attempts = ladder.level(model.typical_energy), ENTRY_SWEEPS * model.sites
        for lane, goal in enumerate(self._goals(low, high)):
            origin, landmark = (low, landmarks[0]) if goal <= typical else (high, landmarks[1])
            spins = np.append(landmark.state, np.uint8(VACANT))[:, None]
            stream = self.lanes.shared_stream
            level = goal - kernels.steer(spins, sites.neighbours, stream, goal - origin, attempts)
            if level not in self.window:
                ends = ladder.energy(np.array([self.window.start, self.window[-1]]))
                raise InputError(
                    f"parallel.windows: no state was found from {ends[0]:g} to {ends[1]:g}; "
                    "use fewer windows or a wider range"
                )
            self.place(lane, spins[:-1, 0], level)
        self.observe()

    def _walk(self, drive: Drive, ln_g: Floats, histogram: Ints) -> int:
        _, _, kernels, sites, *_, room = self.engine
        if sites.halves > 2:
            room = room._replace(guide=guide(ln_g, self.proposed, self._spread))
        return kernels.walk(self.lanes, self.tallies, sites, room, drive, ln_g, histogram)

    def configurations(self) -> NDArray[Any]:
        return self.lanes.spins.copy()

    def adopt(self, configurations: NDArray[Any], lanes: Flags) -> None:
        spins = self.lanes.spins
        spins ^= (spins ^ configurations) * lanes.view(np.uint8)  # far faster than a masked copy

    def best(self) -> tuple[float, NDArray[Any]]:
        energy = self.engine.ladder.energy(self.window.start + int(self.tallies.best[0]))
        return float(energy), self.engine.model.labelled(self.tallies.best_state)
