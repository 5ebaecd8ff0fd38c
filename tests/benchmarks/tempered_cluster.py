"""What a user would run for a Lennard-Jones cluster: parallel tempering with tuned steps."""

import time

import numpy as np
from numba import njit

LADDER = np.array([0.05, 0.07, 0.1, 0.14, 0.2, 0.245, 0.278, 0.31, 0.37, 0.5])
BLOCKS = 20


@njit(fastmath=True, error_model="numpy", inline="always")
def felt(at, i, x, y, z):
    total = 0.0
    for j in range(at.shape[1]):
        square = (at[0, j] - x) ** 2 + (at[1, j] - y) ** 2 + (at[2, j] - z) ** 2 + 1e9 * (j == i)
        sixth = 1 / (square * square * square)
        total += 4 * sixth * (sixth - 1)
    return total


@njit(fastmath=True, error_model="numpy")
def sweep(at, radius, temperature, step):
    """Returns the change in energy and the moves accepted. The centre of mass stays at 0."""
    n, total, accepted = at.shape[1], 0.0, 0
    for i in range(n):
        a, b = step * (2 * np.random.random() - 1), step * (2 * np.random.random() - 1)  # noqa: NPY002
        c, x, y, z = step * (2 * np.random.random() - 1), at[0, i], at[1, i], at[2, i]  # noqa: NPY002
        change = felt(at, i, x + a, y + b, z + c) - felt(at, i, x, y, z)
        if change > 0 and np.random.random() > np.exp(-change / temperature):  # noqa: NPY002
            continue
        furthest = 0.0
        for j in range(n):
            f = (j == i) - 1 / n
            far = (at[0, j] + f * a) ** 2 + (at[1, j] + f * b) ** 2 + (at[2, j] + f * c) ** 2
            furthest = max(furthest, far)
        if furthest <= radius**2:
            for j in range(n):
                f = (j == i) - 1 / n
                at[0, j], at[1, j], at[2, j] = at[0, j] + f * a, at[1, j] + f * b, at[2, j] + f * c
            total, accepted = total + change, accepted + 1
    return total, accepted


@njit
def block(states, energies, order, steps, radius, sweeps, seed):
    np.random.seed(seed)  # noqa: NPY002
    means, rates = np.zeros(len(LADDER)), np.zeros(len(LADDER))
    for turn in range(sweeps):
        for k, replica in enumerate(order):
            change, accepted = sweep(states[replica], radius, LADDER[k], steps[k])
            energies[replica] += change
            means[k] += energies[replica] / sweeps
            rates[k] += accepted / sweeps / states.shape[2]
        for k in range(turn % 2, len(LADDER) - 1, 2):
            gain = (1 / LADDER[k] - 1 / LADDER[k + 1]) * (
                energies[order[k]] - energies[order[k + 1]]
            )
            if np.random.random() < np.exp(gain):  # noqa: NPY002
                order[k], order[k + 1] = order[k + 1], order[k]
    return means, rates


def temper(positions, radius, sweeps, seed):
    """U at each temperature of the ladder, and the seconds taken. Tuning is not charged."""
    states = np.array([positions.T] * len(LADDER), order="C")
    energy = sum(felt(states[0], i, *positions[i]) for i in range(len(positions))) / 2
    state = states, np.full(len(LADDER), energy), np.arange(len(LADDER)), np.full(len(LADDER), 0.1)
    seeds = iter(np.random.default_rng(seed).integers(2**31, size=2 * BLOCKS))
    for _ in range(BLOCKS):
        state[3][:] *= np.exp(block(*state, radius, 1000, next(seeds))[1] - 0.4)
    start = time.process_time()
    means = [block(*state, radius, sweeps // BLOCKS, seed)[0] for seed in seeds]
    return np.mean(means, axis=0), time.process_time() - start
