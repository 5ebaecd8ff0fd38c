"""The baseline: one walker, random sites, and Wang-Landau's 1/t schedule, compiled like C.

It shares no code with parflat, and is told which levels hold states.
"""

import math

import numpy as np
from numba import njit, uint64


@njit(inline="always")
def _mix(state):
    """The output function of SplitMix64."""
    bits = (state ^ (state >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return bits ^ (bits >> uint64(31))


@njit(error_model="numpy")
def _walk(near, steps, state):
    sites = len(near)
    spins = np.zeros(sites, np.uint8)
    ln_g = np.zeros(sites + 1)
    before = np.zeros(sites + 1)  # ln g when the stage began; a visit shows as a change
    level, ln_f, staged, moves = uint64(0), 1.0, True, 0
    while moves < steps:
        for _ in range(100 * sites):
            state += uint64(0x9E3779B97F4A7C15)
            bits = _mix(state)
            site = ((bits >> uint64(32)) * uint64(sites)) >> uint64(32)
            spin, new = spins[site], level + uint64(2)
            for bond in range(4):
                new -= uint64(spin ^ spins[near[site, bond]])
            fall = ln_g[level] - ln_g[new]
            if fall >= 0 or np.uint32(bits) * 2.0**-32 < math.exp(fall):
                spins[site], level = spin ^ 1, new
            ln_g[level] += ln_f
        moves += 100 * sites
        if staged and np.count_nonzero(ln_g != before) == sites - 1:
            ln_f /= 2
            before[:] = ln_g
            staged = ln_f >= sites / moves
        if not staged:
            ln_f = sites / moves
    return np.delete(ln_g, np.array([1, sites - 1]))


def textbook_ln_g(side, steps, seed):
    """ln g of the occupied levels of an even, periodic square lattice, up to a constant."""
    grid = np.arange(side * side, dtype=np.uint32).reshape(side, side)
    near = np.stack([np.roll(grid, by, axis).ravel() for axis in (0, 1) for by in (1, -1)], axis=1)
    return _walk(near, int(steps), np.random.default_rng(seed).integers(2**64, dtype=np.uint64))


@njit(error_model="numpy")
def lattice_gas_by_hand(near, state, energy, steps, bits):
    """jobs/lattice_gas.py written straight into a 1/t Wang-Landau loop, with no error bars."""
    sites = len(state)
    ln_g, histogram = np.zeros(2 * sites + 1), np.zeros(2 * sites + 1, np.int64)
    level = -energy
    for step in range(steps):
        bits += uint64(0x9E3779B97F4A7C15)
        mixed = _mix(bits)
        here = ((mixed >> uint64(32)) * uint64(sites)) >> uint64(32)
        there = (uint64(np.uint32(mixed)) * uint64(sites)) >> uint64(32)
        moved, new = state[here] - state[there], level
        for bond in range(4):
            new -= moved * (state[near[here, bond]] - state[near[there, bond]])
            new -= moved * moved * (near[here, bond] == there)
        fall = ln_g[level] - ln_g[new]
        if fall < 0:
            bits += uint64(0x9E3779B97F4A7C15)
        if fall >= 0 or (_mix(bits) >> uint64(11)) * 2.0**-53 < math.exp(fall):
            state[here], state[there], level = state[there], state[here], new
        ln_g[level] += min(1.0, 100 * sites / (step + 1))
        histogram[level] += 1
    return ln_g, histogram
