"""Compiling plain functions into kernels, and caching those. All numba options live here.

numba caches no closure, and notices edits only in a function's own file. So a kernel is a copy of
its template, named by a digest of all that it reaches. Such a copy is cached, and is never stale.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from types import CellType, FunctionType, ModuleType
from typing import Any, cast

import numpy as np
from numba import cfunc, njit, types
from numba.core.errors import NumbaError, NumbaWarning

from parflat.sampling.jit.data import Data
from parflat.sampling.jit.helpers import HelperCompiler
from parflat.sampling.jit.memory import table_at
from parflat.sampling.jit.reach import (
    SLOT,
    among,
    digest,
    enclosed,
    in_order,
    is_library,
    names_in,
    options_of,
    python_function,
)

__all__ = [
    "SLOT",
    "CompileError",
    "Freezer",
    "compiled",
    "inlined",
    "routine",
    "specialise",
    "uncached_is_fine",
]

CompileError: type[Exception] = NumbaError

# Only compiled code calls a helper. Wrappers for Python and C would take most of the compiling.
_HELPER = {
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": HelperCompiler,
}
_KERNEL = {"cache": True, "no_cfunc_wrapper": True}
_compiled: dict[str, Any] = {}  # by name, so that kernels share their helpers


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """For a helper that numba's own machinery calls. Those of a kernel need no decorator."""
    return cast(Function, njit(error_model="numpy", **_HELPER)(function))


class Freezer:
    """Makes compiled copies of functions and of the helpers that they call, all inlined."""

    def __init__(self, slots: Mapping[str, Any], checked: bool, data: Data | None = None) -> None:
        """If `checked`, the copies test array bounds. They read `data` at run time."""
        self._slots, self._checked = slots, checked
        self._data = data.numbered if data else {}
        self._copies: dict[Any, Any] = {}

    def __call__(self, value: Any, names: tuple[str, ...] = (), fastmath: Any = False) -> Any:
        """As in numba, a helper has its caller's `fastmath` unless it sets its own."""
        if isinstance(value, list):
            with suppress(ValueError):  # numba takes no global list, and will name a ragged one
                return np.array(value)
        if isinstance(value, tuple) and self._data:
            items = [self(item, names, fastmath) for item in value]
            return value._make(items) if hasattr(value, "_make") else tuple(items)
        if isinstance(value, ModuleType) and not is_library(value.__name__):
            if (key := (value, names, bool(fastmath))) not in self._copies:
                self._copies[key] = module = ModuleType(value.__name__)
                vars(module).update(self._frozen(vars(value), names, fastmath))
            return self._copies[key]
        if (function := python_function(value)) is None:
            return self._data.get(id(value), value)
        options = {"fastmath": fastmath} | options_of(value)
        if (function, in_order(options)) not in self._copies:
            self._copies[function, in_order(options)] = self.compile(function, options | _HELPER)
        return self._copies[function, in_order(options)]

    def _frozen(self, space: Mapping[str, Any], names: tuple[str, ...], fastmath: Any) -> Any:
        return {
            name: self(self._slots[name] if value is SLOT else value, names, fastmath)
            for name, value in among(space, names).items()
        }

    def compile(self, function: FunctionType, kind: Mapping[str, Any]) -> Any:
        options = {"error_model": "numpy", "fastmath": False, **kind}
        options["boundscheck"] = self._checked or kind.get("boundscheck", False)
        # Cached kernels link their helpers by name, so only equal code may share one.
        label = digest({"": function, "options": in_order(options)}, self._slots, self._data)
        if (name := f"{function.__name__.strip('<>')}_{label}") in _compiled:
            return _compiled[name]
        space, names = dict(function.__globals__), names_in(function)
        cells = tuple(CellType() for _ in enclosed(function))
        copy = FunctionType(function.__code__, space, None, function.__defaults__, cells)
        copy.__module__, copy.__qualname__ = __name__, name
        _compiled[name] = njit(**options)(copy)
        space.update(self._frozen(function.__globals__, names, options["fastmath"]))
        for cell, value in zip(cells, enclosed(function).values(), strict=True):
            cell.cell_contents = self(value, names, options["fastmath"])
        return _compiled[name]


def specialise[Function: Callable[..., Any]](
    template: Function, slots: Mapping[str, Any], checked: bool = False, data: Data | None = None
) -> Function:
    """A kernel: `template` and its helpers, with each `SLOT` that they use taken from `slots`.

    It is compiled, or loaded from disk, when first called.
    """
    kernel = Freezer(slots, checked, data).compile(cast(FunctionType, template), _KERNEL)
    return cast(Function, data.bound(kernel) if data else kernel)


_BODY = SLOT


def _call(*arguments: Any) -> Any:
    return _BODY(*arguments)


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """A cached copy of any function, even a closure."""
    slots = {"_BODY": function}
    return cast(Function, specialise(_call, slots, data=Data(slots)))


def _enter(address: int) -> None:
    _BODY(table_at(address))


@cache
def _native(kernel: Any) -> Any:
    return cfunc(types.void(types.intp), cache=True, error_model="numpy")(kernel.py_func)


def routine(body: Callable[..., None]) -> Any:
    """A cached C function, which gives `body` the table of integers at an address.

    A kernel that calls it by its `address` need not be compiled again for another one.
    """
    return _native(specialise(_enter, {"_BODY": body}))


@contextmanager
def uncached_is_fine() -> Iterator[None]:
    """numba caches no kernel that holds an array of over 1 MB. It is compiled each time."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Cannot cache", NumbaWarning)
        yield
