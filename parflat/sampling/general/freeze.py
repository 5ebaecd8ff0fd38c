"""Compiling a user's plain functions, and naming them by everything that they depend on."""

import hashlib
import inspect
from collections.abc import Iterator
from contextlib import suppress
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from parflat.sampling.compiler import jit

_LIBRARIES = ("numpy", "numba", "scipy", "math", "cmath", "random", "operator", "builtins")


def _plain(value: Any) -> FunctionType | None:
    """The Python function behind `value`, unless numba knows it as part of a library."""
    function = getattr(value, "py_func", value)
    if inspect.isfunction(function) and not _is_library(function.__module__):
        return function
    return None


def _is_library(name: str | None) -> bool:
    return (name or "").partition(".")[0] in _LIBRARIES


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _names(function: FunctionType) -> list[str]:
    return sorted({name for code in _codes(function.__code__) for name in code.co_names})


def _used(space: dict[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: space[name] for name in names if name in space}


def _cells(function: FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def digest(*functions: Any) -> str:
    """A hash of all the code and data that the functions reach. numba freezes both."""
    return _Digest(functions).hash.hexdigest()


class _Digest:
    def __init__(self, functions: tuple[Any, ...]) -> None:
        self.hash = hashlib.sha256()
        self._seen: set[Any] = set()
        self._add(functions, [])

    def _add(self, value: Any, names: list[str]) -> None:
        if function := _plain(value):
            if function not in self._seen:
                self._seen.add(function)
                self._add_function(function)
        elif isinstance(value, ModuleType):
            if not _is_library(value.__name__) and (value, *names) not in self._seen:
                self._seen.add((value, *names))
                self._add(tuple(_used(vars(value), names).values()), names)
        elif isinstance(value, tuple | list):
            self.hash.update(repr((len(value), getattr(value, "_fields", ""))).encode())
            for item in value:
                self._add(item, names)
        elif isinstance(value, np.ndarray):
            self.hash.update(repr((value.dtype, value.shape)).encode() + value.tobytes())
        elif callable(value):
            self.hash.update(getattr(value, "__name__", type(value).__name__).encode())
        else:
            self.hash.update(repr(value).encode())

    def _add_function(self, function: FunctionType) -> None:
        for code in _codes(function.__code__):
            constants = [
                sorted(map(repr, c)) if isinstance(c, frozenset) else c
                for c in code.co_consts
                if not isinstance(c, CodeType) and (c is None or c != function.__doc__)
            ]
            self.hash.update(code.co_code + repr((constants, code.co_names)).encode())
        names = _names(function)
        reached = (*_used(function.__globals__, names).values(), *_cells(function))
        for value in (*reached, *(function.__defaults__ or ())):
            self._add(value, names)


class Freezer:
    """Makes compiled copies of functions and of the helpers that they call."""

    def __init__(self, label: str, checked: bool) -> None:
        self._label, self._checked = f"{label}{int(checked)}", checked
        self._copies: dict[Any, Any] = {}

    def __call__(self, value: Any, names: tuple[str, ...] = ()) -> Any:
        if isinstance(value, list):
            with suppress(ValueError):  # numba takes no global list, and will name a ragged one
                return np.array(value)
        if isinstance(value, ModuleType) and not _is_library(value.__name__):
            if (value, names) not in self._copies:
                self._copies[value, names] = module = ModuleType(value.__name__)
                vars(module).update(self._frozen(vars(value), names))
            return self._copies[value, names]
        if (function := _plain(value)) is None:
            return value
        if function not in self._copies:
            self._copy(function)
        return self._copies[function]

    def _frozen(self, space: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
        return {name: self(value, names) for name, value in _used(space, list(names)).items()}

    def _copy(self, function: FunctionType) -> None:
        space, names = dict(function.__globals__), tuple(_names(function))
        cells = tuple(CellType() for _ in _cells(function))
        copy = FunctionType(function.__code__, space, None, function.__defaults__, cells)
        copy.__module__ = __name__
        # Cached kernels link their helpers by name, so no two may ever share one.
        copy.__qualname__ = f"helper_{self._label}_{len(self._copies)}"
        self._copies[function] = jit(copy, self._checked)
        space.update(self._frozen(function.__globals__, names))
        for cell, value in zip(cells, _cells(function), strict=True):
            cell.cell_contents = self(value, names)
