"""The models that a job can name."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Discriminator, Tag
from pydantic_core import PydanticKnownError

from parflat.keys import plain_word
from parflat.models.added import with_observables
from parflat.models.base import ModelKeys
from parflat.models.contract import Contract
from parflat.models.custom import Custom
from parflat.models.discrete.alloy import Alloy
from parflat.models.discrete.model import SiteModel
from parflat.models.discrete.qubo import Qubo
from parflat.models.discrete.spins import BlumeCapel, Ising, Potts
from parflat.models.distributions import Mixture, WeightTable
from parflat.models.magnets.keys import XY, Heisenberg
from parflat.models.magnets.model import Magnet
from parflat.models.particles.keys import LennardJones
from parflat.models.polymers.keys import LatticePolymer

_KINDS = (
    *(Ising, Potts, BlumeCapel, XY, Heisenberg, Qubo, Alloy),
    *(LatticePolymer, LennardJones, WeightTable, Mixture, Custom),
)
MODELS: dict[str, type[ModelKeys]] = {kind.model_fields["name"].default: kind for kind in _KINDS}


def owners(key: str) -> dict[str, Any]:
    """The models that have a key, in any letter case, each with its default for it."""
    return {
        name: None if field.is_required() else field.default
        for name, kind in MODELS.items()
        for known, field in kind.model_fields.items()
        if known.lower() == key.lower()
    }


def _tagged(table: Any) -> Any:
    """The table with its name spelt plainly, and without the keys of other models that ask nothing.

    So `h = 0` may stay in a job whose model has no field.
    """
    if isinstance(table, ModelKeys):
        return table
    if not isinstance(table, dict):
        raise PydanticKnownError("model_type", {"class_name": "model"})
    spelt = next((key for key in table if str(key).lower() == "name"), "name")
    name = str(plain_word(table.get(spelt, "custom")))

    def asks_nothing(key: Any, value: Any) -> bool:
        defaults = owners(str(key))
        value = tuple(value) if isinstance(value, list) else value
        return name not in defaults and any(value == default for default in defaults.values())

    kept = {key: v for key, v in table.items() if key != spelt and not asks_nothing(key, v)}
    return {"name": name} | kept


def _tag(table: Any) -> str:
    return table["name"] if isinstance(table, dict) else table.name


def build_model(
    keys: ModelKeys, own: Any = None, observables: Any = None
) -> SiteModel | Magnet | Contract:
    """`own` is a model given in Python in place of a file, and so are `observables`."""
    model = keys.build(own) if isinstance(keys, Custom) else keys.build()
    return with_observables(model, keys.observables, observables)


if TYPE_CHECKING:
    AnyModel = ModelKeys
else:
    _union = reduce(or_, (Annotated[kind, Tag(name)] for name, kind in MODELS.items()))
    AnyModel = Annotated[_union, Discriminator(_tag), BeforeValidator(_tagged)]
