"""One launch of a run: its ensemble, started or resumed, and the record kept of it."""

from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from parflat.analysis.canonical import Lack
from parflat.arrays import Ints
from parflat.engine import adapting
from parflat.engine.effort import Effort
from parflat.engine.ensemble import Ensemble
from parflat.engine.findings import Findings, Outcome, findings_of
from parflat.engine.inheritance import inheritance_of
from parflat.engine.judging import HOPELESS, Judge, Launched
from parflat.engine.learning import Learning, Phase
from parflat.engine.plan import Plan, make_plan, pilot, placed
from parflat.engine.settings import another_job
from parflat.engine.survey import survey
from parflat.engine.tuning import tune, widened
from parflat.engine.verdict import Memory
from parflat.errors import InputError
from parflat.job.schema import Job
from parflat.parallel.ranks import Ranks
from parflat.result import History, Progress, Result
from parflat.sampling.grid import Axis, Grid, job_table
from parflat.sampling.sampler import Sampler
from parflat.sampling.walker import Landmark
from parflat.storage import checkpoint
from parflat.storage.results import load


def output_path(job: Job) -> Path | None:
    """Resolved, so that replacing the file keeps a link to it."""
    return None if job.output is None else Path(job.output).expanduser().resolve()


class StoredRun(NamedTuple):
    """What every rank needs to know of the run in the output."""

    steps: int
    seconds: float
    history: History


@dataclass(frozen=True)
class Bookmark:
    """Where a run stands, apart from its walkers."""

    kernel: str  # its name and revision
    rounds: int
    ticks: int
    earlier_steps: int
    spans: Ints  # [window, 2]: the start and stop of each window's levels
    jumps: Ints
    axes: tuple[Axis, ...]
    learning: Learning
    memory: Memory = field(default_factory=Memory)
    observables: str = ""  # those that the walkers tally, with spaces between


class Restart(NamedTuple):
    plan: Plan
    landmarks: list[Landmark]
    phase: Phase


class Decision(NamedTuple):
    """What rank 0 makes of a check."""

    learning: Learning
    is_done: bool = False
    effort: Effort | None = None
    restart: Restart | None = None


def _kernel(sampler: Sampler) -> str:
    return f"{sampler.NAME} {sampler.REVISION}"


def _can_take_over(sampler: Sampler, mark: Bookmark) -> bool:
    return mark.kernel == _kernel(sampler) and {*mark.observables.split()} == {*sampler.observables}


def _lacks(findings: Findings, kind: str) -> bool:
    return any(problem.limit == kind for problem in findings.problems)


