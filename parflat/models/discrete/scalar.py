"""A discrete model as the functions of the contract, which move one configuration at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parflat.arrays import Floats, Words
from parflat.models.contract import Change, Contract, Gauge, Move, Quantity, Rng, State
from parflat.models.discrete.model import SiteModel
from parflat.models.discrete.probes import Plan, evaluate
from parflat.models.geometry.graph import places_among
from parflat.models.observables import Measurement

Step = tuple[int, int, int, int]  # a site and its new state; its partner and that one's


class _Incidence(NamedTuple):
    """The terms of several sites that each site takes part in. Spare places have no weight."""

    others: Words  # [site, place, other]
    kinds: Words  # [site, place]
    weights: Floats  # [site, place]
    tables: Floats  # [kind, the states of the others, that of the site]
    orders: Floats  # [kind]


def _incidence(model: SiteModel) -> _Incidence:
    """A term of fewer sites than the most gets others on which it does not depend."""
    order, q = max(model.order, 2), model.states
    rows = [(np.zeros((0, order + 1), int), np.zeros(0))]
    tables, orders = list[Floats](), list[float]()
    for terms in (terms for terms in model.terms if terms.order > 1):
        table = np.pad(terms.table, [(0, q - size) for size in terms.table.shape])
        for place in range(terms.order):
            others, own = np.delete(terms.sites, place, axis=1), terms.sites[:, [place]]
            kinds, spare = np.full_like(own, len(tables)), own.repeat(order - terms.order, axis=1)
            rows.append((np.hstack([own, kinds, spare, others]), terms.weights))
            tables.append(np.broadcast_to(np.moveaxis(table, place, -1), [q] * order).ravel())
            orders.append(float(terms.order))
    numbers, strengths = map(np.concatenate, zip(*rows, strict=True))
    where = numbers[:, 0], places_among(numbers[:, 0])
    weights = np.zeros((model.sites, where[1].max(initial=0) + 1))
    entries = np.zeros((*weights.shape, order), np.uint32)
    entries[where], weights[where] = numbers[:, 1:], strengths
    shaped = np.reshape(tables or np.zeros(q**order), (-1, q ** (order - 1), q))
    return _Incidence(
        entries[..., 1:].copy(), entries[..., 0].copy(), weights, shaped, np.array(orders or [1.0])
    )


def _probing(model: SiteModel) -> Gauge:
    q = model.states
    sites, classes, profiles, values, lengths, bonds, shells, pairs = model.probes.plan

    def fill(state: State, measured: Floats) -> None:
        counts = np.zeros((len(classes) - 1, q), np.uint32)
        for kind in range(len(counts)):
            for place in range(classes[kind], classes[kind + 1]):
                counts[kind, state[sites[place]]] += 1
        found = np.zeros((len(shells) - 1, q * q), np.uint32)
        for shell in range(len(found)):
            for bond in range(shells[shell], shells[shell + 1]):
                found[shell, state[bonds[bond, 0]] * q + state[bonds[bond, 1]]] += 1
        whole = Plan(sites, classes, profiles, values, lengths, bonds, shells, pairs)
        evaluate(whole, counts, found, measured)

    return Gauge(model.probes.names, fill)


def _energies(model: SiteModel) -> tuple[Quantity, Callable[[State, int, int, int, int], float]]:
    """The energy, and its change when a site takes a new state after another site has."""
    others, kinds, weights, tables, orders = _incidence(model)
    (sites, degree, company), q, swaps = others.shape, model.states, model.swaps
    own = model.site_energies()
    varies = bool(np.ptp(own, axis=0).any())
    own = own if varies else own[:1].copy()

    def surroundings(state: State, site: int, k: int, moved: int, held: int) -> int:
        row = 0
        for place in range(company):
            other = others[site, k, place]
            row = row * q + (held if swaps and other == moved else state[other])
        return row

    def energy(state: State) -> float:
        total = 0.0
        for site in range(sites):
            total += own[site if varies else 0, state[site]]
            for k in range(degree):
                kind, row = kinds[site, k], surroundings(state, site, k, -1, 0)
                total += weights[site, k] * tables[kind, row, state[site]] / orders[kind]
        return total

    def change(state: State, site: int, new: int, moved: int, held: int) -> float:
        old = state[site]
        total = own[site if varies else 0, new] - own[site if varies else 0, old]
        for k in range(degree):
            kind, row = kinds[site, k], surroundings(state, site, k, moved, held)
            total += weights[site, k] * (tables[kind, row, new] - tables[kind, row, old])
        return total

    return energy, change


def contract_of(model: SiteModel) -> Contract:
    (energy, change), sites, q = _energies(model), model.sites, model.states
    homes, parts = model.homes, model.sublattices
    members = np.concatenate([part.sites for part in parts])
    starts = np.cumsum([0, *(len(part.sites) for part in parts)])
    choices = np.array([0 if part.atoms else len(part.labels) for part in parts])

    def flip(state: State, rng: Rng) -> tuple[Step, float]:
        site = rng.integers(sites)
        new = 1 - int(state[site]) if q == 2 else (int(state[site]) + 1 + rng.integers(q - 1)) % q
        return (site, new, site, new), change(state, site, new, -1, 0)

    def flip_or_swap(state: State, rng: Rng) -> tuple[Step, float]:
        # Every state has the same number of like pairs, so starting afresh at one is symmetric.
        while True:
            site = rng.integers(sites)
            home, old = homes[site], int(state[site])
            if choices[home]:
                new = (old + 1 + rng.integers(choices[home] - 1)) % choices[home]
                return (site, new, site, new), change(state, site, new, -1, 0)
            partner = members[rng.integers(starts[home], starts[home + 1])]
            new = int(state[partner])
            if new != old:
                first = change(state, site, new, -1, 0)
                return (site, new, partner, old), first + change(state, partner, old, site, new)

    def apply(state: State, move: Step) -> None:
        state[move[0]], state[move[2]] = move[1], move[3]

    def of_state(measure: Measurement) -> Quantity:
        return lambda state: measure(np.bincount(state, minlength=q))

    changes: dict[str, Change] = {}
    if "magnetisation" in model.observables:
        spins = np.array(parts[0].labels, float)
        changes["magnetisation"] = lambda state, move: spins[move[1]] - spins[state[move[0]]]
    return Contract(
        model.initial_state,
        energy,
        {"propose": Move(flip if model.is_free else flip_or_swap, apply)},
        {name: of_state(measure) for name, measure in model.observables.items()},
        changes=changes,
        ln_total=model.ln_total,
        ordered_states=model.ordered_states(),
        present=model.present,
        is_regular=model.graph.is_lattice,
        is_ferromagnet=model.is_ferromagnet,
        fingerprint=model.fingerprint,
        origin=model.origin,
        gauges=(*([_probing(model)] if model.probes.names else []), *model.gauges),
        added=model.added,
    )
