"""Running a job: the round loop."""

import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

from threadpoolctl import threadpool_limits

from parflat.activity import announcing
from parflat.engine.launch import Launch, StoredRun, output_path
from parflat.engine.memory import OutOfMemoryError, check_memory, shared_among
from parflat.engine.pacing import SAVE, Pacer, stop_reason
from parflat.engine.plan import Plan, check_lattice_size, make_plan
from parflat.engine.settings import another_job, request_of, resolve, resolve_again
from parflat.engine.signals import stop_signals_caught
from parflat.errors import InputError, Interrupted, ParflatError, WalkError
from parflat.job.reading import JobSource, read_job
from parflat.job.schema import Job
from parflat.models.description import changed_part
from parflat.models.registry import build_model
from parflat.parallel.ranks import Ranks, connect
from parflat.result import Progress, Result
from parflat.sampling.sampler import Sampler
from parflat.storage.replacing import claimed, is_vacant, stamp
from parflat.storage.results import load


class Own(NamedTuple):
    """What is given in Python, in place of files."""

    model: Any = None
    observables: Any = None


def run(
    job: JobSource,
    overrides: Mapping[str, Any] | None = None,
    *,
    model: Any = None,
    observables: Mapping[str, Callable[[Any], Any]] | None = None,
    comm: Any = None,
    progress: Callable[[Progress], None] | None = None,
) -> Result:
    """Run a job, or resume the run in its `output`. Every rank calls this and gets the result.

    `job` is a TOML file, or the same tables as a mapping; a mapping with no `output` writes no
    file. `overrides` holds dotted keys, as in `{"stop.steps": 1e9}`. `model` is your own, as a
    module, a class, a mapping or a function that makes one. `observables` are functions of a
    state, to measure beside the model's own. `comm` is an mpi4py communicator, by default all the
    ranks launched. Rank 0 calls `progress` after each round.

    Raises `InputError` for a wrong job, and `Interrupted` after saving on a signal or at the
    wall-time limit. Any other exception on one of several ranks aborts them all.
    """
    own = Own(model, observables)
    return cast(Result, run_on_ranks(job, overrides, own, comm, progress, everywhere=True))


def run_on_ranks(
    job: JobSource,
    overrides: Mapping[str, Any] | None,
    own: Own,
    comm: Any,
    progress: Callable[[Progress], None] | None,
    everywhere: bool,
) -> Result | None:
    """`run`. Unless it is wanted `everywhere`, only rank 0 holds a result over the whole range."""
    launched = time.monotonic()
    with stop_signals_caught(), closing(connect(comm)) as ranks, ExitStack() as held:
        path = None
        try:
            # Ranks are the parallelism. Pools of threads would only compete with them for cores.
            held.enter_context(threadpool_limits(1))
            held.enter_context(shared_among(ranks))
            held.enter_context(announcing(ranks.rank == 0))
            checked, sampler, result = _set_up(job, overrides, own, ranks, held)
            path = output_path(checked)
            if not ranks.on_root(lambda: result is not None and _is_finished(checked, result)):
                if path and ranks.broadcast(result is not None):
                    _check_resumable(path, ranks)
                stored = StoredRun(result.steps, result.seconds, result.history) if result else None
                result = None  # to make room
                launch = Launch(checked, sampler, ranks.broadcast(stored), ranks)
                result = _sample(launch, Pacer(launch.job, ranks, launched), progress)
            return ranks.broadcast(result) if everywhere else result
        except WalkError as error:
            ranks.abort(f"parflat: {error}", error.exit_status)
            raise
        except ParflatError:
            raise
        except MemoryError as error:
            who = f"rank {ranks.rank}" if ranks.size > 1 else "the run"
            failure = OutOfMemoryError.of(error, who, has_checkpoint=bool(path and path.exists()))
            ranks.abort(f"parflat: {failure}")
            raise failure from None
        except BaseException as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            ranks.abort(
                f"parflat: rank {ranks.rank} failed in {place.name} ({place.filename}, "
                f"line {place.lineno}): {type(error).__name__}: {error}"
            )
            raise


def check(job: JobSource, overrides: Mapping[str, Any] | None = None, *, model: Any = None) -> Plan:
    """Test the model thoroughly and run the pilot, on this process alone and writing nothing."""
    checked, sampler, _ = _set_up(job, overrides, Own(model), Ranks(), None)
    sampler.prepare(thorough=True)
    plan, landmarks = make_plan(checked, sampler, 1)
    tests, doubts = sampler.test_moves(plan.grid, landmarks)
    return replace(plan, tests=tuple(tests), doubts=tuple(doubts))


def _set_up(
    source: JobSource,
    overrides: Mapping[str, Any] | None,
    own: Own,
    ranks: Ranks,
    held: ExitStack | None,
) -> tuple[Job, Sampler, Result | None]:
    """The job with its defaults, its sampler and, on rank 0, any run in its output.

    `held` claims that output.
    """
    stored = None
    if own.model is not None:
        overrides = {"model.name": "custom", **(overrides or {})}

    def read() -> Job:
        nonlocal stored
        job = read_job(source, overrides)
        check_lattice_size(job)
        if held is not None and (path := output_path(job)):
            held.enter_context(claimed(path))
            if not is_vacant(path):
                stored = load(path)
        return job

    def choose() -> tuple[Job, type[Sampler]]:
        if stored is None:
            return resolve(given, model)
        return resolve_again(given, model, stored.job, stored.kernel)

    def compare() -> None:
        if part := next(filter(None, (changed_part(sampler.fingerprint, f) for f in built)), None):
            raise InputError(f"model.file: the ranks differ in {part}; seed its random numbers")
        if stored is not None and (part := changed_part(stored.fingerprint, sampler.fingerprint)):
            raise another_job(job, f"the model has changed in {part}")

    given = ranks.on_root(read)
    model = ranks.on_all(lambda: build_model(given.model, *own))
    job, kernel = ranks.on_root(choose)
    sampler = ranks.on_all(lambda: kernel(model, request_of(job)))
    built = ranks.gather(sampler.fingerprint)
    ranks.on_root(compare)
    return job, sampler, stored


def _check_resumable(path: Path, ranks: Ranks) -> None:
    """Each rank reads its own walkers, so all must see the same save, and have room for them."""
    first = ranks.on_root(lambda: stamp(path))

    def compare() -> None:
        if stamp(path) != first:
            raise InputError(
                f"output: rank {ranks.rank} does not see the same {path} as rank 0; use a folder "
                "that all hosts share, and that no other run is writing"
            )

    ranks.on_all(compare)
    ranks.on_root(lambda: check_memory("output", 0, each=path.stat().st_size / ranks.size))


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
        if (order := pacer.poll(work)) == SAVE and launch.path:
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
