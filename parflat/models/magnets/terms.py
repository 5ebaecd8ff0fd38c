"""The tables of a job that give single terms of a magnet's energy."""

from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from parflat.arrays import Floats
from parflat.errors import InputError
from parflat.keys import Listed, Strength, Table, Whole
from parflat.models.geometry.graph import antisymmetric

Vector = Annotated[tuple[Strength, ...], Listed, Field(min_length=1, max_length=3)]
Index = Annotated[Whole, Field(ge=0, le=10**15)]


def _not_zero(axis: tuple[float, ...]) -> tuple[float, ...]:
    if not any(axis):
        raise ValueError("needs a number that is not 0")
    return axis


Direction = Annotated[Vector, AfterValidator(_not_zero)]


def _site_names(sites: Any) -> Any:
    return [str(site) for site in sites]


def sized(key: str, vector: tuple[float, ...], components: int) -> Floats:
    """A planar spin may be given a third component of 0."""
    if len(vector) < components or any(vector[components:]):
        raise InputError(
            f"model.{key}: needs {components} numbers, one for each component of a spin"
        )
    return np.array(vector[:components], float)


class Bond(Table):
    """From a site of each cell to a site of the cell at `offset`."""

    sites: Annotated[tuple[Index, ...], Field(min_length=2, max_length=2)] = (0, 0)
    offset: Annotated[tuple[Annotated[Whole, Field(ge=-1000, le=1000)], ...], Listed] = ()
    J: Annotated[tuple[Vector, ...], Listed, Field(min_length=1, max_length=3)] = ((0.0,),)
    D: Vector = (0.0, 0.0, 0.0)

    def tensor(self, components: int) -> Floats:
        shape = [len(row) for row in self.J]
        if shape not in ([1], [1] * components, [components] * components):
            raise InputError(
                f"model.bonds: J needs one number, {components} for a diagonal, or "
                f"{components} rows of {components}"
            )
        vector = (0.0, 0.0, *self.D) if (components, len(self.D)) == (2, 1) else self.D
        if len(vector) != 3 or (components == 2 and any(vector[:2])):
            kind = "3 numbers" if components == 3 else "one number, as only Dz acts on planar spins"
            raise InputError(f"model.bonds: D needs {kind}")
        exchange = np.array(self.J) * (np.eye(components) if shape[0] == 1 else 1)
        return exchange + antisymmetric(np.array(vector))[:components, :components]


class Anisotropy(Table):
    """Adds -K (s·axis)² at the `sites`, or at all."""

    K: Strength
    axis: Direction | None = None
    sites: Annotated[tuple[str, ...], BeforeValidator(_site_names), Listed] = ()

    def tensor(self, components: int) -> Floats:
        usual = (0, 0, 1) if components == 3 else (1, 0)
        axis = sized("anisotropy.axis", self.axis or usual, components)
        axis /= np.abs(axis).max()
        return self.K * np.outer(axis, axis) / float(axis @ axis)


def _as_tables(entries: Any) -> Any:
    """A number is a K."""
    if len(entries) > 1 and not all(isinstance(entry, dict | Table) for entry in entries):
        raise ValueError("needs one number, or tables such as {K = 0.1, axis = [0, 0, 1]}")
    return [entry if isinstance(entry, dict | Table) else {"K": entry} for entry in entries]


Bonds = Annotated[tuple[Bond, ...], Listed]
Anisotropies = Annotated[tuple[Anisotropy, ...], BeforeValidator(_as_tables), Listed]
