"""Binding a model's functions into the general kernels."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

from parflat.arrays import Floats
from parflat.models.contract import Change, Contract, Quantity, State
from parflat.sampling.compiler import specialise
from parflat.sampling.general import audit, kernels
from parflat.sampling.general.freeze import Freezer, digest
from parflat.sampling.general.kernels import copy

After = Callable[[State, Any, float, State], float]
Measure = Callable[[State, float, Floats], None]


class Walk(NamedTuple):
    """How a job walks a model."""

    order: str | None  # the observable on an axis
    by_energy: bool
    beta: float
    shared: bool


class Kernels(NamedTuple):
    walk: Any
    temper: Any
    evaluate: Any
    audit: Any
    digest: str  # of the model's own functions


def _as_float(quantity: Quantity | None) -> Quantity:
    return (lambda state: 0.0) if quantity is None else lambda state: quantity(state) + 0.0


def _after(contract: Contract, quantity: Quantity | None, change: Change | None) -> After:
    apply = contract.apply
    if quantity is None:
        return lambda state, move, value, scratch: 0.0
    if change is not None:
        return lambda state, move, value, scratch: value + change(state, move)

    def by_trying(state: State, move: Any, value: float, scratch: State) -> float:
        copy(state, scratch)
        apply(scratch, move)
        return quantity(scratch) + 0.0

    return by_trying


def _measure(quantities: list[Quantity]) -> Measure:
    """Adds 1, E, E² and then each quantity to the sums."""
    if not quantities:

        def energies(state: State, energy: float, sums: Floats) -> None:
            sums[0], sums[1], sums[2] = sums[0] + 1, sums[1] + energy, sums[2] + energy * energy

        return energies
    earlier, quantity, column = _measure(quantities[:-1]), quantities[-1], len(quantities) + 2

    def measure(state: State, energy: float, sums: Floats) -> None:
        earlier(state, energy, sums)
        sums[column] += quantity(state)

    return measure


def _functions(contract: Contract, walk: Walk) -> dict[str, Any]:
    propose, order = contract.propose, contract.observables.get(walk.order or "")

    def propose_in_full(state: State, rng: Any) -> tuple[Any, float, float]:
        outcome = propose(state, rng) + (0.0,)  # noqa: RUF005 (numba cannot unpack here)
        return outcome[0], outcome[1] + 0.0, outcome[2] + 0.0

    return {
        "ENERGY": _as_float(contract.energy),
        "PROPOSE": propose_in_full,
        "APPLY": contract.apply,
        "PSI": _as_float(contract.ln_psi),
        "PSI_AFTER": _after(contract, contract.ln_psi, contract.changes.get("ln_psi")),
        "ORDER": _as_float(order),
        "ORDER_AFTER": _after(contract, order, contract.changes.get(walk.order or "")),
        "MEASURE": _measure(list(contract.observables.values())),
    }


_assembled: dict[str, Kernels] = {}


def assemble(contract: Contract, walk: Walk) -> Kernels:
    """The kernels for one model. Each is compiled, or loaded from disk, when first called."""
    functions = _functions(contract, walk)
    variant = hashlib.sha256(repr((digest(*functions.values()), walk)).encode()).hexdigest()[:16]
    if variant not in _assembled:
        settings = {
            "BETA": walk.beta,
            "HAS_PSI": contract.ln_psi is not None,
            "BY_ENERGY": walk.by_energy,
            "JOINT": walk.by_energy and walk.order is not None,
            "SHARED": walk.shared,
        }
        fast, checked = (
            {name: freeze(function) for name, function in functions.items()} | settings
            for freeze in (Freezer(variant, False), Freezer(variant, True))
        )
        fast["TRIAL"] = specialise(kernels.trial, variant, fast, inline=True)
        parts = contract.energy, contract.propose, contract.apply, contract.ln_psi
        own = digest(*parts, *contract.observables.values())
        _assembled[variant] = Kernels(
            specialise(kernels.walk, variant, fast),
            specialise(kernels.temper, variant, fast),
            specialise(kernels.evaluate, variant, fast),
            specialise(audit.rehearse, variant, checked),
            own,
        )
    return _assembled[variant]
