"""Gathering what all walkers have seen into one estimate of ln g, and judging it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parflat.analysis.averages import anchored, jackknife_error, level_means, rms
from parflat.analysis.balance import SOLVER_ERROR, solve_ln_g
from parflat.analysis.join import join_curves
from parflat.arrays import Flags, Floats, Ints
from parflat.ensemble import Ensemble
from parflat.grid import Axis
from parflat.methods.contour import epsilon_f
from parflat.result import Best, Estimate, Findings, Observable, WindowLevels, Windows
from parflat.sampling.tallies import GROUPS
from parflat.sampling.walker import Walker

LEAST_GROUPS = GROUPS // 2  # that must have sampled a level before its error bar means anything


class _WindowReport(NamedTuple):
    window: int
    occupied: Flags
    levels: Ints  # the visited ones, on the grid
    ln_g: Floats  # of those levels, with the desired frequencies taken out
    histogram: Ints
    crossed: bool
    staged: bool
    gain: float
    epsilon_f: float
    passages: int
    swaps: Ints
    best: tuple[float, NDArray[Any]]


class _Seen(NamedTuple):
    transitions: Floats
    moments: Floats
    swaps: Ints
    best: tuple[float, NDArray[Any]]

    def plus(self, other: "_Seen") -> "_Seen":
        best = min(self.best, other.best, key=lambda best: best[0])
        return _Seen(
            self.transitions + other.transitions,
            self.moments + other.moments,
            self.swaps + other.swaps,
            best,
        )


def _report(
    ensemble: Ensemble, index: int, columns: int | None
) -> tuple[_WindowReport, Floats, Floats] | None:
    """Collective over the window's hosts. The first of them returns the report and the tallies."""

    def part(walker: Walker) -> _Seen:
        transitions, moments, *_ = walker.tallies
        return _Seen(transitions, moments[:, :, :columns], walker.swaps, walker.best())

    if (seen := ensemble.reduced(index, part, _Seen.plus)) is None:
        return None
    window, start = ensemble.windows[index], ensemble.spans[index].start
    visited, expected = np.flatnonzero(window.visits), window.expected
    report = _WindowReport(
        window=index,
        occupied=window.occupied,
        levels=start + visited,
        ln_g=window.ln_g[visited] + np.log(expected[visited]),  # Liang's eq. 8
        histogram=window.histogram[visited],
        crossed=not window.learning or window.is_crossed(ensemble.ticks),
        staged=bool(window.progress["stage_gain"]),
        gain=window.gain.at(ensemble.ticks * ensemble.sampler.lanes),
        epsilon_f=float(np.abs(epsilon_f(window.histogram, expected)).max()),
        passages=int(window.progress["passages"]),
        swaps=seen.swaps,
        best=seen.best,
    )
    return report, seen.transitions, seen.moments


def survey(ensemble: Ensemble, observables: bool) -> Findings | None:
    """Collective. The findings on rank 0, and None elsewhere. A check needs no observables."""
    columns = None if observables else 0
    mine = [found for index in ensemble.windows if (found := _report(ensemble, index, columns))]
    layout, spans = ensemble.layout, ensemble.spans
    sources = [layout.host(layout.members(index)[0]) for index in range(layout.windows)]
    first, size = spans[0].start, spans[-1].stop - spans[0].start
    reports: list[_WindowReport] = []
    for report, *parts in ensemble.ranks.stream(sorted(mine, key=lambda m: m[0].window), sources):
        if not reports:
            totals = [np.zeros((len(part), size, part.shape[2])) for part in parts]
            occupied = np.zeros(size, bool)
        place = slice(spans[report.window].start - first, spans[report.window].stop - first)
        for total, part in zip(totals, parts, strict=True):
            total[:, place] += part
        occupied[place] |= report.occupied
        reports.append(report)
    return _findings(ensemble, reports, occupied, totals[0], totals[1]) if reports else None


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


