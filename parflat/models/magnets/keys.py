"""XY and Heisenberg spins: from the keys of a job to a `Magnet`."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PlainValidator, TypeAdapter, model_validator

from parflat.arrays import Flags, Floats
from parflat.errors import InputError
from parflat.keys import AsGiven, Listed, Strength, Text, Word, table_or
from parflat.models.description import Meaning
from parflat.models.discrete.orders import favoured_patterns
from parflat.models.geometry.edges import read_edges
from parflat.models.geometry.graph import Graph, two_colours
from parflat.models.geometry.lattice import Lattice
from parflat.models.magnets import exchange, orders
from parflat.models.magnets.model import Magnet
from parflat.models.magnets.terms import Anisotropies, Bonds, Vector, sized
from parflat.models.observables import meanings
from parflat.models.on_sites import InField, Vectors

MOST_SUBLATTICES = 8
_VECTOR: TypeAdapter[tuple[float, ...]] = TypeAdapter(Vector)


def _field(value: Any) -> float | tuple[float, ...]:
    """A number, unless it has another direction than x."""
    vector = _VECTOR.validate_python(value)
    return vector if any(vector[1:]) else vector[0]


Numbers = Annotated[tuple[Strength, ...], Listed]
Moments = Annotated[
    tuple[float, ...] | dict[str, float], table_or(dict[Text, Strength], Numbers), AsGiven
]


class _Magnet(InField):
    IS_CONTINUOUS = True
    COMPONENTS: ClassVar[int]  # of a spin

    h: Annotated[float | tuple[float, ...], PlainValidator(_field), AsGiven] = 0.0  # type: ignore[assignment]
    exchange_anisotropy: Vector | None = None  # factors on J, for each component
    bonds: Bonds = ()
    anisotropy: Anisotropies = ()
    moments: Moments = ()
    wave_vectors: Vectors = ()

    @model_validator(mode="before")
    @classmethod
    def _bonds_stand_alone(cls, table: Any) -> Any:
        """The usual J = 1 would add to them unseen."""
        keys = {str(key).lower(): v for key, v in table.items()} if isinstance(table, dict) else {}
        return {"J": 0} | table if keys.get("bonds") and "j" not in keys else table

    @model_validator(mode="after")
    def _check_magnet(self) -> Self:
        if self.couplings and (extra := {"bonds", "dm"} & set(self.given())):
            raise ValueError(f"{min(extra)}: with a couplings file, give these as its columns")
        return self

    @property
    def has_other_bonds(self) -> bool:
        return bool(self.bonds or any(self._dm()[0]))

    def _dm(self) -> tuple[tuple[float, ...], bool]:
        """The length of the DM vector in each shell, and whether it is that of an interface."""
        return (), False

    def _on_lattice(self, lattice: Lattice, diagonal: Floats) -> tuple[Graph, Floats]:
        """The graph, and the vector along each bond."""
        dm, is_interfacial = self._dm()
        shells = np.array(list(zip_longest(np.atleast_1d(self.J), dm, fillvalue=0.0)))
        parts = []
        if shells.any():
            tensors = np.multiply.outer(shells[:, 0], diagonal)
            parts += exchange.by_shell(lattice, tensors, shells[:, 1], is_interfacial)
        if self.bonds:
            parts.append(exchange.listed(lattice, self.bonds, self.COMPONENTS))
        bonds, tensors, separations = exchange.tiled(lattice, parts)
        if not np.diff(bonds).any():
            raise InputError("model.shape: is too small for any bond of J; enlarge it")
        graph = lattice.graph(np.abs(shells).max(axis=1).astype(bool).tolist() * bool(shells.any()))
        if self.has_other_bonds:
            graph = replace(graph, is_lattice=False)
        if not shells.any():
            graph = replace(graph, staggered=two_colours(bonds, graph.sites))
        return replace(graph, bonds=bonds, tensors=tensors), separations

    def _from_file(self, diagonal: Floats) -> Graph:
        graph, size = read_edges(Path(self.couplings or ""), -self.sign, self.COMPONENTS), len(diagonal)
        tensors = np.multiply.outer(graph.weights, diagonal)
        tensors += 0 if graph.tensors is None else graph.tensors[:, :size, :size]
        return replace(graph, tensors=self.coupling * tensors)

    def _chosen(self, key: str, names: Iterable[str], graph: Graph, lattice: Lattice | None) -> Flags:
        """The sites with these elements, places in a cell, or labels in an edge file."""
        kinds = [graph.origin.labels if lattice is None else np.arange(lattice.members)]
        kinds += [lattice.elements] if lattice and lattice.is_from_file else []
        known, chosen = np.strings.lower(np.array(kinds, str)), np.zeros(len(kinds[0]), bool)
        for name in names:
            if not (matches := (known == name.strip().lower()).any(axis=0)).any():
                some = ", ".join(list(dict.fromkeys(np.array(kinds[-1], str)))[:8])
                raise InputError(f"model.{key}: there is no site {name}; the sites include {some}")
            chosen |= matches
        return np.resize(chosen, graph.sites)

    def _moments(self, graph: Graph, lattice: Lattice | None) -> Floats:
        if not isinstance(self.moments, dict):
            given = self.moments or (1.0,)
            return self.by_site("moments", given * graph.sites if len(given) == 1 else given, graph)
        moments = np.full(graph.sites, np.nan)
        for name, moment in self.moments.items():
            moments[self._chosen("moments", [name], graph, lattice)] = moment
        if np.isnan(moments).any():
            raise InputError("model.moments: leaves some sites out; give every one a moment")
        return moments

    def _sublattices(self, moments: Floats, lattice: Lattice | None) -> dict[str, Flags]:
        """By element, or else by site of the cell, or else by moment; if there are a few."""
        ways = [np.array(lattice.elements, str), np.arange(lattice.members)] if lattice else []
        for kinds in (*ways, moments):
            if 1 < len(names := np.unique(kinds)) <= MOST_SUBLATTICES:
                return {str(name): np.resize(kinds == name, len(moments)) for name in names}
        return {}

    def build(self) -> Magnet:
        size, lattice = self.COMPONENTS, None if self.couplings else self.geometry()
        diagonal = np.diag(sized("exchange_anisotropy", self.exchange_anisotropy or (1,) * size, size))
        graph, separations = (
            self._on_lattice(lattice, diagonal) if lattice else (self._from_file(diagonal), None)
        )
        graph = self.with_fields(graph)
        tensors, own = np.asarray(graph.tensors), graph.bonds[:, 0] == graph.bonds[:, 1]
        if not tensors.any():
            raise InputError("model.exchange_anisotropy: leaves no bonds")
        anisotropy = np.zeros((graph.sites, size, size))
        np.add.at(anisotropy, graph.bonds[own, 0], (tensors + tensors.swapaxes(1, 2))[own] / 2)
        for term in self.anisotropy:
            sites = self._chosen("anisotropy", term.sites, graph, lattice) if term.sites else ...
            anisotropy[sites] += term.tensor(size)
        mean = np.trace(anisotropy, axis1=1, axis2=2) / size
        anisotropy -= np.multiply.outer(mean, np.eye(size))
        anisotropy[np.abs(anisotropy) < 1e-14 * np.abs(mean)[:, None, None]] = 0
        # The component that is coupled most strongly decides the order.
        axis = np.abs(tensors.diagonal(axis1=1, axis2=2)).sum(axis=0).argmax()
        tensors, is_plain = tensors[~own], graph.is_lattice and not self.anisotropy
        graph = replace(
            graph, bonds=graph.bonds[~own], weights=tensors[:, axis, axis], tensors=tensors
        )
        moments = self._moments(graph, lattice)
        fields = np.tile(sized("h", self._field_vector(), size), (graph.sites, 1))
        fields[:, 0] += 0 if graph.fields is None else graph.fields
        fields *= moments[:, None]

        patterns = favoured_patterns(graph, 1.0, lattice)
        is_uniform = patterns is not None and bool(np.ptp(patterns, axis=1).max() < 1e-6)
        waves = lattice.waves(self.wave_vectors) if lattice else []
        sublattices = self._sublattices(moments, lattice)
        probes = [orders.spin_sums(moments, size, None if is_uniform else patterns, sublattices, waves)]
        if lattice and separations is not None:
            if orders.is_axial(tensors) and orders.is_axial(anisotropy) and not fields[:, :2].any():
                probes += orders.helicity(graph, lattice, separations[~own])
            probes += orders.topology(lattice, size)
        is_plain &= not (self.exchange_anisotropy or self.moments)
        graph = replace(graph, is_lattice=is_plain)
        return Magnet(graph, fields, anisotropy, -float(mean.sum()), probes, is_uniform)

    def _field_vector(self) -> tuple[float, ...]:
        return self.h if isinstance(self.h, tuple) else (self.h, 0, 0)

    def meanings(self, observables: Iterable[str], is_ferromagnet: bool) -> dict[str, Meaning]:
        traits = {"components": self.COMPONENTS, "is_symmetric": True, "sets_in": is_ferromagnet}
        strength = math.hypot(*self.h) if isinstance(self.h, tuple) else self.h
        usual = meanings(observables, strength, **traits)
        return {name: orders.meaning(name) or meaning for name, meaning in usual.items()}

    def traits(self) -> list[str]:
        vectors = ["h"] * isinstance(self.h, tuple) + ["dm"] * bool(self._dm()[0])
        words = ["anisotropic"] * bool(self.anisotropy or self.exchange_anisotropy)
        traits = [trait for trait in super().traits() if trait != "J = 0"]
        return [*traits, *self.shown(*vectors), *words, *["listed bonds"] * bool(self.bonds)]


class XY(_Magnet):
    COMPONENTS = 2

    name: str = "xy"

    def family(self) -> str:
        return "XY"


class Heisenberg(_Magnet):
    COMPONENTS = 3

    name: str = "heisenberg"
    dm: Annotated[Numbers, Field(max_length=8)] = ()  # for each shell
    dm_kind: Annotated[Literal["bulk", "interfacial"], Word] = "bulk"

    def _dm(self) -> tuple[tuple[float, ...], bool]:
        return self.dm, self.dm_kind == "interfacial"
