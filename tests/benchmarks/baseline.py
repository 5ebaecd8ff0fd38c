"""The baselines: one walker, random sites, and Wang-Landau's 1/t schedule, compiled like C.

Each model is written straight into the loop. It shares no sampling code with parflat, measures
nothing, and is told its bins and which of them hold states.
"""

import math

import numpy as np
from numba import njit, uint64

inline = njit(inline="always", error_model="numpy", fastmath=True)


@inline
def _next(seed):
    """SplitMix64: the new state, and 64 random bits."""
    seed += uint64(0x9E3779B97F4A7C15)
    bits = (seed ^ (seed >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return seed, bits ^ (bits >> uint64(31))


@inline
def _pick(bits, count):
    return ((bits >> uint64(32)) * uint64(count)) >> uint64(32)


@inline
def _fraction(bits):
    return np.uint32(bits) * 2.0**-32


def textbook(trial, apply, real=False):
    """A walk in `place`: the level itself, or if `real` a number whose whole part is the level.

    `trial(state, seed)` gives the seed, a move, its change of place and spare random bits.
    """

    @njit(error_model="numpy")
    def walk(state, place, occupied, steps, seed):
        top, ln_g = len(occupied) - 1, np.zeros(len(occupied))
        before = ln_g.copy()  # ln g when the stage began; a visit shows as a change
        level, ln_f, staged, moves = uint64(min(max(place, 0), top)), 1.0, True, 0
        while moves < steps:
            for _ in range(100 * len(state)):
                seed, move, change, bits = trial(state, seed)
                new = uint64(min(max(place + change, 0), top) if real else place + change)
                fall = ln_g[level] - ln_g[new]
                if fall >= 0 or _fraction(bits) < math.exp(fall):
                    apply(state, move)
                    place, level = place + change, new
                ln_g[level] += ln_f
            moves += 100 * len(state)
            if staged and (ln_g != before)[occupied].all():
                ln_f /= 2
                before[:] = ln_g
                staged = ln_f >= occupied.sum() / moves
            if not staged:
                ln_f = occupied.sum() / moves
        return ln_g, not staged

    return walk


def ising(near, signs=None):
    """`signs[site, k]` is 1 across a negative bond. A level is a pair of broken bonds."""
    degree, signed = near.shape[1], signs is not None
    signs = np.zeros(near.shape, np.uint8) if signs is None else signs

    @inline
    def trial(spins, seed):
        seed, bits = _next(seed)
        site, change = _pick(bits, len(spins)), degree // 2
        for k in range(degree):
            change -= np.int64(
                spins[site] ^ spins[near[site, k]] ^ (signs[site, k] if signed else 0)
            )
        return seed, site, change, bits

    @inline
    def apply(spins, site):
        spins[site] ^= 1

    return textbook(trial, apply)


def potts(near, q):
    degree = near.shape[1]

    @inline
    def trial(spins, seed):
        seed, bits = _next(seed)
        seed, more = _next(seed)
        site, change = _pick(bits, len(spins)), 0
        old, new = spins[site], _pick(more, q - 1)
        new += uint64(new >= old)
        for k in range(degree):
            change += (spins[near[site, k]] == old) - (spins[near[site, k]] == new)
        return seed, (site, new), change, bits

    @inline
    def apply(spins, move):
        spins[move[0]] = move[1]

    return textbook(trial, apply)


@inline
def _swap(state, move):
    state[move[0]], state[move[1]] = state[move[1]], state[move[0]]


def alloy(near, pair, width):
    """`pair[k, a, b]` is the energy with neighbour k. Two unlike atoms swap."""
    degree, pair = near.shape[1], pair / width

    @inline
    def trial(atoms, seed):
        one = other = uint64(0)
        while atoms[one] == atoms[other]:
            seed, bits = _next(seed)
            one, other = _pick(bits, len(atoms)), _pick(bits << uint64(32), len(atoms))
        a, b, change = atoms[one], atoms[other], 0.0
        for k in range(degree):
            if near[one, k] != other:
                change += pair[k, b, atoms[near[one, k]]] - pair[k, a, atoms[near[one, k]]]
            if near[other, k] != one:
                change += pair[k, a, atoms[near[other, k]]] - pair[k, b, atoms[near[other, k]]]
        seed, bits = _next(seed)
        return seed, (one, other), change, bits

    return textbook(trial, _swap, real=True)


def lattice_gas(near):
    """jobs/lattice_gas.py."""

    @inline
    def trial(state, seed):
        seed, bits = _next(seed)
        here, there = _pick(bits, len(state)), _pick(bits << uint64(32), len(state))
        moved, change = state[here] - state[there], 0
        for k in range(4):
            change += moved * (state[near[here, k]] - state[near[there, k]])
            change += moved * moved * (near[here, k] == there)
        seed, bits = _next(seed)
        return seed, (here, there), change, bits

    return textbook(trial, _swap)
