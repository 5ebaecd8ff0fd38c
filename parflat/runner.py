"""Running a job: the round loop."""

import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from typing import Any, cast

from parflat.errors import Interrupted, ParflatError
from parflat.job import Job
from parflat.jobfile import JobSource, read_job
from parflat.launch import Launch, output_path
from parflat.pacing import SAVE, Pacer, stop_reason
from parflat.parallel.ranks import Ranks, connect
from parflat.plan import check_size, resolve
from parflat.result import Progress, Result
from parflat.signals import stop_signals_caught
from parflat.storage.lock import locked
from parflat.storage.results import load


def run(
    job: JobSource,
    overrides: Mapping[str, Any] | None = None,
    *,
    comm: Any = None,
    progress: Callable[[Progress], None] | None = None,
) -> Result:
    """Run a job, or resume the run in its `output`. Every rank calls this and gets the result.

    `job` is a TOML file, or the same tables as a mapping; a mapping with no `output` writes no
    file. `overrides` holds dotted keys, as in `{"stop.steps": 1e9}`. `comm` is an mpi4py
    communicator, by default all the ranks launched. Rank 0 calls `progress` after each round.

    Raises `InputError` for a wrong job, and `Interrupted` after saving on a signal or at the
    wall-time limit. Any other exception on one of several ranks aborts them all.
    """
    launched = time.monotonic()
    with stop_signals_caught(), closing(connect(comm)) as ranks, ExitStack() as held:
        try:
            checked, stored = ranks.on_root(lambda: _open(read_job(job, overrides), ranks, held))
            if stored is not None and _is_finished(checked, stored):
                return stored
            launch = Launch(checked, stored, ranks)
            return _sample(launch, Pacer(launch.job, ranks, launched), progress)
        except ParflatError:
            raise
        except BaseException as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            ranks.abort(
                f"parflat: rank {ranks.rank} failed in {place.name} ({place.filename}, "
                f"line {place.lineno}): {type(error).__name__}: {error}"
            )
            raise


def _open(job: Job, ranks: Ranks, held: ExitStack) -> tuple[Job, Result | None]:
    """Claim the output, and return the job with its defaults and any run stored there."""
    stored = None
    if path := output_path(job):
        held.enter_context(locked(path))
        if path.exists() and not (path.is_file() and path.stat().st_size == 0):
            stored = load(path)
    job = resolve(job, stored.job if stored else None)
    check_size(job, ranks.size)
    return job, stored


def _is_finished(job: Job, stored: Result) -> bool:
    """Whether the stored run already meets the job's stop criteria."""
    now, before = job.stop, stored.job.stop
    if (now.target_error, now.steps) == (before.target_error, before.steps):
        return stored.status == "complete"
    if now.target_error is not None:
        return stored.converged and stored.estimate.error <= now.target_error
    return stored.converged and stored.steps >= (now.steps or 0)


def _sample(launch: Launch, pacer: Pacer, progress: Callable[[Progress], None] | None) -> Result:
    ensemble, limit = launch.ensemble, launch.job.stop.steps or float("inf")
    while ensemble.steps < limit:
        work = ensemble.work(ensemble.round_ticks()) * ensemble.layout.most_hosted
        ensemble.advance()
        reached = launch.check()
        if progress is not None and launch.ranks.rank == 0:
            progress(launch.progress(pacer.seconds))
        if reached or ensemble.steps >= limit:
            break
        if (order := pacer.poll(work)) == SAVE:
            start = pacer.seconds
            launch.save(launch.report("running", start))
            pacer.saved(pacer.seconds - start)
        elif order > SAVE:
            launch.save(launch.report("interrupted", pacer.seconds))
            kept = f"saved to {launch.job.output}; run the same command to resume"
            raise Interrupted(
                f"stopped by {stop_reason(order)} after {ensemble.steps:.3g} steps, with no result "
                f"yet; {kept if launch.path else 'the job has no output, so nothing was saved'}"
            )
    result = launch.report("complete", pacer.seconds)
    launch.save(result)
    return cast(Result, launch.ranks.broadcast(result))
