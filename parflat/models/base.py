"""What each model provides. docs/architecture.md has the recipe for adding one."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, field_validator

from parflat.arrays import Floats
from parflat.errors import InputError
from parflat.keys import Positive, Real, Table, Text, plain_word
from parflat.models.description import NO_FILE, Description, Meaning, Origin
from parflat.models.observables import meanings
from parflat.units import BOLTZMANN, unit_named

if TYPE_CHECKING:
    from parflat.models.contract import Contract
    from parflat.models.discrete.model import SiteModel
    from parflat.models.magnets.model import Magnet


Weights = dict[str, Annotated[Real, Field(ge=0, le=1e100)]]  # of moves


def move_weights(given: Weights | None, usual: Mapping[str, float]) -> dict[str, float]:
    """A job that names some moves gets only those. Raises `ValueError`."""
    weights = {plain_word(name): weight for name, weight in (given or usual).items()}
    if unknown := weights.keys() - usual.keys():
        raise ValueError(f"moves: has no {min(unknown)}; choose from {', '.join(usual)}")
    return {name: weights.get(name, 0.0) for name in usual}


class Walk(NamedTuple):
    """What the rest of a job asks of its model."""

    order: str | None  # the observable walked in
    max: float | None  # of that
    is_alone: bool  # and not jointly with the energy


class Beads(NamedTuple):
    """A state as points in space."""

    positions: Floats  # [bead, axis]
    kinds: list[str]
    is_chain: bool
    box: float = 0.0  # the side of a periodic cube


class ModelKeys(Table):
    """The [model] table of one kind of model. A subclass gives `name` its own as the default."""

    FILES: ClassVar[tuple[str, ...]] = ("observables",)  # the keys that name a file
    IS_CONTINUOUS: ClassVar[bool] = False

    name: str
    temperature: Positive | None = None
    unit: str | None = None  # of energy
    observables: Text | None = None  # a Python file with more of them

    @field_validator("unit")
    @classmethod
    def _check_unit(cls, unit: str | None) -> str | None:
        if unit is not None and not unit_named(unit):
            raise ValueError(f"should be one of {', '.join(BOLTZMANN)}")
        return unit and unit_named(unit)

    @property
    def k_B(self) -> float:
        return BOLTZMANN[self.unit] if self.unit else 1.0

    @property
    def beta(self) -> float:
        """ψ has a factor exp(-βE)."""
        return 1 / (self.k_B * self.temperature) if self.temperature else 0.0

    @abstractmethod
    def build(self) -> SiteModel | Magnet | Contract: ...

    def suited(self, walk: Walk) -> tuple[Self, float | None]:
        """These keys for a walk, and any default of `lowest_temperature`. Raises `ValueError`."""
        return self, None

    def beads(self, state: Any) -> Beads | None:
        """Of a state as a run's file holds it, unless the model lies on fixed sites."""
        return None

    def relaxed(self, state: Any, compiled: Callable[[Any], Any]) -> tuple[float, Floats]:
        """The energy and the state at the nearest minimum. `compiled` compiles a function."""
        raise InputError(f"relax: {self.title()} has no minima to go down to")

    @property
    def sides(self) -> tuple[int, ...]:
        """Of the model's lattice, in cells."""
        return ()

    def title(self) -> str:
        """The name in print."""
        return ", ".join([self.name.title(), *self.shown("temperature")])

    def meanings(self, observables: Iterable[str], is_ferromagnet: bool) -> dict[str, Meaning]:
        return meanings(observables, sets_in=is_ferromagnet)

    def describe(
        self, sites: int, observables: Iterable[str], is_ferromagnet: bool, origin: Origin = NO_FILE
    ) -> Description:
        found, broken = self.meanings(observables, is_ferromagnet), {"is_symmetric": False}
        return Description(
            title=self.title(),
            sites=sites,
            sides=self.sides,
            observables={
                n: m.model_copy(update=broken) if origin.has_fields else m for n, m in found.items()
            },
            cell=origin.cell,
            species=origin.species,
        )

    def shown(self, *keys: str) -> list[str]:
        """`key = numbers`, for those of the keys that differ from their defaults."""
        return [
            f"{key} = {'/'.join(f'{number:g}' for number in np.atleast_1d(getattr(self, key)))}"
            + " K" * bool(key == "temperature" and self.unit)
            for key in keys
            if key in self.given()
        ]
