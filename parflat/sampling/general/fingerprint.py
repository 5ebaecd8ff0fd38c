"""Telling whether a user's model has changed, on any CPU and under any version of Python.

Functions count by their source, and data by a few sums that are compared up to rounding.
"""

import ast
import dis
import hashlib
import inspect
import sys
import sysconfig
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from numbers import Number
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parflat.models.contract import Contract, State
from parflat.models.description import SAME, Fingerprint
from parflat.sampling.general.source import definition, outline
from parflat.sampling.jit.reach import (
    among,
    bytecode,
    codes,
    enclosed,
    is_library,
    names_in,
    python_function,
    wrapped,
)

FEW = 32  # the items of a list this short also count one by one, since their units may differ
LARGE = 54321.5  # entries beyond this often mean "forbidden", and would drown the rest in a sum

Parts = Iterator[tuple[str, str | list[float] | FunctionType]]


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


def _sums(values: NDArray[Any], accuracy: float) -> list[float]:
    """The size of the values, and their sums with weights that tell their places apart.

    Beside the leading 1, a relative change of `accuracy` comes out as one of `SAME`.
    """
    size, places = float(np.linalg.norm(values)) or 1.0, np.arange(1.0, len(values) + 1)
    sums = [np.log(size), *(np.sin(k * places) @ values / size for k in (1, 2, 3))]
    return [1.0, *(float(total * SAME / accuracy) for total in sums)]


def _array_parts(name: str, array: NDArray[Any]) -> Parts:
    if array.dtype.names:
        for field in array.dtype.names:
            yield from _array_parts(f"{name}.{field}", array[field])
        return
    if array.dtype.kind not in "biufc":
        yield name, _hash(repr(array.tolist()).encode()) if array.dtype.kind in "SU" else "objects"
        return
    is_whole = array.dtype.kind in "biu"
    accuracy = SAME if is_whole else max(SAME, 20 * float(np.finfo(array.dtype).eps))
    flat = np.ravel(array).astype(complex if array.dtype.kind == "c" else float).view(float)
    is_usual = np.abs(flat) < LARGE
    yield name, _sums(np.where(is_usual, flat, 0), accuracy)
    yield f"the shape of {name}", str(array.shape)
    large = np.nan_to_num(np.arcsinh(np.where(is_usual, 0, flat)), nan=999, posinf=888, neginf=-888)
    yield f"the large values of {name}", _sums(large, accuracy)
    if is_whole:
        yield f"the whole numbers of {name}", _hash(array.astype("<i8").tobytes())


def _numbers(value: Any) -> NDArray[Any] | None:
    if isinstance(value, Number | np.generic | list | tuple | range):
        with suppress(ValueError, TypeError):  # a ragged list
            array = np.asarray(value)
            return array if array.dtype.kind in "biufcV" else None
    return value if isinstance(value, np.ndarray) else None


