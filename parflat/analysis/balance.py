"""ln g from transition counts, through detailed balance: g(i) T(i→j) = g(j) T(j→i).

`counts[level, reach + jump]` sums the possible moves over the configurations sampled at a level,
and the middle column counts those configurations. T does not depend on the walk's weights.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from parflat.arrays import Floats, Ints

SOLVER_ERROR = 1e-9  # what remains in ln g where the counts have no scatter
PUSH = 0.3  # how much a guess favours each longest jump into unexplored levels, in ln g


class Links(NamedTuple):
    """The measurements of ln g[low + jump] - ln g[low]."""

    jump: int
    low: Ints
    rise: Floats
    weight: Floats  # the inverse variance, if counts were Poissonian


def _links(counts: Floats) -> list[Links]:
    reach = counts.shape[1] // 2
    samples, links = counts[:, reach], []
    for jump in range(1, min(reach + 1, len(counts))):
        up, down = counts[:-jump, reach + jump], counts[jump:, reach - jump]
        low = np.flatnonzero((up > 0) & (down > 0))
        up, down = up[low], down[low]
        rise = np.log(up / samples[low] * (samples[low + jump] / down))
        links.append(Links(jump, low, rise, 1 / (1 / up + 1 / down)))
    return links


def _local_slopes(counts: Floats) -> Floats:
    """A rough ln g[level + 1] - ln g[level], from the moves up and down at a single level."""
    reach = counts.shape[1] // 2
    up, down = counts[:, reach + 1 :], counts[:, reach - 1 :: -1]
    both = (up > 0) & (down > 0)
    measured = np.flatnonzero(both.any(axis=1))
    if not len(measured):
        return np.zeros(len(counts) - 1)
    both, jump = both[measured], np.arange(1, reach + 1)
    up, down = np.where(both, up[measured], 1), np.where(both, down[measured], 1)
    weight = both * jump / (1 / up + 1 / down)
    slope = (weight * np.log(up / down)).sum(axis=1) / (weight * jump).sum(axis=1)
    return np.interp(np.arange(len(counts) - 1) + 0.5, measured, slope)


def _fit(links: list[Links], rises: list[Floats], prior: Floats, trust: float) -> Floats:
    """Weighted least squares for ln g[set, level], from `rises[jump][set, link]`.

    The unknowns are the steps between successive levels, which keeps the banded system well
    conditioned. Steps that no link fixes take `prior[set, step]`, whose weight is `trust`.
    """
    band = np.zeros((len(links), prior.shape[1]))
    right = np.zeros_like(prior)
    for (jump, low, _, weight), rise in zip(links, rises, strict=True):
        for first in range(jump):
            right[:, low + first] += weight * rise
            band[: jump - first, low + first] += weight
    stiffness = trust + 1e-10 * band[0]  # the share of the diagonal that survives rounding
    band[0] += stiffness
    steps = solveh_banded(band, (right + stiffness * prior).T, lower=True).T
    return np.concatenate([np.zeros((len(steps), 1)), np.cumsum(steps, axis=1)], axis=1)


def guess_ln_g(counts: Floats) -> Floats:
    """Weights for every level of a partly explored window, which draw lanes into the gaps."""
    reach = counts.shape[1] // 2
    fresh = counts[:, reach] >= 0.5  # less is what remains of counts that are being forgotten
    if not fresh.any():
        return np.zeros(len(counts))
    counts = counts * fresh[:, None]
    links = _links(counts)
    (ln_g,) = _fit(links, [link.rise[None] for link in links], _local_slopes(counts)[None], 0.1)
    levels, seen = np.arange(len(counts)), np.flatnonzero(fresh)
    nearest = seen[np.rint(np.interp(levels, seen, np.arange(len(seen)))).astype(int)]
    guess: Floats = ln_g - PUSH / reach * np.abs(levels - nearest)
    return guess


def solve_ln_g(groups: Floats) -> tuple[Floats, Floats]:
    """ln g[level] from `groups[group, level, column]`, and its jackknife replicas[group, level].

    A replica leaves one group out, to first order. It is therefore finite even where one group
    holds all the counts of a link. Each curve has an arbitrary constant.
    """
    counts = groups.sum(axis=0)
    reach, links = counts.shape[1] // 2, _links(counts)

    def excess(levels: Ints, column: int) -> Floats:
        """Each group's first-order contribution to ln T."""
        share = groups[:, levels, column] / counts[levels, column]
        return share - groups[:, levels, reach] / counts[levels, reach]

    scale = -len(groups) / (len(groups) - 1)
    rises = [
        np.vstack([rise, scale * (excess(low, reach + jump) - excess(low + jump, reach - jump))])
        for jump, low, rise, _ in links
    ]
    prior = np.zeros((len(groups) + 1, len(counts) - 1))
    prior[0] = _local_slopes(counts)
    fitted = _fit(links, rises, prior, 1e-9)
    return fitted[0], fitted[0] + fitted[1:]


def jackknife_error(replicas: Floats) -> Floats:
    """The standard error of a quantity, from its value in each replica along the first axis."""
    error: Floats = np.sqrt((len(replicas) - 1) * replicas.var(axis=0))
    return error


def pieces(counts: Floats) -> Ints:
    """A label for each level. Levels share one if measured transitions connect them."""
    links = _links(counts)
    low = np.concatenate([link.low for link in links])
    high = np.concatenate([link.low + link.jump for link in links])
    graph = coo_array((np.ones(len(low)), (low, high)), shape=(len(counts),) * 2)
    return connected_components(graph, directed=False)[1].astype(np.int64)
