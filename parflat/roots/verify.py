"""Whether f vanishes at a polished point, judged with no scale for f.

At a root, |f| shrinks with the distance right down to the spacing of floats, or until it is lost
in its own rounding noise. At a jump or a mere minimum it levels off, and at a pole it grows.
"""

from typing import NamedTuple

import numpy as np

from parflat.arrays import Flags, Floats
from parflat.roots.problem import EPSILON, Problem

NEAR, FAR, FARTHER = 2, 256, 2**15  # grains. |f| must double each time, as any power over 1/6 does
OUTSIDE = np.geomspace(1e-9, 0.3, 12)  # of the scale: where f should have risen
WIDE = 0.01  # of the scale: f that stays 0 for longer has no single root there
UNDERFLOW = 1e-300
NOISE_REACH = 1e-6  # of the scale; steps that lie closer together than this count as rounding
NOISE_MARGIN = 2.1  # a root's zone is wider than what passes, so it leaves no fringe of false ones


class Verdict(NamedTuple):
    vanishes: Flags  # [point]
    isolated: Flags  # [point]: f rises again in every direction
    tolerance: Floats  # [point, equation]: a smaller |f| cannot be told from 0
    noise: Floats  # [point, equation]


def _directions(problem: Problem, points: Floats) -> Floats:
    """[point, way, n]: along no axis or diagonal, and with one that leads into the box."""
    if problem.n == 1:
        return np.broadcast_to([[1.0], [-1.0]], (len(points), 2, 1))
    random = np.random.default_rng(0)
    sizes = random.uniform(0.4, 1, (3, problem.n))
    signs = np.vstack([np.ones(problem.n), random.choice([-1, 1], (2, problem.n))])
    ways = np.where(points < problem.box.mean(axis=0), 1, -1)[:, None] * sizes * signs
    return np.concatenate([ways, -ways], axis=1)


def _largest(values: Floats, axis: int | tuple[int, ...] = 1) -> Floats:
    return np.fmax.reduce(np.abs(values), axis=axis)


def rounding_noise(problem: Problem, points: Floats) -> Floats:
    """[point, equation]: the size of the steps that cancellation leaves in f near each point.

    Short segments beside the point are halved, always keeping the more crooked half, down to
    neighbouring floats. Whatever is smooth, however fine, straightens out on the way.
    """
    ways = _directions(problem, points)
    reach = NOISE_REACH * problem.scale(points)[:, None] * ways
    repeats = 6 // ways.shape[1]
    start = np.concatenate([points[:, None] + (1 + k) * reach for k in range(repeats)], axis=1)
    half = np.tile(reach, (1, repeats, 1)) * 0.47  # no round number, to stay out of step with f
    grain = problem.grain(start)
    left, middle, right = (problem(start + k * half) for k in range(3))
    # Rounding x or the result is no cancellation, and shrinks towards the root.
    harmless = np.abs(right - left) * (grain / np.abs(half)).max(axis=-1, keepdims=True)
    harmless = 4 * (harmless + 2 * EPSILON * np.abs(middle))
    weights = 1 / np.fmax(harmless, 1e-300)
    while (wide := (np.abs(half) > 2 * grain).any(axis=-1, keepdims=True)).any():
        first, third = problem(start + half / 2), problem(start + 1.5 * half)
        bends = np.abs([left - first + middle - first, middle - third + right - third]) * weights
        upper = bends[1].sum(axis=-1, keepdims=True) > bends[0].sum(axis=-1, keepdims=True)
        halved = np.where(upper, [middle, third, right], [left, first, middle])
        left, middle, right = np.where(wide, halved, [left, middle, right])
        start, half = start + half * (upper & wide), np.where(wide, half / 2, half)
    steps = np.abs(left - middle + right - middle)
    steps[steps <= harmless] = 0
    # The second largest: a single segment may hold a true jump.
    return np.sort(np.nan_to_num(steps, posinf=0), axis=1)[:, -2]


def judge(problem: Problem, points: Floats) -> Verdict:
    ways, here = _directions(problem, points), problem(points)
    step = problem.grain(points)[:, None] * ways
    near, far, farther = (np.abs(problem(points[:, None] + k * step)) for k in (NEAR, FAR, FARTHER))
    reach = problem.scale(points)[:, None] * ways
    outside = np.abs(problem(points[:, None, None] + reach[:, :, None] * OUTSIDE[:, None]))
    noise = rounding_noise(problem, points)
    # Cancellation beside a pole makes noise too, but f falls away from there.
    distant = _largest(outside[:, :, -4:], (1, 2))
    noise[noise / 100 > distant] = 0
    residual = np.fmax(_largest(near), np.abs(here))
    risen = _largest(outside, 2)
    shrinks = (residual <= _largest(far) / 2) & (_largest(far) <= _largest(farther) / 2)
    shrinks &= residual <= _largest(risen) / 100
    # An exact 0 needs only some rise on one side, as x - floor(x) has at an integer.
    exact = (here == 0) & (near <= 0.8 * far).any(axis=1)
    vanishes = shrinks | exact | ((np.abs(here) <= noise) & (residual <= 4 * noise))
    tolerance = np.where(shrinks, np.maximum(_largest(far) / 2, residual), 0)
    tolerance = np.maximum(tolerance, NOISE_MARGIN * noise)
    flat = (risen <= np.maximum(tolerance, UNDERFLOW)[:, None]) & ~np.isnan(outside[:, :, -2])
    defined = ~np.isnan(here).any(axis=1)
    return Verdict(defined & vanishes.all(axis=1), flat.sum(axis=(1, 2)) == 0, tolerance, noise)


def roundest(
    problem: Problem, points: Floats, aims: Floats, reach: Floats, slack: Floats
) -> Floats:
    """The shortest decimals within `reach` of `aims` with |f| no worse, or under `slack`."""
    options = np.stack([*(np.round(aims, digits) + 0.0 for digits in range(16)), points], axis=1)
    allowed = np.maximum(np.abs(problem(points)), slack)
    good = np.abs(options - aims[:, None]) <= reach[:, None]
    good = (good & (np.abs(problem(options)) <= allowed[:, None])).all(axis=-1)
    good[:, -1] = True
    return options[np.arange(len(points)), good.argmax(axis=1)]


class Zeros(NamedTuple):
    """Verified roots, each known to within its error."""

    x: Floats  # [root, n]
    error: Floats  # [root, n]
    order: Floats  # [root]
