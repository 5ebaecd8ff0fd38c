"""Binding a model's functions into the general kernels."""

from collections.abc import Callable
from typing import Any, NamedTuple

from parflat.models.contract import Contract, blamed
from parflat.models.packing import Packing
from parflat.sampling.general import audit, hastings, kernels
from parflat.sampling.general.interpreter import Interpreter
from parflat.sampling.general.slots import Language, functions
from parflat.sampling.jit.compiler import specialise
from parflat.sampling.jit.data import Data
from parflat.sampling.sampler import Request


class Kernels(NamedTuple):
    walk: Any
    temper: Any
    evaluate: Any
    audit: Any
    flows: Any
    search: Any


def order_of(request: Request) -> str | None:
    """The observable on an axis."""
    return next((name for name in request.axes if name != "energy"), None)


def _blaming(kernel: Callable[..., Any], source: str) -> Any:
    def run(*arguments: Any) -> Any:
        with blamed(source):
            return kernel(*arguments)

    return run


def assemble(contract: Contract, packing: Packing, example: Any, request: Request) -> Kernels:
    """The kernels for one model. Each is compiled, or loaded from disk, when first called."""
    language = (Language.compiled if contract.compiled else Language.plain)(packing)
    own = functions(contract, order_of(request) or "", language)
    if interpreter := None if contract.compiled else Interpreter(own, example):
        own = interpreter.stubs
    moves, data = contract.moves.values(), Data(own)
    slots = own | {
        "KINDS": len(moves),
        "IS_TUNED": contract.is_tuned,
        "UNDOES": any(move.undo for move in moves),
        "HAS_BETA": bool(request.beta),
        "HAS_PSI": contract.ln_psi is not None,
        "BY_ENERGY": "energy" in request.axes,
        "JOINT": len(request.axes) > 1,
        "SHARES": request.subtracts_shares,
    }
    templates: list[Any] = [kernels.advance, kernels.temper, kernels.evaluate]
    templates += [audit.rehearse, hastings.flows, kernels.search]
    made = [specialise(t, slots, checked=t is audit.rehearse, data=data) for t in templates]
    if interpreter:
        made = [_blaming(interpreter.watched(kernel), contract.source) for kernel in made]
    return Kernels(*made)
