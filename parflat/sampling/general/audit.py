"""Checking a model before it runs, and pointing at the line that is wrong."""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np

from parflat.arrays import Floats, Ints
from parflat.errors import InputError
from parflat.models.contract import Contract, Move, State, place, plain
from parflat.models.packing import Packing
from parflat.sampling.general.moves import Mix, copy, draw, mix_of
from parflat.sampling.jit.compiler import SLOT, CompileError
from parflat.sampling.jit.rng import Stream
from parflat.sampling.streams import Purpose, generator, uniform

ENERGY = PROPOSE = APPLY = UNDO = PSI = PSI_AFTER = ORDER = ORDER_AFTER = MEASURE = SLOT

# Each checked move costs a whole energy, so large states get fewer of them.
QUICK_WORK, THOROUGH_WORK = 10**6, 10**8
IN_ENERGY, IN_PROPOSE, IN_APPLY, IN_UNDO, IN_PSI, IN_ORDER, IN_OBSERVABLES = range(7)
# Columns of the log, after three pairs of predicted and actual change.
HASTINGS, TAMPERED, MOVED, KIND, LARGEST, COLUMNS = range(6, 12)
SINGLE = 1e-6  # the share of an energy that single precision may lose


class CompileFailure(InputError):
    """numba does not take the model."""


def _differences(one: Any, other: Any, own: int, slack: float) -> int:
    a, b, count = one.reshape(one.size), other.reshape(other.size), 0
    for i in range(own):
        count += a[i] != b[i] and not abs((a[i] + 0.0) - b[i]) < slack * abs(a[i] + 0.0)
    return count


def _values(state: Any, stage: Ints) -> tuple[float, float, float]:
    stage[0] = IN_ENERGY
    energy = ENERGY(state)
    stage[0] = IN_PSI
    psi = PSI(state)
    stage[0] = IN_ORDER
    return energy, psi, ORDER(state)


def rehearse(
    state: Any, own: int, words: Any, mix: Mix, log: Floats, sums: Floats, stage: Ints
) -> None:
    """Make moves with bounds checks, and log what each promised and what it did.

    `stage` names the function being called and the kind of move, since compiled exceptions carry
    no line. `own` is as in `Packing`.
    """
    rng, before, spare = Stream(words), state.copy(), state.copy()
    values = np.zeros(len(sums) - 1)
    energy, psi, order = _values(state, stage)
    for row in log:
        copy(state, before)
        kind, _, step = draw(mix, 0, rng)
        stage[0], stage[1], row[KIND] = IN_PROPOSE, kind, kind
        move, row[0], row[HASTINGS] = PROPOSE(state, rng, kind, step, spare, energy)
        stage[0] = IN_UNDO
        copy(state, spare)
        UNDO(spare, move)
        row[TAMPERED] = _differences(before, spare, own, 1e-9)
        promised = -math.inf
        if row[0] != math.inf and row[HASTINGS] != -math.inf:
            stage[0] = IN_APPLY
            copy(state, spare)
            APPLY(spare, move)
            stage[0] = IN_PSI
            promised = PSI_AFTER(state, move, psi, spare)
        if promised == -math.inf:
            row[0] = 0
            copy(before, state)
            continue
        row[2] = promised - psi
        stage[0] = IN_ORDER
        row[4] = ORDER_AFTER(state, move, order, spare) - order
        stage[0] = IN_APPLY
        APPLY(state, move)
        row[MOVED] = _differences(before, state, own, 0.0)
        new_energy, new_psi, new_order = _values(state, stage)
        row[1], row[3], row[5] = new_energy - energy, new_psi - psi, new_order - order
        row[LARGEST] = max(abs(energy), abs(new_energy))
        stage[0] = IN_OBSERVABLES
        MEASURE(state, values)
        sums[0] += 1
        for column, value in enumerate(values):
            sums[1 + column] += value
        # Drift down in energy for half of the time, so that cold states are tried too.
        if sums[0] > len(log) / 2 and row[1] > 0 and uniform(words) < 0.9:
            copy(before, state)
        else:
            energy, psi, order = new_energy, new_psi, new_order


def compile_failure(error: Exception, otherwise: str) -> CompileFailure:
    """`otherwise` is the message if no line of the user's is at fault."""
    text = re.sub(r"\x1b\[\d+m", "", str(error))
    spots = re.findall(r'File "(.+?)", line (\d+):', text)
    theirs = [
        spot
        for spot in spots
        if not re.search(r"(parflat/sampling|parflat/models|numba)/", spot[0])
    ]
    if not theirs:
        return CompileFailure(otherwise)
    noise = ("Failed in", "No implementation of function", "Internal error")
    causes = [line.strip() for line in text.splitlines() if line.strip()]
    cause = next(line for line in causes if not line.startswith(noise)).lstrip("> ")
    return CompileFailure(
        f"{theirs[0][0]}, line {theirs[0][1]}: this does not compile: {cause[:200]}"
    )


def _observables(contract: Contract) -> dict[str, Any]:
    return {**contract.observables, **contract.added}


def _failing_observable(contract: Contract, state: State) -> Any:
    """They are measured together, so each is tried again in plain Python."""
    for name, function in _observables(contract).items():
        try:
            with np.errstate(all="ignore"):
                plain(function)(contract.present(state) if name in contract.added else state)
        except Exception:
            return function
    return next(iter(_observables(contract).values()), contract.energy)


