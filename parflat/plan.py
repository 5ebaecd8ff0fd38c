"""From a job to everything that stays fixed during its run."""

import json
import math
import os
import secrets
from dataclasses import dataclass

import numpy as np

from parflat.arrays import Floats
from parflat.errors import InputError
from parflat.job import Job
from parflat.methods.base import Method
from parflat.methods.contour import Contour
from parflat.methods.wang_landau import WangLandau
from parflat.models.lattice import Lattice
from parflat.models.spins import SpinModel, ising, potts
from parflat.parallel.layout import Layout, default_split, place_windows
from parflat.sampling.walker import GROUPS, Sampler

MAX_BATCH_MOVES = 4 * 10**9  # a run can stop only between batches


@dataclass(frozen=True)
class Plan:
    job: Job  # with no default left open
    found: range  # the levels between the pilot's extremes
    spans: list[range]  # the levels of each window

    def reported(self, model: SpinModel) -> range:
        """The found levels that lie in the job's range."""
        return _intersect(self.found, wanted_levels(self.job, model))

    def position(self, model: SpinModel, window: int) -> Floats:
        """Where a window's levels lie in the range, from 0 to 1."""
        whole, span = self.reported(model), self.spans[window]
        return (np.arange(span.start, span.stop) - whole.start) / max(len(whole) - 1, 1)


def build_model(job: Job) -> SpinModel:
    spec = job.model
    periodic = [word == "periodic" for word in spec.boundary]
    lattice = Lattice(spec.shape, tuple(periodic * (len(spec.shape) // len(periodic))))
    return ising(lattice, spec.J) if spec.q is None else potts(lattice, spec.J, spec.q)


def build_sampler(job: Job) -> Sampler:
    return Sampler(build_model(job), job.method.lanes, job.method.site_order == "random")


def build_method(job: Job) -> Method:
    spec = job.method
    if spec.name == "cmc":
        return Contour(spec.kappa, spec.batch, spec.lanes, spec.frequencies or (1.0,))
    return WangLandau(spec.flatness)


def _intersect(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def wanted_levels(job: Job, model: SpinModel) -> range:
    """The levels to report."""

    def position(energy: float | None, default: int) -> float:
        if energy is None:
            return default
        return float(np.clip((energy - model.energy(0)) / model.spacing, -1, model.levels))

    first = math.ceil(position(job.energy.min, 0) - 1e-6)
    last = math.floor(position(job.energy.max, model.levels) + 1e-6)
    return _intersect(range(first, last + 1), range(model.levels))


def sampled_levels(job: Job, model: SpinModel) -> range:
    """The wanted levels and a margin, through which states cut off by a limit stay connected."""
    wanted, reach = wanted_levels(job, model), model.rule.reach
    margin = reach * (2 + math.sqrt(model.sites) / 2)
    if job.energy.margin is not None:
        margin = min(max(job.energy.margin / model.spacing, reach), model.levels)
    extra = math.ceil(margin)
    return _intersect(range(wanted.start - extra, wanted.stop + extra), range(model.levels))


def check_range(job: Job, model: SpinModel, found: range) -> None:
    """Refuse an energy range or a number of windows that the `found` levels cannot serve."""
    levels = len(_intersect(wanted_levels(job, model), found))
    if not levels:
        key = "energy.max" if job.energy.min is None else "energy.min"
        raise InputError(
            f"{key}: the range holds no level; this model's total energies run from "
            f"{model.energy(found[0]):g} to {model.energy(found[-1]):g} "
            f"in steps of {model.spacing:g}"
        )
    if (job.parallel.windows or 1) > levels:
        raise InputError(
            f"parallel.windows = {job.parallel.windows}: the range has at most {levels} levels; "
            "use fewer windows, and parallel.walkers_per_window for more walkers"
        )


def check_size(job: Job, ranks: int) -> None:
    """Refuse a job too large to run, before anything of that size is built."""
    sampler, overlap = build_sampler(job), job.parallel.overlap
    model, per_window = sampler.model, job.parallel.walkers_per_window or 1
    layout = Layout(job.parallel.windows or max(ranks // per_window, 1), per_window, ranks)
    counts = len(sampled_levels(job, model)) * GROUPS * (2 * model.rule.reach + 1) * 8
    walker = model.sites * sampler.lanes + counts / (1 + (layout.windows - 1) * (1 - overlap))
    # Rank 0 needs most: its walkers and their copy for a checkpoint, and room to solve for ln g.
    needed = 2 * layout.most_hosted * walker + counts * (4 + 1 / (1 - overlap))
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > installed:
        crowded = needed - 2 * (layout.most_hosted - 1) * walker < installed
        key = "parallel.walkers_per_window" if crowded else "model.shape"
        raise InputError(
            f"{key}: the job needs about {needed / 2**30:,.0f} GB on one rank and this machine "
            f"has {installed / 2**30:,.0f} GB; use a smaller lattice, fewer walkers per rank, or "
            "a narrower range with energy.min and energy.max"
        )
    if (job.method.batch or 0) * sampler.tick_moves > MAX_BATCH_MOVES * sampler.lanes:
        most = MAX_BATCH_MOVES // sampler.tick_moves * sampler.lanes
        raise InputError(f"method.batch: too long to stop on time; use at most {most}")


def _inherit(job: Job, stored: Job) -> Job:
    """The job, with the stored seed, lanes and windows wherever it leaves them open."""
    given = job.parallel.model_dump(exclude_unset=True, exclude_none=True)
    lanes = job.method.lanes if "lanes" in job.method.model_fields_set else stored.method.lanes
    inherited = {
        "seed": stored.seed if job.seed is None else job.seed,
        "parallel": stored.parallel.model_copy(update=given),
        "method": job.method.model_copy(update={"lanes": lanes}),
    }
    return job.model_copy(update=inherited)


def resolve(job: Job, stored: Job | None) -> Job:
    """Write out the defaults that need no pilot. A resumed run takes them from its file."""
    if stored is not None:
        job = _inherit(job, stored)
    seed = secrets.randbits(48) if job.seed is None else job.seed
    job = job.model_copy(update={"seed": seed, "method": job.method.with_defaults()})
    if stored is None:
        return job
    now, before = job.physics(), stored.physics()
    if changed := [key for key in now if now[key] != before[key]]:
        differences = "; ".join(
            f"{key} is {_show(before[key])} there and {_show(now[key])} here" for key in changed[:3]
        )
        raise InputError(
            f"output: {job.output} holds a different job ({differences}); "
            "choose another output, or delete that file to start afresh"
        )
    return job


def _show(value: object) -> str:
    return "not set" if value is None else json.dumps(value)


def make_plan(job: Job, found: range, ranks: int) -> Plan:
    """Choose and place the windows, once the pilot has `found` the range of levels."""
    model, spec = build_model(job), job.parallel
    check_range(job, model, found)
    windows, walkers, reach = spec.windows, spec.walkers_per_window, model.rule.reach
    if windows is None:
        levels = len(_intersect(wanted_levels(job, model), found))
        windows, walkers = default_split(ranks, levels, walkers)
    spec = spec.model_copy(update={"windows": windows, "walkers_per_window": walkers or 1})
    allowed = sampled_levels(job, model)
    spans = place_windows(_intersect(found, allowed), allowed, windows, spec.overlap, reach)
    return Plan(job.model_copy(update={"parallel": spec}), found, spans)
