"""A user's own model, from a file or from Python."""

import inspect
import math
import runpy
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import JsonValue

from parflat.errors import InputError
from parflat.keys import Text
from parflat.models.base import ModelKeys
from parflat.models.contract import RESERVED, Contract, Move, State, blamed, place, plain
from parflat.models.gauges import gauge_of
from parflat.models.packing import Packing

REQUIRED = {"initial_state": "rng", "energy": "state"}


class Custom(ModelKeys):
    FILES = (*ModelKeys.FILES, "file")

    name: str = "custom"
    file: Text | None = None
    parameters: dict[str, JsonValue] = {}  # noqa: RUF012 (pydantic copies it)

    def build(self, own: Any = None) -> Contract:
        """`own` is a model given in Python, as a module, a class, a mapping or a function."""
        if own is not None:
            is_ready = isinstance(own, Contract)
            return own if is_ready else from_names(own, self.parameters, "the model")
        if self.file is None:
            raise InputError('model.name: is missing; add, say, name = "ising" or file = "mine.py"')
        return from_file(Path(self.file), self.parameters)

    def title(self) -> str:
        return ", ".join([Path(self.file or "Custom").name, *self.shown("temperature")])


def _is_function(value: Any) -> bool:
    return inspect.isfunction(plain(value))


def check_arguments(name: str, function: Any, arguments: str, source: str) -> None:
    if not _is_function(function):
        raise InputError(f"{source}: the model needs a function {name}({arguments})")
    try:
        inspect.signature(plain(function)).bind(*arguments.split(","))
    except TypeError:
        raise InputError(f"{place(function)}: {name} must take ({arguments})") from None


def check_observables(observables: Mapping[str, Any], source: str) -> None:
    for name, function in observables.items():
        if not str(name).isidentifier() or name in RESERVED:
            raise InputError(
                f"{source}: rename the observable {name!r}, with letters, digits and _"
            )
        check_arguments(name, function, "state", source)