def _is_in_packages(file: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(file.parts)


def _is_installed(function: FunctionType) -> bool:
    file = Path(function.__code__.co_filename)
    is_standard = file.is_relative_to(sysconfig.get_path("stdlib")) or "<frozen" in file.name
    return is_standard or _is_in_packages(file)


def _package(function: FunctionType) -> str:
    return (function.__module__ or "").partition(".")[0]


def _used(function: FunctionType) -> dict[str, Any]:
    """What it takes from outside. An attribute may share its name with an unused global."""
    steps = (step for code in codes(function.__code__) for step in dis.get_instructions(code))
    names = sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"})
    used = among(function.__globals__, tuple(names)) | dict(sorted(enclosed(function).items()))
    defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    return used | ({f"the defaults of {function.__name__}": defaults} if defaults else {})


def _is_from_library(value: Any) -> bool:
    owner = value if isinstance(value, type) or inspect.isroutine(value) else type(value)
    module = value.__name__ if isinstance(value, ModuleType) else getattr(owner, "__module__", None)
    top = (module or "builtins").partition(".")[0]
    holders = {"types", "argparse", "__main__"}  # their namespaces hold users' own values
    if is_library(top) or top in sys.stdlib_module_names - holders:
        return True
    # An installed package's object, such as a calculator, holds caches and changes with upgrades.
    file = getattr(sys.modules.get(top), "__file__", None) or ""
    return not isinstance(value, ModuleType) and top != "parflat" and _is_in_packages(Path(file))


def _members(name: str, value: Any, attributes: tuple[str, ...]) -> dict[str, Any]:
    """Those in use, of a module, a class or an object of the user's."""
    found = among(dict(inspect.getmembers_static(value)), attributes)
    return {
        f"{name}.{key}": getattr(item, "fget", None) or getattr(item, "__func__", item)
        for key, item in found.items()
    }


class _Walk:
    """Through all that a model uses.

    Unlike `reach.reached`, which names compiled code, it must meet nothing that a harmless edit
    or another version of a library would change.
    """

    def __init__(self) -> None:
        self._first_names: dict[int, str] = {}
        self._open: list[tuple[int, tuple[str, ...]]] = []  # data may refer to itself
        self.home: str | None = None  # once set, other installed packages are not followed

    def parts(self, name: str, value: Any, attributes: tuple[str, ...] = ()) -> Parts:
        """`attributes` are the names in the function that uses the value."""
        if (id(value), attributes) in self._open:
            return
        self._open.append((id(value), attributes))
        if function := python_function(value) or wrapped(value):
            yield from self._function_parts(name, function)
        else:
            yield from self._data_parts(name, value, attributes)
        self._open.pop()

    def _function_parts(self, name: str, function: FunctionType) -> Parts:
        if _package(function) == "parflat":  # it counts by what it was made from
            inner = enclosed(function)
        elif self.home not in (None, _package(function)) and _is_installed(function):
            inner = {}
        else:
            is_new = id(function) not in self._first_names
            first = self._first_names.setdefault(id(function), name)
            yield name, function if is_new else f"the same as {first}"
            inner = _used(function) if is_new else {}
        for part, value in inner.items():
            yield from self.parts(part, value, names_in(function))

    def _data_parts(self, name: str, value: Any, attributes: tuple[str, ...]) -> Parts:
        inner: Mapping[str, Any] = {}
        if (array := _numbers(value)) is not None:
            yield from _array_parts(name, array)
        if isinstance(value, tuple | list):
            if array is None:
                yield f"the length of {name}", str(len(value))
            if array is None or (array.ndim == 1 and len(value) <= FEW):
                inner = {f"{name}[{place}]": item for place, item in enumerate(value)}
            if fields := getattr(value, "_fields", None):
                yield f"the fields of {name}", " ".join(fields)
        elif isinstance(value, Mapping):
            inner = {f"{name}[{key!r}]": item for key, item in value.items()}
        elif isinstance(value, Enum):
            inner = {name: value.value}
        elif isinstance(value, str | bytes | int | None) and array is None:
            if not (isinstance(value, str) and value.startswith("/")):  # folders move
                yield name, _hash(repr(value).encode())
        elif array is None and not _is_from_library(value):
            inner = _members(name, value, attributes)
        elif hasattr(value, "__name__"):
            yield name, value.__name__
        for part, item in inner.items():
            yield from self.parts(part, item, attributes)


def _summaries(parts: list[tuple[str, Any]]) -> Iterator[tuple[str, str | list[float]]]:
    """With each function replaced by a hash."""
    trees = {value: definition(value) for _, value in parts if isinstance(value, FunctionType)}
    nodes = (node for tree in trees.values() if tree for node in ast.walk(tree))
    keywords = {node.arg for node in nodes if isinstance(node, ast.keyword)}
    for name, value in parts:
        if not isinstance(value, FunctionType):
            yield name, value
        elif tree := trees[value]:
            yield name, _hash(outline(tree, keywords).encode())
        else:
            version = "{}.{}".format(*sys.version_info)
            yield f"{name}, as Python {version} compiles it", _hash(bytecode(value))


def _numbered(parts: list[tuple[str, Any]]) -> Fingerprint:
    found: Fingerprint = {}
    uses: Counter[str] = Counter()
    for name, summary in _summaries(parts):
        uses[name] += 1  # another function may mean something else by the same name
        found[name if uses[name] == 1 else f"{name} (use {uses[name]})"] = summary
    return found


def fingerprint(contract: Contract, state: State) -> Fingerprint:
    roots: dict[str, Any] = {"energy": contract.energy}
    for name, move in contract.moves.items():
        ending = "" if name == "propose" else f" of {name}"
        roots |= {
            f"propose{ending}": move.propose,
            f"apply{ending}": move.apply,
            f"undo{ending}": move.undo,
        }
        roots[f"the settings of {name}"] = (
            move.weight,
            move.step,
            move.largest_step,
            move.acceptance,
        )
    roots["ln_psi"] = contract.ln_psi
    roots |= {f"the observable {name}": function for name, function in contract.observables.items()}
    roots["ln_total"] = contract.ln_total
    walk = _Walk()
    parts = [part for name, value in roots.items() for part in walk.parts(name, value)]
    # It may fix what the moves conserve. Being plain Python, it may also call any library.
    walk.home = (contract.initial_state.__module__ or "").partition(".")[0]
    parts += walk.parts("initial_state", contract.initial_state)
    found: Fingerprint = {
        "the type or shape of a state": f"{state.dtype}{state.shape}",
        "the list of observables": " ".join(contract.observables),
        "the list of moves": " ".join(contract.moves),
        "whether there is an ln_psi": str(contract.ln_psi is not None),
    }
    return found | _numbered(parts)


def of_added(observables: Mapping[str, Any]) -> Fingerprint:
    """Of those that a user has added to a model."""
    walk = _Walk()
    parts = [p for name, f in observables.items() for p in walk.parts(f"the observable {name}", f)]
    return {"the list of added observables": " ".join(observables)} | _numbered(parts)


def of_borrowed(functions: Mapping[str, Any]) -> Fingerprint:
    """Of a user's functions inside a built-in model."""
    walk = _Walk()
    return _numbered([part for name, f in functions.items() for part in walk.parts(name, f)])
