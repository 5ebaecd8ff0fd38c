"""What a model says about itself. A run's file keeps this, so analysis needs no model."""

import hashlib
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from parflat.arrays import Ints

Moment = Literal["value", "absolute", "square", "fourth"]
# For each part of a model that the job does not spell out: a hash, or numbers that sum it up.
Fingerprint = dict[str, str | list[float]]

SAME = 1e-9  # numbers this close differ only by the rounding of another CPU or library


class Cell(BaseModel, frozen=True):
    """The unit cell of a crystal. Lengths from a file are in Å."""

    vectors: tuple[tuple[float, ...], ...]
    basis: tuple[tuple[float, ...], ...]  # the atoms, in units of the vectors
    repeats: tuple[bool, ...]  # along each vector
    elements: tuple[str, ...] = ()  # of the atoms, if they come from a file
    members: tuple[int, ...]  # the atoms that are sites of the model; the others only stand by

    def filled(self, members: NDArray[np.str_]) -> list[str]:
        """The elements of all atoms, cell by cell, given those of the model's sites."""
        rows = members.reshape(-1, len(self.members))
        elements = np.full((len(rows), len(self.basis)), self.elements or "X", object)
        elements[:, list(self.members)] = rows
        return elements.ravel().tolist()

    def digest(self) -> str:
        lengths = [(np.round(part, 5) + 0.0).tolist() for part in (self.vectors, self.basis)]
        return hashlib.sha256(repr((lengths, self.repeats, self.elements)).encode()).hexdigest()


class Origin(NamedTuple):
    """What a model has read from its files, and what else its keys do not tell."""

    summary: str
    labels: Ints  # [site]: its name in an edge file
    has_fields: bool = False  # at single sites, which break the symmetry of the spins
    cell: Cell | None = None
    species: tuple[str, ...] = ()  # of an alloy, by the numbers that a state holds


NO_FILE = Origin("", np.zeros(0, np.int64))


class Meaning(BaseModel, frozen=True):
    """What an observable is."""

    extent: int = 0  # it grows as sites ** extent, so it is extensive if this is 1
    family: str = ""  # the order parameter of which it is a moment
    moment: Moment = "value"
    field: float | None = None  # the energy has a term -field × its order parameter
    components: int = 1  # of the order parameter, if its moments are those of a vector's length
    is_symmetric: bool = False  # with no field, the order parameter's mean is known to be 0
    sets_in: bool = True  # the order parameter is what grows when the model is cooled
    # A response to which it adds: as it is or, with a gain, through gain × β × its variance.
    response: str = ""
    gain: float = 0.0

    def in_field(self, added: float) -> Meaning:
        return self if self.field is None else self.model_copy(update={"field": self.field + added})


def families(meanings: dict[str, Meaning]) -> dict[str, dict[Moment, str]]:
    """For each order parameter, the names of those of its moments that are measured."""
    found: dict[str, dict[Moment, str]] = {}
    for name, meaning in meanings.items():
        if meaning.family:
            found.setdefault(meaning.family, {})[meaning.moment] = name
    return found


class Description(BaseModel, frozen=True):
    title: str  # the name in print
    sites: int  # totals are divided by this
    sites_are_entries: bool = False  # the model gave no number, so this is the size of its state
    sides: tuple[int, ...] = ()  # of its lattice, in cells
    observables: dict[str, Meaning] = {}
    cell: Cell | None = None  # as in `Origin`
    species: tuple[str, ...] = ()
    volume: float = 0.0  # of a fluid's box


def changed_part(one: Fingerprint, other: Fingerprint) -> str | None:
    """The first part in which two models differ.

    A part that only one has is no evidence. If the model had lost it, its user would differ too.
    """
    for part in (part for part in one if part in other):
        mine, theirs = one[part], other[part]
        if isinstance(mine, str) or isinstance(theirs, str) or len(mine) != len(theirs):
            if mine != theirs:
                return part
        elif np.abs(np.subtract(mine, theirs)).max() > SAME * np.abs(mine).max():
            return part
    return None
