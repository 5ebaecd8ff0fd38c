"""Rank 0's view of a run: its findings under the verdict, with its history."""

import math
from dataclasses import astuple, fields, replace
from typing import Any, NamedTuple

import numpy as np

from parflat.analysis.canonical import Lack, lack_at
from parflat.analysis.runs import run_density
from parflat.engine.ensemble import Ensemble
from parflat.engine.findings import Findings, Outcome
from parflat.engine.inheritance import with_inheritance
from parflat.engine.verdict import Memory, Problem, above_target, disagreement, limit_of, too_early
from parflat.errors import InputError
from parflat.result import History, Result

HOPELESS = "range"  # the limit that no number of steps lifts


class Launched(NamedTuple):
    """What a result says of the launch itself."""

    status: str = "running"
    seconds: float = 0.0
    steps_per_second: float = 0.0


class Judge:
    def __init__(self, history: History | None, memory: Memory, inherited: Outcome | None) -> None:
        self.rows = list(zip(*astuple(history), strict=True)) if history else []
        self.memory, self.inherited = memory, inherited
        self.limit, self.steps_needed = "learning", math.nan

    def note(self, ensemble: Ensemble, outcome: Outcome) -> None:
        """Add a row to the history."""
        windows, is_learning = outcome.windows, not ensemble.learning.is_over
        health = windows.coverage.min(), is_learning, windows.gain.max(), windows.epsilon_f.max()
        self.rows.append((ensemble.steps, outcome.estimate.error, *health))
        if not is_learning:
            self.limit, self.steps_needed = outcome.evidence.limit, outcome.evidence.steps_needed

    def lack(self, ensemble: Ensemble, outcome: Outcome) -> Lack | None:
        """Why the estimate gives no values at the job's `lowest_temperature`, if so."""
        if (temperature := ensemble.plan.job.energy.lowest_temperature) is None:
            return None
        try:
            density = run_density(self.result(ensemble, outcome, Launched()))
        except InputError:  # the levels are not yet connected
            return None
        return lack_at(density, temperature)

    def _problems(self, ensemble: Ensemble, findings: Findings) -> list[Problem]:
        learning = ensemble.learning
        problems = findings.problems + too_early(
            not learning.is_over, learning.ended_at, ensemble.ticks
        )
        if learning.is_over and np.isfinite(findings.estimate.error):
            problems += disagreement(self.memory.older, findings.estimate)
        return problems

    def judged(self, ensemble: Ensemble, findings: Findings) -> Outcome:
        """With the verdict, and with any inherited samples."""
        problems, target = self._problems(ensemble, findings), ensemble.plan.job.stop.target_error
        outcome: Outcome = findings
        if self.inherited is not None and not problems:
            outcome = with_inheritance(findings, self.inherited)
        if ensemble.learning.is_over:
            problems += above_target(outcome.estimate.error, target)
        if not problems and (lack := self.lack(ensemble, outcome)):
            text = f"there are no values at lowest_temperature: {lack.value}"
            problems.append(Problem("coverage" if lack is Lack.LOW_END else HOPELESS, text))
        limit, factor = limit_of(problems)
        text = "\n".join(problem.text for problem in problems)
        return replace(
            outcome,
            estimate=replace(outcome.estimate, converged=not problems, problems=text),
            evidence=replace(outcome.evidence, limit=limit, steps_needed=factor * ensemble.steps),
        )

    def reported(self, ensemble: Ensemble, findings: Findings) -> Outcome:
        """Until the new samples can be trusted, a stored result stands, if it meets the target."""
        outcome, stored = self.judged(ensemble, findings), self.inherited
        if outcome.estimate.converged or stored is None or not stored.estimate.converged:
            return outcome
        is_bettered = (
            outcome.best.energy < stored.best.energy and ensemble.plan.grid.outer.is_discrete
        )
        if is_bettered or above_target(stored.estimate.error, ensemble.plan.job.stop.target_error):
            return outcome
        return stored

    def result(self, ensemble: Ensemble, outcome: Outcome, launched: Launched) -> Result:
        job, sampler, learning = ensemble.plan.job, ensemble.sampler, ensemble.learning
        learning_steps = ensemble.earlier_steps if outcome is self.inherited else 0
        kinds = (int, float, float, bool, float, float)
        columns: list[Any] = [np.array([r[i] for r in self.rows], k) for i, k in enumerate(kinds)]
        return Result(
            job=job,
            model=job.model.describe(
                sampler.sites,
                sampler.observables,
                sampler.is_ferromagnet,
                sampler.origin,
            ).model_copy(
                update={"sites_are_entries": not sampler.has_sites, "volume": sampler.volume}
            ),
            kernel=sampler.NAME,
            fingerprint=sampler.fingerprint,
            steps=ensemble.steps,
            ranks=ensemble.ranks.size,
            learning_steps=ensemble.steps_at(learning.ended_at)
            if learning.is_over
            else learning_steps,
            origin=sampler.origin.summary,
            history=History(*columns),
            **launched._asdict(),
            **{field.name: getattr(outcome, field.name) for field in fields(Outcome)},
        )
