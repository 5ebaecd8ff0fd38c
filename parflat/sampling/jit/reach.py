"""Everything that a function reaches: its helpers and its data. numba freezes both."""

import hashlib
import inspect
from annotationlib import Format, get_annotations
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any, get_args, get_origin

import numpy as np

_LIBRARIES = (
    *("numpy", "numba", "llvmlite", "scipy", "dataclasses"),
    *("math", "cmath", "random", "operator", "builtins", "functools", "collections", "typing"),
)
SLOT: Any = "an unfilled slot"  # a global with this value is filled in for each model


# Those of numba's options that change what a function computes, or how fast.
OPTIONS = ("fastmath", "error_model", "boundscheck")


def options_of(value: Any) -> dict[str, Any]:
    """What its author asked of numba for a function."""
    given = getattr(value, "targetoptions", None) or {}
    options = {key: given[key] for key in OPTIONS if given.get(key) is not None}
    return options | ({"locals": value.locals} if given and getattr(value, "locals", 0) else {})


def in_order(options: Mapping[str, Any]) -> str:
    """The same text in every process, although sets have no order."""
    return repr([(k, sorted(v) if isinstance(v, set) else v) for k, v in sorted(options.items())])


def is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def python_function(value: Any) -> FunctionType | None:
    """The Python function behind `value`, unless numba knows it as part of a library."""
    function = getattr(value, "py_func", value)
    if inspect.isfunction(function) and not is_library(function.__module__):
        return function
    return None


def wrapped(value: Any) -> FunctionType | None:
    """The user's function inside a wrapper such as numba's `vectorize`."""
    return python_function(getattr(value, "__wrapped__", None))


def codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes(constant)


@cache
def _names(outer: CodeType) -> tuple[str, ...]:
    return tuple(sorted({name for code in codes(outer) for name in code.co_names}))


def names_in(function: FunctionType) -> tuple[str, ...]:
    """The globals and attributes that a function mentions."""
    return _names(function.__code__)


def among(space: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: space[name] for name in names if name in space}


def enclosed(function: FunctionType) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells}


def _methods(kind: type) -> dict[str, Any]:
    """Those written in the class itself."""
    members = {name: getattr(member, "fget", member) for name, member in vars(kind).items()}
    written = {name: m for name, m in members.items() if inspect.isfunction(m)}
    written.pop("__annotate_func__", None)
    return {name: m for name, m in written.items() if not m.__code__.co_filename.startswith("<")}


def _parts(value: Any, names: tuple[str, ...]) -> Mapping[str, Any] | None:
    """What a value refers to, or None if it is plain data. `names` are those used beside it."""
    if function := python_function(value):
        used = among(function.__globals__, names_in(function)) | enclosed(function)
        return used | {f"the defaults of {function.__name__}": function.__defaults__}
    if isinstance(value, ModuleType):
        return {} if is_library(value.__name__) else among(vars(value), names)
    if isinstance(value, type):
        return {} if is_library(value.__module__) else _methods(value)
    if function := wrapped(value):
        return {"wrapped": function}
    if hasattr(value, "_defn"):  # one of numba's intrinsics
        return {"intrinsic": value._defn}
    if is_dataclass(value):
        return {"class": type(value)}
    if isinstance(value, tuple | list) and not all(isinstance(x, int | float) for x in value):
        return {f"[{place}]": item for place, item in enumerate(value)}
    return None


def reached(
    roots: Mapping[str, Any], slots: Mapping[str, Any] | None = None
) -> Iterator[tuple[str, Any]]:
    """The roots and all that they refer to, each with its name, in a fixed order."""
    seen: dict[Any, int] = {}

    def visit(name: str, value: Any, names: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
        value = slots[name] if value is SLOT and slots is not None else value
        function = python_function(value)
        if function or isinstance(value, ModuleType | type):
            key = (value, names) if isinstance(value, ModuleType) else function or value
            if key in seen:
                yield name, f"the same as number {seen[key]}"
                return
            seen[key] = len(seen)
        yield name, value
        for part, inner in (_parts(value, names) or {}).items():
            label = name + part if part.startswith("[") else part
            yield from visit(label, inner, names_in(function) if function else names)

    for name, value in roots.items():
        yield from visit(name, value, ())


def bytecode(function: FunctionType) -> bytes:
    """Without its place in the file and its docstring."""
    return _bytecode(function.__code__, function.__doc__)


@cache
def _bytecode(outer: CodeType, doc: str | None) -> bytes:
    parts = []
    for code in codes(outer):
        constants = [
            sorted(map(repr, c)) if isinstance(c, frozenset) else c
            for c in code.co_consts
            if not isinstance(c, CodeType) and (c is None or c != doc)
        ]
        frame = code.co_argcount, code.co_flags, code.co_varnames, code.co_freevars, code.co_names
        parts.append(code.co_code + code.co_exceptiontable + repr((constants, frame)).encode())
    return b"".join(parts)


def _has_fields(hint: Any) -> bool:
    return hasattr(hint, "_fields") or get_origin(hint) is tuple


def _fields(hint: Any) -> list[Any]:
    """Of the named tuples in an annotation. Compiled code finds a field by its position."""
    return [getattr(hint, "_fields", ()), *map(_fields, get_args(hint))]


def _content(value: Any) -> bytes:
    if function := python_function(value):
        annotations = get_annotations(function, format=Format.FORWARDREF)  # some may be undefined
        hints = [_fields(hint) for hint in annotations.values() if _has_fields(hint)]
        return bytecode(function) + (repr(hints) + in_order(options_of(value))).encode()
    if isinstance(value, np.ndarray):
        return repr((value.dtype, value.shape)).encode() + value.tobytes()
    if isinstance(value, tuple | list) and _parts(value, ()) is not None:
        return repr((len(value), _fields(value))).encode()
    if callable(value) or isinstance(value, ModuleType):
        return repr((getattr(value, "__name__", type(value).__name__), _fields(value))).encode()
    return repr(value).encode()


def digest(
    roots: Mapping[str, Any], slots: Mapping[str, Any], data: Mapping[int, Any] | None = None
) -> str:
    """A hash of all the code and data that the roots reach. It names compiled code.

    Of the arrays in `data`, which are read at run time, only the type and the number count.
    """
    total = hashlib.sha256()
    for _, value in reached(roots, slots):
        if data and (array := data.get(id(value))) is not None:
            value = f"array {array.row} of {array.dtype}{array.shape[1:]}"
        total.update(_content(value))
    return total.hexdigest()[:20]
