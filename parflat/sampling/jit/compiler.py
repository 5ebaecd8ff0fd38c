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

from parflat.sampling.jit.helpers import HelperCompiler
from parflat.sampling.jit.memory import table_at
from parflat.sampling.jit.reach import (
    SLOT,
    among,
    digest,
    enclosed,
    is_library,
    names_in,
    python_function,
)

__all__ = [
    "SLOT",
    "CompileError",
    "Freezer",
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

    def __init__(self, slots: Mapping[str, Any], checked: bool) -> None:
        """If `checked`, the copies test array bounds."""
        self._slots, self._checked = slots, checked
        self._copies: dict[Any, Any] = {}

    def __call__(self, value: Any, names: tuple[str, ...] = ()) -> Any:
        if isinstance(value, list):
            with suppress(ValueError):  # numba takes no global list, and will name a ragged one
                return np.array(value)
        if isinstance(value, ModuleType) and not is_library(value.__name__):
            if (value, names) not in self._copies:
                self._copies[value, names] = module = ModuleType(value.__name__)
                vars(module).update(self._frozen(vars(value), names))
            return self._copies[value, names]
        if (function := python_function(value)) is None:
            return value
        if function not in self._copies:
            self._copies[function] = self.compile(function, _HELPER)
        return self._copies[function]

    def _frozen(self, space: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
        return {
            name: self(self._slots[name] if value is SLOT else value, names)
            for name, value in among(space, names).items()
        }

    def compile(self, function: FunctionType, kind: Mapping[str, Any]) -> Any:
        options = {"error_model": "numpy", "boundscheck": self._checked, **kind}
        # Cached kernels link their helpers by name, so only equal code may share one.
        label = digest({"": function, "options": repr(options)}, self._slots)
        if (name := f"{function.__name__.strip('<>')}_{label}") in _compiled:
            return _compiled[name]
        space, names = dict(function.__globals__), names_in(function)
        cells = tuple(CellType() for _ in enclosed(function))
        copy = FunctionType(function.__code__, space, None, function.__defaults__, cells)
        copy.__module__, copy.__qualname__ = __name__, name
        _compiled[name] = njit(**options)(copy)
        space.update(self._frozen(function.__globals__, names))
        for cell, value in zip(cells, enclosed(function).values(), strict=True):
            cell.cell_contents = self(value, names)
        return _compiled[name]


def specialise[Function: Callable[..., Any]](
    template: Function, slots: Mapping[str, Any], checked: bool = False
) -> Function:
    """A kernel: `template` and its helpers, with each `SLOT` that they use taken from `slots`.

    It is compiled, or loaded from disk, when first called.
    """
    return cast(Function, Freezer(slots, checked).compile(cast(FunctionType, template), _KERNEL))


_BODY = SLOT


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
