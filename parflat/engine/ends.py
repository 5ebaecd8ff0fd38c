"""The ends of the range: how often lanes have reached them, and what is known to lie beyond."""

from typing import NamedTuple

import numpy as np

from parflat.arrays import Floats, Ints
from parflat.engine import contents
from parflat.engine.ensemble import Ensemble
from parflat.engine.survey import Lowest
from parflat.engine.verdict import Problem, too_few_arrivals
from parflat.result import Evidence
from parflat.sampling.grid import Grid


class Ends(NamedTuple):
    evidence: Evidence
    problems: list[Problem]
    may_be_rugged: bool


def ground_in(grid: Grid, levels: Ints, lowest: Lowest) -> contents.Ground | None:
    """Where the lowest energy is a level of its own within the lowest real-valued bin."""
    axis, energy = grid.outer, lowest.landmark.value
    if not (grid.has_real_energies and axis.is_discrete and len(levels)) or grid.row > 1:
        return None
    low, high = axis.edges[levels[0] : levels[0] + 2]
    is_inside = np.isfinite(low) and low <= energy <= high + 1e-4 * (high - low)
    return contents.Ground(0, energy, lowest.tallied, lowest.sums) if is_inside else None


def _evidence(ensemble: Ensemble, descents: int, ascents: int, lowest: float) -> Evidence:
    sampler, axis = ensemble.sampler, ensemble.plan.grid.outer
    if not (sampler.counts_states and sampler.ln_total is not None and axis.name == "energy"):
        return Evidence(descents, ascents)
    energy, ln_g = [min(lowest, ensemble.learning.lowest_known)], [0.0]
    if axis.typical is not None and axis.typical + 1 < len(axis.centres):
        # A third of all states or more lie below the top of the median's bin.
        energy, ln_g = [*energy, axis.edges[axis.typical + 1]], [*ln_g, sampler.ln_total - 1.1]
    return Evidence(
        descents,
        ascents,
        beyond_energy=np.array(energy),
        beyond_ln_g=np.array(ln_g),
        ln_total=sampler.ln_total,
    )


def _may_hide_valleys(ensemble: Ensemble, rows: Ints, lowest: Lowest) -> tuple[bool, bool]:
    """Whether the low and the high end must be reached again and again from the melt."""
    axis, ordered = ensemble.plan.grid.outer, ensemble.sampler.ordered_energies
    above, below = axis.melted
    low, high = rows[0] < above, rows[-1] > below
    if ordered is not None and axis.name == "energy":
        low &= lowest.landmark.value < ordered[0] - lowest.slack
        high &= axis.is_discrete and axis.edges[rows[-1]] > ordered[1]
    if ensemble.sampler.volume and axis.name == "particles":
        low &= axis.centres[rows[0]] > 0.5  # an empty box is a single state
    return bool(low), bool(high)


def _is_missed(ensemble: Ensemble, lowest: Lowest) -> bool:
    """Whether the range should hold a known state that is lower than any sampled."""
    axis, known = ensemble.plan.grid.outer, ensemble.learning.lowest_known
    place = int(np.searchsorted(axis.edges, known)) - 1
    is_wanted = place in axis.wanted and not (axis.lumps and place == 0)
    is_lower = known < lowest.landmark.value - lowest.slack - 1e-4 * axis.widths.min()
    return bool(axis.name == "energy" and axis.is_discrete and is_wanted and is_lower)


def ends_of(ensemble: Ensemble, arrivals: Floats, levels: Ints, lowest: Lowest) -> Ends:
    """`arrivals` is for the reported `levels`."""
    if not len(levels):
        return Ends(Evidence(), [], False)
    grid, energy = ensemble.plan.grid, lowest.landmark.value
    rows, labels = levels // grid.row, grid.label(levels)
    counts = [int(arrivals[rows == row].max()) for row in rows[[0, -1]]]
    names = [f"the lowest level, at {labels[0]:g},", f"the highest level, at {labels[-1]:g},"]
    if ground_in(grid, levels, lowest):
        counts[0], names[0] = lowest.arrivals, f"the lowest energy, {energy:g},"
    needed, problems = _may_hide_valleys(ensemble, rows, lowest), []
    if _is_missed(ensemble, lowest):
        counts[0], needed = 0, (True, needed[1])
        names[0] = f"the lowest known state, at {ensemble.learning.lowest_known:g},"
    own_share = 1 - ensemble.earlier_steps / max(ensemble.steps, 1)
    for name, count, is_needed in zip(names, counts, needed, strict=True):
        problems += too_few_arrivals(name, count, own_share) if is_needed else []
    return Ends(_evidence(ensemble, counts[0], counts[1], energy), problems, any(needed))
