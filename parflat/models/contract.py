"""The model contract: what a user's file, and each general built-in model, provides.

docs/writing-a-model.md explains each name.
"""

import inspect
import math
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from parflat.errors import InputError

State = NDArray[Any]
Quantity = Callable[[State], float]
Change = Callable[[State, Any], float]

REQUIRED = {
    "initial_state": "rng",
    "energy": "state",
    "propose": "state, rng",
    "apply": "state, move",
}
RESERVED = ("energy", "energy_2")  # observables that every general model gets


class Rng(Protocol):
    """The part of `numpy.random.Generator` that compiled code gets. Each call gives one number."""

    def random(self) -> float: ...
    def integers(self, low: int, high: int | None = None) -> int: ...
    def uniform(self, low: float = 0.0, high: float = 1.0) -> float: ...
    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float: ...


@dataclass(frozen=True)
class Contract:
    initial_state: Callable[[np.random.Generator], State]
    energy: Quantity
    propose: Callable[[State, Rng], tuple[Any, ...]]  # move, ΔE and, if not 0, ln Hastings ratio
    apply: Callable[[State, Any], None]
    observables: Mapping[str, Quantity] = field(default_factory=dict)
    ln_psi: Quantity | None = None
    changes: Mapping[str, Change] = field(default_factory=dict)  # of observables, or of ln_psi
    ln_total: float | None = None  # ln Σ ψ over all states
    ordered_states: Sequence[State] = ()  # candidates for the ends of the spectrum
    present: Callable[[State], State] = np.copy  # a state as it is stored in /best
    fingerprint: str = ""  # of any data that a built-in model read from a file


def place(function: Any) -> str:
    """Where a function is defined, for a message."""
    code = getattr(function, "py_func", function).__code__
    return f"{code.co_filename}, line {code.co_firstlineno}"


@contextmanager
def blamed(source: str) -> Iterator[None]:
    """Report an exception in the user's Python code by the last line of `source` that it passed."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == source
        ]
        text = str(error)
        if isinstance(error, SyntaxError) and error.filename == source:
            lines, text = [error.lineno], error.msg
        where = f"{source}, line {lines[-1]}" if lines else source
        raise InputError(f"{where}: {type(error).__name__}: {text.partition(chr(10))[0]}") from None


def _is_function(value: Any) -> bool:
    return inspect.isfunction(getattr(value, "py_func", value))


def _check_arguments(name: str, function: Any, arguments: str, source: str) -> None:
    if not _is_function(function):
        raise InputError(f"{source}: the model needs a function {name}({arguments})")
    try:
        inspect.signature(getattr(function, "py_func", function)).bind(*arguments.split(","))
    except TypeError:
        raise InputError(f"{place(function)}: {name} must take ({arguments})") from None


def from_names(model: Any, parameters: Mapping[str, Any], source: str) -> Contract:
    """The contract among the names of a module, a class or a mapping, or of its `model(...)`."""
    names = model if isinstance(model, Mapping) else dict(inspect.getmembers(model))
    if inspect.isfunction(factory := model if inspect.isfunction(model) else names.get("model")):
        try:
            inspect.signature(factory).bind(**parameters)
        except TypeError as error:
            raise InputError(f"model.parameters: {place(factory)}: {error}") from None
        with blamed(factory.__code__.co_filename):
            made = factory(**parameters)
        if not isinstance(made, Mapping):
            raise InputError(f"{place(factory)}: model must end with `return locals()`")
        names, parameters = {**names, **made}, {}
    if parameters:
        raise InputError(f"model.parameters: {source} has no function model(...) to take them")
    for name, arguments in REQUIRED.items():
        _check_arguments(name, names.get(name), arguments, source)
    observables, changes = names.get("observables", {}), names.get("changes", {})
    if not (isinstance(observables, Mapping) and isinstance(changes, Mapping)):
        raise InputError(f'{source}: write observables and changes as {{"name": function}}')
    for name, function in observables.items():
        if not str(name).isidentifier() or name in RESERVED:
            raise InputError(
                f"{source}: rename the observable {name!r}, with letters, digits and _"
            )
        _check_arguments(name, function, "state", source)
    if names.get("ln_psi") is not None:
        _check_arguments("ln_psi", names["ln_psi"], "state", source)
    for name, function in changes.items():
        if name not in (*observables, "ln_psi"):
            raise InputError(f"{source}: changes names {name!r}, which is no observable")
        _check_arguments(f"changes[{name!r}]", function, "state, move", source)
    total = names.get("ln_total")
    if total is not None and not (isinstance(total, int | float) and math.isfinite(total)):
        raise InputError(f"{source}: ln_total must be a finite number")
    given = (*REQUIRED, "observables", "ln_psi", "changes", "ln_total", "ordered_states")
    return Contract(**{name: names[name] for name in given if name in names})


def from_file(path: Path, parameters: Mapping[str, Any]) -> Contract:
    """Run a model file. Like a script, it can import its neighbours."""
    if not path.is_file():
        raise InputError(f"model.file: there is no file {path}")
    before = set(sys.modules)
    sys.path.insert(0, str(path.parent))
    writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True  # a .pyc can outlive an edit
    try:
        with blamed(str(path)):
            names = runpy.run_path(str(path), run_name="parflat_model")
        return from_names(names, parameters, str(path))
    finally:
        sys.path.remove(str(path.parent))
        sys.dont_write_bytecode = writes
        # Forget those neighbours, so that the next run in this process sees their edits.
        for name in set(sys.modules) - before:
            if Path(getattr(sys.modules[name], "__file__", None) or "/").parent == path.parent:
                del sys.modules[name]
