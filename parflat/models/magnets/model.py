"""A magnet as data. Both kernels read it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from parflat.arrays import Floats, Ints
from parflat.models.contract import Contract, Gauge, State
from parflat.models.description import Fingerprint, Origin
from parflat.models.geometry.graph import Graph
from parflat.models.magnets.probes import Probe


class Around(NamedTuple):
    """Each bond as seen from both its ends, sorted by site."""

    starts: Ints  # [site + 1]
    others: Ints  # [end]
    exchange: Floats  # [end, component, component]: times the other spin, its field on this one


@dataclass(frozen=True, eq=False)
class Magnet:
    """E = constant - Σ s·J s′ - Σ h·s - Σ s·K s, for states [site, component] of unit vectors.

    g is a volume in angles or solid angles.
    """

    graph: Graph  # with the J of each bond as its `tensors`
    fields: Floats  # [site, component]
    anisotropy: Floats  # [site, component, component], symmetric and with no trace
    constant: float
    probes: Sequence[Probe]
    is_ferromagnet: bool
    gauges: Sequence[Gauge] = ()
    added: Mapping[str, Any] = field(default_factory=dict)  # as in the contract

    @property
    def sites(self) -> int:
        return self.graph.sites

    @property
    def fingerprint(self) -> Fingerprint:
        return self.graph.fingerprint

    @property
    def origin(self) -> Origin:
        return self.graph.origin

    @property
    def components(self) -> int:
        return int(self.fields.shape[1])

    @property
    def names(self) -> tuple[str, ...]:
        own = (name for probe in self.probes for name in probe.names)
        return *own, *(name for gauge in self.gauges for name in gauge.names)

    @property
    def ln_total(self) -> float:
        return self.sites * math.log(2 * math.pi * (self.components - 1))

    @cached_property
    def around(self) -> Around:
        """On a lattice with one site in a cell, the nth end of every site has one direction."""
        ends, tensors = self.graph.bonds.T.ravel(), np.asarray(self.graph.tensors)
        order = np.argsort(ends, kind="stable")
        return Around(
            np.r_[0, np.cumsum(self.graph.degrees)],
            self.graph.bonds.T[::-1].ravel()[order],
            np.concatenate([tensors, tensors.swapaxes(1, 2)])[order],
        )

    def strongest_pull(self) -> float:
        """About the largest local field that any state has."""
        starts, _, exchange = self.around
        bonds = np.diff(np.r_[0, np.cumsum(np.abs(exchange).sum(axis=2).max(axis=1))][starts])
        own = np.linalg.norm(self.fields, axis=1) + 2 * np.linalg.norm(self.anisotropy, axis=(1, 2))
        return float((bonds + own).max())

    def hot_spread(self) -> float:
        """The standard deviation of the energy at infinite temperature."""
        size = self.components
        bonds, fields = np.sum(self.around.exchange**2) / (2 * size), np.sum(self.fields**2)
        return math.sqrt((bonds + fields + 2 * np.sum(self.anisotropy**2) / (size + 2)) / size)

    @cached_property
    def _matrix(self) -> Any:
        from scipy.sparse import bsr_array  # slow to import

        starts, others, exchange = self.around
        return bsr_array((exchange, others, starts), shape=(self.fields.size,) * 2)

    def pull(self, state: Floats) -> Floats:
        """[site, component]: minus the gradient of the energy."""
        bonds = (self._matrix @ state.ravel()).reshape(state.shape)
        pull: Floats = bonds + self.fields + 2 * np.einsum("sab,sb->sa", self.anisotropy, state)
        return pull

    def energy(self, state: Floats) -> float:
        return self.constant - float(np.sum(state * (self.pull(state) + self.fields))) / 2

    def initial_state(self, random: np.random.Generator) -> Floats:
        return normalised(random.normal(size=self.fields.shape))

    def ordered_states(self) -> list[Floats]:
        """The lowest uniform state, and the lowest that is staggered."""
        axes = np.r_[np.eye(self.components), np.linalg.eigh(self.anisotropy.sum(axis=0))[1].T]
        if (total := self.fields.sum(axis=0)).any():
            axes = np.r_[axes, normalised(total[None])]
        patterns = np.ones(self.sites), 1 - 2.0 * self.graph.staggered
        return [min((np.outer(p, axis) for axis in axes), key=self.energy) for p in patterns]

    @cached_property
    def present(self) -> Callable[[State], State]:
        """Gives a state as users see it. Compiled code can call it too."""
        shape = (*self.graph.shape, self.components)
        return lambda state: state.reshape(shape)

    def as_contract(self) -> Contract:
        """The same model for the general kernel."""
        from parflat.models.magnets.scalar import contract_of

        return contract_of(self)


def without_trace(anisotropy: Floats) -> tuple[Floats, float]:
    """And the constant energy that the trace stands for."""
    size = anisotropy.shape[1]
    mean = np.trace(anisotropy, axis1=1, axis2=2)[:, None, None] / size
    rest = anisotropy - mean * np.eye(size)
    return np.where(np.abs(rest) < 1e-14 * np.abs(mean), 0, rest), -float(mean.sum())


def between_sites(graph: Graph) -> Graph:
    """Without bonds from a site to itself. The weights are those of the strongest component."""
    kept = graph.bonds[:, 0] != graph.bonds[:, 1]
    tensors = np.asarray(graph.tensors)[kept]
    axis = np.abs(tensors.diagonal(axis1=1, axis2=2)).sum(axis=0).argmax()
    along = None if graph.separations is None else graph.separations[kept]
    bonds, weights = graph.bonds[kept], tensors[:, axis, axis]
    return replace(graph, bonds=bonds, weights=weights, tensors=tensors, separations=along)


def normalised(spins: Floats) -> Floats:
    unit: Floats = spins / np.linalg.norm(spins, axis=-1, keepdims=True)
    return unit
