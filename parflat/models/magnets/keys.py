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
from parflat.models.discrete.orders import are_uniform, favoured_patterns
from parflat.models.geometry.edges import read_edges
from parflat.models.geometry.graph import Graph, two_colours
from parflat.models.geometry.lattice import Lattice
from parflat.models.magnets import exchange, orders
from parflat.models.magnets.model import Magnet, between_sites, without_trace
from parflat.models.magnets.terms import Anisotropies, Bonds, Direction, Vector, sized
from parflat.models.observables import meanings
from parflat.models.on_sites import InField, Vectors

_VECTOR: TypeAdapter[tuple[float, ...]] = TypeAdapter(Vector)


def _field(value: Any) -> float | tuple[float, ...]:
    """A number, unless it has another direction than x."""
    vector = _VECTOR.validate_python(value)
    return vector if any(vector[1:]) else vector[0]


Numbers = Annotated[tuple[Strength, ...], Listed]
Moments = Annotated[
    tuple[float, ...] | dict[str, float], table_or(dict[Text, Strength], Numbers), AsGiven
]


class VectorSpins(InField):
    IS_CONTINUOUS = True
    COMPONENTS: ClassVar[int]  # of a spin

    h: Annotated[float | tuple[float, ...], PlainValidator(_field), AsGiven] = 0.0  # type: ignore[assignment]
    exchange_anisotropy: Direction | None = None  # factors on J, for each component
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

    def _on_lattice(self, lattice: Lattice, factors: Floats) -> Graph:
        dm, is_interfacial = self._dm()
        shells = np.array(list(zip_longest(np.atleast_1d(self.J), dm, fillvalue=0.0)))
        shells = shells if shells.any() else shells[:0]
        tensors = np.multiply.outer(shells[:, 0], np.diag(factors))
        parts = exchange.by_shell(lattice, tensors, shells[:, 1], is_interfacial)
        parts += [exchange.listed(lattice, self.bonds, self.COMPONENTS)] if self.bonds else []
        graph = exchange.tiled(lattice, lattice.graph(shells.any(axis=1).tolist()), parts)
        if not np.diff(graph.bonds).any():
            raise InputError("model.shape: holds no bond with a strength; enlarge it, or give one")
        if not len(shells):
            return replace(graph, staggered=two_colours(graph.bonds, graph.sites))
        return graph

    def _from_file(self, factors: Floats) -> Graph:
        size = self.COMPONENTS
        graph = read_edges(Path(self.couplings or ""), -self.sign, size)
        tensors = np.multiply.outer(graph.weights, np.diag(factors))
        tensors += 0 if graph.tensors is None else graph.tensors[:, :size, :size]
        return replace(graph, tensors=self.coupling * tensors)

    def _chosen(
        self, key: str, names: Iterable[str], graph: Graph, lattice: Lattice | None
    ) -> Flags:
        """The sites with these elements, places in a cell, or labels in an edge file."""
        kinds: list[Any] = [graph.origin.labels if lattice is None else np.arange(lattice.members)]
        kinds += [lattice.elements] if lattice and lattice.is_from_file else []
        known, chosen = np.strings.lower(np.array(kinds, str)), np.zeros(len(kinds[0]), bool)
        for name in names:
            if not (matches := (known == name.strip().lower()).any(axis=0)).any():
                some = ", ".join(list(dict.fromkeys(np.array(kinds[-1], str)))[:8])
                raise InputError(f"model.{key}: there is no site {name}; the sites include {some}")
            chosen |= matches
        return np.resize(chosen, graph.sites)

    def site_moments(self, graph: Graph, lattice: Lattice | None) -> Floats:
        if not isinstance(self.moments, dict):
            given = self.moments or (1.0,)
            return self.by_site("moments", given * graph.sites if len(given) == 1 else given, graph)
        moments = np.full(graph.sites, np.nan)
        for name, moment in self.moments.items():
            moments[self._chosen("moments", [name], graph, lattice)] = moment
        if np.isnan(moments).any():
            raise InputError("model.moments: leaves some sites out; give every one a moment")
        return moments

    def _anisotropy(self, graph: Graph, lattice: Lattice | None) -> Floats:
        """With that of the bonds which a periodic side of 1 makes from a site to itself."""
        own, tensors = graph.bonds[:, 0] == graph.bonds[:, 1], np.asarray(graph.tensors)
        anisotropy = np.zeros((graph.sites, *tensors.shape[1:]))
        np.add.at(anisotropy, graph.bonds[own, 0], (tensors[own] + tensors[own].swapaxes(1, 2)) / 2)
        for term in self.anisotropy:
            sites = self._chosen("anisotropy", term.sites, graph, lattice) if term.sites else ...
            anisotropy[sites] += term.tensor(self.COMPONENTS)
        return anisotropy

    def _fields(self, graph: Graph) -> Floats:
        uniform = sized(
            "h", self.h if isinstance(self.h, tuple) else (self.h, 0, 0), self.COMPONENTS
        )
        fields = np.tile(uniform, (graph.sites, 1))
        fields[:, 0] += 0 if graph.fields is None else graph.fields
        return fields

    def build(self) -> Magnet:
        size, lattice = self.COMPONENTS, None if self.couplings else self.geometry()
        factors = sized("exchange_anisotropy", self.exchange_anisotropy or (1,) * size, size)
        graph = self._on_lattice(lattice, factors) if lattice else self._from_file(factors)
        graph, moments = self.with_fields(graph), self.site_moments(graph, lattice)
        anisotropy, constant = without_trace(self._anisotropy(graph, lattice))
        graph, fields = between_sites(graph), self._fields(graph) * moments[:, None]
        if self.anisotropy or self.exchange_anisotropy or self.moments or self.has_other_bonds:
            graph = replace(graph, is_lattice=False)
        patterns = favoured_patterns(graph, 1.0, lattice)
        is_uniform = are_uniform(patterns)
        waves = lattice.waves(self.wave_vectors) if lattice else []
        staggered = None if is_uniform else patterns
        sublattices = orders.sublattices(moments, lattice)
        probes = [orders.spin_sums(moments, size, staggered, sublattices, waves)]
        if lattice:
            is_axial = orders.is_axial(np.r_[graph.tensors, anisotropy]) and not fields[:, :2].any()
            probes += orders.helicity(graph, lattice) if is_axial else []
            probes += orders.topology(lattice, size)
        return Magnet(graph, fields, anisotropy, constant, probes, is_uniform)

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


class XY(VectorSpins):
    COMPONENTS = 2

    name: str = "xy"

    def family(self) -> str:
        return "XY"


class Heisenberg(VectorSpins):
    COMPONENTS = 3

    name: str = "heisenberg"
    dm: Annotated[Numbers, Field(max_length=8)] = ()  # for each shell
    dm_kind: Annotated[Literal["bulk", "interfacial"], Word] = "bulk"

    def _dm(self) -> tuple[tuple[float, ...], bool]:
        return self.dm, self.dm_kind == "interfacial"
