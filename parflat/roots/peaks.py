"""Algorithm 3: the peaks of the pooled histogram, each with the μ and σ of its samples."""

from itertools import pairwise

import numpy as np
from scipy import ndimage, signal

from parflat.arrays import Floats, Ints
from parflat.roots.problem import Problem
from parflat.roots.regions import Regions
from parflat.roots.system import System
from parflat.roots.verify import Zeros

BINS = 1000
SMOOTHING = 1.5  # bins
PROMINENCE = 0.5  # of a peak's own height, so that wells of any weight count alike


def split(samples: Floats) -> tuple[Floats, Ints]:
    """The top of each peak, and the peak of each sample. Peaks meet at the lowest bin between."""
    counts, edges = np.histogram(samples, BINS)
    smooth = np.r_[0, ndimage.gaussian_filter1d(counts.astype(float), SMOOTHING), 0]
    tops, found = signal.find_peaks(smooth, prominence=0)
    tops = tops[found["prominences"] >= PROMINENCE * smooth[tops]]
    valleys = [left + np.argmin(smooth[left:right]) for left, right in pairwise(tops)]
    return (edges[tops - 1] + edges[tops]) / 2, np.searchsorted(edges[valleys], samples)


def pool(problem: Problem, walks: Floats) -> Floats:
    """The samples of walks[walk, step, 1] from when each has come down to its final level."""
    sizes = np.abs(problem(walks)[..., 0])
    final = np.median(sizes[:, sizes.shape[1] // 2 :], axis=1, keepdims=True)
    return walks[np.logical_or.accumulate(sizes <= final, axis=1), 0]


def measure(finder: System, walks: Floats, width: float) -> tuple[Zeros, Regions]:
    """The peaks from whose tops |f| falls to a root. Those that share a root pool their samples."""
    samples = pool(finder.problem, walks)
    tops, peak = split(samples)
    starts = finder.problem.clip(tops[:, None])
    reached = finder.polish(starts)
    led = np.flatnonzero(reached >= 0)
    # From a mere minimum of |f|, the solver may have leapt into another well.
    sizes = np.abs(finder.problem(np.linspace(starts[led], finder.x[reached[led]], 50)))[..., 0]
    reached[led[~(sizes.max(axis=0) <= sizes[0] + width / 2)]] = -1
    owner = reached[peak]
    roots = np.unique(owner[owner >= 0])
    groups = [samples[owner == root] for root in roots]
    mean, sigma = (
        np.array([(group.mean(), group.std()) for group in groups]).reshape(-1, 2, 1).swapaxes(0, 1)
    )
    zeros = Zeros(*(column[roots] for column in finder.zeros()))
    return zeros, Regions(mean, sigma, np.full(len(roots), width))
