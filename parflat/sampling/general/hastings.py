"""Testing a move's Hastings ratio r, by proposing many times from both ends of a move.

If r is right, the mean of min(1, r) over the proposals that lead from one state to the other is the
same in both directions, however many different moves join them. Real-valued states never recur, so
a small ball stands for each.
"""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Floats
from parflat.errors import InputError
from parflat.models.contract import Contract, place
from parflat.models.packing import Packing
from parflat.sampling.general.moves import copy
from parflat.sampling.jit.compiler import SLOT
from parflat.sampling.jit.rng import Stream
from parflat.sampling.streams import Purpose, generator

PROPOSE = APPLY = UNDO = ENERGY = SLOT

PAIRS = 20  # of states with r = 1, and as many with another r
FIRST_PAIRS = 4  # if none of these recurs, the test ends
SIGNIFICANT = 6.0  # standard errors
LEAST_HITS = 25
BALL = 0.3  # its radius, over the length of the move
CURVED = 0.3  # by how much ln of the proposal's density may differ from its mean over a ball


class Target(NamedTuple):
    """Where proposals are to lead."""

    state: NDArray[Any]
    own: int  # the entries that count
    radius: float
    change: float  # in energy. If it is not NaN, it spares most comparisons.


def flows(
    state: Any, words: Any, kind: int, step: float, target: Target, draws: int, sums: Floats
) -> None:
    """Add up the hits, min(1, r), its square and ln r. With a negative radius, make one move."""
    rng, moved, spare, energy = Stream(words), state.copy(), state.copy(), ENERGY(state)
    here, there = moved.reshape(moved.size), target.state.reshape(moved.size)
    for _ in range(draws):
        move, change, ln_ratio = PROPOSE(moved, rng, np.uint64(kind), step, spare, energy)
        is_off = abs(change - target.change) > 1e-4 * abs(change) + 1e-9 * abs(energy)
        if is_off or not (change < math.inf and ln_ratio > -math.inf):
            UNDO(moved, move)
            continue
        APPLY(moved, move)
        square = 0.0
        for i in range(target.own):
            square += abs((here[i] + 0.0) - there[i]) ** 2
            if square > target.radius**2:
                break
        if target.radius < 0 and square:
            sums[0], sums[1], sums[3] = 1, change, ln_ratio
            copy(moved, target.state)
            return
        if target.radius >= 0 and square <= target.radius**2:
            weight = math.exp(min(ln_ratio, 0.0))
            sums[0], sums[1], sums[2] = sums[0] + 1, sums[1] + weight, sums[2] + weight**2
            sums[3] += ln_ratio
        copy(state, moved)


class Pair(NamedTuple):
    is_exact: bool  # the states themselves recurred
    there: Floats  # the sums of `flows`
    back: Floats

    @property
    def is_tested(self) -> bool:
        return bool(max(self.there[0], self.back[0]) >= LEAST_HITS)

    @property
    def is_off(self) -> bool:
        there, back = self.there, self.back
        slack = 0 if self.is_exact else CURVED * max(there[1], back[1])
        # A side with no hit may have missed one of the full weight.
        noise = math.sqrt(there[2] + back[2] + 1)
        return bool(abs(there[1] - back[1]) > SIGNIFICANT * noise + slack)


def _pairs(
    kernel: Any, packing: Packing, states: list[Any], kind: int, step: float, draws: int
) -> Iterator[Pair]:
    words = generator(kind, Purpose.AUDIT).integers(2**64, size=4, dtype=np.uint64)

    def summed(start: Any, end: Any, radius: float, change: float) -> Floats:
        sums = np.zeros(4)
        kernel(start, words, kind, step, Target(end, packing.own, radius, change), draws, sums)
        return sums

    left = {True: PAIRS, False: PAIRS}
    for turn in range(min(draws // 30, 400)):
        end = (start := states[turn % len(states)]).copy()
        has_moved, change, _, ln_ratio = summed(start, end, -1.0, math.nan)
        if not (has_moved and left[ln_ratio == 0]):
            continue
        left[ln_ratio == 0] -= 1
        states[turn % len(states)] = end
        length = 0.0
        if packing.dtype.kind in "fc":
            length = float(np.linalg.norm((end - start).ravel()[: packing.own]))
        ends = (start, end, change), (end, start, -change)
        pair = Pair(True, *(summed(a, b, 1e-6 * length, d) for a, b, d in ends))
        if length and not pair.is_tested:
            pair = Pair(False, *(summed(a, b, BALL * length, math.nan) for a, b, _ in ends))
        yield pair


def _telling(found: Iterator[Pair]) -> list[Pair]:
    """A deletion recurs, though the insertion that undoes it never does. That is no fault."""
    pairs = list(islice(found, FIRST_PAIRS))
    pairs += found if any(pair.is_tested for pair in pairs) else ()
    is_discrete = all(pair.is_exact and pair.there[0] for pair in pairs)
    return [
        pair
        for pair in pairs
        if pair.is_tested and (is_discrete or not pair.is_exact or pair.there[0] * pair.back[0])
    ]


def _discrepancy(pair: Pair) -> str:
    _, there, back = pair
    if not (there[0] and back[0]):
        return f"a move that was proposed {max(there[0], back[0]):.0f} times had no way back"
    return (
        f"it gives ln Hastings ratios of {there[3] / there[0]:.2f} for one move and "
        f"{back[3] / back[0]:.2f} for the way back, but their frequencies ask for "
        f"{math.log(back[0] / there[0]):.2f} and its opposite"
    )


def test_ratios(
    contract: Contract, packing: Packing, kernel: Any, states: list[Any], steps: Floats
) -> tuple[list[str], list[str]]:
    """What was tested, and any doubts, in words. Raises `InputError` for a proven fault.

    A real-valued state may not be meant to be uniform in its coordinates, and another may have
    several forms. So neither gives proof.
    """
    size = states[0].size
    draws = int(np.clip(1e9 // size, 1000, 100_000)) if contract.compiled else 200
    notes, doubts = [], []
    for kind, (name, move) in enumerate(contract.moves.items()):
        if not move.weight:
            continue
        found = _pairs(kernel, packing, list(states), kind, float(steps[kind]), draws)
        pairs = _telling(found)
        wrong = [pair for pair in pairs if pair.is_off]
        culprit = f"{place(move.propose)}: {move.propose.__name__}"
        if proofs := [p for p in wrong if p.is_exact and p.there[0] and p.back[0]]:
            raise InputError(f"{culprit} breaks detailed balance: {_discrepancy(proofs[0])}")
        if wrong and 3 * len(wrong) >= len(pairs):  # one ball may lie across a boundary
            doubts.append(f"{culprit} may break detailed balance: {_discrepancy(wrong[0])}")
        elif pairs:
            notes.append(f"{name}: the Hastings ratio holds for {len(pairs)} pairs of states")
        else:
            notes.append(f"{name}: the Hastings ratio is untested, as no move recurs often enough")
    return notes, doubts
