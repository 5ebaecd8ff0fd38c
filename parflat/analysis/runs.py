"""The density of states of a run."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from parflat.analysis.bins import POINTS, gauss_points
from parflat.analysis.density import Density, Doubts, trust
from parflat.arrays import Floats, Ints
from parflat.errors import InputError
from parflat.models.description import families
from parflat.result import Result

WIDEST = 5.0  # β × the width of a bin, up to which two moments describe it
STEEPEST = 0.5  # β × the spread in an open bin, leaning towards its open side


def cuts_of(result: Result) -> tuple[bool, bool]:
    """Whether moves were seen to lead below, and above, the reported range."""
    estimate = result.estimate
    source, column = np.nonzero(estimate.transitions)
    reached = estimate.level[source] + estimate.jumps[column]
    return bool(reached.min() < estimate.level[0]), bool(reached.max() > estimate.level[-1])


def _magnetisation(result: Result) -> Floats:
    order, values, meanings = result.job.order, result.estimate.order, result.model.observables
    if not order.joint or meanings[order.name or ""].field is None:
        raise InputError(
            'field: needs g(E, M), from a run with order.name = "magnetisation" and order.joint'
        )
    squares = result.observables.get(families(meanings).get(order.name or "", {}).get("square", ""))
    if order.is_binned or (squares and np.nanmax(squares.mean - values**2 * (1 + 1e-9)) > 1e-9):
        raise InputError("field: needs a bin for each value of M, and this run's bins hold several")
    return values


def _ranked(values: Floats) -> tuple[Ints, Ints]:
    """The rank of each value, equal up to rounding, and the place of one value of each rank."""
    order = np.argsort(values, kind="stable")
    is_new = np.r_[True, np.diff(values[order]) > 1e-10 * np.abs(values).max()]
    rank = np.empty(len(values), np.int64)
    rank[order] = np.cumsum(is_new) - 1
    return rank, order[is_new]


def _spread(energy: Floats, square: Floats, width: Floats) -> Floats:
    """The standard deviation of the energy in each bin; 0 where it is only rounding."""
    finite = width[np.isfinite(width)]
    rounding = 1e-10 * square + 1e-8 * (finite.min() ** 2 if len(finite) else 0)
    return np.sqrt(np.where(square - energy**2 > rounding, square - energy**2, 0))


def _resolved(low: Floats, high: Floats, spread: Floats) -> Floats:
    """[2, bin]: how far β may fall and rise from that of the walk."""
    reach = np.where(np.isfinite(high - low), WIDEST / (high - low), WIDEST / 2 / spread)
    return np.where(np.isinf([high, low]), STEEPEST / spread, reach) * [[-1], [1]]


def require_levels(result: Result) -> None:
    if len(result.estimate.level) < 2 or not math.isfinite(result.estimate.error):
        raise InputError("this run has no connected levels yet, so there is nothing to analyse")


def _check(result: Result) -> None:
    if result.job.order.is_alone:
        raise InputError(
            f"this run walked in {result.job.order.name} alone, so it has no g(E) and speaks only "
            "for its own temperature; order.joint = true would add the energy"
        )
    require_levels(result)


class _Spread(NamedTuple):
    """Points within the rows of an estimate."""

    row: Ints
    energy: Floats
    ln_share: Floats  # [sample, point]
    observables: dict[str, Floats]
    reach: Floats  # [2, row]: how far β may fall and rise from that of the walk


def _from_two_moments(result: Result, samples: dict[str, Floats], edges: Floats) -> _Spread:
    """For exact levels, a bin that lumps many of them, and the bins of format 1."""
    estimate, (low, high) = result.estimate, edges
    energy, rows = estimate.energy, np.arange(len(low))
    mean, square = (samples.pop(name, None) for name in ("energy", "energy_2"))
    reach = np.tile([[-np.inf], [np.inf]], len(rows))
    if (
        mean is None
        or square is None
        or not (spread := _spread(mean[0], square[0], high - low)).any()
    ):
        return _Spread(rows, energy, np.zeros((1, len(rows))), samples, reach)
    wide, narrow = np.flatnonzero(spread), np.flatnonzero(spread == 0)
    reach[:, wide] = _resolved(low[wide], high[wide], spread[wide])
    ends = np.maximum(low, result.best.energy), np.minimum(high, energy + 12 * spread)
    points, weights = gauss_points(*(a[..., wide] for a in (mean, square, *ends)))
    rows, energy = np.r_[narrow, np.repeat(wide, POINTS)], np.r_[energy[narrow], points.ravel()]
    ln_share = np.hstack([np.zeros((len(mean), len(narrow))), weights.reshape(len(mean), -1)])
    values = {name: each[:, rows] for name, each in samples.items()}
    for name in () if result.job.order.joint else values:  # it follows the energy within a bin too
        slope = np.gradient(np.nan_to_num(samples[name][0]), estimate.energy)
        values[name] += slope[rows] * (energy - estimate.energy[rows])
    return _Spread(rows, energy, ln_share, values, reach)


def _from_points(result: Result, samples: dict[str, Floats], edges: Floats) -> _Spread:
    """An open bin, or the lowest of a continuous model, has a side that samples do not reach."""
    points, (low, high) = result.points, edges
    spread = _spread(samples["energy"][0], samples["energy_2"][0], high - low)
    is_open = np.isinf([high, low])
    is_open[1] |= (
        (low == low.min())
        & (result.best.energy not in points.energy)
        & (not result.job.order.joint)
    )
    reach = np.where(is_open & (spread > 0), STEEPEST / np.maximum(spread, 1e-300), np.inf)
    values = {name: each.copy() for name, each in points.observables.items()}
    return _Spread(points.row, points.energy, points.ln_share, values, reach * [[-1], [1]])


def _unseen(
    result: Result, edges: Floats, cuts: tuple[bool, bool], walk_beta: float, lowest: float
) -> Floats:
    """`Doubts.unseen`: the most that a long upper tail may weigh, and any states beyond a cut."""
    estimate, evidence, (low, high), found = result.estimate, result.evidence, edges, []
    for row in np.flatnonzero(np.isinf(high) & np.isfinite(low) & bool(len(result.points.row))):
        if (tail := estimate.energy[row] - low[row]) > 0:
            found.append(
                (low[row], estimate.ln_g[row] + walk_beta * low[row], walk_beta + WIDEST / tail)
            )
    # The range holds at most all states, so this makes the others look no heavier than they are.
    is_absolute = estimate.anchor in ("total", "ground-state")
    offset = 0.0 if is_absolute else np.logaddexp.reduce(estimate.ln_g) - evidence.ln_total
    for energy, ln_g in zip(evidence.beyond_energy, evidence.beyond_ln_g, strict=True):
        is_below = energy < lowest - 1e-9 * abs(lowest) and (cuts[0] or np.isinf(low.min()))
        if is_below or (cuts[1] and energy > high.max()):
            found.append((energy, ln_g + offset, -np.inf))
    return np.array(found).reshape(-1, 3)


def run_density(result: Result, field: float = 0.0) -> Density:
    """`field` adds -field × M to every energy."""
    _check(result)
    estimate, walk_beta, cuts = result.estimate, result.job.model.beta, cuts_of(result)
    edges = np.array([e.reshape(len(e), -1)[:, 0] for e in (estimate.bin_low, estimate.bin_high)])
    samples = {n: np.vstack([o.mean, o.replicas]) for n, o in result.observables.items()}
    for name, observable in result.observables.items():
        samples[name][:, np.isnan(observable.error)] = np.nan
    has_points = len(np.unique(result.points.row)) == len(estimate.level)
    rows, energy, ln_share, values, reach = (_from_points if has_points else _from_two_moments)(
        result, samples, edges
    )

    outer = np.unique(edges[0], return_inverse=True)[1]  # each row's bin of energy
    shift = field * _magnetisation(result) if field else np.zeros(len(outer))
    centre = (np.bincount(outer, estimate.energy) / np.bincount(outer))[outer]
    level, examples = _ranked(centre - shift)
    rank, equals = _ranked(energy - shift[rows])  # so that rounding splits no level at T = 0
    order, trusted = np.argsort(rank, kind="stable"), trust(outer, *cuts)
    trusted = np.where(np.isnan(trusted), np.nan, walk_beta + reach)
    ln_g = np.vstack([estimate.ln_g, estimate.replicas])[:, rows] + ln_share + walk_beta * energy
    unmeasured = np.any([rank < 0, *(np.isnan(each[0]) for each in values.values())], axis=0)
    doubts = Doubts(walk_beta, unmeasured=unmeasured[order])
    if not field:
        doubts = replace(doubts, unseen=_unseen(result, edges, cuts, walk_beta, energy.min()))
    if has_points:
        misfits = {name: each[order] for name, each in result.points.observable_misfits.items()}
        doubts = replace(doubts, misfit=result.points.misfit[order], observable_misfits=misfits)
    is_wide, sites = has_points or len(rows) > len(outer), result.model.sites
    guessed = f"values are per entry of the model's state, which has {sites}; `sites` changes that"
    return Density(
        label=result.model.title,
        energy=(energy - shift[rows])[equals][rank[order]],
        ln_g=ln_g[:, order],
        level=level[rows[order]],
        level_energy=(centre - shift)[examples],
        width=np.diff(edges, axis=0)[0][examples] if is_wide else np.zeros(len(examples)),
        trusted=trusted[:, rows[order]],
        sites=sites,
        normalised=estimate.anchor in ("total", "ground-state"),
        observables={name: np.nan_to_num(each[:, order]) for name, each in values.items()},
        k_B=result.job.model.k_B,
        unit=result.job.model.unit or "",
        doubts=doubts,
        meanings={name: result.model.observables[name].in_field(field) for name in values},
        shape=result.model.sides,
        notes=(guessed,) if result.model.sites_are_entries else (),
    )
