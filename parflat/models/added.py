"""A user's own observables, added to any model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from parflat.arrays import Floats
from parflat.errors import InputError
from parflat.models.contract import Contract, Gauge, State, blamed, place
from parflat.models.custom import check_observables, names_of
from parflat.models.discrete.model import SiteModel
from parflat.models.magnets.model import Magnet

MAX_ENTRIES = 1000  # of one observable


def _gauge(name: str, function: Any, present: Callable[[State], State], state: State) -> Gauge:
    """One call in plain Python tells the shape, and finds an index that is out of bounds."""
    plain = getattr(function, "py_func", function)
    with blamed(plain.__code__.co_filename):
        value = plain(present(state))
    example = np.asarray(value if isinstance(value, np.ndarray) or np.isscalar(value) else None)
    if example.dtype.kind not in "biuf" or not 0 < example.size <= MAX_ENTRIES:
        raise InputError(
            f"{place(function)}: {name} must return a real number, or a numpy array of up to "
            f"{MAX_ENTRIES:,} of them"
        )
    if not np.isfinite(example).all():
        raise InputError(f"{place(function)}: the observable {name} is NaN or infinite")
    size = example.size

    def fill_number(state: State, values: Floats) -> None:
        values[0] = function(present(state))

    def fill_array(state: State, values: Floats) -> None:
        entries = function(present(state)).ravel()
        for index in range(size):
            values[index] = entries[index] if len(entries) == size else np.nan

    names = [name + "".join(f"[{i}]" for i in index) for index in np.ndindex(example.shape)]
    return Gauge(tuple(names), fill_array if isinstance(value, np.ndarray) else fill_number)


def _added[Model: (SiteModel, Magnet, Contract)](
    model: Model, functions: Any, source: str
) -> Model:
    if not (isinstance(functions, Mapping) and functions):
        raise InputError(f'{source}: needs observables = {{"name": function}}')
    check_observables(functions, source)
    if taken := [name for name in model.names if name.partition("[")[0] in functions]:
        raise InputError(f"{source}: the model already has {taken[0]}; choose another name")
    state = np.array(model.initial_state(np.random.default_rng(0)))
    gauges: list[Gauge] = [
        _gauge(name, function, model.present, state) for name, function in functions.items()
    ]
    return replace(model, gauges=(*model.gauges, *gauges), added={**model.added, **functions})


def with_observables(model: Any, file: str | None, given: Any) -> SiteModel | Magnet | Contract:
    """Those of a file, and those given in Python."""
    if file is not None:
        with names_of(Path(file), "model.observables") as names:
            model = _added(model, names.get("observables"), file)
    return model if given is None else _added(model, given, "observables")
