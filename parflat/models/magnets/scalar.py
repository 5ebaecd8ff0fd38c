"""A magnet as the contract's functions, for the jobs that need the general kernel."""

import math

import numpy as np

from parflat.arrays import Floats
from parflat.models.contract import Contract, Gauge, Move, Rng, State
from parflat.models.magnets.model import Magnet
from parflat.models.magnets.probes import Probe

Spin = tuple[float, float, float]
Step = tuple[int, float, float, float]  # a site and its new spin


def _gauge(probe: Probe) -> Gauge:
    """A state is a single lane."""
    measure, plan, size = probe.measure, probe.plan, len(probe.names)

    def fill(state: State, values: Floats) -> None:
        measure(plan, state.reshape((*state.shape, 1)), values[:size].reshape(size, 1))

    return Gauge(probe.names, fill)


def _times(tensors: Floats, place: int, spin: Spin) -> Spin:
    (x, y, z), tensor = spin, tensors[place]
    return (
        tensor[0, 0] * x + tensor[0, 1] * y + tensor[0, 2] * z,
        tensor[1, 0] * x + tensor[1, 1] * y + tensor[1, 2] * z,
        tensor[2, 0] * x + tensor[2, 1] * y + tensor[2, 2] * z,
    )


def _in_space(tensors: Floats) -> Floats:
    return np.pad(tensors, [(0, 0), *[(0, 3 - tensors.shape[1])] * (tensors.ndim - 1)])


def contract_of(magnet: Magnet) -> Contract:
    sites, constant, is_spatial = magnet.sites, magnet.constant, magnet.components == 3
    starts, others = (indices.astype(np.uint32) for indices in magnet.around[:2])
    exchange = magnet.around.exchange
    weights = exchange[:, 0, 0].copy()
    is_isotropic = np.array_equal(exchange, np.multiply.outer(weights, np.eye(magnet.components)))
    has_anisotropy = bool(magnet.anisotropy.any())
    # What is not used stays small, since numba caches no kernel with a large array.
    exchange = _in_space(exchange[: 1 if is_isotropic else None])
    anisotropy = _in_space(magnet.anisotropy[: None if has_anisotropy else 1])
    fields = _in_space(magnet.fields)

    def spin(state: State, site: int) -> Spin:
        return state[site, 0], state[site, 1], state[site, 2] if is_spatial else 0.0

    def from_bonds(state: State, site: int) -> Spin:
        x = y = z = 0.0
        for end in range(starts[site], starts[site + 1]):
            u, v, w = spin(state, others[end])
            if is_isotropic:
                x, y, z = x + weights[end] * u, y + weights[end] * v, z + weights[end] * w
            else:
                u, v, w = _times(exchange, end, (u, v, w))
                x, y, z = x + u, y + v, z + w
        return x, y, z

    def local_energy(site: int, own: Spin, bonds: Spin) -> float:
        x, y, z = _times(anisotropy, site, own) if has_anisotropy else (0.0, 0.0, 0.0)
        x, y, z = x + fields[site, 0], y + fields[site, 1], z + fields[site, 2]
        return -(own[0] * (x + bonds[0]) + own[1] * (y + bonds[1]) + own[2] * (z + bonds[2]))

    def energy(state: State) -> float:
        total = constant
        for site in range(sites):
            x, y, z = from_bonds(state, site)
            total += local_energy(site, spin(state, site), (x / 2, y / 2, z / 2))
        return total

    def kicked(own: Spin, rng: Rng) -> Spin:
        """An isotropic kick is symmetric. Its size varies, to suit both hot and cold states."""
        size, x, y, z = 4.0 / (1 << rng.integers(4)), 1.0, 1.0, 0.0
        while x * x + y * y + z * z > 1:
            x, y = rng.uniform(-1, 1), rng.uniform(-1, 1)
            z = rng.uniform(-1, 1) if is_spatial else 0.0
        x, y, z = own[0] + size * x, own[1] + size * y, own[2] + size * z
        shrink = 1 / math.sqrt(x * x + y * y + z * z)
        return x * shrink, y * shrink, z * shrink

    def propose(state: State, rng: Rng) -> tuple[Step, float]:
        site = rng.integers(sites)
        old, bonds = spin(state, site), from_bonds(state, site)
        new = kicked(old, rng)
        return (site, *new), local_energy(site, new, bonds) - local_energy(site, old, bonds)

    def apply(state: State, move: Step) -> None:
        site, x, y, z = move
        state[site, 0], state[site, 1] = x, y
        if is_spatial:
            state[site, 2] = z

    return Contract(
        magnet.initial_state,
        energy,
        {"kick": Move(propose, apply)},
        ln_total=magnet.ln_total,
        ordered_states=magnet.ordered_states(),
        present=magnet.present,
        sites=sites,
        is_regular=magnet.graph.is_lattice,
        is_ferromagnet=magnet.is_ferromagnet,
        fingerprint=magnet.fingerprint,
        origin=magnet.origin,
        gauges=(*map(_gauge, magnet.probes), *magnet.gauges),
        added=magnet.added,
    )
