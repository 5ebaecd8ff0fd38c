"""XY and Heisenberg spins: E = -J Σ w s·s′ - h Σ sₓ for unit vectors s."""

import math

import numpy as np

from parflat.models.contract import Contract, Rng, State
from parflat.models.graph import Graph

Move = tuple[int, float, float, float]  # a site and its new spin


def unit_vectors(graph: Graph, components: int, coupling: float, field: float) -> Contract:
    """States are [site, component], and g is a volume in angles or solid angles."""
    sites, weights = graph.sites, coupling * graph.neighbour_weights
    near = np.minimum(graph.neighbours, np.uint32(sites - 1))  # spare places have no weight
    degree, spatial, constant = near.shape[1], components == 3, -coupling * graph.self_bonds

    def initial_state(rng: np.random.Generator) -> State:
        spins = rng.normal(size=(sites, components))
        return spins / np.linalg.norm(spins, axis=1, keepdims=True)

    def spin(state: State, site: int) -> tuple[float, float, float]:
        return state[site, 0], state[site, 1], state[site, 2] if spatial else 0.0

    def alignment(state: State, site: int, x: float, y: float, z: float) -> float:
        total = 0.0
        for k in range(degree):
            u, v, w = spin(state, near[site, k])
            total += weights[site, k] * (x * u + y * v + z * w)
        return total

    def energy(state: State) -> float:
        total = constant
        for site in range(sites):
            x, y, z = spin(state, site)
            total -= alignment(state, site, x, y, z) / 2 + field * x
        return total

    def propose(state: State, rng: Rng) -> tuple[Move, float]:
        # An isotropic kick is symmetric. Its size varies, to suit both hot and cold states.
        site, size, a, b, c = rng.integers(sites), 4.0 / (1 << rng.integers(4)), 1.0, 1.0, 0.0
        while a * a + b * b + c * c > 1:
            a, b, c = rng.uniform(-1, 1), rng.uniform(-1, 1), rng.uniform(-1, 1) if spatial else 0.0
        x, y, z = spin(state, site)
        a, b, c = x + size * a, y + size * b, z + size * c
        shrink = 1 / math.sqrt(a * a + b * b + c * c)
        a, b, c = a * shrink, b * shrink, c * shrink
        return (site, a, b, c), -alignment(state, site, a - x, b - y, c - z) - field * (a - x)

    def apply(state: State, move: Move) -> None:
        site, state[move[0], 0], state[move[0], 1], z = move
        if spatial:
            state[site, 2] = z

    def squared(state: State) -> float:
        x = y = z = 0.0
        for site in range(sites):
            u, v, w = spin(state, site)
            x, y, z = x + u, y + v, z + w
        return x * x + y * y + z * z

    along_x = np.eye(components)[0]
    return Contract(
        initial_state,
        energy,
        propose,
        apply,
        observables={
            "abs_magnetisation": lambda state: math.sqrt(squared(state)),
            "magnetisation_2": squared,
            "magnetisation_4": lambda state: squared(state) ** 2,
        },
        ln_total=sites * math.log(4 * math.pi if spatial else 2 * math.pi),
        ordered_states=[np.tile(along_x, (sites, 1))],
        present=lambda state: state.reshape(*graph.shape, components),
        fingerprint=graph.fingerprint,
    )
