"""A density of states as weights at points in energy, whatever it came from."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from parflat.arrays import Flags, Floats, Ints
from parflat.models.description import Meaning, Moment, families


@dataclass(frozen=True)
class Doubts:
    """What a run's points may leave out. Each counts only at temperatures where it would matter."""

    beta: float = 0.0  # of the walk itself, from which the others are reweighted
    misfit: Floats | None = None  # [point], as in `Points`
    observable_misfits: dict[str, Floats] = field(default_factory=dict)
    unmeasured: Flags | None = None  # [point]: its observables have too few measurements
    # [state, 3]: the energy and ln g of states that have no point, and the β from which they count.
    unseen: Floats = field(default_factory=lambda: np.zeros((0, 3)))


@dataclass(frozen=True, eq=False, repr=False)
class Density:
    """An exact level is one point, and a real-valued bin is a few. Energies are totals, rising."""

    label: str
    energy: Floats  # [point]
    ln_g: Floats  # [sample, point]
    level: Ints  # [point]: the level or bin that it belongs to, counted in rising energy
    level_energy: Floats  # [level]
    width: Floats  # [level]: 0 for an exact level, infinite for an open bin
    # [2, point]: the least and greatest β at which the point may carry weight. Beyond, the answer
    # would hang on states outside the range, or on detail within a bin.
    trusted: Floats
    sites: int
    normalised: bool  # so that the entropy is absolute
    observables: dict[str, Floats] = field(default_factory=dict)  # [sample, point]
    k_B: float = 1.0
    unit: str = ""  # of energy, if it is known; temperatures are then in kelvin
    doubts: Doubts = field(default_factory=Doubts)
    meanings: dict[str, Meaning] = field(default_factory=dict)  # of the observables
    shape: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()  # what was assumed
    noise_is_guessed: bool = False  # the replicas only imitate the roughness of a table

    def __repr__(self) -> str:
        return f"<Density of {self.label}: {len(self.width)} levels, {self.sites} sites>"

    def without_guessed_noise(self) -> Density:
        """Such replicas keep noise from counting as a feature, but give no standard errors."""
        if not self.noise_is_guessed:
            return self
        observables = {name: samples[:1] for name, samples in self.observables.items()}
        return replace(self, ln_g=self.ln_g[:1], observables=observables, noise_is_guessed=False)

    @cached_property
    def order_parameters(self) -> list[dict[Moment, str]]:
        """For each, the names of its moments."""
        return list(families(self.meanings).values())

    @property
    def higher_moments(self) -> list[str]:
        """The observables that only feed a response or the Binder cumulant."""
        return [
            name
            for name, m in self.meanings.items()
            if m.moment in ("square", "fourth") or (m.response and not m.extent)
        ]

    @cached_property
    def factors(self) -> Floats:
        """[point, sample]: each replica's g over that of the estimate."""
        return np.exp(np.clip(self.ln_g - self.ln_g[0], -100, 100).T, order="C")

    @cached_property
    def weighted(self) -> Floats:
        """[point, observable × sample]: the observables times those factors."""
        table = np.empty((len(self.energy), len(self.observables), len(self.ln_g)))
        for column, samples in enumerate(self.observables.values()):
            np.multiply(samples.T, self.factors, out=table[:, column])
        return table.reshape(len(table), -1)

    def by_level(self, ln_weights: Floats) -> Floats:
        """ln of the sum over each level's points, along the last axis."""
        order = np.argsort(self.level, kind="stable")
        starts = np.searchsorted(self.level[order], np.arange(len(self.width)))
        return np.logaddexp.reduceat(ln_weights[..., order], starts, axis=-1)


def trust(row: Ints, cut_below: bool, cut_above: bool) -> Floats:
    """`Density.trusted` by the rank of each energy: at any β, but for the two next to a cut."""
    edge = cut_below & (row < 2) | cut_above & (row > row.max() - 2)
    return np.where(edge, np.nan, [[-np.inf], [np.inf]])
