"""From the [model] table of a job to a model."""

from pathlib import Path
from typing import Any

import numpy as np

from parflat import job
from parflat.errors import InputError
from parflat.models import contract, distributions
from parflat.models.alloy import alloy
from parflat.models.contract import Contract
from parflat.models.edges import read_edges
from parflat.models.graph import Graph
from parflat.models.lattice import Lattice
from parflat.models.spins import SpinModel
from parflat.models.unit_vectors import unit_vectors


def _lattice(spec: job.Model) -> Lattice:
    shape, periodic = spec.shape or (), [word == "periodic" for word in spec.boundary]
    return Lattice(shape, tuple(periodic * (len(shape) // len(periodic))), spec.lattice)


def _graph(spec: job.Model) -> Graph:
    return _lattice(spec).graph() if spec.couplings is None else read_edges(Path(spec.couplings))


def _alloy(spec: job.Model) -> Contract:
    lattice, composition = _lattice(spec), np.array(spec.composition)
    atoms = composition / composition.sum() * lattice.sites
    if np.abs(atoms - np.rint(atoms)).max() > 1e-6:
        raise InputError(
            f"model.composition: gives {', '.join(f'{n:g}' for n in atoms)} atoms on "
            f"{lattice.sites} sites; choose whole numbers with that sum"
        )
    return alloy(lattice, np.rint(atoms).astype(int).tolist(), np.array(spec.interactions))


def build_model(spec: job.Model, own: Any = None) -> SpinModel | Contract:
    """`own` is a model given in Python, as a module, a class, a mapping or a function."""
    match spec.name:
        case "ising":
            return SpinModel(_graph(spec), (1, -1), spec.J, spec.h)
        case "potts":
            return SpinModel(_graph(spec), tuple(range(spec.q or 0)), spec.J, is_potts=True)
        case "blume-capel":
            return SpinModel(_graph(spec), (-1, 0, 1), spec.J, spec.h, spec.D)
        case "xy" | "heisenberg":
            return unit_vectors(_graph(spec), 2 if spec.name == "xy" else 3, spec.J, spec.h)
        case "alloy":
            return _alloy(spec)
        case "table":
            return distributions.table(spec.weights or ())
        case "mixture":
            widths = np.broadcast_to(spec.widths, len(spec.means or ())).copy()
            return distributions.gaussian_mixture(
                np.array(spec.weights), np.array(spec.means), widths
            )
    if own is None:
        if spec.file is None:
            raise InputError('model.name: is missing; add, say, name = "ising" or file = "mine.py"')
        return contract.from_file(Path(spec.file), spec.parameters)
    if isinstance(own, Contract):
        return own
    return contract.from_names(own, spec.parameters, "the model")
