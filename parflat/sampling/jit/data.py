"""A model's arrays as run-time data, so that other values in them compile nothing.

numba copies a global array into the machine code. For a `Numbered` one, the code looks up the
address and the length in a table, which is filled before each call.
"""

import threading
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils
from numpy.typing import NDArray

from parflat.sampling.jit.reach import (
    among,
    enclosed,
    is_library,
    names_in,
    python_function,
    reached,
)

FEW = 8  # entries. So small an array stays a constant, which the compiler can fold.
MOST = 1024  # arrays in one model; any more stay constants too

_TABLE, _SYMBOL = np.zeros((MOST, 2), np.intp), "parflat_data"
_IN_USE = threading.RLock()
binding.add_symbol(_SYMBOL, _TABLE.ctypes.data)


class Numbered(np.ndarray[Any, Any]):
    row: int  # of the table

    def __array_finalize__(self, source: Any) -> None:
        self.row = getattr(source, "row", 0)


def _met(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[tuple[Any, bool]]:
    """What a value reaches, each with whether a `Freezer` can put something else in its place."""
    parts: Any = ()
    if function := python_function(value):
        if function not in seen:
            seen.add(function)
            names = names_in(function)
            parts = (among(function.__globals__, names) | enclosed(function)).values()
            yield from ((part, False) for _, part in reached({"": function.__defaults__}))
    elif isinstance(value, ModuleType):
        if (value, names) not in seen and not is_library(value.__name__):
            seen.add((value, names))
            parts = among(vars(value), names).values()
    elif isinstance(value, tuple):
        parts = value
    else:
        yield from ((part, part is value) for _, part in reached({"": value}))
    for part in parts:
        yield from _met(part, names, seen)


class Data:
    """The arrays that some functions use."""

    def __init__(self, functions: Mapping[str, Any]) -> None:
        met = [m for m in _met(tuple(functions.values()), (), set()) if type(m[0]) is np.ndarray]
        fixed = {id(array) for array, is_free in met if not is_free}
        self._originals = {
            id(array): array
            for array, _ in met
            if id(array) not in fixed and array.size > FEW and array.dtype.kind in "biufc"
        }
        self.numbered: dict[int, NDArray[Any]] = {}  # by the id of the original
        for row, (key, array) in enumerate(list(self._originals.items())[:MOST]):
            self.numbered[key] = copy = np.ascontiguousarray(array).view(Numbered)
            copy.row = row
        rows = [(array.ctypes.data, len(array)) for array in self.numbered.values()]
        self._rows = np.array(rows, np.intp).reshape(-1, 2)

    def bound(self, kernel: Callable[..., Any]) -> Any:
        def with_data(*arguments: Any) -> Any:
            with _IN_USE:
                _TABLE[: len(self._rows)] = self._rows
                return kernel(*arguments)

        with_data.__qualname__ = kernel.__qualname__
        return with_data


def constant_array(context: Any, builder: Any, kind: Any, array: NDArray[Any]) -> Any:
    """In place of numba's `make_constant_array`."""
    if not isinstance(array, Numbered):
        return type(context).make_constant_array(context, builder, kind, array)
    word = ir.IntType(64)
    table = builder.module.globals.get(_SYMBOL) or cgutils.add_global_variable(
        builder.module, ir.ArrayType(word, _TABLE.size), _SYMBOL
    )
    address, length = (
        builder.load(cgutils.gep_inbounds(builder, table, 0, 2 * array.row + i)) for i in (0, 1)
    )
    for load in (address, length):
        load.set_metadata("invariant.load", builder.module.add_metadata([]))
    strides = array.itemsize * np.cumprod((1, *array.shape[:0:-1]))[::-1]
    made = context.make_array(kind)(context, builder)
    context.populate_array(
        made,
        data=builder.inttoptr(address, made.data.type),
        shape=[length, *map(word, array.shape[1:])],
        strides=list(map(word, strides.tolist())),
        itemsize=word(array.itemsize),
        meminfo=None,
    )
    return made._getvalue()
