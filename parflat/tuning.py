"""While a run learns, effort follows the error that it has measured. The windows follow it once.

Nothing moves after that: a change of weights drives the lanes out of equilibrium for a while.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from parflat.effort import Effort, measure_effort
from parflat.grid import intersect
from parflat.parallel.layout import balance_windows, imbalance
from parflat.plan import Plan
from parflat.result import Findings

MAPPED = 0.9  # the coverage of every window, from which the scatter means something
WORTH_MOVING = 1.15  # the gain in variance that makes up for learning again in new windows


class Tuning(NamedTuple):
    effort: Effort | None = None
    plan: Plan | None = None  # with new windows
    placed: bool = False  # they have had their one chance to move


def _rebalanced(plan: Plan, effort: Effort) -> Plan | None:
    axis, overlap = plan.grid.outer, plan.job.parallel.overlap
    found = intersect(axis.found, axis.allowed)
    needed = effort.at(found)
    spans = balance_windows(needed, found, axis.allowed, len(plan.spans), overlap, axis.reach)
    gain = imbalance(needed, found, plan.spans) / imbalance(needed, found, spans)
    return replace(plan, spans=spans) if gain > WORTH_MOVING else None


def tune(plan: Plan, findings: Findings, placed: bool) -> Tuning:
    estimate, windows = findings.estimate, findings.windows
    is_mapped = np.isfinite(estimate.error) and windows.coverage.min() > MAPPED
    if plan.job.method.effort != "measured" or not is_mapped:
        return Tuning(placed=placed)
    effort = measure_effort(estimate.level, estimate.replicas, findings.samples)
    if effort is None or placed or not plan.job.parallel.balance or windows.crossed.mean() < 0.5:
        return Tuning(effort, placed=placed)
    return Tuning(effort, _rebalanced(plan, effort), placed=True)
