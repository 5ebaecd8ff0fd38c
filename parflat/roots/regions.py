"""The region μ ± σ of each verified root, from Metropolis walks that start on it."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from parflat.arrays import Floats
from parflat.roots import model
from parflat.roots.problem import Problem, norm
from parflat.roots.system import jacobian
from parflat.roots.verify import Zeros
from parflat.roots.walks import trace

BARRIER = 8  # in widths 1/√β: no walk climbs the exp(-32) that leads out of its well
NARROW = 0.05  # of the way to the edge of its cell: the most that a region reaches by default
RESOLVED = 30  # times the root's error: the least
RUNGS = 100
SAMPLES, SETTLING = 128, 8  # of each lane


class Regions(NamedTuple):
    mean: Floats  # [root, n]
    sigma: Floats
    width: Floats  # [root]: 1/√β


def measure(
    problem: Problem, zeros: Zeros, width: float | None, effort: float, random: np.random.Generator
) -> Regions:
    """Each walk keeps to a cell that reaches half-way to the next root.

    With no `width` given, all share the largest that keeps every region narrow. A root whose region
    would then vanish in rounding takes its own.
    """
    x, (count, n) = zeros.x, zeros.x.shape
    if not count:
        return Regions(x, x, np.zeros(0))
    gap = KDTree(x / problem.span).query(x / problem.span, [2], p=np.inf)[0]
    half = np.minimum(gap / 2, 1) * problem.span
    # Along the principal axes of the well, so that a narrow valley does not slow the walk.
    axes = np.linalg.svd(jacobian(problem, x) * half[:, None])[2] * half[:, None]
    least = np.clip(RESOLVED * (zeros.error / half).max(axis=1), 1e-30, NARROW)
    rungs = np.geomspace(least, 1, RUNGS, axis=1)
    offsets = rungs[:, None, :, None] * axes[:, :, None]
    # [side, root, axis, rung]: |f| on the way out
    sizes = np.array([norm(problem(x[:, None, None] + side * offsets)) for side in (-1, 1)])
    highest = np.fmax.accumulate(sizes, axis=-1)
    climb = np.fmax.reduce(highest)
    if width is None:
        # The well ends at the first crest, or with the cell. The box is a barrier by itself.
        crests = np.where(sizes < 0.9 * highest, highest, np.nan)
        crests[..., -1] = np.fmax(sizes[..., -1], crests[..., -1])
        barrier = np.fmin.reduce(crests, axis=(0, -1))
        narrow = np.fmax.reduce(np.where(rungs[:, None] <= NARROW, climb, np.nan), axis=-1)
        own = np.fmin.reduce(np.fmin(barrier / BARRIER, narrow), axis=1)
        own = np.fmax(own, 1e-300)
        widths = np.where(np.fmax.reduce(climb[..., 0], axis=1) <= own.min(), own.min(), own)
    else:
        widths = np.full(count, width)
    below = np.count_nonzero(climb < widths[:, None, None], axis=-1)
    reach = np.take_along_axis(rungs, np.minimum(below, RUNGS - 1), axis=1)
    directions = 2 * reach[..., None] * axes
    lanes = int(max(effort * min(1024 / (count * n * n), 32), 2))
    box = problem.clip(np.array([x - half, x + half]))
    # From a corner of the box, no principal axis need lead inwards.
    inside = x + reach.min(axis=1, keepdims=True) * (box.mean(axis=0) - x)
    inside = np.where(np.isnan(problem(inside)), x, inside)
    starts, directions, each = (np.repeat(a, lanes, axis=0) for a in (inside, directions, widths))
    states = model.states(problem, starts, directions, each, box=np.repeat(box, lanes, axis=1))
    path = trace(problem, states, SETTLING + SAMPLES, 3 * n, random)[:, SETTLING:]
    shifts = path.reshape(count, -1, n) - x[:, None]
    return Regions(x + shifts.mean(axis=1), shifts.std(axis=1), widths)
