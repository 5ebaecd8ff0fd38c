"""One launch of a run: its ensemble, started or resumed, and the record kept of it."""

from dataclasses import astuple
from pathlib import Path

import numpy as np

from parflat.convergence import FIRST_CHECK, Convergence
from parflat.ensemble import Ensemble
from parflat.errors import InputError
from parflat.job import Job
from parflat.parallel.ranks import Ranks
from parflat.plan import Plan, build_model, build_sampler, check_range, make_plan
from parflat.result import Findings, History, Progress, Result
from parflat.sampling.pilot import Extreme, find_extremes, warm_up
from parflat.sampling.streams import Purpose, generator
from parflat.storage import checkpoint
from parflat.survey import survey


def output_path(job: Job) -> Path | None:
    """Resolved, so that replacing the file keeps a link to it."""
    return None if job.output is None else Path(job.output).expanduser().resolve()


def _pilot(job: Job, ranks: int) -> tuple[Plan, Extreme, Extreme]:
    model = build_model(job)
    check_range(job, model, range(model.levels))
    low, high = find_extremes(build_sampler(job), generator(job.seed or 0, Purpose.PILOT))
    return make_plan(job, range(low.level, high.level + 1), ranks), low, high


class Launch:
    """All methods are collective, and what they report exists on rank 0 alone."""

    def __init__(self, job: Job, stored: Result | None, ranks: Ranks) -> None:
        self.ranks, self.path = ranks, output_path(job)
        ranks.on_root(lambda: warm_up(build_sampler(job)))  # the others then find it cached
        if stored is None or self.path is None:
            plan, low, high = ranks.on_root(lambda: _pilot(job, ranks.size))
            self.ensemble = Ensemble(plan, ranks)
            self.ensemble.enter(low, high)
            self.convergence = Convergence(FIRST_CHECK * self.ensemble.sampler.sweep_ticks)
        else:
            self._resume(job, self.path)
        self.job = self.ensemble.plan.job
        ranks.on_all(lambda: warm_up(self.ensemble.sampler))
        self._rows = list(zip(*astuple(stored.history), strict=True)) if stored else []
        self._steps_before, self._seconds_before = (
            self.ensemble.steps,
            stored.seconds if stored else 0.0,
        )
        self._findings: tuple[int, Findings | None] | None = None

    def _resume(self, job: Job, path: Path) -> None:
        mark = self.ranks.on_root(lambda: checkpoint.read_bookmark(path))
        plan = Plan(job, range(*mark.found), [range(*span) for span in mark.spans])
        self.ensemble = ensemble = Ensemble(plan, self.ranks)
        ensemble.rounds, ensemble.ticks = mark.rounds, mark.ticks
        self.convergence = Convergence(mark.next_check, mark.learned_at, mark.outline)
        walkers = list(ensemble.walkers)
        self.ranks.on_all(lambda: checkpoint.restore(path, walkers, ensemble.states()))
        for window in ensemble.windows.values():
            window.refresh()

    def _survey(self) -> Findings | None:
        if self._findings is None or self._findings[0] != self.ensemble.rounds:
            self._findings = self.ensemble.rounds, survey(self.ensemble)
        return self._findings[1]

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

    def check(self) -> bool:
        """Look at the estimate if that is due, and say whether it has reached the target error."""
        ensemble, before, target = self.ensemble, self.convergence, self.job.stop.target_error
        if ensemble.ticks < before.next_check:
            return False
        findings = self._survey()

        def verdict() -> tuple[Convergence, bool]:
            assert findings is not None
            self._rows.append(self._row(findings))
            if before.learned_at and not len(findings.estimate.energy):
                raise InputError("energy.min: no state was found in the range; widen it")
            reached = target and before.judge(findings.estimate, ensemble.ticks, target).converged
            return before.after_check(findings, ensemble), bool(reached)

        self.convergence, reached = self.ranks.on_root(verdict)
        if self.convergence.learned_at != before.learned_at:
            for window in ensemble.windows.values():
                window.end_learning(ensemble.ticks)
            self._findings = None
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
        findings, ensemble, target = self._survey(), self.ensemble, self.job.stop.target_error
        if findings is None:
            return None
        kinds = (int, float, float, bool, float, float)
        return Result(
            job=self.job,
            status=status,
            steps=ensemble.steps,
            seconds=self._seconds_before + seconds,
            steps_per_second=(ensemble.steps - self._steps_before) / seconds,
            ranks=self.ranks.size,
            learning_steps=ensemble.steps // ensemble.ticks * self.convergence.learned_at,
            estimate=self.convergence.judge(findings.estimate, ensemble.ticks, target),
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
            np.array([plan.found.start, plan.found.stop]),
            np.array([(span.start, span.stop) for span in plan.spans]),
            **vars(self.convergence),
        )
        checkpoint.save(self.path, self.ranks, result, mark, ensemble.states())
