"""Driving the model on the general kernel: under CMC's weights, or under none."""

from dataclasses import dataclass

import numpy as np

from parflat.arrays import Floats
from parflat.grid import Axis, Grid
from parflat.job import Job, Method, Model
from parflat.models.contract import State
from parflat.plan import build_method
from parflat.roots import model
from parflat.roots.problem import Problem, norm
from parflat.sampling.general.sampler import GeneralSampler
from parflat.sampling.tallies import Drive, frozen
from parflat.window import News, Window

LANES = 256  # of the flat-histogram walk


@dataclass(frozen=True)
class Pilot:
    """Points spread over the box, at which f has a value."""

    points: Floats  # [point, n]
    values: Floats

    @property
    def units(self) -> Floats:
        """The typical size of each equation, so that none drowns the others."""
        typical = np.median(np.abs(self.values), axis=0)
        return np.where(typical > 1e-100, typical, 1.0)


class Lanes:
    """One walker of the general kernel, between the `edges` of levels in ln |f|."""

    def __init__(
        self, problem: Problem, states: State, edges: Floats, random: np.random.Generator
    ) -> None:
        method = Method(name="cmc").with_defaults(is_vector=False)
        self.job = Job(model=Model(), method=method.model_copy(update={"lanes": len(states)}))
        self.problem, self.sampler = problem, GeneralSampler(model.contract(states[0]), self.job)
        self.levels = every = range(len(edges) + 1)
        bounds, labels = np.r_[-np.inf, edges, np.inf], np.array(every, float)
        self.grid = Grid.with_all_jumps(Axis("energy", bounds, labels, every, every, every, 0))
        self.walker = self.sampler.walker(self.grid, every, random)
        self.walker.lanes.states[:] = states
        self.walker.levels[:] = np.searchsorted(edges, _ln(states[:, model.SIZE]))

    @property
    def x(self) -> Floats:
        """[lane, n], as a view."""
        return self.walker.lanes.states[:, model.X : model.X + self.problem.n]

    def advance(self, ln_g: Floats, drive: Drive) -> News:
        stretch = self.walker.advance(ln_g, drive)
        self.problem.routine.raise_failure()
        self.problem.evaluations += drive.ticks * self.sampler.lanes
        return News(*stretch, self.walker.proposed)


def _ln(sizes: Floats) -> Floats:
    return np.log(np.maximum(sizes, model.SMALLEST))


def trace(
    problem: Problem, states: State, samples: int, stride: int, random: np.random.Generator
) -> Floats:
    """x[lane, sample, n] of Metropolis or greedy walks: the start, then every `stride` steps."""
    lanes = Lanes(problem, states, np.zeros(0), random)
    path, ln_g, drive = np.empty((len(states), samples, problem.n)), np.zeros(1), frozen(stride, 1)
    path[:, 0] = lanes.x
    for sample in range(1, samples):
        lanes.advance(ln_g, drive)
        path[:, sample] = lanes.x
    return path


class ContourWalk:
    """CMC over levels of |f|. Downwards from the median, each has half the volume of the last."""

    def __init__(self, problem: Problem, pilot: Pilot, random: np.random.Generator) -> None:
        units = pilot.units
        energies = _ln(norm(pilot.values / units))
        # A system's polishing does the last of the descent more cheaply than a walk can.
        depth, octaves = (12, 24) if problem.n == 1 else (2, 10)
        shares = 0.5 ** np.arange(1, max(int(np.log2(len(energies))) - 1, 2))
        lower = np.quantile(energies, shares)
        # Roots also lie beside poles and within narrow peaks, where |f| is unusually high.
        upper = np.quantile(energies, 1 - shares[2::3])
        edges = np.unique(np.r_[upper, lower, lower[-1] - np.log(2) * np.arange(1, depth + 1)])
        starts, directions = random.choice(pilot.points, LANES), np.diag(problem.span / 2)
        states = model.states(problem, starts, directions, model.FLAT, units=units, octaves=octaves)
        self.lanes = lanes = Lanes(problem, states, edges, random)
        method = build_method(lanes.job, lanes.sampler)
        self.window = Window(lanes.sampler, method, False, 1, lanes.grid, lanes.levels)
        self.ticks = 0

    @property
    def steps(self) -> int:
        return self.ticks * LANES

    def sample(self, until: float, stride: int) -> Floats:
        """Walk on to so many steps. Returns x[point, n] of all lanes, every `stride` moves."""
        window = self.window
        points: list[Floats] = []
        while not points or self.steps < until:
            window.merge(self.lanes.advance(window.ln_g, window.drive(self.ticks, stride)))
            self.ticks += stride
            window.review_stage(self.ticks)
            points.append(self.lanes.x.copy())
        return np.concatenate(points)
