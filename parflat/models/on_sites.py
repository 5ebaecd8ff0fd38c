"""The keys that models on a lattice, or on any graph, have in common."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    TypeAdapter,
    model_validator,
)

from parflat.arrays import Floats
from parflat.errors import InputError
from parflat.keys import AsGiven, Count, Listed, Strength, Text, Whole, Word, plain_word
from parflat.models.base import ModelKeys
from parflat.models.description import Cell, Meaning
from parflat.models.geometry.edges import read_edges
from parflat.models.geometry.graph import MAX_SITES, Graph
from parflat.models.geometry.lattice import CELLS, Lattice, built_in_cell
from parflat.models.geometry.structure import read_structure
from parflat.models.observables import meanings

Shape = Annotated[tuple[Count, ...], Listed, Field(min_length=1, max_length=8)]


Vectors = Annotated[tuple[Annotated[tuple[Strength, ...], Listed], ...], Field(max_length=32)]
_OF_LATTICES = {"shape", "lattice", "boundary", "structure", "wave_vectors"}


def _plus_or_minus(value: int) -> int:
    if abs(value) != 1:
        raise ValueError("should be 1 or -1")
    return value


Sign = Annotated[Whole, AfterValidator(_plus_or_minus)]


_SHELLS: TypeAdapter[tuple[float, ...]] = TypeAdapter(
    Annotated[tuple[Strength, ...], Listed, Field(min_length=1, max_length=8)]
)


def _by_shell(value: Any) -> float | tuple[float, ...]:
    """A number, unless more than the nearest neighbours are coupled."""
    strengths = _SHELLS.validate_python(value)
    return strengths if any(strengths[1:]) else strengths[0]


ByShell = Annotated[float | tuple[float, ...], PlainValidator(_by_shell), AsGiven]


def _lattice_name(value: Any) -> Any:
    word = plain_word(value)
    return "cubic" if word in ("chain", "square", "hypercubic") else word


class OnLattice(ModelKeys):
    FILES = (*ModelKeys.FILES, "structure")

    structure: Text | None = None
    shape: Shape | None = None
    lattice: Annotated[
        Literal[
            "cubic",
            "triangular",
            "honeycomb",
            "kagome",
            "bcc",
            "fcc",
            "hcp",
            "diamond",
            "pyrochlore",
        ],
        BeforeValidator(_lattice_name),
    ] = "cubic"
    boundary: Annotated[tuple[Annotated[Literal["periodic", "open"], Word], ...], Listed] = (
        "periodic",
    )

    @model_validator(mode="after")
    def _check_lattice(self) -> Self:
        if self.structure and self.lattice != "cubic":
            raise ValueError("lattice: the structure file already gives the crystal; remove it")
        if self.structure and self.shape and len(self.shape) != 3:
            raise ValueError("shape: a structure is repeated along 3 vectors; give 3 numbers")
        if (shape := self.shape or (1, 1, 1) * bool(self.structure)) == ():
            return self
        is_one_site = not self.structure and self.lattice in ("cubic", "triangular")
        if not 1 + is_one_site <= (cells := math.prod(shape)) <= MAX_SITES:
            raise ValueError(f"shape: has {cells:,} cells; choose from 2 to {MAX_SITES:,}")
        if self.lattice in CELLS and len(shape) != (dimensions := len(CELLS[self.lattice][0])):
            raise ValueError(f"shape: the {self.lattice} lattice needs {dimensions} sides")
        if len(self.boundary) not in (1, len(shape)):
            raise ValueError(f"boundary: needs one word, or {len(shape)} for the axes")
        return self

    @property
    def sides(self) -> tuple[int, ...]:
        return self.shape or ()

    def cell(self) -> Cell:
        if self.structure:
            return read_structure(Path(self.structure))
        return built_in_cell(self.lattice, len(self.sides))

    def geometry(self, cell: Cell | None = None) -> Lattice:
        """`cell` takes the place of the job's own, whose file is then not needed."""
        cell, shape = cell or self.cell(), self.shape or (1, 1, 1)
        if (np.greater(shape, 1) > cell.repeats).any():
            raise InputError("model.shape: the structure is not periodic along that axis; use 1")
        if (sites := math.prod(shape) * len(cell.members)) > MAX_SITES:
            raise InputError(f"model.shape: makes {sites:,} sites; the limit is {MAX_SITES:,}")
        periodic = np.equal(self.boundary, "periodic") & cell.repeats
        return Lattice(shape, tuple(periodic.tolist()), cell)

    def family(self) -> str:
        """The first word of the title."""
        return self.name.title()

    def traits(self) -> list[str]:
        """What the title says after the size."""
        return self.shown("temperature")

    def title(self) -> str:
        parts = [f"{self.family()} {'×'.join(map(str, self.sides))}".strip(), *self.traits()]
        parts += [Path(self.structure).name] if self.structure else []
        parts += [self.lattice] if self.lattice != "cubic" else []
        parts += ["/".join(self.boundary)] if "open" in self.boundary else []
        return ", ".join(parts)


