"""Self-avoiding chains by enumeration, and proteins with known ground states."""

from functools import cache

import numpy as np
from numba import njit

# Dimensions, sequence and the lowest known energy.
PROTEINS = {
    "2D 20": (2, "HPHPPHHPHPPHPHHPPHPH", -9),
    "2D 48": (2, "PPHPPHHPPHHPPPPPHHHHHHHHHHPPPPPPHHPPHHPPHPPHHHHH", -23),
    "2D 50": (2, "HHPHPHPHPHHHHPHPPPHPPPHPPPPHPPPHPPPHPHHHHPHPHPHPHH", -21),
    "2D 64": (2, "HHHHHHHHHHHHPHPHPPHHPPHHPPHPPHHPPHHPPHPPHHPPHHPPHPHPHHHHHHHHHHHH", -42),
    "3D 48a": (3, "HPHHPPHHHHPHHHPPHHPPHPHHHPHPHHPPHHPPPHPPPPPPPPHH", -32),
    "3D 48b": (3, "PHPHHPHHHHHHPPHPHPPHPHHPHPHPPPHPPHHPPHHPPHPHPPHP", -34),
    "3D 48c": (3, "PHPHHPPHPHHHPPHHPHHPPPHHHHHPPHPHHPHPHPPPPHPPHPHP", -33),
}
SIDE, OFFSET = 48, 100  # of the grid; and of whole energies, as an index


def polymer(sequence, dimensions, **keys):
    return {"name": "lattice-polymer", "sequence": sequence, "dimensions": dimensions, **keys}


@njit(cache=True)
def _walk_all(kinds, matrix, steps, sums):
    """Depth first, with the first bond along x. Adds 1 and the end-to-end distance by energy."""
    n, grid = len(kinds), np.zeros(SIDE**3, np.int64)
    site, turn, energy = np.zeros(n, np.int64), np.zeros(n + 1, np.int64), np.zeros(n, np.int64)
    site[0] = (1 + SIDE + SIDE**2) * (SIDE // 2)
    site[1], depth = site[0] + 1, 2
    grid[site[0]], grid[site[1]] = 1 + kinds[0], 1 + kinds[1]
    while depth > 1:
        if turn[depth] == len(steps):
            turn[depth], depth = 0, depth - 1
            grid[site[depth]] = 0
            continue
        new = site[depth - 1] + steps[turn[depth]]
        turn[depth] += 1
        if grid[new]:
            continue
        total = energy[depth - 1]
        for step in steps:
            if grid[new + step] and new + step != site[depth - 1]:
                total += matrix[kinds[depth], grid[new + step] - 1]
        if depth < n - 1:
            site[depth], energy[depth], grid[new] = new, total, 1 + kinds[depth]
            depth += 1
            continue
        x, y, z = new % SIDE - SIDE // 2, new // SIDE % SIDE - SIDE // 2, new // SIDE**2 - SIDE // 2
        sums[0, OFFSET + total] += 1
        sums[1, OFFSET + total] += np.sqrt(x * x + y * y + z * z)


@cache
def enumerated(sequence, dimensions, contacts=(("HH", -1),)):
    """The energies, their counts and the mean end-to-end distance at each."""
    letters, table, sums = sorted(set(sequence)), dict(contacts), np.zeros((2, 2 * OFFSET))
    matrix = np.array([[table.get(a + b, table.get(b + a, 0)) for a in letters] for b in letters])
    steps = np.outer(SIDE ** np.arange(dimensions), [1, -1]).ravel()
    _walk_all(np.searchsorted(letters, list(sequence)), matrix, steps, sums)
    found = np.flatnonzero(sums[0])
    return found - OFFSET, sums[0, found], sums[1, found] / sums[0, found]
