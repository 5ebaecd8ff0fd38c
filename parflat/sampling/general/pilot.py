"""The general kernel's pilot: annealing a value towards both ends, to see its range."""

import math
from typing import NamedTuple

import numpy as np

from parflat.arrays import Floats
from parflat.job.schema import Bins
from parflat.models.contract import State
from parflat.sampling.general.kernels import Log, Pull
from parflat.sampling.general.walker import Shared
from parflat.sampling.scan import PULLS, TAIL, Scan
from parflat.sampling.walker import Landmark

SAMPLES = 1000  # for each pull
CHANGES = 2**14  # that are kept, to size the moves
THRIFT = 40  # a model in plain Python gets so many times fewer of both
HEAVY_TAIL = 100  # the largest sample lies so many times further out than the middle half spans
TUNINGS = 12  # at most, for each pull. Each changes a step by a factor of up to 8.
WIDEST_STEP = 1e3  # over a move's first, unless it sets a limit


class Stage(NamedTuple):
    """What one pull has shown."""

    value: float  # its mean
    strength: float  # which is the slope of ln g there
    ln_steps: Floats


class Pilot:
    """For one axis. `landmarks` collects a state from each stage."""

    def __init__(self, shared: Shared, name: str, random: np.random.Generator) -> None:
        self._shared, self._pull = shared, Pull(name == "energy", 0.0)
        self._words = random.integers(2**64, size=4, dtype=np.uint64)
        self._start = shared.packing.initial(random)
        self._thrift = 1 if shared.contract.compiled else THRIFT
        self._samples = SAMPLES // self._thrift
        sweeps = 100 if shared.contract.compiled else 5
        self._moves = int(np.clip(sweeps * shared.size, 4 * self._samples, 500 * self._samples))
        self._longest = 0.0  # of all changes proposed
        self._kinds = list(shared.contract.moves.values())
        self._ln_steps = np.log([move.step for move in self._kinds])
        self.is_tuned = shared.contract.is_tuned
        self.landmarks: list[Landmark] = []
        self.stages: list[Stage] = []

    def _walk(self, state: State, pull: Pull, moves: int, samples: int) -> Log:
        sizes = samples, CHANGES // self._thrift
        return self._shared.temper(state, self._words, self._ln_steps, pull, moves, *sizes)

    def _temper(self, state: State, pull: Pull, moves: int, samples: int) -> tuple[Floats, Floats]:
        """Samples of the value, and the changes that were proposed."""
        values, changes, _ = self._walk(state, pull, moves, samples)
        return values, changes[np.isfinite(changes)]

    def _tune(self, state: State, pull: Pull) -> None:
        """Bring each step to where its move is accepted as often as it should be."""
        kinds = [(m.is_tuned, m.acceptance, m.step, m.largest_step) for m in self._kinds]
        is_tuned, aims, first, largest = np.array(kinds, float).T
        ceiling = np.log(np.where(np.isfinite(largest), largest, WIDEST_STEP * first))
        earlier, successes = self._ln_steps, np.zeros(len(aims))
        for _ in range(TUNINGS):
            accepted, tried = self._walk(state, pull, max(self._moves // 2, 60), 1).moves.T
            successes += accepted
            rate = (accepted + aims) / (tried + 1)
            change = np.clip(np.log(rate / (1 - rate) * (1 - aims) / aims) / 2, -2, 2) * is_tuned
            before, self._ln_steps = self._ln_steps, np.minimum(self._ln_steps + change, ceiling)
            if (np.abs(self._ln_steps - before) < 0.1 + 2 / np.sqrt(tried + 1)).all():
                break
        # A move that nothing makes possible, as in an empty box, says nothing about its step.
        self._ln_steps = np.where(successes > 0, self._ln_steps, earlier)

    def _sample(self, state: State, strength: float, moves: int = 0) -> tuple[Floats, Floats]:
        pull = self._pull._replace(strength=float(strength))
        self._temper(state, pull, moves or self._moves, 1)  # to settle
        if self.is_tuned:
            self._tune(state, pull)
        values, changes = self._temper(state, pull, moves or self._moves, self._samples)
        self.landmarks.append(Landmark(values[-1], state.copy()))
        middle = values.mean() if np.abs(values).max() < 1e100 else values[-1]
        self.stages.append(Stage(float(middle), strength, self._ln_steps))
        self._longest = max(self._longest, float(np.abs(changes).max(initial=0)))
        return values, changes

    def _free_walk(self) -> tuple[Floats, Floats, bool]:
        """As `_sample` with no pull, and whether the value runs away."""
        first, changes = self._sample(self._start.copy(), 0.0)
        # A stationary walk spans about the same range however long it is.
        moves = max(16 * self._moves, 500 * SAMPLES // self._thrift**2)
        later, more = self._sample(self._start.copy(), 0.0, moves)
        span = np.ptp(first) + np.abs(changes).max(initial=0)
        return later, np.r_[changes, more], bool(later.max() - first.min() > 8 * span)

    def _has_heavy_tail(self, values: Floats, changes: Floats) -> bool:
        """As where hard cores overlap."""
        low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
        usual = high - low + (np.quantile(np.abs(changes), 0.25) if len(changes) else 0)
        # A rare overlap shows among the changes long before it does among the samples.
        furthest = max(values.max() - middle, np.abs(changes).max(initial=0) / HEAVY_TAIL)
        return bool(furthest > HEAVY_TAIL * usual)

    def _confine(self, wall: float) -> None:
        """Keep all further walks below a value, and bring the start there."""
        self._pull = self._pull._replace(wall=float(wall))
        inside = self._pull._replace(strength=1e300, low=-math.inf, high=float(wall))
        self._temper(self._start, inside, 16 * self._moves, 1)

    def _is_discrete(self, state: State) -> bool:
        """Whether the values are separate: the same changes then recur."""
        if self._shared.packing.is_whole and not self.is_tuned:
            return True
        frozen = self._pull._replace(strength=1e300)
        self._temper(state := state.copy(), frozen, self._moves, 1)
        changes = self._temper(state, frozen, CHANGES // self._thrift, 1)[1]
        return len(np.unique(changes)) < 0.5 * len(changes) or not len(changes)

    def _add_ordered_states(self) -> None:
        shared = self._shared
        states = list(map(shared.packing.packed, shared.contract.ordered_states))
        if shared.contract.search and self._pull.by_energy:
            states.append(self._lowest())
            shared.kernels.search(states[-1], self._words)
        for state in states:
            value = shared.kernels.evaluate(state)[0 if self._pull.by_energy else 2]
            self.landmarks.append(Landmark(value, state))

    def scan(self, spec: Bins, runs_away: bool = False) -> Scan:
        """If the value is known to run away, `spec` has a maximum."""
        free = changes = np.zeros(0)
        if not runs_away:
            free, changes, runs_away = self._free_walk()
        typical = math.inf if runs_away else float(np.median(free))
        if unbounded := runs_away or self._has_heavy_tail(free, changes):
            self.landmarks, self.stages, self._longest = [], [], 0.0
            if spec.max is not None:
                self._confine(spec.max)
                free, changes = self._sample(self._start.copy(), 0.0)
        step = float(np.abs(changes).mean()) if len(changes) else 0.0
        pulls, cooled, heated = PULLS / (step or 1), self._start.copy(), self._start.copy()
        free_steps = self._ln_steps
        down = np.array([free, *(self._sample(cooled, pull)[0] for pull in pulls[1:])])
        discrete = self._is_discrete(cooled)
        # Beyond infinite temperature, only a finite number of states surely keeps energy bounded.
        rising = not unbounded and (discrete or not self._pull.by_energy or spec.max is not None)
        self._ln_steps = free_steps
        up = np.array([free, *(self._sample(heated, -p)[0] if rising else free for p in pulls[1:])])
        self._add_ordered_states()
        if discrete or not self._pull.by_energy:
            known = [landmark.value for landmark in self.landmarks]
            down[-1, 0], up[-1, 0] = min(*known, down[-1, 0]), max(*known, up[-1, 0])
        sites = self._shared.size
        return Scan(pulls, down, up, step, self._longest, typical, unbounded, discrete, sites)

    def warm(self, beta: float) -> Floats:
        """Energies under this pull, starting from the lowest known state."""
        return self._sample(self._lowest(), max(beta, 0.0), 4 * self._moves)[0]

    def _lowest(self) -> State:
        return min(self.landmarks, key=lambda landmark: landmark.value).state.copy()

    def ceiling(self, temperature: float) -> float:
        """An energy that P(E|T) does not reach."""
        beta = max(1 / temperature - self._shared.beta, 0.0)
        energies = self._sample(self._start, beta, 16 * self._moves)[0]
        # A single close pair makes a tail that falls only as exp(-E/T).
        return float(energies.mean() + TAIL * energies.std() + TAIL * temperature)

    def heat(self, strongest: float, pulls: Floats) -> None:
        """Make the stages anew, by melting the lowest state.

        Cooling may have ended in a shallow valley, which is cold at an energy where others are not.
        """
        state, self.stages = self._lowest(), []
        for pull in np.r_[np.geomspace(strongest, pulls[1], len(pulls)), 0]:
            self._sample(state, pull)

    def table(self) -> tuple[Floats, Floats]:
        """`Axis.slopes` and `Axis.steps`."""
        values, strengths, steps = map(np.array, zip(*self.stages, strict=True))
        # Sorting each on its own irons out the hysteresis at a transition.
        slopes = np.array([np.sort(values), np.sort(strengths)[::-1]])
        order = np.argsort(values, kind="stable")
        return slopes, np.vstack([values, steps.T])[:, order]
