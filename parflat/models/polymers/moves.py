"""Pull, pivot and bond-rebridging moves. Each writes a `Change` into the chain's scratch."""

import math
from collections.abc import Callable
from itertools import permutations, product
from typing import Any

import numpy as np

from parflat.arrays import Ints
from parflat.models.contract import Rng
from parflat.models.polymers.sites import Chain, Change, seat_at, site_of

Plan = Callable[[Chain, Rng], tuple[Change, float]]  # with the ln Hastings ratio

NONE: Change = 1, 0, 0  # the move is impossible
END_PULLS = 0.1  # of all pulls


def _symmetries(dimensions: int) -> Ints:
    """[symmetry, direction]: what it turns into. Direction 2a + 1 is the opposite of 2a."""
    turns = product(permutations(range(dimensions)), product((0, 1), repeat=dimensions))
    images = [
        [2 * order[d // 2] + (d % 2 ^ flips[d // 2]) for d in range(2 * dimensions)]
        for order, flips in turns
    ]
    return np.array(images[1:])  # all but the identity


def plans(axes: Ints) -> dict[str, Plan]:
    steps, symmetries = np.multiply.outer(axes, [1, -1]).ravel(), _symmetries(len(axes))
    z, x_step, y_step, z_step = len(steps), int(axes[0]), int(axes[1]), int(axes[-1])

    def touch(one: int, other: int) -> bool:
        apart = abs(one - other)
        return (apart == x_step) | (apart == y_step) | (apart == z_step)

    def direction_of(step: int) -> int:
        return 2 * (abs(step) == y_step) + (4 if z > 4 and abs(step) == z_step else 0) + (step < 0)

    def moved_alone(chain: Chain, monomer: int, site: int) -> Change:
        chain.new_seat[monomer] = chain.movers[0] = chain.seat[monomer]
        chain.new_site[0] = site
        return monomer, monomer, 1

    def dragged(chain: Chain, head: int, way: int, lead: int, corner: int) -> Change:
        """`head` goes to `lead` and the next to `corner`. Others follow, to mend the chain."""
        last, ahead = head - way, corner
        while 1 <= last - way <= chain.monomers and not touch(site_of(chain, last - way), ahead):
            last -= way
            chain.new_seat[last] = chain.seat[last + 2 * way]
            ahead = site_of(chain, last + 2 * way)
        chain.new_seat[head] = chain.movers[0] = chain.seat[last + way]
        chain.new_seat[head - way] = chain.movers[1] = chain.seat[last]
        chain.new_site[0], chain.new_site[1] = lead, corner
        return min(head, last), max(head, last), 2

    def pull(chain: Chain, rng: Rng) -> tuple[Change, float]:
        """Lesh, Mitzenmacher and Whitesides' moves, without the hooks, which have no way back.

        A pull that drags an end along is undone by a pull from that end.
        """
        n, way, is_end = chain.monomers, 2 * rng.integers(2) - 1, rng.random() < END_PULLS
        head = (n if way > 0 else 1) if is_end else 1 + rng.integers(n - 1) + (way < 0)
        here = site_of(chain, head)
        if is_end:
            corner = here + steps[rng.integers(z)]
            lead = corner + steps[rng.integers(z)]
            if touch(lead, site_of(chain, head - way)):
                return NONE, 0.0
        else:
            anchor = site_of(chain, head + way)
            aside = (direction_of(anchor - here) | 1) + 1 + rng.integers(z - 2)
            step = steps[aside - z * (aside >= z)]
            lead, corner = anchor + step, here + step
        if seat_at(chain, lead):
            return NONE, 0.0
        if not 1 <= head - way <= n:  # an end swings round its neighbour
            return moved_alone(chain, head, lead), 0.0
        sitter = chain.sitter[seat_at(chain, corner)]
        if sitter:
            is_flip = sitter == head - way and not is_end
            return moved_alone(chain, head, lead) if is_flip else NONE, 0.0
        change = dragged(chain, head, way, lead, corner)
        ends_back = change[0] == 1 if way > 0 else change[1] == n
        if ends_back == is_end:
            return change, 0.0
        odds = math.log(END_PULLS / (1 - END_PULLS) * (n - 1) * (z - 2) / z**2)
        return change, odds if ends_back else -odds

    def pivot(chain: Chain, rng: Rng) -> tuple[Change, float]:
        """Turns or mirrors the shorter side about a monomer."""
        n = chain.monomers
        hinge, images = 2 + rng.integers(n - 2), symmetries[rng.integers(len(symmetries))]
        way, count = (1, n - hinge) if 2 * hinge > n else (-1, hinge - 1)
        old = new = site_of(chain, hinge)
        for mover in range(count):
            monomer = hinge + way * (mover + 1)
            here = site_of(chain, monomer)
            old, new = here, new + steps[images[direction_of(here - old)]]
            sitter = np.int64(chain.sitter[seat_at(chain, new)])
            if (sitter != 0) & ((sitter - hinge) * way <= 0):
                return NONE, 0.0
            chain.new_seat[monomer] = chain.movers[mover] = chain.seat[monomer]
            chain.new_site[mover] = new
        return (hinge + 1, n, count) if way > 0 else (1, count, count), 0.0

    def neighbour(chain: Chain, monomer: int, step: int) -> Any:
        return np.int64(chain.sitter[seat_at(chain, site_of(chain, monomer) + step)])

    def spliced(chain: Chain, low: int, high: int, rng: Rng) -> Change:
        """Joins two monomers, and opens the loop between them into some other bond."""
        length = high - low - 1
        cut, step = rng.integers(length), steps[rng.integers(z)]
        beyond = cut + 1 if cut + 1 < length else 0
        one, other = neighbour(chain, low + 1 + cut, step), neighbour(chain, low + 1 + beyond, step)
        if not one or not other or low < one < high or low < other < high:
            return NONE
        one, other = one - length * (one > low), other - length * (other > low)  # without the loop
        if abs(one - other) != 1:
            return NONE
        before, (place, way) = min(one, other), (cut, -1) if one < other else (beyond, 1)
        first, last = min(low, before) + 1, max(low, before) + length
        for monomer in range(first, last + 1):
            if before < monomer <= before + length:
                source, place = low + 1 + place, place + way
                place += length * ((place < 0) - (place == length))
            else:
                source = monomer - length * (monomer > before)
                source += length * (source > low)
            chain.new_seat[monomer] = chain.seat[source]
        return first, last, 0

    def rebridge(chain: Chain, rng: Rng) -> tuple[Change, float]:
        """Deutsch's moves: a contact becomes a bond, and the chain keeps all its sites."""
        n = chain.monomers
        monomer = 1 + rng.integers(n)
        other = neighbour(chain, monomer, steps[rng.integers(z)])
        if (other == 0) | (abs(other - monomer) == 1):
            return NONE, 0.0
        low, high, way = min(monomer, other), max(monomer, other), rng.integers(3) - 1
        if not way:
            is_loop = touch(site_of(chain, low + 1), site_of(chain, high - 1))
            return spliced(chain, low, high, rng) if is_loop else NONE, 0.0
        is_end = high == n if way > 0 else low == 1
        if not (is_end or touch(site_of(chain, low + way), site_of(chain, high + way))):
            return NONE, 0.0
        first, last = (low + 1, high) if way > 0 else (low, high - 1)
        for place in range(first, last + 1):
            chain.new_seat[place] = chain.seat[first + last - place]
        return (first, last, 0), 0.0

    return {"pull": pull, "pivot": pivot, "rebridge": rebridge}
