"""Two peaks of ln P(x) on an even grid: where they are, and the tilt that levels them."""

import math

import numpy as np
from scipy.optimize import brentq, isotonic_regression

from parflat.arrays import Floats
from parflat.errors import InputError

LEAST_BARRIER = 0.05  # in k_B T; less is a shoulder
CAP = 0.3  # an extreme is fitted over this share of the barrier, or of k_B T if that is less


def check_ratio(ratio: float) -> None:
    """Of the two sides' weights."""
    if not 0 < ratio < math.inf:
        raise InputError("ratio: needs a positive number")


def share_below(x: Floats, cut: float) -> Floats:
    """Of each grid point's cell."""
    return np.clip((cut - x) / (x[1] - x[0]) + 0.5, 0, 1)


def tangent(ln_p: Floats) -> tuple[int, int, int]:
    """Where the hull of a curve bridges its deepest dent: both ends, and the bottom between."""
    slopes = isotonic_regression(np.diff(ln_p), increasing=False)
    dent = ln_p[0] + np.r_[0, np.cumsum(slopes.x)] - ln_p
    bottom = int(dent.argmax())
    block = min(int(np.searchsorted(slopes.blocks, bottom, "right")), len(slopes.blocks) - 1)
    return slopes.blocks[block - 1], bottom, slopes.blocks[block]


def _cap(x: Floats, ln_p: Floats, centre: int, depth: float) -> tuple[Floats, Floats]:
    """A cubic fit about an extreme: a fine grid of values, and its values [sample, x]."""
    far = np.flatnonzero(np.abs(ln_p[0] - ln_p[0, centre]) > depth)
    low = min(int(far[far < centre].max(initial=0)), max(centre - 2, 0))
    high = max(int(far[far > centre].min(initial=len(x) - 1)), min(centre + 2, len(x) - 1))
    low, high = min(low, max(len(x) - 4, 0)), max(high, min(3, len(x) - 1))
    cubic = np.polyfit(np.linspace(-1, 1, high + 1 - low), ln_p[:, low : high + 1].T, 3)
    fine = np.linspace(-1, 1, 201)
    return np.linspace(x[low], x[high], len(fine)), (np.vander(fine, 4) @ cubic).T


def _summit(x: Floats, curves: Floats) -> tuple[Floats, Floats]:
    """The place and the height of each curve's maximum, between grid points."""
    top = np.clip(curves.argmax(axis=1), 1, len(x) - 2)
    before, at, after = (curves[np.arange(len(curves)), top + step] for step in (-1, 0, 1))
    offset = np.clip((after - before) / 2 / np.maximum(2 * at - before - after, 1e-300), -1, 1)
    return x[top] + offset * (x[1] - x[0]), at + offset * (after - before) / 4


def equal_weight(x: Floats, ln_p: Floats, valley: float, ratio: float) -> float:
    """The t in exp(-t x) at which the side below `valley` weighs `ratio` times the other."""
    below = share_below(x, valley)

    def excess(rise: float) -> float:
        tilted = ln_p - rise * (x - valley)
        weight = np.exp(np.maximum(tilted - tilted.max(), -600))
        return math.log((weight @ below) / (weight @ (1 - below)) / ratio)

    reach = (100 + abs(math.log(ratio))) / min(valley - x[0], x[-1] - valley)
    return brentq(excess, -reach, reach, xtol=1e-12 * reach)


def _depth(ln_p: Floats, places: tuple[int, int, int]) -> float:
    return float(CAP * min(abs(ln_p[0, places[0]] - ln_p[0, places[1]]), 1))


def valley_of(x: Floats, ln_p: Floats, places: tuple[int, int, int]) -> Floats:
    """Its place in each sample."""
    fine, fit = _cap(x, ln_p, places[1], _depth(ln_p, places))
    return _summit(fine, -fit)[0]


def level_peaks(x: Floats, ln_p: Floats, places: tuple[int, int, int]) -> tuple[Floats, ...]:
    """For ln_p[sample, x] with nearly level peaks, and the places that `tangent` gives.

    Returns, by sample: the tilt that levels them, the lower peak, the valley, the upper peak, and
    the barrier.
    """
    bottom, depth = places[1], _depth(ln_p, places)
    caps, tilts = [_cap(x, ln_p, place, depth) for place in places], np.zeros(len(ln_p))
    for _ in range(4):  # Newton's method, in every replica
        (lower, left), (valley, floor), (upper, right) = (
            _summit(fine, sign * (fit - np.outer(tilts, fine - x[bottom])))
            for sign, (fine, fit) in zip((1, -1, 1), caps, strict=True)
        )
        tilts += (right - left) / (upper - lower)
    return tilts, lower, valley, upper, left + floor