def _culprits(contract: Contract, order: str, move: Move) -> dict[int, Any]:
    return {
        IN_ENERGY: contract.energy,
        IN_PROPOSE: move.propose,
        IN_APPLY: move.apply,
        IN_UNDO: move.undo,
        IN_PSI: contract.changes.get("ln_psi", contract.ln_psi),
        IN_ORDER: contract.changes.get(order, contract.observable(order)),
    }


def audit(contract: Contract, packing: Packing, order: str, kernel: Any, thorough: bool) -> int:
    """Raise `InputError` if the model contradicts itself. Returns the number of moves tried."""
    state, again = (packing.initial(generator(0, Purpose.AUDIT)) for _ in range(2))
    if not np.array_equal(state, again):
        raise InputError(f"{place(contract.initial_state)}: draw random numbers from rng alone")
    work, most = (THOROUGH_WORK, 10**6) if thorough else (QUICK_WORK, 2000)
    count = int(np.clip(work // state.size, 100, most if contract.compiled else 100 + most // 2000))
    moves = list(contract.moves.values())
    # A rare kind of move is tried as often as any other.
    even = replace(
        contract, moves={n: replace(m, weight=m.weight > 0) for n, m in contract.moves.items()}
    )
    mix = mix_of(even, np.log([[move.step for move in moves]]), 0.0)

    def rehearsed(count: int) -> tuple[Floats, Floats]:
        log, sums = np.zeros((count, COLUMNS)), np.zeros(1 + len(contract.names))
        words = generator(1, Purpose.AUDIT).integers(2**64, size=4, dtype=np.uint64)
        stage, moved = np.array([-1, 0]), state.copy()
        try:
            kernel(moved, packing.own, words, mix, log, sums, stage)
        except InputError:
            raise
        except Exception as error:
            if isinstance(error, CompileError) or stage[0] < 0:
                raise compile_failure(
                    error,
                    f"{place(moves[0].propose)}: propose must return (move, energy change) or "
                    "(move, energy change, ln Hastings ratio), and energy and each observable one "
                    "number",
                ) from None
            if stage[0] == IN_OBSERVABLES:
                culprit = _failing_observable(contract, packing.view(moved))
            else:
                culprit = _culprits(contract, order, moves[stage[1]])[stage[0]] or contract.energy
            name = "an observable" if stage[0] == IN_OBSERVABLES else culprit.__name__
            raise InputError(f"{place(culprit)}: {name} raised {error!r}") from None
        return log, sums

    log, sums = rehearsed(count)
    for kind, move in enumerate(moves):
        _judge(log[log[:, KIND] == kind], _culprits(contract, order, move))
    for name, total in zip(contract.names, sums[1:], strict=True):
        if not np.isfinite(total):
            function = contract.added.get(name.partition("[")[0]) or contract.observable(name)
            raise _refusal(function, f"the observable {name} is NaN or infinite")
    # A calculator in plain Python may round by what it was asked before.
    differs = ~np.isclose(rehearsed(100)[0][:50], log[:50], rtol=1e-9, atol=1e-9 * log[0, LARGEST])
    if differs.any():
        culprit = moves[int(log[differs.any(axis=1).argmax(), KIND])].propose
        raise _refusal(culprit, "draw random numbers from rng alone")
    return count


def _refusal(function: Any, reason: str) -> InputError:
    return InputError(f"{place(function)}: {reason}")


def _judge(log: Floats, culprits: dict[int, Any]) -> None:
    """The moves of one kind."""
    propose, apply, undo = (culprits[stage] for stage in (IN_PROPOSE, IN_APPLY, IN_UNDO))
    if not len(log):
        return
    if log[:, TAMPERED].any() and undo:
        raise _refusal(undo, f"{undo.__name__} did not restore the state exactly")
    if log[:, TAMPERED].any():
        raise _refusal(propose, f"{propose.__name__} changed the state; leave that to apply")
    if np.isnan(log[:, [0, HASTINGS]]).any():
        raise _refusal(propose, f"{propose.__name__} returned NaN")
    checks = ((0, IN_PROPOSE, "energy"), (2, IN_PSI, "ln_psi"), (4, IN_ORDER, "the observable"))
    for column, stage, name in checks:
        promised, actual = log[:, column], log[:, column + 1]
        if not np.isfinite(actual).all():
            culprit = culprits[stage if column else IN_ENERGY]
            raise _refusal(culprit, f"{name} is NaN or infinite in a state that the walk reaches")
        slack = 1e-4 * np.abs(actual).mean() + 1e-12 + SINGLE * log[:, LARGEST] * (not column)
        if not len(wrong := np.flatnonzero(~(np.abs(promised - actual) <= slack))):
            continue
        if apply and not log[:, MOVED].any():
            raise _refusal(apply, f"{apply.__name__} left the state as it was; change it in place")
        raise _refusal(
            culprits[stage],
            f"{culprits[stage].__name__} gave a change of {promised[wrong[0]]:.8g}, but after "
            f"{(apply or propose).__name__} {name} had changed by {actual[wrong[0]]:.8g} "
            f"({len(wrong)} of {len(log)} moves disagree)",
        )
