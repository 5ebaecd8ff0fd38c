"""Gathering what all walkers have seen into one estimate of ln g, and judging it."""

from typing import NamedTuple

import numpy as np

from parflat.analysis.balance import SOLVER_ERROR, jackknife_error, pieces, solve_ln_g
from parflat.analysis.join import join_curves
from parflat.arrays import Flags, Floats, Ints, Spins
from parflat.ensemble import Ensemble
from parflat.methods.contour import epsilon_f
from parflat.models.spins import SpinModel
from parflat.plan import wanted_levels
from parflat.result import Best, Estimate, Findings, WindowLevels, Windows
from parflat.sampling.walker import GROUPS

LEAST_GROUPS = GROUPS // 2  # that must have sampled a level before its error bar means anything


class _WindowReport(NamedTuple):
    window: int
    transitions: Floats
    occupied: Flags
    levels: Ints  # the visited ones, on the model's grid
    ln_g: Floats  # of those levels, with the desired frequencies taken out
    histogram: Ints
    crossed: bool
    staged: bool
    gain: float
    epsilon_f: float
    passages: int
    swaps: Ints
    best: tuple[int, Spins]


def _report(ensemble: Ensemble, index: int) -> _WindowReport | None:
    """Collective over the window's hosts. The first of them returns the report."""
    window, start = ensemble.windows[index], ensemble.spans[index].start
    parts = ensemble.teams[index].gather([(w.tallies, w.swaps) for w in ensemble.members(index)])
    if not parts:
        return None
    tallies, swaps = zip(*(pair for part in parts for pair in part), strict=True)
    best = min(tallies, key=lambda tally: tally.best_level[0])
    visited, expected = np.flatnonzero(window.visits), window.shares.expected
    return _WindowReport(
        window=index,
        transitions=sum((tally.transitions for tally in tallies[1:]), tallies[0].transitions),
        occupied=window.occupied,
        levels=start + visited,
        ln_g=window.ln_g[visited] + np.log(expected[visited]),  # Liang's eq. 8
        histogram=window.histogram[visited],
        crossed=not window.learning or window.is_crossed(ensemble.ticks),
        staged=bool(window.progress["stage_gain"]),
        gain=window.gain.at(ensemble.ticks * ensemble.sampler.lanes),
        epsilon_f=float(np.abs(epsilon_f(window.histogram, expected)).max()),
        passages=int(window.progress["passages"]),
        swaps=np.sum(swaps, axis=0),
        best=(start + int(best.best_level[0]), best.best_state),
    )


def survey(ensemble: Ensemble) -> Findings | None:
    """Collective. The findings on rank 0, and None elsewhere."""
    mine = [report for index in ensemble.windows if (report := _report(ensemble, index))]
    reports = [report for part in ensemble.ranks.gather(mine) for report in part]
    return _findings(ensemble, sorted(reports, key=lambda r: r.window)) if reports else None


def _anchor(model: SpinModel, whole: bool, lowest: int) -> tuple[str, float]:
    if whole:
        return "total", model.ln_total
    if lowest == 0 and model.ln_ground is not None:
        return "ground-state", model.ln_ground
    return "lowest-level", 0.0


def _anchored(ln_g: Floats, anchor: str, value: float) -> Floats:
    """Shift each curve along the last axis."""
    if anchor != "total":
        return ln_g - ln_g[..., :1] + value
    ln_g = ln_g - np.fmax.reduce(ln_g, axis=-1, keepdims=True)
    total: Floats = np.nansum(np.exp(np.maximum(ln_g, -100)), axis=-1, keepdims=True)
    return ln_g - np.log(total) + value


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2))) if len(values) else np.inf


def _findings(ensemble: Ensemble, reports: list[_WindowReport]) -> Findings:
    model, spans = ensemble.sampler.model, ensemble.spans
    reach, first, size = model.rule.reach, spans[0].start, spans[-1].stop - spans[0].start
    groups = np.zeros((GROUPS, size, 2 * reach + 1))
    occupied, histogram = np.zeros(size, bool), np.zeros(size, np.int64)
    for span, report in zip(spans, reports, strict=True):
        here = slice(span.start - first, span.stop - first)
        groups[:, here] += report.transitions
        occupied[here] |= report.occupied
        histogram[report.levels - first] += report.histogram
    counts = groups.sum(axis=0)
    ln_g, replicas = solve_ln_g(groups)

    wanted, grid = wanted_levels(ensemble.plan.job, model), first + np.arange(size)
    in_range = (grid >= wanted.start) & (grid < wanted.stop)
    shown = np.flatnonzero(in_range & (counts[:, reach] > 0))
    sampled = grid[occupied]
    whole = wanted.start <= min(sampled[0], ensemble.plan.found[0])
    whole &= wanted.stop > max(sampled[-1], ensemble.plan.found[-1])
    anchor = _anchor(model, whole, first + shown[0] if len(shown) else -1)
    shown_replicas = _anchored(replicas[:, shown], *anchor) if len(shown) else replicas[:, shown]
    error = np.hypot(jackknife_error(shown_replicas), SOLVER_ERROR)
    witnesses = np.count_nonzero(groups[:, :, reach] >= 0.5, axis=0)
    labels = pieces(counts)[shown]
    breaks = model.energy(grid[shown][labels != labels[:1]])
    if len(breaks):
        error[:] = np.inf

    windows = _windows(ensemble, reports, replicas)
    problems = _problems(windows, witnesses[in_range & occupied], breaks)
    own = join_curves(((r.levels - first, r.ln_g) for r in reports), size)
    ln_g, own = ln_g[shown], own[shown]
    transitions = counts[shown] / (counts[shown, reach, None] * model.sites * (model.states - 1))
    transitions[:, reach] += 1 - transitions.sum(axis=1)
    estimate = Estimate(
        energy=model.energy(grid[shown]),
        ln_g=_anchored(ln_g, *anchor) if len(shown) else ln_g,
        ln_g_error=error,
        replicas=shown_replicas,
        method_ln_g=_anchored(own, *anchor) if np.isfinite(own).any() else own,
        histogram=histogram[shown],
        transitions=transitions,
        energy_jumps=model.spacing * np.arange(-reach, reach + 1.0),
        anchor=anchor[0],
        error=_rms(error),
        converged=not problems,
        problems="\n".join(problems),
    )
    window_levels = WindowLevels(
        window=np.concatenate([np.full(len(r.levels), r.window) for r in reports]),
        energy=model.energy(np.concatenate([r.levels for r in reports])),
        ln_g=np.concatenate([r.ln_g for r in reports]),
        histogram=np.concatenate([r.histogram for r in reports]),
    )
    level, state = min((r.best for r in reports), key=lambda best: best[0])
    best = Best(float(model.energy(level)), model.labelled(state))
    return Findings(estimate, windows, window_levels, best)


def _windows(ensemble: Ensemble, reports: list[_WindowReport], replicas: Floats) -> Windows:
    def local_error(report: _WindowReport) -> float:
        curves = replicas[:, report.levels - ensemble.spans[0].start]
        return _rms(jackknife_error(curves - curves.mean(axis=1, keepdims=True)))

    energy = ensemble.sampler.model.energy
    return Windows(
        energy_min=energy(np.array([r.levels[0] for r in reports])),
        energy_max=energy(np.array([r.levels[-1] for r in reports])),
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
        problems.append(f"the levels are not connected: no counted moves bridge E = {breaks[0]:g}")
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
