"""The searches: how each method walks, and which of its points are polished."""

import math
from typing import NamedTuple

import numpy as np

from parflat.arrays import Floats
from parflat.errors import InputError
from parflat.roots import model
from parflat.roots.line import Line
from parflat.roots.problem import Problem, norm
from parflat.roots.regions import Regions
from parflat.roots.system import System
from parflat.roots.verify import Zeros
from parflat.roots.walks import LANES, ContourWalk, Pilot, trace

PILOT, SHORTEST = 2**14, 2**17  # points; steps of the default walk for one equation
PIECE = 2**10  # samples of each lane that are examined together; the last two pieces are kept
POLISHED = 1000  # samples of the Metropolis walks


class Outcome(NamedTuple):
    zeros: Zeros
    stretches: Floats
    walks: Floats  # [walk, sample, n]
    steps: int
    settled: bool | None
    regions: Regions | None = None  # if the walks themselves gave them


def near_zero(problem: Problem, random: np.random.Generator) -> Floats:
    """Points on all the small scales that a wide box would hide."""
    sizes = np.geomspace(np.minimum(problem.span, 1) / 100, problem.span / 10, 128)
    return problem.clip(random.normal(size=sizes.shape) * sizes)


def run_pilot(problem: Problem, first: int, guesses: Floats, random: np.random.Generator) -> Pilot:
    """A Latin hypercube; if f has no value on it, the guesses or a larger one."""
    for size in (first, 16 * PILOT):
        cells = random.permuted(np.tile(np.arange(size), (problem.n, 1)), axis=1).T
        fractions = (cells + random.random(cells.shape)) / size
        for points in (problem.box[0] + problem.span * fractions, guesses):
            values = problem(points)
            if (defined := ~np.isnan(values[:, 0])).any():
                return Pilot(points[defined], values[defined])
    why = "".join(f"; it raised {error!r:.200}" for error in problem.routine.excuses)
    raise InputError(f"f has no finite, real value at any point that was tried in the domain{why}")


def by_contours(
    problem: Problem,
    pilot: Pilot,
    guesses: Floats,
    steps: int | None,
    most: int,
    random: np.random.Generator,
) -> Outcome:
    """Double the walk until its second half finds nothing new, or until it has made `steps`."""
    n, walk = problem.n, ContourWalk(problem, pilot, random)
    finder: Line | System
    if n == 1:
        finder, stride, least, limit = Line(problem, most), 2, SHORTEST, 2**22
        guesses = np.r_[guesses, pilot.points]
    else:
        finder, stride = System(problem, pilot.units, most), 16 * n
        least, limit = 2**11 * stride, 2**16 * stride
    least, limit = steps or least, steps or limit
    finder.add(guesses)
    shown: list[Floats] = []
    goal, known = least / 2, -1
    while True:
        # In pieces, so that a long walk needs no more memory for its samples than a short one.
        points = walk.sample(min(goal, walk.steps + PIECE * LANES * stride), stride)
        finder.add(points)
        shown = [*shown[-1:], points]
        if finder.count > most:
            quiet = False
            break
        if walk.steps >= goal:
            quiet = finder.count <= known and finder.thorough
            if quiet or goal >= limit:
                break
            goal, known = min(2 * goal, limit), finder.count
    walks = np.concatenate(shown).reshape(-1, LANES, n).swapaxes(0, 1)
    return Outcome(finder.zeros(), finder.stretches(), walks, walk.steps, quiet)


def by_biased_walks(
    problem: Problem,
    pilot: Pilot,
    method: str,
    starts: Floats,
    steps: int,
    width: float | None,
    xi: float | None,
    most: int,
    random: np.random.Generator,
) -> Outcome:
    """The three algorithms of de León Ardón. They differ in β, and in which points are polished."""
    n = problem.n
    if width is None:  # the wells then cover about 3% of the domain
        sizes = norm(pilot.values)
        width = float(np.quantile(sizes[sizes > 0], 0.03)) if sizes.any() else 1.0
    directions = np.diag(problem.span / 4) if xi is None else math.sqrt(xi) * np.eye(n)
    states = model.states(
        problem, starts, directions, model.GREEDY if method == "greedy" else width
    )
    walks = trace(problem, states, steps + 1, 1, random)
    later = walks[:, (steps + 1) // 10 :]
    finder, total = System(problem, pilot.units, most), len(starts) * steps
    if method == "histogram":
        from parflat.roots import peaks  # scipy.signal is slow to import

        zeros, measured = peaks.measure(finder, later, width)
        return Outcome(zeros, finder.stretches(), walks, total, None, measured)
    pooled = later.reshape(-1, n)
    finder.add(walks[:, -1] if method == "greedy" else pooled[:: len(pooled) // POLISHED + 1])
    return Outcome(finder.zeros(), finder.stretches(), walks, total, None)
