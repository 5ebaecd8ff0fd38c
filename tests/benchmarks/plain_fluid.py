"""The Lennard-Jones fluid as 0.1.0 needs it: a fixed step, and μ in the Hastings ratio."""

import math

import numpy as np

SIDE, CUTOFF, MOST, LN_ACTIVITY, STEP = 8.0, 3.0, 390, -2.902929, 0.3
TAIL = 8 / 3 * math.pi / SIDE**3 * (CUTOFF**-9 / 3 - CUTOFF**-3)


def initial_state(rng):
    return np.zeros((4, MOST + 1))  # three rows of coordinates, then N


def pairs(state, first, stop, x, y, z):
    total = 0.0
    for j in range(first, stop):
        a, b, c = abs(state[0, j] - x), abs(state[1, j] - y), abs(state[2, j] - z)
        square = min(a, SIDE - a) ** 2 + min(b, SIDE - b) ** 2 + min(c, SIDE - c) ** 2
        sixth = 1 / (square * square * square)
        total += 4 * sixth * (sixth - 1) if square < CUTOFF**2 else 0.0
    return total


def felt(state, i, n, x, y, z):
    return pairs(state, 0, i, x, y, z) + pairs(state, i + 1, n, x, y, z)


def energy(state):
    n, total = int(state[3, 0]), 0.0
    for i in range(n):
        total += pairs(state, 0, i, state[0, i], state[1, i], state[2, i])
    return total + TAIL * n * n


def propose(state, rng):
    n, kind = int(state[3, 0]), rng.integers(3)
    if kind == 0:
        x, y, z = rng.uniform(0, SIDE), rng.uniform(0, SIDE), rng.uniform(0, SIDE)
        change = pairs(state, 0, n, x, y, z) + TAIL * (2 * n + 1) if n < MOST else np.inf
        return (1, n, x, y, z), change, LN_ACTIVITY + math.log(SIDE**3 / (n + 1))
    if n == 0:
        return (0, 0, 0.0, 0.0, 0.0), np.inf, 0.0
    i = rng.integers(n)
    x, y, z = state[0, i], state[1, i], state[2, i]
    before = felt(state, i, n, x, y, z)
    if kind == 1:
        return (-1, i, x, y, z), -before - TAIL * (2 * n - 1), -LN_ACTIVITY - math.log(SIDE**3 / n)
    x, y = (x + rng.uniform(-STEP, STEP)) % SIDE, (y + rng.uniform(-STEP, STEP)) % SIDE
    z = (z + rng.uniform(-STEP, STEP)) % SIDE
    return (0, i, x, y, z), felt(state, i, n, x, y, z) - before, 0.0


def apply(state, move):
    gain, i, x, y, z = move
    if gain < 0:
        last = int(state[3, 0]) - 1
        x, y, z = state[0, last], state[1, last], state[2, last]
    state[0, i], state[1, i], state[2, i] = x, y, z
    state[3, 0] += gain


observables = {"N": lambda state: state[3, 0]}
changes = {"N": lambda state, move: move[0]}
