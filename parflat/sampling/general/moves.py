"""Choosing a move and its step size, in the general kernel.

A step is drawn at random round the size that suits the lane's bin. The chances of drawing the same
step in the old bin and the new one enter the Hastings ratio, so detailed balance holds whatever
the move does with its step. Sizes are the same in every window and at all times, so counts add up.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64

from parflat.arrays import Floats, Ints
from parflat.models.contract import Contract
from parflat.sampling.jit.compiler import SLOT
from parflat.sampling.jit.rng import Stream
from parflat.sampling.streams import sfc64, uniform

PROPOSE = PSI_AFTER = ORDER_AFTER = SLOT  # the last two give the value that a move would lead to
KINDS = SLOT  # of move
IS_TUNED = SLOT  # some kind has a step
HAS_BETA = HAS_PSI = SLOT  # ψ has a factor exp(-βE), and one of the model's own

RUNG = math.log(2) / 6  # between steps, in ln. The heads of 64 coins pick one: ln step is ± 0.46.
_SPREAD = np.exp(RUNG * np.arange(-32, 33))
_LN_CHANCE = np.r_[-np.inf, [math.log(math.comb(64, heads)) for heads in range(65)], -np.inf]


class Mix(NamedTuple):
    """What a trial needs beside the state."""

    thresholds: Floats  # [kind]: the chance of it or an earlier one
    rungs: Ints  # [bin, kind]: of the middle step
    steps: Floats  # [bin, kind]
    beta: float


def mix_of(contract: Contract, ln_steps: Floats, beta: float) -> Mix:
    weights = np.cumsum([move.weight for move in contract.moves.values()])
    rungs = np.rint(ln_steps / RUNG).astype(np.int64, order="C")
    return Mix(weights / weights[-1], rungs, np.exp(RUNG * rungs), float(beta))


def _heads(bits: int) -> int:
    """The compiler knows this for one instruction."""
    bits -= (bits >> uint64(1)) & uint64(0x5555555555555555)
    bits = (bits & uint64(0x3333333333333333)) + ((bits >> uint64(2)) & uint64(0x3333333333333333))
    bits = (bits + (bits >> uint64(4))) & uint64(0x0F0F0F0F0F0F0F0F)
    return (bits * uint64(0x0101010101010101)) >> uint64(56)


def draw(mix: Mix, here: int, rng: Stream) -> tuple[int, int, float]:
    """A kind of move, and the heads that give its step in a bin, and that step."""
    kind = uint64(0)
    if KINDS > 1:
        chance = uniform(rng.words)
        for earlier in range(KINDS - 1):
            kind += uint64(chance >= mix.thresholds[earlier])
    if not IS_TUNED:
        return kind, uint64(0), 0.0
    heads = _heads(sfc64(rng.words))
    return kind, heads, mix.steps[uint64(here), kind] * _SPREAD[heads]


def ln_step_ratio(mix: Mix, kind: int, heads: int, here: int, there: int) -> float:
    """Of the chances of the same step in two bins."""
    back = int64(heads) + mix.rungs[uint64(here), kind] - mix.rungs[uint64(there), kind]
    return _LN_CHANCE[uint64(min(max(back, -1), 65) + 1)] - _LN_CHANCE[heads + uint64(1)]


class Values(NamedTuple):
    energy: float
    psi: float  # its ln
    order: float  # the observable walked in


def trial(
    state: Any, rng: Stream, kind: int, step: float, beta: float, spare: Any, now: Values
) -> Any:
    """A move; ΔE; ln of the Hastings ratio times ψ′/ψ; and ln ψ and the order after it."""
    move, change, ln_ratio = PROPOSE(state, rng, kind, step, spare, now.energy)
    if change == math.inf or ln_ratio == -math.inf:
        return move, 0.0, -math.inf, 0.0, 0.0
    new_psi = PSI_AFTER(state, move, now.psi, spare)
    if new_psi == -math.inf:
        return move, 0.0, -math.inf, 0.0, 0.0
    if HAS_PSI:
        ln_ratio += new_psi - now.psi
    if HAS_BETA:
        ln_ratio -= beta * change
    return move, change, ln_ratio, new_psi, ORDER_AFTER(state, move, now.order, spare)


def copy(source: Any, target: Any) -> None:
    one, other = source.reshape(source.size), target.reshape(target.size)
    for i in range(source.size):
        other[i] = one[i]
