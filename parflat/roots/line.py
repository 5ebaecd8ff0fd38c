"""The roots of one equation, from the sorted values of f at all the points seen so far."""

import numpy as np
from scipy.optimize import elementwise

from parflat.arrays import Flags, Floats, Ints
from parflat.roots.problem import EPSILON, Problem
from parflat.roots.verify import FAR, NEAR, NOISE_MARGIN, Zeros, judge, order_of_zero, roundest

RUNGS = 128  # probes on each side of a root, at distances that grow geometrically
BATCH = 2000  # candidates of each kind that are polished together
DIP = 1e-9  # a shallower minimum of |f| is taken for rounding
WIDE = 0.01  # of the scale: f that stays 0 for longer has no single root there
PRECISION = {"xatol": 1e-300, "xrtol": 2 * EPSILON, "fatol": 0, "frtol": 0}


class Line:
    def __init__(self, problem: Problem, most: int) -> None:
        self.problem, self.most = problem, most
        self.x, self.f = np.zeros(0), np.zeros(0)
        self.examined = np.zeros(0)  # the polished points, sorted
        # Where f cannot be told from 0: the ends, the best point and the noise. They are disjoint.
        self.zones = np.zeros((0, 4))
        low, high = problem.box[:, 0]
        # A wide domain hides whatever happens on a small scale near 0.
        least = max(low, -high, 0) or 1e-12 * min(high - low, 1)
        ladder = np.geomspace(least, max(-low, high), 1000)
        self._insert(np.r_[low, high, 0, ladder, -ladder])

    @property
    def count(self) -> int:
        return len(self.zones)

    @property
    def unsettled(self) -> bool:
        return False

    def _at(self, x: Floats) -> Floats:
        return self.problem(x[..., None])[..., 0]

    def _insert(self, x: Floats, f: Floats | None = None) -> None:
        inside = (x >= self.problem.box[0]) & (x <= self.problem.box[1])
        f = self._at(x[inside]) if f is None else f[inside]
        self.x, first = np.unique(np.r_[self.x, x[inside]], return_index=True)
        self.f = np.r_[self.f, f][first]

    def _in_zone(self, x: Floats) -> Flags:
        return x <= np.r_[-np.inf, self.zones[:, 1]][np.searchsorted(self.zones[:, 0], x, "right")]

    def _new(self, marked: Flags, partner: int = 0) -> Ints:
        """Some of the marked samples, unless they and their partners have been dealt with."""
        index = np.flatnonzero(marked)
        pair = self.x[np.array([index, index + partner])]
        index = index[~(np.isin(pair, self.examined) | self._in_zone(pair)).all(axis=0)]
        return index[:: len(index) // BATCH + 1]

    def _crossings(self) -> tuple[Floats, Floats]:
        sign = np.sign(self.f)
        if not len(index := self._new(sign[:-1] * sign[1:] < 0, partner=1)):
            return np.zeros(0), np.zeros(0)
        found = elementwise.find_root(
            self._at, (self.x[index], self.x[index + 1]), tolerances=PRECISION, maxiter=300
        )
        # After an exact zero, the other end of the bracket may be far away, beyond further roots.
        ends = np.where(found.f_x == 0, found.x, found.bracket)
        return found.x, ends.ravel()

    def _dips(self) -> Floats:
        """The minima of |f|. One that turns out to cross 0 leaves two crossings to polish."""
        sign = np.sign(self.f[1:-1])
        left, middle, right = sign * self.f[:-2], sign * self.f[1:-1], sign * self.f[2:]
        lowest = (middle < left) & (middle <= right) & (middle < (1 - DIP) * np.fmax(left, right))
        if not len(index := self._new(np.r_[False, lowest])):
            return np.zeros(0)
        found = elementwise.find_minimum(
            lambda x, sign: sign * self._at(x),
            (self.x[index - 1], self.x[index], self.x[index + 1]),
            args=(sign[index - 1],),
            tolerances=PRECISION,
            maxiter=200,
        )
        self.examined = np.r_[self.examined, self.x[index]]
        return found.x

    def _edges(self) -> tuple[Floats, Floats]:
        """The last points at which f has a value, and the first at which it has none."""
        missing = np.isnan(self.f)
        index = self._new(missing[:-1] != missing[1:], partner=1)
        good, bad = self.x[index + missing[index]], self.x[index + ~missing[index]]
        while (np.abs(good - bad) > self.problem.grain(good[:, None])[:, 0]).any():
            middle = (good + bad) / 2
            lost = np.isnan(self._at(middle))
            good, bad = np.where(lost, good, middle), np.where(lost, middle, bad)
        return good, bad

    def _chart(self, x: Floats, tolerance: Floats, noise: Floats) -> None:
        """Find the zone of each new root. The probes also show any close neighbours."""
        grain = self.problem.grain(x[:, None])[:, 0]
        distances = np.geomspace(NEAR * grain, self.problem.span[0], RUNGS, axis=1)
        probes = self.problem.clip(x[:, None, None] + np.array([[-1], [1]]) * distances[:, None])
        values = self._at(probes)
        within = np.logical_and.accumulate(np.abs(values) <= tolerance[:, None, None], axis=-1)
        ends = np.where(within, probes, probes[..., :1])
        found = np.c_[ends[:, 0].min(axis=1), ends[:, 1].max(axis=1), x, noise]
        beyond = distances[:, None] > FAR * grain[:, None, None]
        keep = beyond & ~within & (distances < self._neighbourhood(x)[:, None])[:, None]
        self._insert(probes[keep], values[keep])
        zones = np.r_[self.zones, found]
        zones = zones[np.argsort(zones[:, 0], kind="stable")]
        opens = np.r_[True, zones[1:, 0] > np.maximum.accumulate(zones[:-1, 1])]
        first = np.flatnonzero(opens)
        best = np.lexsort((np.abs(self._at(zones[:, 2])), np.cumsum(opens)))[first]
        upper, noise = np.maximum.reduceat(zones[:, [1, 3]], first).T
        self.zones = np.c_[zones[first, 0], upper, zones[best, 2], noise]

    def _neighbourhood(self, x: Floats) -> Floats:
        """How far probes are worth keeping: beyond the next known roots, those have their own."""
        known = np.r_[-np.inf, np.union1d(self.zones[:, 2], x), np.inf]
        index = np.searchsorted(known, x)
        return known[index + 1] - known[index - 1]

    def add(self, points: Floats) -> None:
        """Take in more points, and follow up every lead that they give."""
        self._insert(points[:, 0])
        while self.count <= self.most:
            crossings, brackets = self._crossings()
            edges, undefined = self._edges()
            zero, last = self.f == 0, len(self.x) - 1
            plain = zero & ~np.r_[False, zero[:-1]] | np.isin(np.arange(last + 1), [0, last])
            polished = np.r_[crossings, self._dips(), edges, self.x[self._new(plain)]]
            seen = np.r_[polished, brackets, undefined]
            if not len(seen := seen[np.isfinite(seen)]):
                return
            known = len(np.unique(self.examined))
            self.examined = np.union1d(self.examined, seen)
            self._insert(seen)
            polished = np.unique(polished[np.isfinite(polished)])
            verdict = judge(self.problem, polished[:, None])
            if (roots := verdict.vanishes).any():
                self._chart(polished[roots], verdict.tolerance[roots, 0], verdict.noise[roots, 0])
            elif len(self.examined) == known:
                return

    def _flat(self) -> Flags:
        """Zones too wide for a root. Noise blurs a multiple root widely, but f rises beside it."""
        low, high, best, noise = self.zones.T
        open_ended = (low == self.problem.box[0]) | (high == self.problem.box[1])
        wide = high - low > WIDE * self.problem.scale(best[:, None])[:, 0]
        return wide & (open_ended | (noise < 1e-300))

    def stretches(self) -> Floats:
        """[stretch, 2]: where f is 0 all along, or has underflowed."""
        low, high, _, noise = self.zones[self._flat()].T
        # The samples tell the ends better than the zones' own sparse probes.
        clear = self.x[~(np.abs(self.f) <= NOISE_MARGIN * noise.max(initial=0))]
        clear = np.r_[self.problem.box[0], clear, self.problem.box[1]]
        before = np.maximum(np.searchsorted(clear, low) - 1, 0)
        return np.unique(clear[np.c_[before, np.searchsorted(clear, high)]], axis=0)

    def zeros(self) -> Zeros:
        low, high, best, noise = self.zones[~self._flat()].T[..., None]
        centre, reach = (low + high) / 2, (high - low) / 2
        floats = best + np.spacing(best) * [0, -1, 1, -2, 2]
        least = np.nanargmin(np.abs(self._at(floats)), axis=1, keepdims=True)
        x = roundest(self.problem, np.take_along_axis(floats, least, 1), centre, reach, noise)
        # Well clear of the noise, as far as the neighbours leave room.
        gaps = np.diff(np.r_[-np.inf, centre[:, 0], np.inf])
        room = np.minimum(np.minimum(gaps[:-1], gaps[1:]), self.problem.span)[:, None] / 10
        order = order_of_zero(self.problem, centre, np.clip(room, 2 * reach, 8 * reach))
        # x log x tends to 0 at 0, but has no value there.
        hole = (np.abs(centre) <= 2 * reach) & np.isnan(self._at(np.zeros(1)))
        real = ~(hole[:, 0] & (self.problem.box[0] <= 0) & (self.problem.box[1] >= 0))
        return Zeros(x[real], np.maximum(x - low, high - x)[real], order[real])
