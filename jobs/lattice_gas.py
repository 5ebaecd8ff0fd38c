"""A model of one's own: attracting particles that hop on a square lattice."""

from math import comb, log

import numpy as np


def model(side=6, particles=18):
    grid = np.arange(side * side).reshape(side, side)
    near = np.stack([np.roll(grid, by, axis).ravel() for axis in (0, 1) for by in (1, -1)], 1)
    near = near.astype(np.uint32)  # an unsigned index needs no test for being negative

    def initial_state(rng):
        return rng.permutation(np.arange(side * side) < particles).astype(np.int8)

    def contacts(state, site):
        return (
            state[near[site, 0]]
            + state[near[site, 1]]
            + state[near[site, 2]]
            + state[near[site, 3]]
        )

    def energy(state):
        return -sum([state[site] * contacts(state, site) for site in range(len(state))]) / 2

    def propose(state, rng):
        here, there = rng.integers(len(state)), rng.integers(len(state))
        moved = state[here] - state[there]  # 1 if a particle goes from here to there
        touching = (near[here, 0] == there) + (near[here, 1] == there)
        touching += (near[here, 2] == there) + (near[here, 3] == there)
        change = moved * (contacts(state, here) - contacts(state, there)) + moved**2 * touching
        return (here, there), change

    def apply(state, move):
        here, there = move
        state[here], state[there] = state[there], state[here]

    def isolated(state):
        return sum([state[site] * (contacts(state, site) == 0) for site in range(len(state))])

    observables = {"isolated": isolated}
    ln_total = log(comb(side * side, particles))
    return locals()
