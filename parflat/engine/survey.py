"""Gathering what all walkers have seen on rank 0."""

from typing import NamedTuple

import numpy as np

from parflat.arrays import Flags, Floats, Ints
from parflat.engine.ensemble import Ensemble
from parflat.methods.contour import epsilon_f
from parflat.sampling.tallies import rounding
from parflat.sampling.walker import Landmark, Walker


class Lowest(NamedTuple):
    """The lowest state that some walkers have seen, and what they tallied at its energy."""

    landmark: Landmark
    slack: float
    sums: Floats
    arrivals: int
    tallied: float  # its energy as the kernel tracked it, with rounded couplings

    def plus(self, other: Lowest) -> Lowest:
        low, high = sorted((self, other), key=lambda lowest: lowest.landmark.value)
        if high.landmark.value > low.landmark.value + low.slack:
            return low
        return low._replace(sums=low.sums + high.sums, arrivals=low.arrivals + high.arrivals)

    @classmethod
    def of(cls, walker: Walker) -> Lowest:
        landmark, tallies = walker.lowest(), walker.tallies
        slack = rounding(landmark.value, walker.frame.scales[0])
        return cls(
            landmark, slack, tallies.ground, int(tallies.arrivals[-1]), float(tallies.best[0])
        )


class WindowReport(NamedTuple):
    window: int
    occupied: Flags
    levels: Ints  # the visited ones, on the grid
    ln_g: Floats  # of those levels, with the desired frequencies taken out
    histogram: Ints
    crossed: bool
    staged: bool
    gain: float
    epsilon_f: float
    passages: int
    swaps: Ints
    moves: Ints
    ground: Lowest


class Survey(NamedTuple):
    """The arrays are sums over the windows, from the first window's first level."""

    reports: list[WindowReport]
    occupied: Flags
    transitions: Floats  # [group, level, column]
    energies: Floats
    moments: Floats
    arrivals: Floats  # [1, level, 1]


class _Seen(NamedTuple):
    sums: tuple[Floats, ...]  # the last arrays of a `Survey`
    swaps: Ints
    moves: Ints
    ground: Lowest

    def plus(self, other: _Seen) -> _Seen:
        sums = tuple(map(np.add, self.sums, other.sums, strict=True))
        ground = self.ground.plus(other.ground)
        return _Seen(sums, self.swaps + other.swaps, self.moves + other.moves, ground)


def _report(ensemble: Ensemble, index: int, seen: _Seen) -> WindowReport:
    window, start = ensemble.windows[index], ensemble.spans[index].start
    visited, expected = np.flatnonzero(window.visits), window.expected
    return WindowReport(
        window=index,
        occupied=window.occupied,
        levels=start + visited,
        ln_g=window.ln_g[visited] + np.log(expected[visited]),  # Liang's eq. 8
        histogram=window.histogram[visited],
        crossed=ensemble.learning.is_over or window.is_crossed(ensemble.ticks),
        staged=bool(window.stage_gain),
        gain=window.gain.at(ensemble.ticks * ensemble.sampler.lanes),
        epsilon_f=float(np.abs(epsilon_f(window.histogram, expected)).max()),
        passages=int(window.passages),
        swaps=seen.swaps,
        moves=seen.moves,
        ground=seen.ground,
    )


def survey(ensemble: Ensemble, observables: bool) -> Survey | None:
    """Collective. The survey on rank 0, and None elsewhere. A check needs no observables."""

    def part(walker: Walker) -> _Seen:
        transitions, energies, moments, *_ = walker.tallies
        moments, arrivals = moments[:, :, : None if observables else 0], walker.tallies.arrivals
        sums = transitions, energies, moments, arrivals[None, :-1, None].astype(np.float64)
        return _Seen(sums, walker.swaps, walker.moves, Lowest.of(walker))

    # The first host of each window gets its sums, and rank 0 takes them in one at a time.
    hosted = {index: ensemble.reduced(index, part, _Seen.plus) for index in ensemble.windows}
    mine = [(_report(ensemble, i, seen), seen.sums) for i in sorted(hosted) if (seen := hosted[i])]
    layout, spans = ensemble.layout, ensemble.spans
    sources = [layout.host(layout.members(index)[0]) for index in range(layout.windows)]
    first, size = spans[0].start, spans[-1].stop - spans[0].start
    whole = None
    for report, sums in ensemble.ranks.stream(mine, sources):
        if whole is None:
            totals = (np.zeros((len(part), size, part.shape[2])) for part in sums)
            whole = Survey([], np.zeros(size, bool), *totals)
        place = slice(spans[report.window].start - first, spans[report.window].stop - first)
        for total, addend in zip(whole[2:], sums, strict=True):
            total[:, place] += addend
        whole.occupied[place] |= report.occupied
        whole.reports.append(report)
    return whole
