"""Running a job: the round loop."""

import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from typing import Any, cast

from parflat.errors import InputError, Interrupted, ParflatError, WalkError
from parflat.job import Job
from parflat.jobfile import JobSource, read_job
from parflat.launch import Earlier, Launch, output_path
from parflat.models.catalogue import build_model
from parflat.pacing import SAVE, Pacer, stop_reason
from parflat.parallel.ranks import Ranks, connect
from parflat.plan import Plan, another_job, build_sampler, check_lattice_size, make_plan, resolve
from parflat.result import Progress, Result
from parflat.sampling.walker import Sampler
from parflat.signals import stop_signals_caught
from parflat.storage.lock import locked
from parflat.storage.results import load


def run(
    job: JobSource,
    overrides: Mapping[str, Any] | None = None,
    *,
    model: Any = None,
    comm: Any = None,
    progress: Callable[[Progress], None] | None = None,
) -> Result:
    """Run a job, or resume the run in its `output`. Every rank calls this and gets the result.

    `job` is a TOML file, or the same tables as a mapping; a mapping with no `output` writes no
    file. `overrides` holds dotted keys, as in `{"stop.steps": 1e9}`. `model` is your own, as a
    module, a class, a mapping or a function that makes one. `comm` is an mpi4py communicator,
    by default all the ranks launched. Rank 0 calls `progress` after each round.

    Raises `InputError` for a wrong job, and `Interrupted` after saving on a signal or at the
    wall-time limit. Any other exception on one of several ranks aborts them all.
    """
    return cast(Result, conduct(job, overrides, model, comm, progress, everywhere=True))


def conduct(
    job: JobSource,
    overrides: Mapping[str, Any] | None,
    model: Any,
    comm: Any,
    progress: Callable[[Progress], None] | None,
    everywhere: bool,
) -> Result | None:
    """`run`. Unless it is wanted `everywhere`, only rank 0 holds a result over the whole range."""
    launched = time.monotonic()
    with stop_signals_caught(), closing(connect(comm)) as ranks, ExitStack() as held:
        try:
            checked, sampler, result, earlier = _set_up(job, overrides, model, ranks, held)
            if not ranks.on_root(lambda: result is not None and _is_finished(checked, result)):
                result = None  # to make room
                launch = Launch(checked, sampler, earlier, ranks)
                result = _sample(launch, Pacer(launch.job, ranks, launched), progress)
            return ranks.broadcast(result) if everywhere else result
        except WalkError as error:
            ranks.abort(f"parflat: {error}", error.exit_status)
            raise
        except ParflatError:
            raise
        except BaseException as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            ranks.abort(
                f"parflat: rank {ranks.rank} failed in {place.name} ({place.filename}, "
                f"line {place.lineno}): {type(error).__name__}: {error}"
            )
            raise


def check(job: JobSource, overrides: Mapping[str, Any] | None = None, *, model: Any = None) -> Plan:
    """Test the model thoroughly and run the pilot, on this process alone and writing nothing."""
    checked, sampler, *_ = _set_up(job, overrides, model, Ranks(), None)
    sampler.prepare(thorough=True)
    return make_plan(checked, sampler, 1)[0]


def _set_up(
    source: JobSource,
    overrides: Mapping[str, Any] | None,
    own: Any,
    ranks: Ranks,
    held: ExitStack | None,
) -> tuple[Job, Sampler, Result | None, Earlier | None]:
    """The job with its defaults, its sampler and any run in its output, which `held` claims.

    Only rank 0 gets the whole of that run.
    """
    whole = None
    if own is not None:
        overrides = {"model.name": "custom", **(overrides or {})}

    def read() -> tuple[Job, Earlier | None]:
        nonlocal whole
        job = read_job(source, overrides)
        check_lattice_size(job)
        if held is not None and (path := output_path(job)):
            held.enter_context(locked(path))
            if path.exists() and not (path.is_file() and path.stat().st_size == 0):
                whole = load(path)
                return job, Earlier(whole.job, whole.fingerprint, whole.seconds, whole.history)
        return job, None

    given, stored = ranks.on_root(read)
    model = ranks.on_all(lambda: build_model(given.model, own))
    job = ranks.on_root(lambda: resolve(given, model, stored.job if stored else None))
    sampler = ranks.on_all(lambda: build_sampler(job, model))
    if not ranks.broadcast(len(set(ranks.gather(sampler.fingerprint))) == 1):
        raise InputError("model.file: the ranks built different models; seed its random numbers")
    if stored is not None and stored.fingerprint != sampler.fingerprint:
        raise another_job(job, "the model's couplings, data or code have changed")
    return job, sampler, whole, stored


def _is_finished(job: Job, stored: Result) -> bool:
    """Whether the stored run already meets the job's stop criteria."""
    now, before = job.stop, stored.job.stop
    if (now.target_error, now.steps) == (before.target_error, before.steps):
        return stored.status == "complete"
    if now.target_error is not None:
        return stored.converged and stored.estimate.error <= now.target_error
    return stored.converged and stored.steps >= (now.steps or 0)


def _sample(
    launch: Launch, pacer: Pacer, progress: Callable[[Progress], None] | None
) -> Result | None:
    limit = launch.job.stop.steps or float("inf")
    while launch.ensemble.steps < limit:
        work = launch.ensemble.advance()
        reached = launch.check()
        if progress is not None and launch.ranks.rank == 0:
            progress(launch.progress(pacer.seconds))
        if reached or launch.ensemble.steps >= limit:
            break
        if (order := pacer.poll(work)) == SAVE:
            start = pacer.seconds
            launch.save(launch.report("running", start))
            pacer.saved(pacer.seconds - start)
        elif order > SAVE:
            launch.save(launch.report("interrupted", pacer.seconds))
            kept = f"saved to {launch.job.output}; run the same command to resume"
            raise Interrupted(
                f"stopped by {stop_reason(order)} after {launch.ensemble.steps:.3g} steps, with no "
                "result yet; "
                f"{kept if launch.path else 'the job has no output, so nothing was saved'}"
            )
    result = launch.report("complete", pacer.seconds)
    launch.save(result)
    return result