class Launch:
    """All methods are collective, and what they report exists on rank 0 alone."""

    def __init__(self, job: Job, sampler: Sampler, stored: StoredRun | None, ranks: Ranks) -> None:
        self.ranks, self.path, self.sampler = ranks, output_path(job), sampler
        self.judge = Judge(stored.history if stored else None, Memory(), None)
        self._landmarks: list[Landmark] = []  # the pilot's, once this launch has needed them
        ranks.on_root(sampler.prepare)  # the others then find the kernels cached
        ranks.on_all(lambda: sampler.prepare() if ranks.rank else None)
        if stored is None or self.path is None:
            plan, self._landmarks = ranks.on_root(lambda: make_plan(job, sampler, ranks.size))
            self._start(plan, self._landmarks)
        else:
            self._resume(job, stored, self.path)
        self.job = self.ensemble.plan.job
        self._steps_before = self.ensemble.steps
        self._seconds_before = stored.seconds if stored else 0.0

    def _start(
        self, plan: Plan, landmarks: list[Landmark], phase: Phase = Phase.SCOUTING, steps: int = 0
    ) -> None:
        learning = Learning.begin(plan.job.method, self.sampler, phase)
        learning.lowest_known = float(min(landmark.value for landmark in landmarks))
        self.ensemble = Ensemble(plan, self.sampler, self.ranks, learning, steps)
        self.judge.memory = Memory()
        self.ensemble.enter(landmarks)

    def _resume(self, job: Job, stored: StoredRun, path: Path) -> None:
        ranks, sampler = self.ranks, self.sampler

        def read() -> Bookmark:
            mark = checkpoint.read(path, "checkpoint", Bookmark)
            grid, lowest = Grid(mark.axes, mark.jumps), range(*mark.spans[0])
            if not sampler.recognises(grid, lowest, next(checkpoint.walkers(path, [0]))):
                raise another_job(job, "the model now gives the stored states other values")
            if not _can_take_over(sampler, mark):
                self.judge.inherited = inheritance_of(load(path))
            elif checkpoint.holds(path, "inherited"):
                self.judge.inherited = checkpoint.read(path, "inherited", Outcome)
            return mark

        mark = ranks.on_root(read)
        if not _can_take_over(sampler, mark):
            plan, landmarks = ranks.on_root(lambda: make_plan(job, sampler, ranks.size, mark.axes))
            self._start(plan, landmarks, steps=stored.steps)
            return
        plan = Plan(job, sampler.NAME, Grid(mark.axes, mark.jumps), [range(*s) for s in mark.spans])
        self.ensemble = ensemble = Ensemble(plan, sampler, ranks, mark.learning, mark.earlier_steps)
        ensemble.rounds, ensemble.ticks, self.judge.memory = mark.rounds, mark.ticks, mark.memory
        ranks.on_all(lambda: checkpoint.restore(path, list(ensemble.walkers), ensemble.states()))
        for window in ensemble.windows.values():
            window.refresh()

    def _findings(self, observables: bool) -> Findings | None:
        found = survey(self.ensemble, observables)
        # A check needs the bins' points only to try a temperature, or to pool two estimates.
        job, inherited = self.ensemble.plan.job, self.judge.inherited
        with_points = bool(observables or job.coldest or inherited)
        return found and findings_of(self.ensemble, found, with_points)

    def _restart(self, plan: Plan, findings: Findings, phase: Phase) -> Restart:
        self._landmarks = self._landmarks or pilot(self.sampler)[1]
        lowest = [findings.lowest] * (plan.grid.outer.name == "energy")
        return Restart(plan, self._landmarks + lowest, phase)

    def _regrid(self, findings: Findings) -> Restart | None:
        """On new bins, if these have been outgrown or do not fit `lowest_temperature`."""
        plan, sampler = self.ensemble.plan, self.sampler
        axes = adapting.outgrown(plan, findings, not sampler.COUNTS_ALL_JUMPS)
        is_due = self.judge.memory.is_due(self.ensemble.ticks)  # always, while the run learns
        is_mapped = is_due and not _lacks(findings, "coverage")
        if axes is None and is_mapped and self.judge.lack(self.ensemble, findings) is Lack.LOW_END:
            axes = adapting.colder(plan, findings, sampler, self.ensemble.learning.lowest_known)
        if axes is None and _lacks(findings, "arrivals") and not sampler.COUNTS_ALL_JUMPS:
            axes = adapting.warmer(plan, findings)
        if axes is None:
            return None
        plan = placed(plan.job, sampler, plan.grid.with_axes(axes), self.ranks.size)
        return self._restart(plan, findings, Phase.SCOUTING)

    def _review(self, findings: Findings) -> Decision:
        """A check while the run learns."""
        ensemble, ticks = self.ensemble, self.ensemble.ticks
        self.judge.note(ensemble, findings)
        if plan := widened(ensemble.plan, findings):
            phase = ensemble.learning.phase
            return Decision(ensemble.learning, restart=self._restart(plan, findings, phase))
        learning = copy(ensemble.learning)
        crossed = bool(findings.windows.crossed.all())
        learning.review(findings.estimate, crossed, ensemble.rounds, ticks)
        learning.may_be_rugged = findings.may_be_rugged
        learning.is_rugged = _lacks(findings, "arrivals")
        if learning.is_over:
            self.judge.memory = Memory().after(findings.estimate, ticks)
        if learning.earlier.ticks != ticks:  # tune only where the next test of drift sees it
            return Decision(learning)
        effort, plan = tune(ensemble.plan, findings, learning.phase == Phase.SCOUTING)
        restart = self._restart(plan, findings, Phase.LEARNING) if plan else None
        return Decision(learning, effort=effort, restart=restart)

    def _weigh(self, findings: Findings) -> Decision:
        """A check after learning."""
        ensemble, judge, ticks = self.ensemble, self.judge, self.ensemble.ticks
        if not len(findings.estimate.level):
            table = job_table(ensemble.plan.grid.outer.name)
            raise InputError(f"{table}.min: no state was found in the range; widen it")
        judge.memory = judge.memory.after(findings.estimate, ticks)
        judge.note(ensemble, outcome := judge.judged(ensemble, findings))
        # Each check solves for ln g on one rank, so they are rare; but a long run should not
        # overshoot its target by much.
        learning = copy(ensemble.learning)
        learning.next_check = ticks + min(
            ticks // 8, max(ticks // 50, 100 * ensemble.round_ticks())
        )
        learning.is_rugged |= _lacks(findings, "arrivals")
        is_over = outcome.estimate.converged or outcome.evidence.limit == HOPELESS
        return Decision(learning, is_over and self.job.stop.target_error is not None)

    def _decide(self, findings: Findings) -> Decision:
        if restart := self._regrid(findings):
            return Decision(self.ensemble.learning, restart=restart)
        return (self._weigh if self.ensemble.learning.is_over else self._review)(findings)

    def check(self) -> bool:
        """Look at the estimate if that is due, and say whether the run has reached its target."""
        ensemble = self.ensemble
        if ensemble.ticks < ensemble.learning.next_check:
            return False
        findings = self._findings(observables=False)
        decision = self.ranks.on_root(lambda: self._decide(cast(Findings, findings)))
        if decision.restart is None:
            ensemble.learn(
                decision.learning, self.ranks.on_root(lambda: cast(Findings, findings).solved)
            )
        else:
            ensemble.walkers.clear()  # to make room
            self._start(*decision.restart, ensemble.steps)
        if decision.effort is not None:
            self.ensemble.set_effort(decision.effort)
        if decision.restart is not None:
            self.ensemble.advance()  # so that there is always something to report
        return decision.is_done

    def progress(self, seconds: float) -> Progress:
        """Not collective: it repeats the latest check."""
        steps, error, coverage, *_ = self.judge.rows[-1] if self.judge.rows else (0, np.inf, 0)
        is_learning = not self.ensemble.learning.is_over
        return Progress(
            job=self.job,
            kernel=self.sampler.NAME,
            ranks=self.ranks.size,
            seconds=seconds,
            steps=self.ensemble.steps,
            steps_per_second=(self.ensemble.steps - self._steps_before) / seconds,
            error=error * (steps / self.ensemble.steps) ** 0.5 if steps else error,
            coverage=coverage,
            learning=is_learning,
            origin=self.sampler.origin.summary,
            limit="learning" if is_learning else self.judge.limit,
            steps_needed=np.nan if is_learning else self.judge.steps_needed,
        )

    def report(self, status: str, seconds: float) -> Result | None:
        """The run as it stands after `seconds` of sampling in this launch."""
        if (findings := self._findings(observables=True)) is None:
            return None
        ensemble, speed = self.ensemble, (self.ensemble.steps - self._steps_before) / seconds
        launched = Launched(status, self._seconds_before + seconds, speed)
        return self.judge.result(ensemble, self.judge.reported(ensemble, findings), launched)

    def save(self, result: Result | None) -> None:
        if self.path is None:
            return
        ensemble, grid, judge = self.ensemble, self.ensemble.plan.grid, self.judge
        age = ensemble.rounds, ensemble.ticks, ensemble.earlier_steps
        spans = np.array([(span.start, span.stop) for span in ensemble.spans])
        place = spans, grid.jumps, grid.axes
        mark = Bookmark(
            _kernel(self.sampler),
            *age,
            *place,
            ensemble.learning,
            judge.memory,
            " ".join(self.sampler.observables),
        )
        records = {"checkpoint": mark} | ({"inherited": judge.inherited} if judge.inherited else {})
        checkpoint.save(self.path, self.ranks, result, records, ensemble.states())
