"""Spin models through the contract, for what the vector kernel cannot do."""

import numpy as np

from parflat.models.contract import Change, Contract, Quantity, Rng, State
from parflat.models.spins import SpinModel

Move = tuple[int, int]  # a site and its new state


def _powers(name: str, quantity: Quantity) -> dict[str, Quantity]:
    return {
        name: quantity,
        f"{name}_2": lambda state: quantity(state) ** 2,
        f"{name}_4": lambda state: quantity(state) ** 4,
    }


def spin_contract(model: SpinModel) -> Contract:
    sites, q, pair, single = model.sites, model.states, model.pair, model.single
    weights, labels = model.graph.neighbour_weights, np.array(model.labels, float)
    near = np.minimum(model.graph.neighbours, np.uint32(sites - 1))  # spare places have no weight
    degree = near.shape[1]

    def bonds(state: State, site: int, spin: int) -> float:
        total = 0.0
        for k in range(degree):
            total += weights[site, k] * pair[spin, state[near[site, k]]]
        return total

    def energy(state: State) -> float:
        total = 0.0
        for site in range(sites):
            total += bonds(state, site, state[site]) / 2 + single[state[site]]
        return total

    def propose(state: State, rng: Rng) -> tuple[Move, float]:
        site = rng.integers(sites)
        old = int(state[site])
        new = 1 - old if q == 2 else (old + 1 + rng.integers(q - 1)) % q
        change = bonds(state, site, new) - bonds(state, site, old) + single[new] - single[old]
        return (site, new), change

    def apply(state: State, move: Move) -> None:
        state[move[0]] = move[1]

    def magnetisation(state: State) -> float:
        total = 0.0
        for spin in state:
            total += labels[spin]
        return total

    def order(state: State) -> float:
        return (q * np.bincount(state).max() / sites - 1) / (q - 1)

    changes: dict[str, Change] = {}
    if model.is_potts:
        observables = _powers("order", order)
    else:
        observables = _powers("magnetisation", magnetisation)
        observables["abs_magnetisation"] = lambda state: abs(magnetisation(state))
        changes["magnetisation"] = lambda state, move: labels[move[1]] - labels[state[move[0]]]
    return Contract(
        lambda rng: rng.integers(q, size=sites, dtype=np.uint8),
        energy,
        propose,
        apply,
        observables,
        changes=changes,
        ln_total=model.ln_total,
        ordered_states=model.ordered_states(),
        present=model.labelled,
        fingerprint=model.graph.fingerprint,
    )
