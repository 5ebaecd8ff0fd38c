"""A contract model on the general kernel, and the pilot that finds its range."""

import warnings

import numpy as np
from numba.core.errors import NumbaWarning

from parflat.arrays import Floats
from parflat.errors import InputError
from parflat.grid import Axis, Grid
from parflat.job import Bins, Job
from parflat.models.contract import RESERVED, Contract, State
from parflat.sampling.general.assembly import Walk, assemble
from parflat.sampling.general.audit import audit, initial_state
from parflat.sampling.general.binning import Scan, make_axis
from parflat.sampling.general.walker import Engine, GeneralWalker
from parflat.sampling.streams import Purpose, generator
from parflat.sampling.tallies import frozen
from parflat.sampling.walker import Landmark

PULLS = np.r_[0, np.geomspace(0.02, 200, 28)]  # in units of one over the mean change
SAMPLES = 1000  # for each pull
NOWHERE = (0.0, 0.0)  # an empty goal


class GeneralSampler:
    per_move, proposals, move_cost = True, 1, 1000  # a user's move may take a microsecond
    ln_ground: float | None = None

    def __init__(self, contract: Contract, job: Job) -> None:
        order, temperature = job.order.name, job.model.temperature
        if order is not None and order not in contract.observables:
            names = ", ".join(contract.observables) or "none"
            raise InputError(f'order.name = "{order}": the model\'s observables are: {names}')
        beta = 1 / temperature if temperature else 0.0
        self._walk = Walk(order, order is None or job.order.joint, beta, job.method.name == "cmc")
        state = initial_state(contract, generator(0, Purpose.AUDIT))
        self._job, self.lanes, self.state_bytes = job, job.method.lanes or 1, state.nbytes
        self.sweep_ticks, self.tick_moves = max(state.size, 64), self.lanes
        self.observables = (*RESERVED, *contract.observables)
        self.ln_total = None if beta else contract.ln_total
        kernels = assemble(contract, self._walk)
        self.fingerprint = contract.fingerprint
        if job.model.name == "custom":
            self.fingerprint = f"{state.dtype}{state.shape}{kernels.digest}"
        self.engine = Engine(contract, kernels, state, self.lanes, max(4 * state.size, 64))

    def walker(self, grid: Grid, window: range, random: np.random.Generator) -> GeneralWalker:
        return GeneralWalker(self.engine, grid, window, random)

    def prepare(self, thorough: bool = False) -> None:
        contract, kernels, state, *_ = self.engine
        with warnings.catch_warnings():
            # numba caches no kernel that holds an array of over 1 MB; it is compiled each time.
            warnings.filterwarnings("ignore", "(?s).*Cannot cache", NumbaWarning)
            audit(contract, self._walk.order, kernels.audit, thorough)
            axis = Axis(
                "", np.array([-np.inf, 0, np.inf]), np.zeros(2), range(2), range(2), range(2), 1
            )
            walker = self.walker(Grid.with_all_jumps(axis), range(1), np.random.default_rng(0))
            walker.lanes.states[:] = state
            walker.advance(np.zeros(1), frozen(0, 1))
            kernels.temper(
                state.copy(), walker.lanes.streams[0], True, 0.0, NOWHERE, 0, np.zeros(1)
            )
            kernels.evaluate(state)

    def _axis(
        self, name: str, spec: Bins, random: np.random.Generator
    ) -> tuple[Axis, list[Landmark]]:
        """Anneal a value down and up, and bin what was seen."""
        contract, kernels, example, *_ = self.engine
        by_energy, words = name == "energy", random.integers(2**64, size=4, dtype=np.uint64)
        moves = int(np.clip(100 * example.size, 4 * SAMPLES, 500 * SAMPLES))
        landmarks: list[Landmark] = []

        def sample(state: State, pull: float, moves: int = moves) -> tuple[Floats, float, float]:
            values = np.zeros(SAMPLES)
            for _ in range(2):  # the first pass settles
                value, step, longest = kernels.temper(
                    state, words, by_energy, pull, NOWHERE, moves, values
                )
            landmarks.append(Landmark(value, state.copy()))
            return values, step, longest

        start = initial_state(contract, random)
        free, step, longest = sample(start.copy(), 0.0)
        # A stationary walk spans about the same range however long it is.
        later, _, widest = sample(start.copy(), 0.0, max(16 * moves, 500 * SAMPLES))
        unbounded = later.max() - free.min() > 8 * (np.ptp(free) + longest)
        if unbounded:
            del landmarks[:]
            step = kernels.temper(start.copy(), words, by_energy, 0.0, NOWHERE, 100, np.zeros(1))[1]
        else:
            longest = max(longest, widest)
        pulls, cooled, heated = PULLS / (step or 1), start.copy(), start.copy()
        down = np.array([later, *(sample(cooled, pull)[0] for pull in pulls[1:])])
        # Beyond infinite temperature, only a finite number of states surely keeps energy bounded.
        discrete = example.dtype.kind in "biu"
        rising = not unbounded and (discrete or not by_energy or spec.max is not None)
        up = np.array([later, *(sample(heated, -p)[0] if rising else later for p in pulls[1:])])
        for ordered in contract.ordered_states:
            state = np.array(ordered, example.dtype).reshape(example.shape)
            landmarks.append(Landmark(kernels.evaluate(state)[0 if by_energy else 2], state))
        if discrete:
            known = [landmark.value for landmark in landmarks]
            down[-1, 0], up[-1, 0] = min(known), max(known)
        coldest = None
        if by_energy and (temperature := self._job.energy.lowest_temperature):
            lowest = min(landmarks, key=lambda landmark: landmark.value)
            values = sample(lowest.state.copy(), max(1 / temperature - self._walk.beta, 0.0))[0]
            coldest = max(values.mean() - 7 * values.std(), (lowest.value + values.min()) / 2)
            coldest = min(coldest, values.min())
            if not (discrete or spec.width or spec.count):
                spec = spec.model_copy(update={"width": min(step, temperature, np.ptp(down) / 50)})
        scan = Scan(pulls, down, up, step, longest, bool(unbounded), discrete, example.size)
        return make_axis(scan, spec, name, coldest, self._job.order.joint), landmarks

    def explore(self, random: np.random.Generator) -> tuple[Grid, list[Landmark]]:
        wishes: list[tuple[str, Bins]] = [("energy", self._job.energy)] * self._walk.by_energy
        if self._walk.order is not None:
            wishes.append((self._walk.order, self._job.order))
        axes, landmarks = zip(
            *(self._axis(name, spec, random) for name, spec in wishes), strict=True
        )
        return Grid.with_all_jumps(*axes), landmarks[0]
