"""Ising, Potts and Blume-Capel spins."""

import math
from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import Field

from parflat.arrays import Floats, Ints
from parflat.errors import InputError
from parflat.keys import Strength, Whole
from parflat.models.discrete import orders
from parflat.models.discrete.model import SiteModel, Sublattice
from parflat.models.discrete.probes import Amplitude, probes_of
from parflat.models.discrete.terms import Terms
from parflat.models.geometry.graph import Graph
from parflat.models.observables import Measurement, with_moments
from parflat.models.on_sites import InField, OnGraph, Vectors


def _terms(graph: Graph, pair: Floats, single: Floats, spins: Floats) -> list[Terms]:
    everywhere = np.broadcast_to(1.0, graph.sites) if single.any() else None
    own = [(single, everywhere), (pair.diagonal(), graph.self_bonds), (-spins, graph.fields)]
    singles = [Terms.on_sites(table, weights) for table, weights in own if weights is not None]
    return [Terms(graph.bonds, pair, graph.weights), *singles]


def _factors(keys: OnGraph, vectors: Vectors, values: Floats) -> list[Amplitude]:
    if not vectors:
        return []
    return orders.structure_factors(keys.geometry(), vectors, {"": (np.ones(1), values)})


def _magnetisation(spins: Floats) -> Mapping[str, Measurement]:
    def magnetisation(populations: Ints) -> float:
        total = 0.0
        for state in range(len(spins)):
            total += spins[state] * populations[state]
        return total

    return with_moments("magnetisation", magnetisation, signed=True)


def _potts_order(q: int) -> Mapping[str, Measurement]:
    def order(populations: Ints) -> float:
        most = sites = 0
        for state in range(q):
            most, sites = max(most, populations[state]), sites + populations[state]
        return (q * most / sites - 1) / (q - 1)

    return with_moments("order", order, signed=False)


class _Spins(InField):
    wave_vectors: Vectors = ()

    def _model(self, labels: tuple[int, ...], crystal_field: float) -> SiteModel:
        """E = -J Σ w s s′ + D Σ s² - Σ h s, for bond weights w and fields h."""
        graph, spins, coupling = self.graph(), np.array(labels, float), self.coupling
        patterns = orders.favoured_patterns(
            graph, coupling, None if self.couplings else self.geometry(graph.origin.cell)
        )
        is_uniform = orders.are_uniform(patterns)
        order = [] if patterns is None or is_uniform else [orders.staggered_order(patterns, labels)]
        order += _factors(self, self.wave_vectors, spins[None])
        pair, single = -coupling * np.outer(spins, spins), crystal_field * spins**2 - self.h * spins
        is_plain = len(labels) == 2 and not self.h
        return SiteModel(
            graph,
            _terms(graph, pair, single, spins),
            [Sublattice(np.arange(graph.sites), labels)],
            _magnetisation(spins),
            probes_of(graph.sites, len(labels), order),
            is_ferromagnet=is_uniform,
            ln_ground=math.log(2) if is_plain and graph.is_lattice and coupling > 0 else None,
        )


class Ising(_Spins):
    name: str = "ising"

    def build(self) -> SiteModel:
        return self._model((1, -1), 0.0)


class BlumeCapel(_Spins):
    name: str = "blume-capel"
    D: Strength = 0.0

    def build(self) -> SiteModel:
        return self._model((-1, 0, 1), self.D)


class Potts(OnGraph):
    name: str = "potts"
    q: Annotated[Whole, Field(ge=2, le=255)]
    wave_vectors: Vectors = ()

    def build(self) -> SiteModel:
        """E = -J Σ w δ(s, s′)."""
        graph, q, nothing = self.graph(), self.q, np.zeros(self.q)
        if graph.fields is not None:
            raise InputError(
                f"model.couplings: {self.couplings} has a field on site "
                f"{graph.origin.labels[graph.fields != 0][0]}, which means nothing for Potts "
                "spins; remove the lines `i i h`"
            )
        is_ferromagnet = bool((self.coupling * graph.weights).min() >= 0)
        order = _factors(self, self.wave_vectors, np.eye(q))
        if not (is_ferromagnet or self.couplings):
            order = orders.sublattice_order(self.geometry(), nothing + 1 / q) + order
        return SiteModel(
            graph,
            _terms(graph, -self.coupling * np.eye(q), nothing, nothing),
            [Sublattice(np.arange(graph.sites), tuple(range(q)))],
            _potts_order(q),
            probes_of(graph.sites, q, order),
            is_ferromagnet,
            ln_ground=math.log(q) if is_ferromagnet and graph.is_lattice else None,
        )
