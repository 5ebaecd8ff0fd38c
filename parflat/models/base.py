"""What each model provides. docs/architecture.md has the recipe for adding one."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import field_validator

from parflat.keys import Positive, Table, Text
from parflat.models.description import NO_FILE, Description, Meaning, Origin
from parflat.models.observables import meanings
from parflat.units import BOLTZMANN, unit_named

if TYPE_CHECKING:
    from parflat.models.contract import Contract
    from parflat.models.discrete.model import SiteModel
    from parflat.models.magnets.model import Magnet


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
