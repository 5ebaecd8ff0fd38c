"""The bins that a walk moves between, along one axis or two. A level is a bin's flat index."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from parflat.arrays import Flags, Floats, Ints
from parflat.sampling.tallies import Frame

# Of the way from an end to the typical value. For an energy, 94% of the entropy is back by then.
MELTED = 0.75


def intersect(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def job_table(axis: str) -> str:
    """The table of the job that sets the bins of the axis with this name."""
    return "energy" if axis == "energy" else "order"


def common_unit(values: Iterable[float], tolerance: float = 1e-9) -> float | None:
    """The largest number of which all values are whole multiples, if it is not tiny."""
    sizes = np.array([abs(value) for value in values if value])
    if not len(sizes):
        return None
    unit = sizes.min()
    while len(odd := sizes[np.abs(sizes / unit - np.rint(sizes / unit)) > tolerance]):
        parts = Fraction(odd.min() / unit).limit_denominator(100).denominator
        unit /= parts
        if parts == 1 or unit < sizes.min() / 100.5:
            return None
    return float(unit)


@dataclass(frozen=True)
class Axis:
    """Bin i holds edges[i] < value <= edges[i + 1]. The outer edges may be infinite."""

    name: str
    edges: Floats
    centres: Floats  # the value of an exact level; otherwise only a label
    found: range  # the bins between the pilot's extremes
    wanted: range  # those to report
    allowed: range  # those, and the margin
    reach: int  # the longest jump that is counted
    is_exact: bool = False  # each closed bin holds one value
    is_discrete: bool = False  # the values are separate, so there is a lowest that recurs
    lumps: bool = False  # the open bin at the low end is meant to hold all the values below
    is_trimmed: bool = False  # its low end has been raised, or for another reason must stay
    typical: int | None = None  # the bin of the median under ψ alone; it may lie past the last
    # [2, point]: values, rising, and the slopes of ln g that the pilot measured at them.
    slopes: Floats = field(default_factory=lambda: np.zeros((2, 0)))
    # [1 + kind of move, point]: values, rising, and ln of the steps that the pilot tuned at them.
    steps: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    @classmethod
    def open_ended(cls, name: str, inner: Floats, reach: int) -> Axis:
        """All values, divided at the `inner` edges. The bins are labelled by their numbers."""
        every = range(len(inner) + 1)
        edges = np.r_[-np.inf, inner, np.inf]
        return cls(name, edges, np.array(every, float), every, every, every, reach)

    @property
    def reported(self) -> range:
        return intersect(self.found, self.wanted)

    @property
    def widths(self) -> Floats:
        """An open bin counts as being as wide as its neighbour."""
        inner = np.diff(self.edges[1:-1])
        return np.pad(inner, 1, "edge") if len(inner) else np.ones(len(self.centres))

    @property
    def rough_ln_g(self) -> Floats:
        """From the pilot's slopes, if it has left any."""
        if not self.slopes.size:
            return np.zeros(len(self.centres))
        slopes = np.interp(self.edges[1:-1], self.slopes[0], self.slopes[1])
        return np.r_[0, np.cumsum(slopes * np.diff(self.centres))] + np.log(self.widths)

    @property
    def melted(self) -> tuple[int, int]:
        """The bins at which a walk has forgotten the low end, and the high end."""
        walked = intersect(self.found, self.allowed)
        low, high = walked.start, max(walked.stop - 1, walked.start)
        typical = (low + high) / 2 if self.typical is None else self.typical
        # In a range that stops short of the typical value, the far end has to do.
        slack = (high - low) * (0.9 / MELTED - 1)
        return (
            math.ceil(low + MELTED * (min(typical, high + slack) - low)),
            math.floor(high - MELTED * (high - max(typical, low - slack))),
        )


@dataclass(frozen=True)
class Grid:
    """Windows lie along the first axis."""

    axes: tuple[Axis, ...]
    # [column]: the change in level for each column of the transition counts. Column -1 - c
    # reverses column c, and the middle one is 0.
    jumps: Ints

    @classmethod
    def with_all_jumps(cls, *axes: Axis) -> Grid:
        jumps = np.zeros(1, np.int64)
        for axis in axes:
            steps = np.arange(-axis.reach, axis.reach + 1)
            jumps = np.add.outer(jumps * len(axis.centres), steps).ravel()
        return cls(axes, jumps)

    def with_axes(self, axes: tuple[Axis, ...]) -> Grid:
        is_same = len(axes) == 1 and axes[0].reach == self.outer.reach
        return Grid(axes, self.jumps) if is_same else Grid.with_all_jumps(*axes)

    @property
    def outer(self) -> Axis:
        return self.axes[0]

    @property
    def row(self) -> int:
        """The levels in one bin of the first axis."""
        return math.prod(len(axis.centres) for axis in self.axes[1:])

    @property
    def has_real_energies(self) -> bool:
        """Whether a bin's energies are tallied in detail."""
        return self.outer.name == "energy" and not self.outer.is_exact

    def frame(self, window: range) -> Frame:
        bins, outer = np.arange(window.start, window.stop) // self.row, self.outer
        centres, scales = outer.centres[bins], 2 / outer.widths[bins]
        if outer.name != "energy":
            centres, scales = np.zeros(len(bins)), np.ones(len(bins))
        above, below = outer.melted
        return Frame(centres, scales, window.start, above * self.row, (below + 1) * self.row - 1)

    @property
    def reported(self) -> range:
        """The levels."""
        return self.levels(self.outer.reported)

    def levels(self, bins: range) -> range:
        """All the levels in some bins of the first axis."""
        return range(bins.start * self.row, bins.stop * self.row)

    def bins(self, levels: Ints) -> tuple[Ints, ...]:
        """The index of each level along each axis."""
        return np.unravel_index(levels, [len(axis.centres) for axis in self.axes])

    def label(self, levels: Ints) -> Floats:
        """Where levels lie along the first axis."""
        return self.outer.centres[levels // self.row]

    def is_wanted(self, levels: Ints) -> Flags:
        wanted = self.levels(self.outer.wanted)
        return (levels >= wanted.start) & (levels < wanted.stop)

    def position(self, window: range) -> Floats:
        """Where a window's levels lie in the range, from 0 to 1."""
        whole = self.outer.reported
        bins = np.arange(window.start, window.stop) // self.row
        return (bins - whole.start) / max(len(whole) - 1, 1)
