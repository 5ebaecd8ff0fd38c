"""When learning ends, when the estimate can be trusted, and when to look again.

Lanes start out of equilibrium and all err the same way, which no error bar can see. So the run
first learns: older counts fade, until lanes cross every window and ln g no longer drifts.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from parflat.analysis.averages import jackknife_error
from parflat.analysis.balance import SOLVER_ERROR
from parflat.arrays import Floats
from parflat.ensemble import Ensemble
from parflat.result import Estimate, Findings

FIRST_CHECK = 128  # sweeps
LEAST_ROUNDS = 16  # of learning, so that exchange has mixed the windows
DRIFT_LIMIT = 2.0  # standard errors, between two checks a factor of 2 apart in time
OUTLINE_POINTS = 64


def outline(estimate: Estimate, levels: range) -> Floats:
    """The replicas at evenly spaced levels, [group, point], each with a mean of zero."""
    if not len(estimate.level):
        return np.zeros((len(estimate.replicas), OUTLINE_POINTS))
    points = np.linspace(levels[0], levels[-1], 2 * OUTLINE_POINTS + 1)[1::2]
    curves = np.array([np.interp(points, estimate.level, curve) for curve in estimate.replicas])
    return curves - curves.mean(axis=1, keepdims=True)


def drift(earlier: Floats, later: Floats) -> float:
    """The RMS change between two outlines, in units of its own standard error."""
    change = later - earlier
    variance = np.mean(jackknife_error(change) ** 2) + SOLVER_ERROR**2
    return float(np.sqrt(np.mean(change.mean(axis=0) ** 2) / variance))


@dataclass
class Convergence:
    """Checks ignore the stop criteria, so that an extended run ends like an unbroken one."""

    next_check: int  # in ticks
    learned_at: int = 0  # the tick at which learning ended
    outline: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    outlined_at: int = 0  # its tick; it is renewed each time the run has doubled
    is_steady: bool = False  # it showed no drift from the one before

    def judge(self, estimate: Estimate, ticks: int, target: float | None) -> Estimate:
        """The estimate, with any further reason not to trust it."""
        if estimate.problems:
            return estimate
        if not self.learned_at:
            problem = "ln g has not yet been seen to stop drifting"
        elif ticks < 2 * self.learned_at:
            problem = "the run has not yet sampled for as long as it learned"
        elif target is not None and estimate.error > target:
            problem = f"the error is {estimate.error:.2g}, above the target of {target:g}"
        else:
            return estimate
        return replace(estimate, converged=False, problems=problem)

    def after_check(self, findings: Findings, ensemble: Ensemble) -> "Convergence":
        ticks = ensemble.ticks
        if self.learned_at:
            # Each check solves for ln g on one rank, so they are rare; but a long run should
            # not overshoot its target by much.
            wait = min(ticks // 8, max(ticks // 50, 100 * ensemble.round_ticks()))
            return replace(self, next_check=ticks + wait)
        grid = ensemble.plan.grid
        now = outline(findings.estimate, grid.levels(grid.outer.reported))
        ready = findings.windows.crossed.all() and ensemble.rounds >= LEAST_ROUNDS
        is_steady = bool(len(self.outline)) and drift(self.outline, now) < DRIFT_LIMIT
        has_doubled = ticks >= 2 * self.outlined_at
        if ready and is_steady and (has_doubled or self.is_steady):
            return Convergence(2 * ticks, learned_at=ticks)
        state = Convergence(0, 0, now, ticks, is_steady) if has_doubled else self
        # If only passages are missing, look in between as well.
        sooner = ticks + ticks // 4 if state.is_steady else 2 * ticks
        return replace(state, next_check=min(sooner, 2 * state.outlined_at))
