"""Changing an axis: moving its ends when the walk knows better than the pilot, or widening bins."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from parflat.arrays import Floats
from parflat.sampling.grid import Axis

SPARE = 0.25  # of the range, added where values have turned up beyond it


def _with_bins(axis: Axis, below: int, above: int) -> Axis:
    """More closed bins at the ends. A range that reached an end goes on to the new one."""
    inner, (first, *_, last), size = axis.edges[1:-1], axis.widths, len(axis.centres)
    lower, upper = first * np.arange(below, 0, -1), last * np.arange(1, above + 1)

    def moved(bins: range) -> range:
        return range(
            bins.start and bins.start + below, bins.stop + below + above * (bins.stop == size)
        )

    return replace(
        axis,
        edges=np.r_[-np.inf, inner[0] - lower, inner, inner[-1] + upper, np.inf],
        centres=np.r_[axis.centres[0] - lower, axis.centres, axis.centres[-1] + upper],
        found=range(axis.found.start + below, axis.found.stop + below),
        wanted=moved(axis.wanted),
        allowed=moved(axis.allowed),
        typical=None if axis.typical is None else axis.typical + below,
    )


def widened(axis: Axis, below: bool, above: bool) -> Axis:
    """With room beyond the ends whose open bins should be empty and are not."""
    spare = max(math.ceil(SPARE * len(axis.centres)), 2 * axis.reach)
    return _with_bins(axis, spare * below, spare * above)


def lowered(axis: Axis, low: float, lowest_known: float) -> Axis:
    """The range that a temperature has set, taken down to `low` and by at least one bin."""
    if not axis.lumps:  # the bins are there, but not all are reported
        start = max(min(int(np.searchsorted(axis.centres, low)), axis.wanted.start - 1), 0)
        allowed = range(max(axis.allowed.start - axis.wanted.start + start, 0), axis.allowed.stop)
        return replace(axis, wanted=range(start, axis.wanted.stop), allowed=allowed)
    is_whole = axis.is_discrete and low <= lowest_known
    bins = math.ceil((axis.edges[1] - (lowest_known if is_whole else low)) / axis.widths[0])
    axis = including(_with_bins(axis, max(bins, 1), 0), lowest_known)
    return widened(replace(axis, lumps=False), True, False) if is_whole else axis


def trimmed(axis: Axis, last: int) -> Axis:
    """With the bins up to `last` as one open bin."""

    def moved(bins: range) -> range:
        return range(max(bins.start - last, 0), bins.stop - last)

    return replace(
        axis,
        edges=np.r_[-np.inf, axis.edges[last + 1 :]],
        centres=axis.centres[last:],
        found=moved(axis.found),
        wanted=moved(axis.wanted),
        allowed=moved(axis.allowed),
        reach=min(axis.reach, len(axis.centres) - last - 1),
        lumps=True,
        is_trimmed=True,
        typical=None if axis.typical is None else axis.typical - last,
    )


def coarsened(axis: Axis, widths: Floats) -> Axis:
    """With closed bins that widen smoothly, up to the `widths` at the old ones. The limits stay."""
    size, limits = len(axis.centres), (axis.found, axis.wanted, axis.allowed)
    # The number of new bins below each old edge.
    count = np.r_[0, np.cumsum(np.minimum(axis.widths / widths, 1))]
    ends = sorted(
        {0, 1, size - 1, size, *(end for bins in limits for end in (bins.start, bins.stop))}
    )
    parts = [max(round(count[stop] - count[start]), 1) for start, stop in pairwise(ends)]
    places = dict(zip(ends, np.cumsum([0, *parts]).tolist(), strict=True))
    if size < 3 or places[size] == size:
        return axis
    marks = np.interp(range(1, places[size]), list(places.values()), count[ends])
    inner = np.interp(marks, count[1:-1], axis.edges[1:-1])
    found, wanted, allowed = (range(places[bins.start], places[bins.stop]) for bins in limits)
    ends_too = np.pad(inner, 1, "reflect", reflect_type="odd")
    centres, typical = (ends_too[1:] + ends_too[:-1]) / 2, axis.typical or 0
    return replace(
        axis,
        edges=np.r_[-np.inf, inner, np.inf],
        centres=centres,
        found=found,
        wanted=wanted,
        allowed=allowed,
        reach=min(axis.reach, len(inner)),
        typical=int(np.searchsorted(inner, axis.centres[typical])) if typical < size else typical,
    )


def including(axis: Axis, value: float) -> Axis:
    """With a value among those found."""
    place = int(np.searchsorted(axis.edges, value)) - 1
    return replace(axis, found=range(min(axis.found.start, place), max(axis.found.stop, place + 1)))


def adopted(stored: Axis, own: Axis) -> Axis:
    """A stored run's real-valued bins, with what a new pilot has learned of their values."""
    if own.is_exact:
        return own  # exact levels are the same whatever their edges
    typical = own.typical or 0
    if typical < len(own.centres):
        typical = int(np.searchsorted(stored.edges, own.centres[typical])) - 1
    else:
        typical = 2 * len(stored.centres)
    return replace(
        stored,
        is_exact=False,
        is_discrete=own.is_discrete,
        lumps=own.lumps,
        typical=typical,
        slopes=own.slopes,
        steps=own.steps,
    )
