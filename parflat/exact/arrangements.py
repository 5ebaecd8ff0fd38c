"""All the states of a model that is given through the contract."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from parflat.arrays import Floats, Ints
from parflat.errors import InputError
from parflat.exact.enumeration import BLOCK, Census, refuse_many
from parflat.models.contract import Contract, State, blamed, place
from parflat.models.discrete.model import SiteModel
from parflat.models.packing import Packing
from parflat.sampling.jit.compiler import SLOT, specialise

ENERGY = SLOT


def _count_up(digits: Ints, base: int) -> bool:
    """Like `_rearrange`, it returns False on coming round to the start."""
    for site in range(len(digits)):
        digits[site] = (digits[site] + 1) % base
        if digits[site]:
            return True
    return False


def _rearrange(digits: Ints) -> bool:
    """The next permutation in lexical order."""
    pivot = last = len(digits) - 1
    while pivot > 0 and digits[pivot - 1] >= digits[pivot]:
        pivot -= 1
    for offset in range((last - pivot + 1) // 2):
        low, high = pivot + offset, last - offset
        digits[low], digits[high] = digits[high], digits[low]
    if pivot > 0:
        larger = pivot
        while digits[larger] <= digits[pivot - 1]:
            larger += 1
        digits[pivot - 1], digits[larger] = digits[larger], digits[pivot - 1]
    return pivot > 0


class _Counter(NamedTuple):
    """A digit for each entry of a state, in parts that turn like the wheels of an odometer."""

    entries: Ints
    digits: Ints
    parts: Ints  # [part, 3]: its start, its stop, and its base, or 0 if it is only rearranged


def _fill(energies: Floats, state: State, values: State, counter: _Counter) -> None:
    entries, digits, parts = counter
    for index in range(len(energies)):
        for digit in range(len(digits)):
            state.flat[entries[digit]] = values[digits[digit]]
        energies[index] = ENERGY(state)
        for part in parts:
            own = digits[part[0] : part[1]]
            if _count_up(own, part[2]) if part[2] else _rearrange(own):
                break


def _counted(
    contract: Contract, state: State, values: State, counter: _Counter, ln_states: float
) -> Census:
    refuse_many(ln_states)
    states = round(math.exp(ln_states))
    fill = specialise(_fill, {"ENERGY": contract.energy}, checked=True)

    def energies() -> Iterator[Floats]:
        for first in range(0, states, BLOCK):
            block = np.empty(min(BLOCK, states - first))
            with blamed(contract.source):
                fill(block, state, values.astype(state.dtype), counter)
            if not np.isfinite(block).all():
                raise InputError(f"{place(contract.energy)}: the energy of a state is not finite")
            yield block

    return Census(state.size, states, energies())


def census_of_sites(model: SiteModel) -> Census:
    entries, digits, parts = list[int](), list[int](), []
    for sites, labels, atoms in model.sublattices:
        parts.append((len(entries), len(entries) + len(sites), 0 if atoms else len(labels)))
        entries += sites.tolist()
        digits += [state for state, count in enumerate(atoms or [len(sites)]) for _ in range(count)]
    counter, state = _Counter(*map(np.array, (entries, digits, parts))), np.zeros(model.sites, "u1")
    return _counted(model.as_contract(), state, np.arange(model.states), counter, model.ln_total)


def census(contract: Contract, values: Sequence[float] | None) -> Census:
    """Each entry of a state takes all the `values`, or else the initial entries are rearranged."""
    if contract.ln_psi is not None:
        raise InputError(f"{place(contract.ln_psi)}: enumeration gives every state the weight 1")
    if (packing := Packing(contract)).record is not None:
        raise InputError("model: enumeration needs a state that is one array")
    state = packing.initial(np.random.default_rng(0))
    if values is None:
        kinds, repeats = np.unique(state, return_counts=True)
        digits = np.repeat(np.arange(len(kinds)), repeats)
        ln_states = math.lgamma(state.size + 1) - sum(math.lgamma(n + 1) for n in repeats)
    else:
        kinds, digits = np.unique(values), np.zeros(state.size, np.int64)
        if not (
            len(kinds) and np.isfinite(kinds).all() and all(kinds.astype(state.dtype) == kinds)
        ):
            raise InputError(f"values: needs numbers that a state of {state.dtype} can hold")
        ln_states = state.size * math.log(len(kinds))
    if contract.ln_total is None:
        if values is None:
            raise InputError(
                "values: give those that each entry of a state can take, as in --values 0 1. "
                "If moves only rearrange the entries, give the model its ln_total instead"
            )
    elif not math.isclose(contract.ln_total, ln_states, abs_tol=1e-6):
        way = "rearranging the initial state gives" if values is None else "these give"
        raise InputError(
            f"values: {way} ln(states) = {ln_states:.6g}, but ln_total is {contract.ln_total:.6g}; "
            "list the values that each entry of a state can take, as in --values 0 1"
        )
    parts = np.array([[0, state.size, 0 if values is None else len(kinds)]])
    return _counted(
        contract, state, kinds, _Counter(np.arange(state.size), digits, parts), ln_states
    )
