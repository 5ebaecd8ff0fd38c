"""The weights that the walkers of one window share, and how each round moves them on.

While the run learns, `seed_weights` takes them from the transition counts: after each round on the
vector kernel, and at each check on the general one. From then on the method alone drives ln g.
"""

from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parflat.analysis.balance import guess_from_neighbours, guess_ln_g, solve_ln_g
from parflat.arrays import Flags, Floats, Ints
from parflat.grid import Grid
from parflat.methods.base import Gain, Method, best_kappa
from parflat.sampling.tallies import Drive
from parflat.sampling.walker import Sampler

LEAST_PASSAGES = 16  # learning needs one passage per lane, and at least this many
SETTLED_SWEEPS = 32  # a level found late has no weight of its own until it has had so many
DRIFT = 0.05  # the mean change in ln g over a batch whose length is free

_PROGRESS = np.dtype(
    [
        ("stage_gain", "<f8"),
        ("passages", "<i8"),
        ("learning", "?"),
    ]
)


def batch_ticks(method: Method, sampler: Sampler) -> int:
    """The shortest batch. On the general kernel, it counts moves, whichever lane makes them."""
    return max((method.batch or 1) // (1 if sampler.per_move else sampler.lanes), 1)


class News(NamedTuple):
    """What walkers tell the others in their window after a round. News add up."""

    ln_g: Floats
    histogram: Ints
    passages: int
    proposed: Flags

    def plus(self, other: "News") -> "News":
        return News(*map(add, self, other))


class Window:
    def __init__(
        self, sampler: Sampler, method: Method, seeded: bool, walkers: int, grid: Grid, span: range
    ) -> None:
        self.sampler, self.method = sampler, method
        # One proposal per move says too little to explore by, so there the method leads the way.
        self.seeded, self.corrected = seeded and not sampler.per_move, seeded and sampler.per_move
        self.walkers, self.grid, self.position = walkers, grid, grid.position(span)
        size = len(span)
        self.ln_g = np.zeros(size)
        self.effort = np.ones(size)  # a factor on the frequencies that the method asks for
        self.occupied = np.zeros(size, bool)  # visited, or one move from a visited state
        self.learned = np.zeros(size, bool)  # visited before learning ended
        self.visits = np.zeros(size, np.int64)  # since the start
        self.histogram = np.zeros(size, np.int64)  # since learning ended
        self.stage_visits = np.zeros(size, np.int64)
        self._progress = np.zeros(1, _PROGRESS)
        self.progress = self._progress[0]
        self.progress["learning"] = True
        self.progress["stage_gain"] = 0.0 if self.seeded else method.first_gain
        self.refresh()

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The whole state, as views that a checkpoint reads or fills. Filling needs `refresh`."""
        names = ("ln_g", "effort", "occupied", "learned", "visits", "histogram", "stage_visits")
        return {name: getattr(self, name) for name in names} | {"progress": self._progress}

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
    def learning(self) -> bool:
        return bool(self.progress["learning"])

    @property
    def gain(self) -> Gain:
        if self.learning and self.seeded:
            return Gain(0.0, 0.0)
        return self.method.gain(float(self.progress["stage_gain"]), self.shares.expected)

    def drive(self, start: int, ticks: int) -> Drive:
        gain, lanes = self.gain, self.sampler.lanes
        batch = batch_ticks(self.method, self.sampler)
        if not (self.method.batch or self.sampler.per_move):
            drift = gain.at(start * lanes) * lanes / len(self.ln_g)
            batch = ticks if drift * ticks < DRIFT else max(int(DRIFT / drift), 1)
        share = self.shares.subtracted
        return Drive(start, ticks, batch, *gain, share, self._scale, self.lowest, self.highest)

    def merge(self, news: News) -> None:
        """Take in a round of all the window's walkers.

        They all set out from the same ln g, so their mean has no offsets to make steps.
        """
        self.ln_g[:] = news.ln_g / self.walkers
        for total in (self.visits, self.histogram, self.stage_visits):
            total += news.histogram
        self.progress["passages"] += news.passages
        known = np.count_nonzero(self.occupied)
        self.occupied |= (self.visits > 0) | news.proposed
        if np.count_nonzero(self.occupied) > known:
            self.refresh()

    def _settled(self) -> Flags:
        if self.learning and self.seeded:
            return np.zeros(len(self.ln_g), bool)
        return self.learned | (self.visits >= SETTLED_SWEEPS * self.sampler.sweep_ticks)

    @property
    def wants_counts(self) -> bool:
        """Whether some occupied level should take its weight from the transition counts."""
        if self.learning:
            return self.seeded
        return bool((self.occupied & ~self._settled()).any())

    def seed(self, counts: Floats) -> None:
        """Weigh the unsettled levels by the counts, so that a late find traps no lane."""
        if self.sampler.per_move:
            # Such levels have no smooth slope to follow.
            self.ln_g[:] = guess_from_neighbours(
                counts, self.grid.jumps, self.ln_g, self._settled()
            )
            return
        guess, settled = guess_ln_g(counts, self.grid.jumps), np.flatnonzero(self._settled())
        levels, expected = np.arange(len(guess)), self.expected
        guess -= np.log(np.interp(levels, levels[expected > 0], expected[expected > 0]))
        if len(settled):
            guess += np.interp(levels, settled, (self.ln_g - guess)[settled])
        self.ln_g[:] = guess

    def correct(self, counts: Floats) -> None:
        """Take all weights from the counts, if they are complete.

        A gain of 1/t moves a level by ln t at most, so it never repairs what the stages left wrong.
        """
        ln_g, _, pieces = solve_ln_g(counts[None], self.grid.jumps)
        occupied = self.occupied
        if (pieces[occupied] == pieces[occupied][0]).all():
            ln_g = ln_g[occupied] - np.log(self.expected[occupied])
            self.ln_g[occupied] = ln_g + np.mean(self.ln_g[occupied] - ln_g)

    def _one_over_t(self, ticks: int) -> float:
        return best_kappa(self.shares.expected) / (ticks * self.sampler.lanes)

    def review_stage(self, ticks: int) -> None:
        """End the stage of constant gain, if it is complete after `ticks`."""
        stage_gain = float(self.progress["stage_gain"])
        if stages := self.method.stages:
            if stages.end_after(ticks - 1) != ticks:
                return
            if not (self.learning and self.seeded):
                self.ln_g += self.method.correction(self.stage_visits)
        # Lanes start spread over the window, so visits prove nothing until they have crossed it.
        elif self.progress["passages"] < self.sampler.lanes * self.walkers or not stage_gain:
            return
        visits, one_over_t = self.stage_visits[self.occupied], self._one_over_t(ticks)
        following = self.method.next_stage(stage_gain, visits, one_over_t) if stage_gain else 0.0
        if following is not None:
            self.progress["stage_gain"] = following
            self.stage_visits[:] = 0

    def is_crossed(self, ticks: int) -> bool:
        """Lanes cross the whole window, and the weights change by less than 1 while they do."""
        lanes = max(self.sampler.lanes * self.walkers, LEAST_PASSAGES)
        growth = self.gain.at(ticks * self.sampler.lanes) / self._one_over_t(ticks)
        needed = lanes * max(growth, ticks / self.method.memory(ticks), 1)
        enough = self.progress["passages"] >= needed
        enough |= self.lowest == self.highest  # a single level has no way across
        return bool(enough and self.visits[self.occupied].all())

    def end_learning(self, ticks: int) -> None:
        self.progress["learning"] = False
        self.histogram[:], self.learned[:] = 0, self.visits > 0
        if self.seeded:
            self.progress["stage_gain"] = self.method.seeded_stage(self._one_over_t(ticks))
            if self.method.stages is None:
                self.stage_visits[:] = 0
