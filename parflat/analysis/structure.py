"""A run's lowest state as atoms, by way of ASE."""

import os
from typing import Any, cast

import numpy as np

from parflat.analysis.relaxation import relax
from parflat.analysis.sources import Run, merge
from parflat.errors import InputError
from parflat.models.base import Beads
from parflat.models.geometry.lattice import built_in_cell
from parflat.models.geometry.structure import through
from parflat.models.magnets.keys import VectorSpins
from parflat.models.on_sites import OnLattice
from parflat.result import Result


def _free_atoms(result: Result, length: float | None, relaxed: bool) -> Any:
    """A kind that is a letter of a sequence need not be an element, so it has a column too."""
    if length is not None and not 0 < length < np.inf:
        raise InputError("lattice_constant: needs a positive length")
    best = relax(result) if relaxed else result.best
    positions, kinds, _, box = cast(Beads, result.job.model.beads(best.state))
    with through("ASE", "structure", "build the atoms"):
        from ase import Atoms
        from ase.data import atomic_numbers

    atoms = Atoms(
        numbers=[atomic_numbers.get(kind, 0) for kind in kinds],
        positions=np.pad(positions, [(0, 0), (0, 3 - positions.shape[1])]) * (length or 1),
        cell=[box * (length or 1)] * 3,
        pbc=bool(box),
        info={"energy": best.energy},
    )
    if not atoms.numbers.all():
        atoms.new_array("kind", np.array(kinds))
    return atoms


def lowest_structure(run: Run, lattice_constant: float | None = None, relaxed: bool = False) -> Any:
    """The lowest state as ASE's `Atoms`, with its `energy` in their `info`.

    Species that are elements keep their names; all are also given by number in the tags. Spins are
    the initial magnetic moments. A built-in lattice has cells `lattice_constant` wide, or 1 Å,
    and so long is a bond of a lattice polymer, or σ.
    If `relaxed`, the state is first taken down to the nearest minimum of its energy.
    """
    result = merge([run])
    keys, described = result.job.model, result.model
    if keys.beads(result.best.state) is not None:
        return _free_atoms(result, lattice_constant, relaxed)
    if not isinstance(keys, OnLattice) or not (keys.shape or keys.structure):
        raise InputError("structure: this model's sites have no positions; /best holds its state")
    if (dimensions := len(keys.sides) or 3) > 3:
        raise InputError(f"structure: a lattice in {dimensions} dimensions fits no structure file")
    if lattice_constant is not None and (described.cell or not 0 < lattice_constant < np.inf):
        raise InputError("lattice_constant: needs a positive length, and a built-in lattice")
    best = relax(result) if relaxed else result.best
    state = best.state
    cell = described.cell or built_in_cell(keys.lattice, dimensions)
    lattice, vectors, basis = keys.geometry(cell), np.eye(3), np.zeros((len(cell.basis), 3))
    vectors[:dimensions, :dimensions], basis[:, :dimensions] = cell.vectors, cell.basis
    vectors *= lattice_constant or 1
    with through("ASE", "structure", "build the atoms"):
        from ase import Atoms
        from ase.data import atomic_numbers

    periodic, spare = (*lattice.periodic, False, False)[:3], (1,) * (3 - dimensions)
    atoms = Atoms(positions=basis @ vectors, cell=vectors, pbc=periodic) * (lattice.shape + spare)
    is_site = np.tile(np.isin(range(len(basis)), cell.members), len(atoms) // len(basis))
    names = np.resize(np.array(cell.elements or ["X"], object), len(atoms))
    values = np.zeros((len(atoms), state.size // lattice.sites))
    values[is_site] = state.reshape(lattice.sites, -1)
    if isinstance(keys, VectorSpins):
        values[is_site] *= keys.site_moments(lattice.graph([]), lattice)[:, None]
    if described.species:
        names[is_site] = np.array(described.species)[state.ravel()]
    atoms.numbers = [atomic_numbers.get(name, 0) for name in names]
    if "magnetisation_2" not in described.observables:
        atoms.set_tags(values[:, 0].astype(int))
    elif values.shape[1] == 1:
        atoms.set_initial_magnetic_moments(values[:, 0])
    else:
        atoms.set_initial_magnetic_moments(np.pad(values, [(0, 0), (0, 3 - values.shape[1])]))
    atoms.info["energy"] = best.energy
    return atoms


def write_structure(atoms: Any, path: str | os.PathLike[str]) -> None:
    """In the format of the suffix."""
    with through("ASE", "structure", f"write {path}"):
        from ase.io import write

        write(path, atoms)
