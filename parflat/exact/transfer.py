"""How often each kind of flip is proposed at each level of the L × L torus, by transfer matrix.

The first row is fixed, and the others are added one by one. `ways[row, k]` counts the states so
far that end in `row` and have k bonds between unlike spins. Only positive numbers are added, so
floats keep 15 digits. The work grows as 4^L.
"""

from collections import Counter

import numpy as np
from scipy.sparse import csr_array

from parflat.arrays import Floats, Ints
from parflat.exact.progress import Progress, silent


def _rotated(rows: Ints, by: int, side: int) -> Ints:
    return (rows >> by | rows << (side - by)) & (2**side - 1)


def _first_rows(side: int) -> Counter[int]:
    """One row for each class that rotation, reflection and reversal make alike, and its size."""
    rows = np.arange(2**side)
    mirrored = np.sum([(rows >> i & 1) << (side - 1 - i) for i in range(side)], axis=0)
    images = [rows, mirrored, rows ^ rows[-1], mirrored ^ rows[-1]]
    rotations = [_rotated(image, by, side) for image in images for by in range(side)]
    return Counter(np.min(rotations, axis=0).tolist())


def _step_down(ways: Floats, columns: range) -> Floats:
    """Replace the spin in each column with a new one below it."""
    for column in columns:
        old = ways.reshape(-1, 2, 2**column, ways.shape[1])
        new = np.empty((*old.shape[:-1], ways.shape[1] + 1))
        new[..., 0], new[..., -1] = old[..., 0], old[:, ::-1, :, -1]
        np.add(old[..., 1:], old[:, ::-1, :, :-1], out=new[..., 1:-1])
        ways = new.reshape(len(ways), -1)
    return ways


def _shifted(ways: Floats, broken: Ints) -> Floats:
    new = np.zeros((len(ways), ways.shape[1] + broken.max()))
    for more in np.unique(broken).tolist():
        new[broken == more, more : more + ways.shape[1]] = ways[broken == more]
    return new


def flip_counts(side: int, progress: Progress = silent) -> Floats:
    """[pairs of broken bonds, d]: the states in which one given site has d like neighbours."""
    rows = np.arange(2**side)
    along = np.bitwise_count(rows ^ _rotated(rows, 1, side)).astype(int)
    counts, classes = np.zeros((2 * side * side + 1, 5)), _first_rows(side)
    shape = 5 * (2 * side + 2), len(rows)  # sorts rows by the bonds that they break, and by d
    for done, (first, alike) in enumerate(classes.items()):
        progress(done / len(classes))
        ways = _shifted((rows == first)[:, None] * (alike / side), along * (rows == first))
        for _ in range(side - 2):
            ways = _shifted(_step_down(ways, range(side)), along)
        # The last site to be added sees all its neighbours. Each column takes that turn, because
        # `first` stands for its rotations too.
        for by in range(side):
            top = _rotated(np.array(first), by, side)
            above = _step_down(ways[_rotated(rows, side - by, side)], range(1, side))
            for spin in (0, 1):
                last, up = rows & ~1 | spin, rows & 1
                near = up, top & 1, last >> 1 & 1, last >> (side - 1)
                like = sum(neighbour == spin for neighbour in near)
                closing = along[last] + np.bitwise_count(last ^ top) + (up != spin)
                kinds = csr_array((np.ones(len(rows)), (5 * closing + like, rows)), shape=shape)
                sums = np.asarray(kinds @ above).reshape(-1, 5, above.shape[1])
                for more, part in enumerate(sums):
                    counts[more : more + above.shape[1]] += part.T
    return counts[::2]
