"""A model's functions as the kernels call them: on a packed state, and for all its moves at once.

They are plain Python, and run either compiled or as they are.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from parflat.models.contract import Change, Contract, Move, Quantity, State
from parflat.models.packing import Packing
from parflat.sampling.general.moves import copy
from parflat.sampling.jit import memory
from parflat.sampling.measuring import measuring

Function = Callable[..., Any]


class Language(NamedTuple):
    """What compiled code and plain Python do differently."""

    view: Function  # of a packed state
    held: Function  # a value that could have been None

    @classmethod
    def compiled(cls, packing: Packing) -> Language:
        example, record = np.zeros(0, packing.record), memory.record
        if packing.record is None:
            return cls(lambda state: state, memory.held)
        return cls(lambda state: record(state, example), memory.held)

    @classmethod
    def plain(cls, packing: Packing) -> Language:
        return cls(packing.view, lambda value: value)


def _nothing(state: State, other: Any) -> None:
    return


def _packed(function: Function | None, view: Function) -> Function:
    if function is None:
        return _nothing

    def on_packed(state: State, other: Any) -> None:
        function(view(state), other)

    return on_packed


def _as_float(quantity: Quantity | None, view: Function) -> Quantity:
    return (lambda state: 0.0) if quantity is None else lambda state: quantity(view(state)) + 0.0


def _after(move: Move, quantity: Quantity | None, change: Change | None, view: Function) -> Any:
    """Gives the value that a move leads to, from the one before it. `spare` may be written to."""
    apply = _packed(move.apply, view)
    if quantity is None:
        return lambda state, move, value, spare: 0.0
    if move.undo is not None:
        return lambda state, move, value, spare: quantity(view(state)) + 0.0
    if change is not None:
        return lambda state, move, value, spare: value + change(view(state), move)

    def by_trying(state: State, move: Any, value: float, spare: State) -> float:
        copy(state, spare)
        apply(spare, move)
        return quantity(view(spare)) + 0.0

    return by_trying


def _proposing(move: Move, energy: Quantity, view: Function) -> Function:
    own, energy_after = move.propose, _after(move, energy, None, view)
    propose: Function = own if move.is_tuned else lambda state, rng, step: own(state, rng)

    def change_of(given: Any, state: State, move: Any, spare: State, before: float) -> float:
        if given is None:
            return energy_after(state, move, before, spare) - before
        return given + 0.0

    def in_full(state: State, rng: Any, kind: int, step: float, spare: State, before: float) -> Any:
        outcome = propose(view(state), rng, step) + (0.0,)  # noqa: RUF005 (numba cannot unpack here)
        if outcome[2] == -math.inf:
            return outcome[0], math.inf, -math.inf
        return outcome[0], change_of(outcome[1], state, outcome[0], spare, before), outcome[2] + 0.0

    return in_full


def _proposing_either(rest: Function, first: Function) -> Function:
    """Kinds of move may differ in type. So a move is a pair, of which one side is None."""

    def either(state: State, rng: Any, kind: int, step: float, spare: State, before: float) -> Any:
        if kind == 0:
            mine, change, ln_ratio = first(state, rng, kind, step, spare, before)
            return ((mine,), None), change, ln_ratio
        other, change, ln_ratio = rest(state, rng, kind - np.uint64(1), step, spare, before)
        return (None, (other,)), change, ln_ratio

    return either


def _by_kind(functions: list[Function], held: Function) -> Function:
    """One function of a state and such a pair."""

    def joined(rest: Function, first: Function) -> Function:
        def either(state: State, move: Any, *more: Any) -> Any:
            if move[0] is not None:
                return first(state, held(move[0])[0], *more)
            return rest(state, held(move[1])[0], *more)

        return either

    is_one = all(function is functions[0] for function in functions)
    return functions[0] if is_one else reduce(joined, reversed(functions))


def _unknown(state: State, move: Any, value: float, spare: State) -> float:
    return 0.0


def functions(contract: Contract, order: str, language: Language) -> dict[str, Function]:
    """By their slots. `order` names the observable walked in, if there is one."""
    (view, held), moves = language, list(contract.moves.values())

    def after(quantity: Quantity | None, name: str) -> Function:
        if quantity is None:
            return _unknown
        return _by_kind(
            [_after(m, quantity, contract.changes.get(name), view) for m in moves], held
        )

    proposals = [_proposing(move, contract.energy, view) for move in reversed(moves)]
    return {
        "ENERGY": _as_float(contract.energy, view),
        "PROPOSE": reduce(_proposing_either, proposals),
        "APPLY": _by_kind([_packed(move.apply, view) for move in moves], held),
        "UNDO": _by_kind([_packed(move.undo, view) for move in moves], held),
        "PSI": _as_float(contract.ln_psi, view),
        "PSI_AFTER": after(contract.ln_psi, "ln_psi"),
        "ORDER": _as_float(contract.observable(order), view),
        "ORDER_AFTER": after(contract.observable(order), order),
        "SEARCH": _packed(contract.search, view),
        "MEASURE": _packed(measuring(list(contract.observables.values()), contract.gauges), view),
    }
