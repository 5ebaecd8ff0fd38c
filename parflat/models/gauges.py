"""A user's observable, which gives a number or an array, as a gauge."""

from collections.abc import Callable
from typing import Any

import numpy as np

from parflat.arrays import Floats
from parflat.errors import InputError
from parflat.models.contract import Gauge, State, blamed, place, plain

MAX_ENTRIES = 1000  # of one observable


def gauge_of(name: str, function: Any, present: Callable[[State], State], state: State) -> Gauge:
    """One call in plain Python tells the shape, and finds an index that is out of bounds."""
    with blamed(plain(function).__code__.co_filename):
        value = plain(function)(present(state))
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
