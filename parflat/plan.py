"""From a job to everything that stays fixed during its run."""

import json
import math
import os
import secrets
from dataclasses import dataclass

from parflat.errors import InputError
from parflat.grid import Grid, intersect, job_table
from parflat.job import Job
from parflat.methods.base import Method, Stages
from parflat.methods.contour import Contour
from parflat.methods.multicanonical import Multicanonical
from parflat.methods.wang_landau import WangLandau
from parflat.models.contract import Contract
from parflat.models.general_spins import spin_contract
from parflat.models.spins import Ladder, SpinModel
from parflat.parallel.layout import Layout, default_split, place_windows
from parflat.sampling.general.sampler import GeneralSampler
from parflat.sampling.streams import Purpose, generator
from parflat.sampling.tallies import GROUPS
from parflat.sampling.vector.sampler import VectorSampler
from parflat.sampling.walker import Landmark, Sampler

MAX_BATCH_MOVES = 4 * 10**9  # a run can stop only between batches
STAGE_SWEEPS = 100  # the default length of a first stage


@dataclass(frozen=True)
class Plan:
    job: Job  # with no default left open
    grid: Grid
    spans: list[range]  # the levels of each window


def _ladder(job: Job, model: SpinModel | Contract) -> Ladder | None:
    """The model's levels, if the vector kernel can do the job."""
    textbook = job.method.lanes == 1 and job.method.site_order != "sweep"
    special = job.order.name or job.model.temperature or job.energy.is_binned
    return None if textbook or special or isinstance(model, Contract) else model.ladder


def build_sampler(job: Job, model: SpinModel | Contract) -> Sampler:
    if isinstance(model, Contract):
        return GeneralSampler(model, job)
    if ladder := _ladder(job, model):
        return VectorSampler(model, ladder, job)
    return GeneralSampler(spin_contract(model), job)


def build_method(job: Job, sampler: Sampler) -> Method:
    spec, stages = job.method, None
    if spec.name == "cmc":
        return Contour(spec.kappa, sampler.lanes, spec.frequencies or (1.0,), spec.batch)
    ticks = STAGE_SWEEPS * sampler.sweep_ticks
    if spec.stage_length is not None:
        ticks = math.ceil(spec.stage_length / sampler.lanes)
    if spec.stage_growth is not None:
        stages = Stages(ticks, spec.stage_growth)
        if spec.prior_count is not None:
            return Multicanonical(spec.prior_count, stages)
    return WangLandau(spec.flatness, stages)


def _inherit(job: Job, stored: Job) -> Job:
    """The job, with the stored seed, lanes and windows wherever it leaves them open."""
    given = job.parallel.model_dump(exclude_unset=True, exclude_none=True)
    inherited = {
        "seed": stored.seed if job.seed is None else job.seed,
        "parallel": stored.parallel.model_copy(update=given),
        "method": job.method.model_copy(update={"lanes": job.method.lanes or stored.method.lanes}),
    }
    return job.model_copy(update=inherited)


def resolve(job: Job, model: SpinModel | Contract, stored: Job | None) -> Job:
    """Write out the defaults that need no pilot. A resumed run takes them from its file."""
    if stored is not None:
        job = _inherit(job, stored)
    is_vector = _ladder(job, model) is not None
    if not is_vector and job.method.site_order == "sweep":
        raise InputError("method.site_order: this job's moves are drawn at random; remove the key")
    seed = secrets.randbits(48) if job.seed is None else job.seed
    job = job.model_copy(
        update={"seed": seed, "method": job.method.with_defaults(is_vector, job.order.joint)}
    )
    if stored is not None:
        now, before = job.physics(), stored.physics()
        if changed := [key for key in now if now[key] != before[key]][:3]:
            shown = (f"{k} is {_show(before[k])} there and {_show(now[k])} here" for k in changed)
            raise another_job(job, "; ".join(shown))
    return job


def another_job(job: Job, difference: str) -> InputError:
    return InputError(
        f"output: {job.output} holds a different job ({difference}); "
        "choose another output, or delete that file to start afresh"
    )


def _show(value: object) -> str:
    return "not set" if value is None else json.dumps(value)[:60]


def check_memory(key: str, needed: float) -> None:
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > installed:
        raise InputError(
            f"{key}: the job needs about {needed / 2**30:,.0f} GB on one rank and this machine "
            f"has {installed / 2**30:,.0f} GB; use a smaller model, fewer bins, fewer walkers per "
            "rank, or a narrower range with energy.min and energy.max"
        )


def check_lattice_size(job: Job) -> None:
    """Refuse a lattice that is clearly too large, before any of it is built."""
    whole = job.energy == type(job.energy)() and job.order.name is None
    per_site = 6 * GROUPS * 8 * 8 if whole else 1000  # as in `_check_size`, for the fewest columns
    check_memory("model.shape", math.prod(job.model.shape or ()) * per_site)


def _check_size(plan: Plan, sampler: Sampler, ranks: int) -> None:
    job, spans = plan.job, plan.spans
    layout = Layout(len(spans), job.parallel.walkers_per_window or 1, ranks)
    level = GROUPS * 8 * (len(plan.grid.jumps) + 1 + len(sampler.observables))
    walker = sampler.state_bytes * sampler.lanes + level * max(map(len, spans))
    # Rank 0 needs most: room to solve for ln g, and its walkers with a copy to exchange or save.
    solving = level * 3 * (spans[-1].stop - spans[0].start)
    check_memory("model.shape" if job.model.shape else "energy.width", solving + 2 * walker)
    check_memory("parallel.walkers_per_window", solving + 1.5 * layout.most_hosted * walker)
    if job.method.batch and not sampler.per_move:
        if job.method.batch % sampler.lanes:
            raise InputError(
                f"method.batch: a sweep samples all {sampler.lanes} lanes; "
                f"use a multiple of {sampler.lanes}, or set lanes = 1"
            )
        if job.method.batch > (most := MAX_BATCH_MOVES // sampler.tick_moves * sampler.lanes):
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


def pilot(sampler: Sampler) -> tuple[Grid, list[Landmark]]:
    # It ignores the seed, so that all runs of a job have the same bins and can be merged.
    return sampler.explore(generator(0, Purpose.PILOT))


def make_plan(job: Job, sampler: Sampler, ranks: int) -> tuple[Plan, list[Landmark]]:
    """Run the pilot, then choose and place the windows."""
    grid, landmarks = pilot(sampler)
    _check_range(job, grid)
    axis, spec = grid.outer, job.parallel
    windows, walkers = spec.windows, spec.walkers_per_window
    if windows is None:
        windows, walkers = default_split(ranks, len(axis.reported), axis.reach, walkers)
    spec = spec.model_copy(update={"windows": windows, "walkers_per_window": walkers or 1})
    found = intersect(axis.found, axis.allowed)
    spans = place_windows(found, axis.allowed, windows, spec.overlap, axis.reach)
    plan = Plan(job.model_copy(update={"parallel": spec}), grid, list(map(grid.levels, spans)))
    _check_size(plan, sampler, ranks)
    return plan, landmarks