def _findings(
    ensemble: Ensemble,
    reports: list[_WindowReport],
    occupied: Flags,
    groups: Floats,
    moments: Floats,
) -> Findings:
    """The arrays are sums over the windows, from the first window's first level."""
    sampler, grid, spans = ensemble.sampler, ensemble.plan.grid, ensemble.spans
    counts, first, middle = groups.sum(axis=0), spans[0].start, len(grid.jumps) // 2
    ln_g, replicas, pieces = solve_ln_g(groups, grid.jumps)
    wanted = grid.is_wanted(first + np.arange(len(counts)))
    shown = np.flatnonzero(wanted & (counts[:, middle] > 0))
    levels, bins = first + shown, grid.bins(first + shown)

    anchor, value = _anchor(ensemble, first + np.flatnonzero(occupied), levels)
    own = join_curves(((r.levels - first, r.ln_g) for r in reports), len(counts))
    by_sum = anchor in ("total", "unit-sum")
    ln_g, own, shown_replicas = (
        anchored(c[..., shown], by_sum, value) for c in (ln_g, own, replicas)
    )
    error = np.hypot(jackknife_error(shown_replicas), SOLVER_ERROR)
    labels = pieces[shown]
    if len(breaks := grid.label(levels[labels != labels[:1]])):
        error[:] = np.inf
    windows = _windows(ensemble, reports, replicas)
    witnesses = np.count_nonzero(groups[:, :, middle] >= 0.5, axis=0)
    problems = _problems(windows, witnesses[wanted & occupied], breaks)

    observables = {
        name: Observable(*level_means(moments[:, shown, 0], moments[:, shown, column]))
        for column, name in zip(range(1, moments.shape[2]), sampler.observables, strict=False)
    }
    values = {a.name: _values(a, b, observables) for a, b in zip(grid.axes, bins, strict=True)}
    if "energy" not in values:
        values["energy"] = observables["energy"].mean if observables else np.zeros(0)
    edges = np.array([[a.edges[b], a.edges[b + 1]] for a, b in zip(grid.axes, bins, strict=True)])
    low, high = edges[0] if len(edges) == 1 else edges.transpose(1, 2, 0)
    transitions = counts[shown] / (counts[shown, middle, None] * sampler.proposals)
    transitions[:, middle] += 1 - transitions.sum(axis=1)
    window_levels = WindowLevels(
        window=np.concatenate([np.full(len(r.levels), r.window) for r in reports]),
        level=np.concatenate([r.levels for r in reports]),
        ln_g=np.concatenate([r.ln_g for r in reports]),
        histogram=np.concatenate([r.histogram for r in reports]),
    )
    histogram = np.zeros(len(counts), np.int64)
    np.add.at(histogram, window_levels.level - first, window_levels.histogram)
    estimate = Estimate(
        energy=values.pop("energy"),
        order=next(iter(values.values()), np.zeros(0)),
        ln_g=ln_g,
        ln_g_error=error,
        replicas=shown_replicas,
        method_ln_g=own,
        histogram=histogram[shown],
        level=levels,
        bin_low=low,
        bin_high=high,
        transitions=transitions,
        jumps=grid.jumps,
        anchor=anchor,
        error=rms(error),
        converged=not problems,
        problems="\n".join(problems),
    )
    best = Best(*min((report.best for report in reports), key=lambda best: best[0]))
    return Findings(estimate, observables, windows, window_levels, best, counts[shown, middle])


def _windows(ensemble: Ensemble, reports: list[_WindowReport], replicas: Floats) -> Windows:
    def local_error(report: _WindowReport) -> float:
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
    )


def _problems(windows: Windows, witnesses: Ints, breaks: Floats) -> list[str]:
    """What is missing from the sample, the gravest first."""
    problems = []
    if len(breaks):
        problems.append(f"the levels are not connected: no counted moves bridge {breaks[0]:g}")
    if len(apart := np.flatnonzero(~(windows.exchange_rate[:-1] > 0))):
        problems.append(f"windows {apart[0]} and {apart[0] + 1} are not connected by any exchange")
    if not len(witnesses):
        problems.append("no level in the range has been reached")
    elif missed := np.count_nonzero(witnesses == 0):
        problems.append(f"{missed} of {len(witnesses)} known levels have no samples yet")
    elif thin := np.count_nonzero(witnesses < LEAST_GROUPS):
        problems.append(f"{thin} of {len(witnesses)} levels have too few samples for an error bar")
    if uncrossed := np.count_nonzero(~windows.crossed):
        problems.append(f"lanes have not crossed {uncrossed} of {len(windows.crossed)} windows")
    return problems
