"""Dividing an axis into bins, from the job's wishes and what the pilot saw."""

import math
from dataclasses import dataclass

import numpy as np

from parflat import job
from parflat.arrays import Floats
from parflat.errors import InputError
from parflat.grid import Axis, common_unit, default_margin, job_table

MAX_BINS = 10**6
MAX_REACH = 64  # jumps of more bins are made but not counted, to save memory
LEAST_BINS = 50  # of real-valued ones, by default
FEW_VALUES = 200  # up to so many, each distinct value gets a bin
# The walk sits at one edge of a bin across which ln g changes by much more than this, and cannot
# leave by the other. The range therefore ends there, in an open bin.
STEEPEST = 2.0


@dataclass(frozen=True)
class Scan:
    """Samples of a value under ψ × exp(-pull × value), for pulls of rising strength."""

    pulls: Floats  # [step], starting at 0
    down: Floats  # [step, sample]
    up: Floats  # the same with the pulls reversed
    step: float  # the mean size of a proposed change
    longest: float
    unbounded: bool  # with no pull, the value runs away upwards
    discrete: bool  # the states are
    sites: int

    @property
    def values(self) -> Floats:
        return np.concatenate([self.down.ravel(), self.up.ravel()])

    @property
    def typical(self) -> float:
        return math.inf if self.unbounded else float(self.down[0].mean())


def _distinct(scan: Scan) -> Floats:
    values = np.sort(scan.values)
    return values[np.r_[True, np.diff(values) > 1e-7 * scan.step]]


def _real_range(scan: Scan, spec: job.Bins, both_ways: bool) -> tuple[float, float, float]:
    """The ends and the width of evenly spaced bins, as far out as they resolve ln g."""
    chosen = 0.0, 0.0, 0.0
    widest = scan.step / 4 if scan.discrete else scan.step  # a discrete model goes on to T = 0
    for strength, pull in enumerate(scan.pulls):
        low = scan.down[: strength + 1].min() if spec.min is None else spec.min
        high = scan.up[: strength * both_ways + 1].max() if spec.max is None else spec.max
        span = max(high - low, scan.step / 1000)
        width = span / spec.count if spec.count else spec.width or min(widest, span / LEAST_BINS)
        if strength and pull * width > STEEPEST and chosen[1] > chosen[0]:
            break
        chosen = low, high, width
    return chosen


def _inner_edges(
    scan: Scan, spec: job.Bins, table: str, coldest: float | None
) -> tuple[Floats, bool]:
    """The finite edges, and whether the bins are exact levels."""
    if spec.edges is not None:
        return np.array(spec.edges), False
    if spec.width is None and spec.count is None:
        values = _distinct(scan)
        unit = common_unit(values - values[0], tolerance=1e-4)
        if unit and scan.longest / unit < MAX_REACH + 0.5 and np.ptp(values) / unit < MAX_BINS / 2:
            # Room for levels that the pilot missed, or for the whole of a given range.
            spare = max(np.ptp(values) / 10, 2 * scan.longest)
            low = values[0] - spare if coldest is None else max(coldest, values[0] - spare)
            high = spec.max if scan.unbounded and spec.max is not None else values[-1] + spare
            steps = np.arange(round((low - values[0]) / unit), round((high - values[0]) / unit) + 2)
            return values[0] + unit * (steps - 0.5), True
        if len(values) <= FEW_VALUES:
            return (values[1:] + values[:-1]) / 2, True
    low, high, width = _real_range(scan, spec, both_ways=table == "order")
    if spec.min is None and (coldest is not None or scan.discrete):
        low = scan.values.min() if coldest is None else coldest
        if spec.count:
            width = (high - low) / spec.count
        elif coldest is None:
            low -= (high - low) / 10  # room for states that the pilot missed
    count = math.ceil((high - low) / width - 1e-6)
    if not 0 < count <= MAX_BINS:
        key = "width" if count > 0 else "min" if spec.max is None else "max"
        raise InputError(
            f"{table}.{key}: makes {max(count, 0):,} bins, where 1 to {MAX_BINS:,} will do; "
            f"values were found from {scan.values.min():g} to {scan.values.max():g}"
        )
    if spec.min is not None and spec.max is not None:
        return np.linspace(low, high, count + 1), False
    if spec.width and spec.min is None:  # round numbers
        low = (high if spec.max is not None else width * math.ceil(high / width)) - count * width
    edges = (high - count * width if spec.max is not None else low) + width * np.arange(count + 1)
    return edges[spec.min is None : len(edges) - (spec.max is None)], False


