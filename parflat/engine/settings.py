"""From a job to its kernel and its method, with every default written out."""

import json
import math
import secrets
from dataclasses import replace
from typing import Any

from parflat.errors import InputError
from parflat.job import schema
from parflat.job.schema import Bins, Job
from parflat.methods.base import Method, Stages
from parflat.methods.contour import Contour
from parflat.methods.multicanonical import Multicanonical
from parflat.methods.wang_landau import WangLandau
from parflat.sampling.choice import kernel_for
from parflat.sampling.sampler import Model, Request, Sampler

STAGE_SWEEPS = 100  # the default length of a first stage
# Their defaults follow the kernel, so a stored run keeps them for as long as it keeps its kernel.
KERNEL_KEYS = ("lanes", "site_order", "seed_weights", "effort", "tempering", "batch")


def _is_scheduled(method: schema.Method) -> bool:
    """Whoever sets a method's own schedule wants to see that method at work."""
    has_schedule = method.frequencies or method.kappa or method.batch
    return bool(method.needs_flatness or method.lanes == 1 or has_schedule)


def _is_seeded(method: schema.Method, counts_lead: bool) -> bool:
    if method.as_published or method.seed_weights is not None:
        return bool(method.seed_weights)
    return method.schedule != "stages" if counts_lead else not _is_scheduled(method)


def _may_temper(method: schema.Method) -> bool:
    """On a kernel whose counts lead."""
    if method.tempering is not None:
        return method.tempering
    return _is_seeded(method, counts_lead=True) and method.site_order != "random"


def request_of(job: Job) -> Request:
    energy = job.energy.model_copy(update={"lowest_temperature": job.coldest})
    axes: dict[str, Bins] = {} if job.order.is_alone else {"energy": energy}
    return Request(
        axes=axes | ({job.order.name: job.order} if job.order.name else {}),
        beta=job.model.beta,
        lanes=job.method.lanes,
        site_order=job.method.site_order,
        tempering=bool(job.method.tempering),
        may_temper=_may_temper(job.method),
        batch=job.method.batch,
        subtracts_shares=job.method.name == "cmc",
    )


def _method_defaults(job: Job, kernel: type[Sampler]) -> dict[str, Any]:
    method, is_scheduled = job.method, _is_scheduled(job.method)
    defaults: dict[str, Any] = {
        "lanes": kernel.LANES,
        "site_order": kernel.SITE_ORDERS[0],
        "seed_weights": _is_seeded(method, kernel.COUNTS_LEAD),
        "effort": "even" if method.as_published or is_scheduled or job.order.joint else "measured",
        "tempering": kernel.CAN_TEMPER and _may_temper(method),
    }
    if method.name == "cmc":
        return defaults | {"frequencies": (1.0,), "batch": kernel.BATCH}
    if method.name == "multicanonical":
        return defaults | {"prior_count": 0.1, "stage_growth": 1.2}
    by_schedule = {"halving": {"flatness": 0.8}, "stages": {"stage_growth": 2.0}}
    return defaults | {"schedule": "1/t", **by_schedule.get(method.schedule or "", {})}


def _filled(method: schema.Method, defaults: dict[str, Any]) -> schema.Method:
    return method.model_copy(update=defaults | method.model_dump(exclude_none=True))


def resolve(job: Job, model: Model) -> tuple[Job, type[Sampler]]:
    """The job with the defaults that need no pilot, and the kernel that runs it."""
    kernel = kernel_for(model, request_of(job))
    if job.method.site_order not in (None, *kernel.SITE_ORDERS):
        raise InputError("method.site_order: this job's moves are drawn at random; remove the key")
    seed = secrets.randbits(48) if job.seed is None else job.seed
    method = _filled(job.method, _method_defaults(job, kernel))
    return job.model_copy(update={"seed": seed, "method": method}), kernel


def resolve_again(
    job: Job, model: Model, stored: Job, stored_kernel: str
) -> tuple[Job, type[Sampler]]:
    """`resolve`, with the defaults of a stored run. Any other job is refused."""
    given = job.parallel.model_dump(exclude_unset=True, exclude_none=True)
    seed = stored.seed if job.seed is None else job.seed
    job = job.model_copy(
        update={"seed": seed, "parallel": stored.parallel.model_copy(update=given)}
    )
    kept = _filled(job.method, {key: getattr(stored.method, key) for key in KERNEL_KEYS})
    request = replace(request_of(job), lanes=kept.lanes, site_order=kept.site_order)
    has_moved = stored_kernel != kernel_for(model, request).NAME
    job, kernel = resolve(job if has_moved else job.model_copy(update={"method": kept}), model)
    now, before = job.physics(), stored.physics()
    free = [f"method.{key}" for key in KERNEL_KEYS] if has_moved else []
    if changed := [key for key in now if key not in free and now[key] != before.get(key)][:3]:
        shown = (f"{k} is {_show(before.get(k))} there and {_show(now[k])} here" for k in changed)
        raise another_job(job, "; ".join(shown))
    return job, kernel


def another_job(job: Job, difference: str) -> InputError:
    return InputError(
        f"output: {job.output} holds a different job ({difference}); "
        "choose another output, or undo the change"
    )


def _show(value: object) -> str:
    return "not set" if value is None else json.dumps(value)[:60]


def start_sampler(job: Job, model: Model) -> tuple[Job, Sampler]:
    """The resolved job and its sampler."""
    job, kernel = resolve(job, model)
    return job, kernel(model, request_of(job))


def build_method(spec: schema.Method, sampler: Sampler) -> Method:
    if spec.name == "cmc":
        return Contour(
            spec.kappa, sampler.lanes, spec.frequencies or (1.0,), spec.batch, spec.as_published
        )
    ticks, stages = STAGE_SWEEPS * sampler.sweep_ticks, None
    if spec.stage_length is not None:
        ticks = math.ceil(spec.stage_length / sampler.lanes)
    if spec.stage_growth is not None:
        stages = Stages(ticks, spec.stage_growth)
        if spec.prior_count is not None:
            return Multicanonical(spec.prior_count, stages)
    return WangLandau(spec.flatness, stages)
