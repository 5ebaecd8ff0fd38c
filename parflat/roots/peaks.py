"""Algorithm 3: the peaks of the pooled histogram, and the samples that belong to each."""

import numpy as np
from scipy import ndimage, signal

from parflat.arrays import Floats, Ints

BINS = 1000
SMOOTHING = 1.5  # bins
PROMINENCE = 0.5  # of a peak's own height; wells of any weight count alike


def split(samples: Floats) -> tuple[Floats, Ints]:
    """The top of each peak, and the peak of each sample. Peaks meet at the lowest bin between."""
    counts, edges = np.histogram(samples, BINS)
    smooth = np.r_[0, ndimage.gaussian_filter1d(counts.astype(float), SMOOTHING), 0]
    tops, found = signal.find_peaks(smooth, prominence=0)
    tops = tops[found["prominences"] >= PROMINENCE * smooth[tops]] - 1
    valleys = [a + np.argmin(smooth[a + 1 : b + 1]) for a, b in zip(tops, tops[1:], strict=False)]
    return (edges[tops] + edges[tops + 1]) / 2, np.searchsorted(edges[valleys], samples)
