"""From a survey of the walkers to ln g, the observables and the health of the windows."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from parflat.arrays import Floats, Ints
from parflat.engine import contents
from parflat.engine.ends import ends_of, ground_in
from parflat.engine.ensemble import Ensemble
from parflat.engine.slivers import slivers
from parflat.engine.survey import Lowest, Survey, WindowReport
from parflat.engine.verdict import Problem, gaps_in_sample, weak_levels
from parflat.engine.window import Solved
from parflat.estimator.averages import anchored, effective_groups, jackknife_error, rms
from parflat.estimator.balance import SOLVER_ERROR, solve_ln_g
from parflat.estimator.join import join_curves
from parflat.result import Best, Estimate, Evidence, Observable, Points, WindowLevels, Windows
from parflat.sampling.grid import Axis, Grid
from parflat.sampling.walker import Landmark


@dataclass(frozen=True)
class Outcome:
    """The parts of a `Result` that the samples give."""

    estimate: Estimate
    observables: dict[str, Observable]
    points: Points
    evidence: Evidence
    windows: Windows
    window_levels: WindowLevels
    best: Best


@dataclass(frozen=True)
class Findings(Outcome):
    problems: list[Problem]
    samples: Floats  # [level]: behind the estimate, with early ones faded
    lowest: Landmark  # the best state, as the kernel holds it
    solved: Solved
    may_be_rugged: bool
    mixed: Ints  # the bins of energy that should be exact levels, and hold several values


class _Rows(NamedTuple):
    """What the rows of an estimate stand for."""

    energy: Floats
    order: Floats
    bin_low: Floats
    bin_high: Floats


def _anchor(ensemble: Ensemble, occupied: Ints, shown: Ints) -> tuple[str, float]:
    sampler, grid = ensemble.sampler, ensemble.plan.grid
    if grid.outer.reported == grid.outer.found and grid.is_wanted(occupied).all():
        return ("unit-sum", 0.0) if sampler.ln_total is None else ("total", sampler.ln_total)
    if 0 in shown[:1] and sampler.ln_ground is not None:
        return "ground-state", sampler.ln_ground
    return "lowest-level", 0.0


def _values(axis: Axis, bins: Ints, observables: dict[str, Observable]) -> Floats:
    """The mean value measured in each bin. An exact level keeps its own, free of rounding."""
    centres = axis.centres[bins]
    if axis.name not in observables:
        return centres
    means = observables[axis.name].mean
    return np.where(np.abs(means - centres) > 1e-6 * np.diff(axis.centres).min(), means, centres)


def _rows(grid: Grid, levels: Ints, observables: dict[str, Observable]) -> _Rows:
    bins = grid.bins(levels)
    values = {a.name: _values(a, bins[i], observables) for i, a in enumerate(grid.axes)}
    if "energy" not in values:
        values["energy"] = observables["energy"].mean
    edges = np.array([[a.edges[bins[i]], a.edges[bins[i] + 1]] for i, a in enumerate(grid.axes)])
    low, high = edges[0] if len(edges) == 1 else edges.transpose(1, 2, 0)
    return _Rows(values.pop("energy"), next(iter(values.values()), np.zeros(0)), low, high)


def _windows(ensemble: Ensemble, reports: list[WindowReport], replicas: Floats) -> Windows:
    def local_error(report: WindowReport) -> float:
        curves = replicas[:, report.levels - ensemble.spans[0].start]
        return rms(jackknife_error(curves - curves.mean(axis=1, keepdims=True)))

    label = ensemble.plan.grid.label
    return Windows(
        low=label(np.array([r.levels[0] for r in reports])),
        high=label(np.array([r.levels[-1] for r in reports])),
        crossed=np.array([r.crossed for r in reports]),
        staged=np.array([r.staged for r in reports]),
        gain=np.array([r.gain for r in reports]),
        coverage=np.array([len(r.levels) / np.count_nonzero(r.occupied) for r in reports]),
        error=np.array([local_error(r) for r in reports]),
        epsilon_f=np.array([r.epsilon_f for r in reports]),
        exchange_rate=np.array(
            [r.swaps[0] / r.swaps[1] if r.swaps[1] else np.nan for r in reports]
        ),
        round_trips=np.array([r.passages // 2 for r in reports]),
        moves={
            name: np.array([r.moves[kind] for r in reports])
            for kind, name in enumerate(ensemble.sampler.moves)
        },
    )


def _window_levels(reports: list[WindowReport]) -> WindowLevels:
    return WindowLevels(
        window=np.concatenate([np.full(len(r.levels), r.window) for r in reports]),
        level=np.concatenate([r.levels for r in reports]),
        ln_g=np.concatenate([r.ln_g for r in reports]),
        histogram=np.concatenate([r.histogram for r in reports]),
    )


def _probabilities(counts: Floats, proposals: int) -> Floats:
    """T[level, jump]. The middle column gets all moves that change no level."""
    middle = counts.shape[1] // 2
    transitions = counts / (counts[:, middle, None] * proposals)
    transitions[:, middle] += 1 - transitions.sum(axis=1)
    return transitions


def findings_of(ensemble: Ensemble, survey: Survey, with_points: bool = True) -> Findings:
    reports, occupied, groups, energies, moments, arrivals = survey
    sampler, grid, first = ensemble.sampler, ensemble.plan.grid, ensemble.spans[0].start
    counts, middle = groups.sum(axis=0), len(grid.jumps) // 2
    ln_g, replicas, pieces = solve_ln_g(groups, grid.jumps)
    wanted = grid.is_wanted(first + np.arange(len(counts)))
    wanted &= ~slivers(grid, occupied, counts, replicas, pieces, sampler.proposals)
    shown = np.flatnonzero(wanted & (counts[:, middle] > 0))
    levels, frame = first + shown, grid.frame(range(first, first + len(counts)))

    solved = Solved(first, ln_g, pieces)
    windows, window_levels = _windows(ensemble, reports, replicas), _window_levels(reports)
    own = join_curves(((r.levels - first, r.ln_g) for r in reports), len(counts))
    anchor, value = _anchor(ensemble, first + np.flatnonzero(occupied), levels)
    ln_g, own, replicas = (anchored(c[..., shown], anchor, value) for c in (ln_g, own, replicas))
    breaks = grid.label(levels[pieces[shown] != pieces[shown[:1]]])
    error = np.hypot(jackknife_error(replicas), np.inf if len(breaks) else SOLVER_ERROR)

    bins = contents.Bins(
        energies[:, shown], moments[:, shown], frame.centres[shown], frame.scales[shown]
    )
    observables, points = contents.means(bins, sampler.observables), Points()
    rows = _rows(grid, levels, observables)
    lowest = reduce(Lowest.plus, (r.ground for r in reports))
    ground = ground_in(grid, levels, lowest)
    if grid.has_real_energies and len(shown) and with_points:
        points = contents.points(bins, ground, sampler.observables)

    known = int(np.count_nonzero(wanted & occupied))
    ends = ends_of(ensemble, arrivals[0, shown, 0], levels, lowest)
    problems = gaps_in_sample(windows, known - len(shown), known, breaks) + ends.problems
    visits = effective_groups(groups[:, shown, middle])
    problems += weak_levels(replicas, visits, grid.label(levels))
    histogram = np.zeros(len(counts), np.int64)
    np.add.at(histogram, window_levels.level - first, window_levels.histogram)
    estimate = Estimate(
        **rows._asdict(),
        ln_g=ln_g,
        ln_g_error=error,
        replicas=replicas,
        method_ln_g=own,
        histogram=histogram[shown],
        level=levels,
        transitions=_probabilities(counts[shown], sampler.proposals),
        jumps=grid.jumps,
        anchor=anchor,
        error=rms(error),
        converged=False,
        problems="",
    )
    is_exact = grid.outer.name == "energy" and grid.outer.is_exact
    return Findings(
        estimate,
        observables,
        points,
        ends.evidence,
        windows,
        window_levels,
        Best(lowest.landmark.value, sampler.present(lowest.landmark.state), sampler.origin.labels),
        problems,
        counts[shown, middle],
        lowest.landmark,
        solved,
        ends.may_be_rugged,
        mixed=levels[contents.inexact(bins) & is_exact] // grid.row,
    )
