"""ln g from transition counts, through detailed balance: g(i) T(i→j) = g(j) T(j→i).

`counts[level, column]` sums the moves with a change of `jumps[column]` levels, over the
configurations sampled at a level. The middle column counts those configurations. T does not
depend on the walk's weights.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from parflat.arrays import Flags, Floats, Ints

SOLVER_ERROR = 1e-9  # what remains in ln g where the counts have no scatter
NOTHING = 1e-100  # a count, faded or weighted by a tiny ratio, that would only overflow
WIDEST_BAND = 128  # longer jumps, as between the rows of a joint grid, need a sparse solver
PUSH = 0.3  # how much a guess favours each longest jump into unexplored levels, in ln g


class Links(NamedTuple):
    """The measurements of ln g[low + jump] - ln g[low]."""

    column: int
    jump: int
    low: Ints
    rise: Floats
    weight: Floats  # the inverse variance, if counts were Poissonian


def _links(counts: Floats, jumps: Ints) -> list[Links]:
    middle = len(jumps) // 2
    samples, links = counts[:, middle], []
    for column, jump in enumerate(jumps.tolist()):
        if 0 < jump < len(counts):
            up, down = counts[:-jump, column], counts[jump:, -1 - column]
            low = np.flatnonzero((up > NOTHING) & (down > NOTHING))
            up, down = up[low], down[low]
            rise = np.log(up / samples[low] * (samples[low + jump] / down))
            links.append(Links(column, jump, low, rise, 1 / (1 / up + 1 / down)))
    return links


def _local_slopes(counts: Floats, jumps: Ints) -> Floats:
    """A rough ln g[level + 1] - ln g[level], from the moves up and down at a single level."""
    middle = len(jumps) // 2
    up, down = counts[:, middle + 1 :], counts[:, middle - 1 :: -1]
    both = (up > NOTHING) & (down > NOTHING)
    measured = np.flatnonzero(both.any(axis=1))
    if not len(measured):
        return np.zeros(len(counts) - 1)
    both, jump = both[measured], jumps[middle + 1 :]
    up, down = np.where(both, up[measured], 1), np.where(both, down[measured], 1)
    weight = both * jump / (1 / up + 1 / down)
    slope = (weight * np.log(up / down)).sum(axis=1) / (weight * jump).sum(axis=1)
    return np.interp(np.arange(len(counts) - 1) + 0.5, measured, slope)


def _fit_steps(links: list[Links], rises: list[Floats], prior: Floats, trust: float) -> Floats:
    """Weighted least squares for ln g[set, level], from `rises[jump][set, link]`.

    The unknowns are the steps between successive levels, which keeps the banded system well
    conditioned. Steps that no link fixes take `prior[set, step]`, whose weight is `trust`.
    """
    band = np.zeros((max((link.jump for link in links), default=1), prior.shape[1]))
    right = np.zeros_like(prior)
    for (_, jump, low, _, weight), rise in zip(links, rises, strict=True):
        pull = weight * rise
        for first in range(jump if len(low) else 0):
            right[:, low + first] += pull
            band[: jump - first, low + first] += weight
    stiffness = trust + 1e-10 * band[0]  # the share of the diagonal that survives rounding
    band[0] += stiffness
    steps = solveh_banded(band, (right + stiffness * prior).T, lower=True).T
    return np.concatenate([np.zeros((len(steps), 1)), np.cumsum(steps, axis=1)], axis=1)


def _ends(links: list[Links]) -> tuple[Ints, Ints]:
    low = np.concatenate([np.zeros(0, int), *(link.low for link in links)])
    return low, np.concatenate([low[:0], *(link.low + link.jump for link in links)])


def _pieces(links: list[Links], size: int) -> Ints:
    low, high = _ends(links)
    graph = coo_array((np.ones(len(low)), (low, high)), shape=(size, size))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def pieces(counts: Floats, jumps: Ints) -> Ints:
    """A label for each level. Levels share one if measured transitions connect them."""
    return _pieces(_links(counts, jumps), len(counts))


def _fit_levels(links: list[Links], rises: list[Floats], size: int) -> Floats:
    """The same fit for any pattern of jumps. Each connected piece gets a level of ln g = 0."""
    (low, high), weight = _ends(links), np.concatenate([link.weight for link in links])
    rows = np.tile(np.arange(len(low)), 2)
    signs = np.repeat([-1.0, 1.0], len(low))
    design = coo_array((signs, (rows, np.r_[low, high])), shape=(len(low), size)).tocsc()
    free = np.delete(np.arange(size), np.unique(_pieces(links, size), return_index=True)[1])
    ln_g, weighted = np.zeros((len(rises[0]), size)), design[:, free].T * weight
    if len(free):
        normal = (weighted @ design[:, free]).tocsc()
        normal.setdiag(normal.diagonal() * (1 + 1e-15))  # rounding can erase a weak link
        solver = splu(normal, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0)
        ln_g[:, free] = solver.solve(weighted @ np.concatenate(rises, axis=1).T).T
    return ln_g


def guess_ln_g(counts: Floats, jumps: Ints) -> Floats:
    """Weights for every level of a partly explored line, which draw lanes into the gaps."""
    fresh = counts[:, len(jumps) // 2] >= 0.5  # less is what remains of faded counts
    if not fresh.any() or len(counts) == 1:
        return np.zeros(len(counts))
    counts = counts * fresh[:, None]
    links, slopes = _links(counts, jumps), _local_slopes(counts, jumps)
    (ln_g,) = _fit_steps(links, [link.rise[None] for link in links], slopes[None], 0.1)
    levels, seen = np.arange(len(counts)), np.flatnonzero(fresh)
    nearest = seen[np.rint(np.interp(levels, seen, np.arange(len(seen)))).astype(int)]
    return ln_g - PUSH / jumps[-1] * np.abs(levels - nearest)


def guess_from_neighbours(counts: Floats, jumps: Ints, ln_g: Floats, known: Flags) -> Floats:
    """`ln_g`, with each other level that a `known` one leads to set by detailed balance.

    Where the way back has not been counted, it is taken as certain. That errs towards a visit.
    """
    samples, guess = counts[:, len(jumps) // 2], np.where(known, ln_g, -np.inf)
    for column, jump in enumerate(jumps.tolist()):
        source = np.flatnonzero(known & (counts[:, column] > NOTHING))
        source = source[(source + jump >= 0) & (source + jump < len(known))]
        source = source[~known[source + jump]]
        target = source + jump
        back = (counts[target, -1 - column] + 1) / (samples[target] + 1)
        value = ln_g[source] + np.log(counts[source, column] / samples[source] / back)
        guess[target] = np.maximum(guess[target], value)
    return np.where(np.isfinite(guess), guess, ln_g)


def solve_ln_g(groups: Floats, jumps: Ints) -> tuple[Floats, Floats]:
    """ln g[level] from `groups[group, level, column]`, and its jackknife replicas[group, level].

    A replica leaves one group out, to first order. It is therefore finite even where one group
    holds all the counts of a link. Each curve has an arbitrary constant.
    """
    counts = groups.sum(axis=0)
    middle, links = len(jumps) // 2, _links(counts, jumps)

    def excess(levels: Ints, column: int) -> Floats:
        """Each group's first-order contribution to ln T."""
        share = groups[:, levels, column] / counts[levels, column]
        return share - groups[:, levels, middle] / counts[levels, middle]

    scale = -len(groups) / (len(groups) - 1)
    rises = [
        np.vstack([rise, scale * (excess(low, column) - excess(low + jump, -1 - column))])
        for column, jump, low, rise, _ in links
    ]
    if not links:
        fitted = np.zeros((len(groups) + 1, len(counts)))
    elif jumps[-1] > WIDEST_BAND:
        fitted = _fit_levels(links, rises, len(counts))
    else:
        prior = np.zeros((len(groups) + 1, len(counts) - 1))
        prior[0] = _local_slopes(counts, jumps)
        fitted = _fit_steps(links, rises, prior, 1e-9)
    return fitted[0], fitted[0] + fitted[1:]


def jackknife_error(replicas: Floats) -> Floats:
    """The standard error of a quantity, from its value in each replica along the first axis."""
    error: Floats = np.sqrt((len(replicas) - 1) * replicas.var(axis=0))
    return error