class OnGraph(OnLattice):
    """Spins with a coupling J, on a lattice or on the graph of an edge file."""

    FILES = (*OnLattice.FILES, "couplings")

    couplings: Text | None = None
    elements: Annotated[tuple[Text, ...], Listed] = ()  # of the structure, that carry a spin
    J: ByShell = 1.0
    sign: Sign = -1  # with which the numbers of the file enter the energy

    @model_validator(mode="after")
    def _check_graph(self) -> Self:
        if not (self.couplings or self.shape or self.structure):
            raise ValueError("shape: is missing; add, say, shape = [32, 32], or a couplings file")
        if self.couplings and (extra := _OF_LATTICES & set(self.given())):
            raise ValueError(f"{min(extra)}: the couplings file already gives the graph; remove it")
        if self.couplings is None and self.sign > 0:
            raise ValueError("sign: applies to a couplings file; on a lattice, set J = -1")
        if self.couplings and isinstance(self.J, tuple):
            raise ValueError("J: a couplings file has no shells; give one number")
        if self.elements and not self.structure:
            raise ValueError("elements: picks atoms of a structure file; remove it or give one")
        if self.J == 0 and not self.has_other_bonds:
            raise ValueError("J: 0 leaves no bonds; use 1, or -1 for an antiferromagnet")
        return self

    @property
    def has_other_bonds(self) -> bool:
        """Than those of J."""
        return False

    @property
    def coupling(self) -> float:
        """The factor on the weights of the graph."""
        return 1.0 if isinstance(self.J, tuple) else self.J

    def cell(self) -> Cell:
        cell = super().cell()
        if missing := [name for name in self.elements if name not in cell.elements]:
            present = ", ".join(dict.fromkeys(cell.elements))
            raise InputError(f"model.elements: the structure has {present}, but no {missing[0]}")
        members = [atom for atom, name in enumerate(cell.elements) if name in self.elements]
        return cell.model_copy(update={"members": tuple(members)}) if members else cell

    def graph(self) -> Graph:
        if self.couplings is None:
            graph = self.geometry().graph(self.J if isinstance(self.J, tuple) else [1])
            if not len(graph.bonds):
                raise InputError("model.shape: is too small for any bond of J; enlarge it")
            return graph
        return read_edges(Path(self.couplings), -self.sign)

    def traits(self) -> list[str]:
        numbers = [
            key for key in self.given() if key == "J" or isinstance(getattr(self, key), int | float)
        ]
        numbers.sort(key=lambda key: key == "temperature")
        return [*([Path(self.couplings).name] if self.couplings else []), *self.shown(*numbers)]


class InField(OnGraph):
    h: Strength = 0.0
    fields: Annotated[tuple[Strength, ...], Listed] = ()  # for each site, or each of one cell

    def by_site(self, key: str, numbers: tuple[float, ...], graph: Graph) -> Floats:
        """From one for each site, or for each of one cell."""
        if len(numbers) not in (graph.sites, members := graph.sites // math.prod(self.sides)):
            cell = f", or one for each of the {members} in a cell" * (1 < members < graph.sites)
            raise InputError(f"model.{key}: needs a number for each of {graph.sites} sites{cell}")
        return np.resize(numbers, graph.sites)

    def graph(self) -> Graph:
        return self.with_fields(super().graph())

    def with_fields(self, graph: Graph) -> Graph:
        if not self.fields:
            return graph
        fields = self.by_site("fields", self.fields, graph)
        fields += 0 if graph.fields is None else graph.fields
        origin = graph.origin._replace(has_fields=True)
        return replace(graph, fields=fields, origin=origin, is_lattice=False)

    def meanings(self, observables: Iterable[str], is_ferromagnet: bool) -> dict[str, Meaning]:
        return meanings(observables, self.h, is_symmetric=True, sets_in=is_ferromagnet)