def make_axis(scan: Scan, spec: job.Bins, name: str, coldest: float | None, joint: bool) -> Axis:
    """`coldest` is the lowest value of interest. An end with no limit is an open bin."""
    table = job_table(name)
    if not scan.step:
        raise InputError(f"{table}: no move changes {name}, so there is nothing to walk in")
    if scan.unbounded and spec.max is None:
        raise InputError(
            f"{table}.max: {name} grows without bound, so the last bin would be infinite; "
            f"set {table}.max, or model.temperature"
        )
    inner, exact = _inner_edges(scan, spec, table, coldest)
    low = -math.inf if spec.min is None else spec.min
    high = math.inf if spec.max is None else spec.max
    width = float(np.diff(inner).min()) if len(inner) > 1 else scan.step
    if exact:  # a limit includes the level that lies on it
        low, high = low - 1e-6 * width, high + 1e-6 * width
    else:
        inner = _with_margin(
            scan, spec, inner[(inner > low + 1e-9 * width) & (inner < high - 1e-9 * width)], width
        )
    edges = np.r_[-math.inf, inner, math.inf]
    centres = np.r_[inner[:1] - width / 2, (inner[1:] + inner[:-1]) / 2, inner[-1:] + width / 2]
    if not len(inner):
        raise InputError(f"{table}.count: a single bin has no density of states; use more")
    if exact and len(values := _distinct(scan)) == len(centres):
        centres = values
    first, stop = np.searchsorted(centres, [low, high])
    wanted = range(int(first), int(stop))
    # The margin lies towards the bulk of the states, which is where paths round barriers lead.
    margin = _margin(scan, spec) if exact else math.inf
    lower = low - margin if low > scan.typical else low
    upper = high + margin if high < scan.typical else high
    first, stop = np.searchsorted(centres, [lower, upper])
    allowed = range(
        max(int(first), spec.min is not None and not exact),
        min(int(stop), len(centres) - (spec.max is not None and (not exact or scan.unbounded))),
    )
    extremes = np.searchsorted(edges, [scan.values.min(), scan.values.max()]) - 1
    most = MAX_REACH if exact or (len(centres) <= 400 and not joint) else 4 if joint else 16
    reach = min(math.ceil(scan.longest / width - 1e-6), len(centres) - 1, most)
    return Axis(name, edges, centres, range(extremes[0], extremes[1] + 1), wanted, allowed, reach)


def _margin(scan: Scan, spec: job.Bins) -> float:
    if spec.margin is not None:
        return spec.margin
    return default_margin(min(scan.longest, 4 * scan.step), scan.sites)


def _with_margin(scan: Scan, spec: job.Bins, inner: Floats, width: float) -> Floats:
    """The edges with the limits, and with further bins on a side that faces the bulk."""
    edges = np.r_[[spec.min] * (spec.min is not None), inner, [spec.max] * (spec.max is not None)]
    width = float(np.diff(edges).min()) if len(edges) > 1 else width
    margin = _margin(scan, spec)
    if spec.margin is None:
        margin = min(margin, max(np.ptp(edges), width) / 2)
    beyond = width * np.arange(1, min(math.ceil(margin / width), MAX_BINS) + 1)
    if spec.max is not None:
        edges = np.r_[edges, spec.max + beyond[spec.max + beyond - width < scan.typical]]
    if spec.min is not None:
        edges = np.r_[spec.min - beyond[spec.min - beyond + width > scan.typical][::-1], edges]
    return edges
