"""A user's own observables, added to any model."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from parflat.errors import InputError
from parflat.models.contract import Contract, Gauge
from parflat.models.custom import check_observables, names_of
from parflat.models.discrete.model import SiteModel
from parflat.models.gauges import gauge_of
from parflat.models.magnets.model import Magnet
from parflat.models.packing import Packing


def _added[Model: (SiteModel, Magnet, Contract)](
    model: Model, functions: Any, source: str
) -> Model:
    if not (isinstance(functions, Mapping) and functions):
        raise InputError(f'{source}: needs observables = {{"name": function}}')
    check_observables(functions, source)
    if taken := [name for name in model.names if name.partition("[")[0] in functions]:
        raise InputError(f"{source}: the model already has {taken[0]}; choose another name")
    random = np.random.default_rng(0)
    if isinstance(model, Contract):
        state = (packing := Packing(model)).view(packing.initial(random))
    else:
        state = np.array(model.initial_state(random))
    gauges: list[Gauge] = [
        gauge_of(name, function, model.present, state) for name, function in functions.items()
    ]
    return replace(model, gauges=(*model.gauges, *gauges), added={**model.added, **functions})


def with_observables(model: Any, file: str | None, given: Any) -> SiteModel | Magnet | Contract:
    """Those of a file, and those given in Python."""
    if file is not None:
        with names_of(Path(file), "model.observables") as names:
            model = _added(model, names.get("observables"), file)
    return model if given is None else _added(model, given, "observables")
