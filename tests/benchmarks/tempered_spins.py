"""A tuned scalar loop for Heisenberg spins: heat bath, reflections and parallel tempering.

It shares no sampling code with parflat.
"""

import math

import numpy as np
from baseline import _fraction, _next, inline
from numba import njit, uint64


def parallel_tempering(near, reflections):
    """`near[site]` lists the neighbours. Returns a function that gives the sums of E and of E²."""
    sites, degree = near.shape

    @inline
    def field(spins, site):
        x = y = z = 0.0
        for k in range(degree):
            other = near[site, k]
            x, y, z = x + spins[other, 0], y + spins[other, 1], z + spins[other, 2]
        return x, y, z

    @inline
    def heat(spins, order, beta, seed):
        """A new angle to the field, on the far side of it; reflections move the rest."""
        change = 0.0
        for site in order:
            x, y, z = field(spins, site)
            length = math.sqrt(x * x + y * y + z * z)
            x, y, z = x / length, y / length, z / length
            a, b, c = spins[site, 0], spins[site, 1], spins[site, 2]
            old = a * x + b * y + c * z
            seed, bits = _next(seed)
            drop = -math.log(_fraction(bits) + 2.0**-33) / (beta * length)
            drop -= 2 * np.floor(drop / 2)
            a, b, c = a - old * x, b - old * y, c - old * z
            across, new = math.sqrt(drop * (2 - drop) / (a * a + b * b + c * c)), 1 - drop
            spins[site, 0], spins[site, 1] = new * x - across * a, new * y - across * b
            spins[site, 2] = new * z - across * c
            change += (old - new) * length
        return seed, change

    @inline
    def reflect(spins, order):
        for site in order:
            x, y, z = field(spins, site)
            a, b, c = spins[site, 0], spins[site, 1], spins[site, 2]
            twice = 2 * (a * x + b * y + c * z) / (x * x + y * y + z * z)
            spins[site, 0], spins[site, 1] = twice * x - a, twice * y - b
            spins[site, 2] = twice * z - c

    @njit(error_model="numpy", fastmath=True)
    def walk(states, order, betas, sweeps, seed):
        energies, sums = np.zeros(len(betas)), np.zeros((2, len(betas)))
        holds = np.arange(len(betas)).astype(np.uint32)  # the state at each temperature
        for state, spins in enumerate(states):
            for site in range(sites):
                x, y, z = field(spins, uint64(site))
                energies[state] -= (
                    x * spins[site, 0] + y * spins[site, 1] + z * spins[site, 2]
                ) / 2
        for sweep in range(-sweeps // 20, sweeps):
            for place, state in enumerate(holds):
                seed, change = heat(states[state], order, betas[place], seed)
                for _ in range(reflections):
                    reflect(states[state], order)
                energies[state] += change
                if sweep >= 0:
                    sums[0, place] += energies[state]
                    sums[1, place] += energies[state] ** 2
            for place in range(sweep % 2, len(betas) - 1, 2):
                one, other = holds[place], holds[place + 1]
                seed, bits = _next(seed)
                gain = (betas[place] - betas[place + 1]) * (energies[one] - energies[other])
                if _fraction(bits) < math.exp(gain):
                    holds[place], holds[place + 1] = other, one
        return sums / sweeps

    def sample(order, temperatures, sweeps, seed):
        """U and C per site."""
        random = np.random.default_rng(seed)
        states = random.normal(size=(len(temperatures), sites, 3)) * 0.3 + [0, 0, 1]
        states /= np.linalg.norm(states, axis=2, keepdims=True)
        start = random.integers(2**64, dtype=np.uint64)
        mean, square = walk(states, order, 1 / temperatures, sweeps, start)
        return mean / sites, (square - mean**2) / temperatures**2 / sites

    return sample
