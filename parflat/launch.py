"""One launch of a run: its ensemble, started or resumed, and the record kept of it."""

from dataclasses import astuple, fields
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from parflat.convergence import FIRST_CHECK, Convergence
from parflat.ensemble import Ensemble
from parflat.errors import InputError
from parflat.grid import job_table
from parflat.job import Job
from parflat.parallel.ranks import Ranks
from parflat.plan import Plan, make_plan, pilot
from parflat.result import Findings, History, Progress, Result
from parflat.sampling.walker import Landmark, Sampler
from parflat.storage import checkpoint
from parflat.survey import survey
from parflat.tuning import Tuning, tune


def output_path(job: Job) -> Path | None:
    """Resolved, so that replacing the file keeps a link to it."""
    return None if job.output is None else Path(job.output).expanduser().resolve()


class Earlier(NamedTuple):
    """What every rank needs of a stored run."""

    job: Job
    fingerprint: str
    seconds: float
    history: History


class Launch:
    """All methods are collective, and what they report exists on rank 0 alone."""

    def __init__(self, job: Job, sampler: Sampler, stored: Earlier | None, ranks: Ranks) -> None:
        self.ranks, self.path = ranks, output_path(job)
        ranks.on_root(sampler.prepare)  # the others then find the kernels cached
        ranks.on_all(lambda: sampler.prepare() if ranks.rank else None)
        if stored is None or self.path is None:
            self._start(sampler, *ranks.on_root(lambda: make_plan(job, sampler, ranks.size)))
        else:
            self._resume(job, sampler, self.path)
        self.job = self.ensemble.plan.job
        self._rows = list(zip(*astuple(stored.history), strict=True)) if stored else []
        self._steps_before = self.ensemble.steps
        self._seconds_before = stored.seconds if stored else 0.0

    def _start(
        self, sampler: Sampler, plan: Plan, landmarks: list[Landmark], scouted: int = 0
    ) -> None:
        self.ensemble = Ensemble(plan, sampler, self.ranks, scouted)
        self.ensemble.enter(landmarks)
        self.convergence = Convergence(FIRST_CHECK * sampler.sweep_ticks)

    def _resume(self, job: Job, sampler: Sampler, path: Path) -> None:
        mark, grid = self.ranks.on_root(lambda: checkpoint.read_bookmark(path))
        plan = Plan(job, grid, [range(*span) for span in mark.spans])
        self.ensemble = ensemble = Ensemble(plan, sampler, self.ranks, mark.scouted)
        ensemble.rounds, ensemble.ticks = mark.rounds, mark.ticks
        self.convergence = Convergence(
            **{f.name: getattr(mark, f.name) for f in fields(Convergence)}
        )
        walkers = list(ensemble.walkers)
        self.ranks.on_all(lambda: checkpoint.restore(path, walkers, ensemble.states()))
        for window in ensemble.windows.values():
            window.refresh()

    def _row(self, findings: Findings) -> tuple[float, ...]:
        windows = findings.windows
        return (
            self.ensemble.steps,
            findings.estimate.error,
            windows.coverage.min(),
            not self.convergence.learned_at,
            windows.gain.max(),
            windows.epsilon_f.max(),
        )

    def _judge(self, findings: Findings) -> tuple[Convergence, bool, Tuning]:
        """Rank 0's part of a check."""
        ensemble, before, target = self.ensemble, self.convergence, self.job.stop.target_error
        self._rows.append(self._row(findings))
        if before.learned_at and not len(findings.estimate.level):
            table = job_table(ensemble.plan.grid.outer.name)
            raise InputError(f"{table}.min: no state was found in the range; widen it")
        reached = target and before.judge(findings.estimate, ensemble.ticks, target).converged
        after = before.after_check(findings, ensemble)
        if after.outlined_at != ensemble.ticks:  # so that the next test of drift sees its effect
            return after, bool(reached), Tuning()
        return after, False, tune(ensemble.plan, findings, not ensemble.scouted)

    def check(self) -> bool:
        """Look at the estimate if that is due, and say whether it has reached the target error."""
        ensemble, was_learning = self.ensemble, not self.convergence.learned_at
        if ensemble.ticks < self.convergence.next_check:
            return False
        findings = survey(ensemble, observables=False)
        judged = self.ranks.on_root(lambda: self._judge(cast(Findings, findings)))
        self.convergence, reached, (effort, plan) = judged
        if was_learning:
            ensemble.correct_weights()
        if was_learning and self.convergence.learned_at:
            for window in ensemble.windows.values():
                window.end_learning(ensemble.ticks)
        if plan is not None:
            ensemble.walkers.clear()  # to make room
            landmarks = self.ranks.on_root(lambda: pilot(ensemble.sampler)[1])
            self._start(ensemble.sampler, plan, landmarks, ensemble.steps)
        if effort is not None:
            self.ensemble.set_effort(effort)
        if plan is not None:
            self.ensemble.advance()  # so that there is always something to report
        return reached

    def progress(self, seconds: float) -> Progress:
        """Not collective: it repeats the latest check."""
        steps, error, coverage, *_ = self._rows[-1] if self._rows else (0, np.inf, 0)
        return Progress(
            job=self.job,
            ranks=self.ranks.size,
            seconds=seconds,
            steps=self.ensemble.steps,
            steps_per_second=(self.ensemble.steps - self._steps_before) / seconds,
            error=error * (steps / self.ensemble.steps) ** 0.5 if steps else error,
            coverage=coverage,
            learning=not self.convergence.learned_at,
        )

    def report(self, status: str, seconds: float) -> Result | None:
        """The run as it stands after `seconds` of sampling in this launch."""
        ensemble, target = self.ensemble, self.job.stop.target_error
        findings = survey(ensemble, observables=True)
        if findings is None:
            return None
        learned_at = self.convergence.learned_at
        kinds = (int, float, float, bool, float, float)
        return Result(
            job=self.job,
            fingerprint=ensemble.sampler.fingerprint,
            status=status,
            steps=ensemble.steps,
            seconds=self._seconds_before + seconds,
            steps_per_second=(ensemble.steps - self._steps_before) / seconds,
            ranks=self.ranks.size,
            learning_steps=learned_at and ensemble.steps_at(learned_at),
            estimate=self.convergence.judge(findings.estimate, ensemble.ticks, target),
            observables=findings.observables,
            windows=findings.windows,
            window_levels=findings.window_levels,
            history=History(
                *(np.array([r[i] for r in self._rows], k) for i, k in enumerate(kinds))
            ),
            best=findings.best,
        )

    def save(self, result: Result | None) -> None:
        if self.path is None:
            return
        ensemble, plan = self.ensemble, self.ensemble.plan
        mark = checkpoint.Bookmark(
            ensemble.rounds,
            ensemble.ticks,
            ensemble.scouted,
            plan.grid.jumps,
            np.array([(span.start, span.stop) for span in plan.spans]),
            **vars(self.convergence),
        )
        checkpoint.save(self.path, self.ranks, result, mark, plan.grid, ensemble.states())
