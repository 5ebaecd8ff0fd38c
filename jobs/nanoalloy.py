"""Where gold sits in a copper icosahedron of 13 atoms, by ASE's EMT. See nanoalloy.toml."""

from functools import cache
from math import comb, log

import numpy as np
from ase.calculators.emt import EMT
from ase.cluster import Icosahedron

compiled = False  # spares the attempt: numba cannot compile a calculator


def model(gold=6):
    atoms = Icosahedron("Cu", 2, latticeconstant=3.75)
    atoms.calc = EMT()
    sites = len(atoms)

    @cache  # so small a particle meets the same arrangements again
    def emt(is_gold):
        atoms.numbers = np.where(is_gold, 79, 29)
        return atoms.get_potential_energy()

    def initial_state(rng):
        return rng.permutation(np.arange(sites) < gold).astype(int)

    def energy(state):
        return emt(tuple(state))

    def propose(state, rng):
        pair = rng.choice(np.flatnonzero(state)), rng.choice(np.flatnonzero(state == 0))
        return pair, None  # parflat then finds the change from `energy`

    def apply(state, move):
        state[move[0]], state[move[1]] = 0, 1

    ln_total = log(comb(sites, gold))
    return locals()