def _is_positive(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf


def _checked_move(name: str, move: Move, source: str) -> Move:
    label = "propose" if name == "propose" else f"moves[{name!r}]"
    is_tuned = _is_function(move.propose) and move.is_tuned
    check_arguments(label, move.propose, "state, rng" + ", step" * is_tuned, source)
    if move.undo is not None:
        check_arguments("undo", move.undo, "state, move", source)
    if move.apply is not None or move.undo is None:
        check_arguments("apply", move.apply, "state, move", source)
    sizes = move.weight or 1, move.step, min(move.largest_step, 1), move.acceptance
    if not (all(map(_is_positive, sizes)) and move.acceptance < 1):
        raise InputError(
            f"{source}: {label} needs a positive weight and steps, and an acceptance from 0 to 1"
        )
    return replace(move, step=min(move.step, move.largest_step))


def _moves(names: Mapping[str, Any], source: str) -> dict[str, Move]:
    """A model with `propose` may use the name `moves` as it likes, and one with `apply`, `undo`."""
    apply, given = names.get("apply"), names.get("moves")
    undo = None if apply else names.get("undo")
    if "propose" in names or given is None:
        given = {"propose": names.get("propose")}
    if not (isinstance(given, Mapping) and given and all(str(n).isidentifier() for n in given)):
        raise InputError(
            f'{source}: write moves as {{"name": function}}, with plain words as names'
        )
    moves = {name: m if isinstance(m, Move) else Move(m) for name, m in given.items()}
    for name, move in moves.items():
        whole = move if move.apply or move.undo else replace(move, apply=apply, undo=undo)
        moves[name] = _checked_move(name, whole, source)
    if not any(move.weight for move in moves.values()):
        raise InputError(f"{source}: some move needs a weight above 0")
    return moves


def _made(model: Any, parameters: Mapping[str, Any], source: str) -> Mapping[str, Any]:
    """The names of a module, a class or a mapping, or of its `model(...)`."""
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
        return {**names, **made}
    if parameters:
        raise InputError(f"model.parameters: {source} has no function model(...) to take them")
    return names


def _extras(names: Mapping[str, Any]) -> dict[str, Any]:
    """These are common words. One that holds anything else is the model's own business."""
    fits: dict[str, Callable[[Any], bool]] = {
        "sites": lambda value: isinstance(value, Integral) and _is_positive(value),
        "volume": _is_positive,
        "highest_temperature": _is_positive,
        "scratch": lambda value: isinstance(value, Mapping),
        "compiled": lambda value: value is False,
    }
    extras = {name: names[name] for name, fit in fits.items() if fit(names.get(name))}
    numbers = {"sites": int, "volume": float, "highest_temperature": float}
    return {name: numbers[name](v) if name in numbers else v for name, v in extras.items()}


def _with_arrays_apart(contract: Contract) -> Contract:
    """An observable that gives an array becomes a gauge."""
    packing = Packing(contract)
    if packing.record is not None:
        contract = replace(contract, present=_itself)
    state = packing.view(packing.initial(np.random.default_rng(0)))

    def is_array(function: Any) -> bool:
        with suppress(Exception), warnings.catch_warnings(action="ignore"):  # the audit reports it
            return bool(np.ndim(plain(function)(state)))
        return False

    arrays = {name: f for name, f in contract.observables.items() if is_array(f)}
    return replace(
        contract,
        observables={name: f for name, f in contract.observables.items() if name not in arrays},
        gauges=[gauge_of(name, f, _itself, state) for name, f in arrays.items()],
        added=arrays,
    )


def _itself(state: State) -> State:
    return state


def from_names(model: Any, parameters: Mapping[str, Any], source: str) -> Contract:
    names = _made(model, parameters, source)
    for name, arguments in REQUIRED.items():
        check_arguments(name, names.get(name), arguments, source)
    moves = _moves(names, source)
    observables, changes = names.get("observables", {}), names.get("changes", {})
    if not (isinstance(observables, Mapping) and isinstance(changes, Mapping)):
        raise InputError(f'{source}: write observables and changes as {{"name": function}}')
    check_observables(observables, source)
    for name, arguments in (("ln_psi", "state"), ("search_lowest", "state, rng")):
        if names.get(name) is not None:
            check_arguments(name, names[name], arguments, source)
    for name, function in changes.items():
        if name not in (*observables, "ln_psi"):
            raise InputError(f"{source}: changes names {name!r}, which is no observable")
        check_arguments(f"changes[{name!r}]", function, "state, move", source)
    total = names.get("ln_total")
    if total is not None and not (isinstance(total, int | float) and math.isfinite(total)):
        raise InputError(f"{source}: ln_total must be a finite number")
    given = (*REQUIRED, "observables", "ln_psi", "changes", "ln_total", "ordered_states")
    parts = {name: names[name] for name in given if name in names} | _extras(names)
    return _with_arrays_apart(Contract(moves=moves, search=names.get("search_lowest"), **parts))


@contextmanager
def names_of(path: Path, key: str) -> Iterator[dict[str, Any]]:
    """Run a user's file. Like a script, it can import its neighbours, until the context ends."""
    if not path.is_file():
        raise InputError(f"{key}: there is no file {path}")
    before = set(sys.modules)
    sys.path.insert(0, str(path.parent))
    writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True  # a .pyc can outlive an edit
    try:
        with blamed(str(path)):
            names = runpy.run_path(str(path), run_name="parflat_model")
        yield names
    finally:
        sys.path.remove(str(path.parent))
        sys.dont_write_bytecode = writes
        # Forget those neighbours, so that the next run in this process sees their edits.
        for name in set(sys.modules) - before:
            if Path(getattr(sys.modules[name], "__file__", None) or "/").parent == path.parent:
                del sys.modules[name]


def from_file(path: Path, parameters: Mapping[str, Any]) -> Contract:
    with names_of(path, "model.file") as names:
        return from_names(names, parameters, str(path))
