"""Exact answers for magnets, and small ones with each kind of term."""

import math
from itertools import product

import numpy as np
from scipy import special


def heisenberg(*shape, **keys):
    return {"name": "heisenberg", "shape": list(shape), **keys}


def xy(*shape, **keys):
    return {"name": "xy", "shape": list(shape), **keys}


def dot(a, b):
    return np.sum(np.multiply(a, b), axis=-1)


TENSOR = np.array([[0.5, 0.7, -0.2], [-0.1, 1.0, 0.4], [0.3, 0.6, -0.8]])
PLANAR = TENSOR[:2, :2]
OPEN = {"boundary": "open"}
# Each with its energy, written out from the manual.
FEW_SPINS = {
    "field": (
        heisenberg(2, h=[0.3, -0.5, 0.8], moments=[1, 2.5], J=-1, **OPEN),
        lambda a, b: dot(a, b) - dot(a + 2.5 * b, [0.3, -0.5, 0.8]),
    ),
    "xyz": (
        heisenberg(2, exchange_anisotropy=[0.2, -0.6, 1], J=2, **OPEN),
        lambda a, b: -2 * dot(a * b, [0.2, -0.6, 1]),
    ),
    "bulk dm": (
        heisenberg(2, dm=0.9, h=[0, 0.4, 0.4], **OPEN),
        lambda a, b: -dot(a, b) - 0.9 * np.cross(a, b)[..., 0] - dot(a + b, [0, 0.4, 0.4]),
    ),
    "interfacial dm": (
        heisenberg(2, dm=0.9, dm_kind="interfacial", h=[0.5, 0, 0], **OPEN),
        lambda a, b: -dot(a, b) - 0.9 * np.cross(a, b)[..., 1] - 0.5 * (a + b)[..., 0],
    ),
    "tensor": (
        heisenberg(2, bonds={"offset": 1, "J": TENSOR.tolist(), "D": [0, 0, 0.4]}, h=0.3, **OPEN),
        lambda a, b: -dot(a, b @ TENSOR.T) - 0.4 * np.cross(a, b)[..., 2] - 0.3 * (a + b)[..., 0],
    ),
    "single-ion": (
        heisenberg(2, anisotropy=[{"K": 1.5}, {"K": -1, "axis": [3, 4, 0]}], h=0.2, **OPEN),
        lambda a, b: (
            -dot(a, b)
            + sum(
                dot(s, [0.6, 0.8, 0]) ** 2 - 1.5 * s[..., 2] ** 2 - 0.2 * s[..., 0] for s in (a, b)
            )
        ),
    ),
    "stiff single-ion": (
        heisenberg(2, anisotropy={"K": 3, "sites": 0}, h=[0.3, 0, 0.5], **OPEN),
        lambda a, b: -dot(a, b) - 3 * (a[..., 2] ** 2 + b[..., 2] ** 2) - dot(a + b, [0.3, 0, 0.5]),
    ),
    "weak single-ion": (
        heisenberg(2, anisotropy=-0.2, J=1.5, **OPEN),
        lambda a, b: -1.5 * dot(a, b) + 0.2 * (a[..., 2] ** 2 + b[..., 2] ** 2),
    ),
    "planar triangle": (
        xy(3, J=-1, h=[0.2, 0.4]),
        lambda a, b, c: dot(a, b) + dot(b, c) + dot(c, a) - dot(a + b + c, [0.2, 0.4]),
    ),
    "planar tensor": (
        xy(3, bonds={"offset": 1, "J": PLANAR.tolist()}, anisotropy=0.8, **OPEN),
        lambda a, b, c: (
            -dot(a, b @ PLANAR.T)
            - dot(b, c @ PLANAR.T)
            - 0.8 * sum(s[..., 0] ** 2 for s in (a, b, c))
        ),
    ),
}


def quadrature(model, energy, temperatures, points=20):
    """Per site, as `analyze` names them."""
    angles = (np.arange(2 * points) + 0.5) * math.pi / points
    spins, weights = np.c_[np.cos(angles), np.sin(angles)], np.full(2 * points, math.pi / points)
    if model["name"] == "heisenberg":
        z, by_z = np.polynomial.legendre.leggauss(points)
        spins = np.array([[*(s * math.sqrt(1 - h * h)), h] for h, s in product(z, spins)])
        weights = np.outer(by_z, weights).ravel()
    sites = model["shape"][0]
    picks = np.indices([len(spins)] * sites).reshape(sites, -1)
    energies, beta = energy(*spins[picks]), 1 / np.array(temperatures)
    total = np.tensordot(model.get("moments", np.ones(sites)), spins[picks], 1)
    chance = weights[picks].prod(axis=0) * np.exp(-np.outer(beta, energies))
    sums = chance.sum(axis=1)
    chance /= sums[:, None]
    found = {
        "free_energy": -np.log(sums) / beta,
        "energy": chance @ energies,
        "heat_capacity": beta**2 * (chance @ energies**2 - (chance @ energies) ** 2),
        "magnetisation_2": chance @ dot(total, total) / sites,
    }
    for axis, part in zip("xyz", total.T, strict=False):
        found[f"magnetisation_vector[{axis}]"] = chance @ part
        found[f"axis_susceptibility[{axis}]"] = beta * (chance @ part**2 - (chance @ part) ** 2)
    return {name: value / sites for name, value in found.items()}


def ring_ln_z(name, sites, beta, twist=0.0):
    """From the eigenvalues of the transfer operator. `twist` is the angle across each bond."""
    if name == "xy":
        n = np.arange(-40, 41)
        terms = (2 * math.pi * special.iv(n, beta)) ** sites * np.cos(n * sites * twist)
    else:
        n = np.arange(40)
        terms = (2 * n + 1) * (4 * math.pi * special.spherical_in(n, beta)) ** sites
    return math.log(terms.sum())


def from_ln_z(ln_z, sites, temperatures, step=1e-3):
    beta = 1 / np.array(temperatures)
    below, at, above = (np.array([ln_z(b + shift) for b in beta]) for shift in (-step, 0, step))
    return {
        "free_energy": -at / beta / sites,
        "energy": (below - above) / (2 * step) / sites,
        "heat_capacity": beta**2 * (below - 2 * at + above) / step**2 / sites,
    }


def dimers(side, within):
    """Antiparallel pairs of spins, each coupled to both spins of the next pairs, along x alone.

    On heating, the ferromagnet gives way at once to pairs that are free to flip.
    """
    between = [
        {"sites": sites, "offset": offset, "J": [1, 0]}
        for offset in np.eye(3, dtype=int).tolist()
        for sites in product((0, 1), repeat=2)
    ]
    return xy(
        side, side, side, lattice="bcc", bonds=[{"sites": [0, 1], "J": [-within, 0]}, *between]
    )
