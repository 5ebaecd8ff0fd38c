"""From a job to everything that stays fixed during its run."""

import math
from dataclasses import dataclass

from parflat.engine.memory import check_memory
from parflat.errors import InputError
from parflat.job.schema import Job
from parflat.parallel.layout import Layout, default_split, place_windows
from parflat.sampling.grid import Axis, Grid, intersect, job_table
from parflat.sampling.sampler import Sampler
from parflat.sampling.streams import Purpose, generator
from parflat.sampling.tallies import GROUPS
from parflat.sampling.walker import Landmark

MAX_BATCH_MOVES = 4 * 10**9  # a run can stop only between batches


@dataclass(frozen=True)
class Plan:
    job: Job  # with no default left open
    kernel: str
    grid: Grid
    spans: list[range]  # the levels of each window
    origin: str = ""  # what was read from an edge file
    tests: tuple[str, ...] = ()  # what `check` has shown of the model's moves
    doubts: tuple[str, ...] = ()  # and what it could not prove wrong


def check_lattice_size(job: Job) -> None:
    """Refuse a lattice that is clearly too large, before any of it is built."""
    whole = job.energy == type(job.energy)() and job.order.name is None
    per_site = 6 * GROUPS * 8 * 8 if whole else 1000  # as in `_check_size`, for the fewest columns
    check_memory("model.shape", math.prod(job.model.sides) * per_site)


def _check_size(plan: Plan, sampler: Sampler, ranks: int) -> None:
    job, spans = plan.job, plan.spans
    layout = Layout(len(spans), job.parallel.walkers_per_window or 1, ranks)
    sums = 1 + len(sampler.observables)
    level = GROUPS * 8 * (len(plan.grid.jumps) + sums * (5 if plan.grid.has_real_energies else 1))
    walker = sampler.state_bytes * sampler.lanes + level * max(map(len, spans))
    # Rank 0 needs most: room to solve for ln g, and its walkers with a copy to exchange or save.
    solving = level * 3 * (spans[-1].stop - spans[0].start)
    check_memory("model.shape" if job.model.sides else "energy.width", solving + 2 * walker)
    check_memory("parallel.walkers_per_window", solving, each=1.5 * layout.most_hosted * walker)
    if batch := job.method.batch:
        if batch % (least := sampler.least_batch):
            raise InputError(
                f"method.batch: a sweep samples all {least} lanes; "
                f"use a multiple of {least}, or set lanes = 1"
            )
        if batch > (most := MAX_BATCH_MOVES // sampler.tick_moves * least):
            raise InputError(f"method.batch: too long to stop on time; use at most {most}")


def _check_range(job: Job, grid: Grid) -> None:
    axis, table = grid.outer, job_table(grid.outer.name)
    if not (levels := len(axis.reported)):
        key = "max" if getattr(job, table).min is None else "min"
        ends = axis.centres[[axis.found[0], axis.found[-1]]]
        raise InputError(
            f"{table}.{key}: the range holds no level; this model's total {axis.name} was found "
            f"to run from {ends[0]:g} to {ends[1]:g}"
        )
    if (job.parallel.windows or 1) > levels:
        raise InputError(
            f"parallel.windows = {job.parallel.windows}: the range has at most {levels} levels; "
            "use fewer windows, and parallel.walkers_per_window for more walkers"
        )


def pilot(sampler: Sampler, axes: tuple[Axis, ...] = ()) -> tuple[Grid, list[Landmark]]:
    # It ignores the seed, so that all runs of a job have the same bins and can be merged.
    return sampler.explore(generator(0, Purpose.PILOT), axes)


def placed(job: Job, sampler: Sampler, grid: Grid, ranks: int) -> Plan:
    """Choose the windows, and place them on a grid."""
    _check_range(job, grid)
    axis, spec = grid.outer, job.parallel
    windows, walkers = spec.windows, spec.walkers_per_window
    if windows is None:
        windows, walkers = default_split(ranks, len(axis.reported), axis.reach, walkers)
    spec = spec.model_copy(update={"windows": windows, "walkers_per_window": walkers or 1})
    found = intersect(axis.found, axis.allowed)
    spans = place_windows(found, axis.allowed, windows, spec.overlap, axis.reach)
    job = job.model_copy(update={"parallel": spec})
    plan = Plan(job, sampler.NAME, grid, list(map(grid.levels, spans)), sampler.origin.summary)
    _check_size(plan, sampler, ranks)
    return plan


def make_plan(
    job: Job, sampler: Sampler, ranks: int, axes: tuple[Axis, ...] = ()
) -> tuple[Plan, list[Landmark]]:
    """Run the pilot and place the windows. `axes` are those of an earlier run."""
    grid, landmarks = pilot(sampler, axes)
    return placed(job, sampler, grid, ranks), landmarks
