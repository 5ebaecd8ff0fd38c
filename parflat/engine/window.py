"""The weights that the walkers of one window share, and how each round moves them on."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Flags, Floats, Ints
from parflat.engine.learning import (
    HEAVIEST,
    LEAST_PASSAGES,
    LOPSIDED,
    SETTLED_SWEEPS,
    Learning,
    Weights,
)
from parflat.engine.slivers import SLIGHT, weight_beside
from parflat.methods.base import Gain, Method, best_kappa
from parflat.sampling.grid import Grid
from parflat.sampling.sampler import Sampler
from parflat.sampling.tallies import Orders
from parflat.sampling.walker import RoundTotals

GENTLE_GAIN = 0.5  # for each sweep's samples
_STATE = (
    *("ln_g", "effort", "occupied", "learned", "visits", "histogram"),
    *("reviewed", "stage_visits", "stage_gain", "passages"),
)


class Solved(NamedTuple):
    """ln g from the counts, over all levels that are walked. Connected levels share a piece."""

    first: int
    ln_g: Floats
    pieces: Ints


class Window:
    def __init__(
        self,
        sampler: Sampler,
        method: Method,
        learning: Learning,
        grid: Grid,
        span: range,
        walkers: int = 1,
    ) -> None:
        self.sampler, self.method, self.learning = sampler, method, learning
        self.walkers, self.grid, self.span, self.position = walkers, grid, span, grid.position(span)
        size = len(span)
        self.ln_g = np.zeros(size)
        self.effort = np.ones(size)  # a factor on the frequencies that the method asks for
        self.occupied = np.zeros(size, bool)  # visited, or one move from a visited state
        self.learned = np.zeros(size, bool)  # visited before learning ended
        self.visits = np.zeros(size, np.int64)  # since the start
        self.histogram = np.zeros(size, np.int64)  # since learning ended
        self.reviewed = np.zeros(size, np.int64)  # the histogram at the last check
        self.stage_visits = np.zeros(size, np.int64)
        self.stage_gain = np.array(0.0 if learning.counts_lead else method.first_gain)
        if (
            learning.weights == Weights.CORRECTED
            and grid.outer.slopes.size
            and grid.outer.steps.size
        ):
            # A gain of 1 would drive particles far from equilibrium, and spoil the first counts.
            self.ln_g[:] = grid.outer.rough_ln_g[np.array(span) // grid.row]
            self.stage_gain[()] = min(method.first_gain, GENTLE_GAIN / sampler.sweep_ticks)
        self.passages = np.array(0)
        self.refresh()

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The whole state, as views that a checkpoint reads or fills. Filling needs `refresh`."""
        return {name: getattr(self, name) for name in _STATE}

    def refresh(self) -> None:
        """Derive what follows from the set of occupied levels."""
        occupied = self.occupied if self.occupied.any() else ~self.occupied
        self.shares = self.method.shares(occupied, self.position)
        self._scale = self.shares.expected @ self.effort / self.effort
        self.expected = self.shares.expected / self._scale  # what the histogram tends to
        row = self.grid.row  # any level of the outermost rows counts as an end
        first, last = (np.flatnonzero(occupied)[[0, -1]] // row).tolist()
        self.lowest, self.highest = (first + 1) * row - 1, last * row
        if first == last:
            self.lowest, self.highest = np.flatnonzero(occupied)[[0, -1]].tolist()

    def set_effort(self, effort: Floats) -> None:
        self.ln_g -= np.log(effort / self.effort)
        self.effort[:] = effort
        self.refresh()

    @property
    def gain(self) -> Gain:
        if self.learning.counts_lead:
            return Gain(0.0, 0.0)
        return self.method.gain(float(self.stage_gain), self.shares.expected)

    def orders(self, start: int, ticks: int) -> Orders:
        update = self.method.batch or 0, *self.gain, self.shares.subtracted, self._scale
        return Orders(start, ticks, *update, self.lowest, self.highest)

    def merge(self, totals: RoundTotals) -> None:
        """Take in a round of all the window's walkers.

        They all set out from the same ln g, so their mean has no offsets to make steps.
        """
        self.ln_g[:] = totals.ln_g / self.walkers
        for total in (self.visits, self.histogram, self.stage_visits):
            total += totals.histogram
        self.passages += totals.passages
        known = np.count_nonzero(self.occupied)
        self.occupied |= (self.visits > 0) | totals.proposed
        if np.count_nonzero(self.occupied) > known:
            self.refresh()
        if self.learning.weights != Weights.PUBLISHED and not self.learning.counts_lead:
            self._carry_unvisited()

    def _carry_unvisited(self) -> None:
        """The update raises only visited levels. Left behind, the others would become traps."""
        visited, waiting = np.flatnonzero(self.visits), np.flatnonzero(self.visits == 0)
        if len(visited):
            self.ln_g[waiting] = np.interp(waiting, visited, self.ln_g[visited])

    def _settled(self) -> Flags:
        """The levels whose weights are left to the method."""
        if self.learning.counts_lead:
            return np.zeros(len(self.ln_g), bool)
        return self.learned | (self.visits >= SETTLED_SWEEPS * self.sampler.sweep_ticks)

    @property
    def wants_counts(self) -> bool:
        """Whether some occupied level should take its weight from the transition counts."""
        if not self.learning.is_over or self.learning.weights == Weights.PUBLISHED:
            return self.learning.counts_lead
        return bool((self.occupied & ~self._settled()).any())

    def seed(self, counts: Floats) -> None:
        """Weigh the unsettled levels by the counts."""
        known = self.ln_g, self._settled(), self.expected
        self.ln_g[:] = self.sampler.guess_weights(self.grid, self.span, counts, *known)

    def correct(self, solved: Solved, ticks: int) -> None:
        """Take all weights from the counts of all windows, if those connect this one's levels.

        A gain of 1/t moves a level by ln t at most, so it never repairs what the stages left wrong.
        """
        occupied = self.occupied
        rows = self.span.start - solved.first + np.flatnonzero(occupied)
        if np.ptp(solved.pieces[rows]):
            return
        ln_g = solved.ln_g[rows] - np.log(self.expected[occupied])
        self.ln_g[occupied] = ln_g + np.mean(self.ln_g[occupied] - ln_g)
        # With nothing new since the last check, a large gain would only spoil these weights.
        if self.stage_gain and self.method.stages is None and self.reviewed[occupied].all():
            following = self.method.seeded_stage(self._one_over_t(ticks))
            self.stage_gain[()] = min(float(self.stage_gain), following)

    def awaited(self) -> Flags:
        """The occupied levels, but for those that are too light to wait for."""
        return self.occupied & (weight_beside(self.grid, self.ln_g, self.visits > 0) > SLIGHT)

    def _recent_shares(self) -> Floats:
        """Each awaited level's samples since the last check, over those it should have had."""
        awaited = self.awaited()
        recent, expected = (self.histogram - self.reviewed)[awaited], self.expected[awaited]
        return recent * expected.sum() / (max(recent.sum(), 1) * expected)

    def is_lopsided(self) -> bool:
        shares = self._recent_shares()
        is_off = shares.any() and (shares.max() > LOPSIDED or shares.min() < 1 / LOPSIDED)
        return bool(is_off) and self.learning.weights != Weights.PUBLISHED

    @property
    def may_trap(self) -> bool:
        """Counts set the weights, and a valley may make them do it badly."""
        is_counted = self.learning.weights in (Weights.COUNTED, Weights.CORRECTED)
        return is_counted and self.learning.may_be_rugged and not self.learning.is_over

    def excess(self, samples: Floats) -> Floats:
        """The factor by which to lighten each level's samples."""
        seen = samples > 0
        fair = (
            HEAVIEST * self.expected * np.median(samples[seen] / self.expected[seen].clip(1e-300))
        )
        factors = np.where(samples > fair, fair / samples.clip(1e-300), 1.0)
        return np.where(self.occupied, factors, 1.0)

    def _one_over_t(self, ticks: int) -> float:
        return best_kappa(self.shares.expected) / (ticks * self.sampler.lanes)

    def review_stage(self, ticks: int) -> None:
        """End the stage of constant gain, if it is complete after `ticks`."""
        stage_gain = float(self.stage_gain)
        if stages := self.method.stages:
            if stages.end_after(ticks - 1) != ticks:
                return
            if not self.learning.counts_lead:
                self.ln_g += self.method.correction(self.stage_visits)
        # Lanes start spread over the window, so visits prove nothing until they have crossed it.
        elif self.passages < self.sampler.lanes * self.walkers or not stage_gain:
            return
        visits, one_over_t = self.stage_visits[self.occupied], self._one_over_t(ticks)
        following = self.method.next_stage(stage_gain, visits, one_over_t) if stage_gain else 0.0
        if following is not None:
            self.stage_gain[()] = following
            self.stage_visits[:] = 0

    def is_crossed(self, ticks: int) -> bool:
        """Lanes cross the whole window, and the weights change by less than 1 while they do."""
        lanes = max(self.sampler.lanes * self.walkers, LEAST_PASSAGES)
        growth = self.gain.at(ticks * self.sampler.lanes) / self._one_over_t(ticks)
        needed = lanes * max(growth, ticks / self.method.memory(ticks), 1)
        enough = self.passages >= needed or self.lowest == self.highest  # no way across one level
        enough &= not (self.may_trap and self._recent_shares().max() > LOPSIDED)
        return bool(enough and self.visits[self.awaited()].all())

    def end_learning(self, ticks: int) -> None:
        self.histogram[:], self.reviewed[:], self.learned[:] = 0, 0, self.visits > 0
        if self.learning.weights == Weights.COUNTED:
            self.stage_gain[()] = self.method.seeded_stage(self._one_over_t(ticks))
            if self.method.stages is None:
                self.stage_visits[:] = 0
