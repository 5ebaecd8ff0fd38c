"""A lattice polymer under the contract. Its sequence and its contact energies are run-time data."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from parflat.arrays import Floats, Ints
from parflat.models.contract import Contract, Move, Rng
from parflat.models.description import Fingerprint
from parflat.models.polymers import sites
from parflat.models.polymers.moves import Plan, plans
from parflat.models.polymers.sites import Chain, Change, exchange, seat_at, site_of

LETTERS = 26


def contract_of(
    kinds: Ints,
    matrix: Floats,
    dimensions: int,
    weights: Mapping[str, float],
    fingerprint: Fingerprint,
) -> Contract:
    """`kinds` gives each monomer's row in `matrix`, the energies of contacts."""
    monomers, room = len(kinds), sites.capacity(len(kinds))
    axes = sites.axes(dimensions, room)
    steps, y_step, z_step = np.r_[axes, -axes], int(axes[1]), int(axes[-1])
    is_cubic = dimensions == 3
    # Kind 0 is an empty site. A monomer that feels nothing is left out of all sums.
    kind_of = np.pad(kinds + 1, (1, room - monomers)).astype(np.uint8)
    energies = np.pad(matrix.astype(float), (1, LETTERS - len(matrix)))
    feels = energies.any(axis=1)[kind_of]
    active = np.resize(np.r_[np.flatnonzero(feels), 0], room + 1).astype(np.uint16)
    active_before = np.r_[0, np.cumsum(feels)].astype(np.uint64)

    def around(chain: Chain, first: int, last: int) -> float:
        """The energy of all pairs of neighbours with a monomer in a stretch, bonded ones too."""
        twice, length = 0.0, np.uint64(last - first)
        for place in range(active_before[np.uint64(first)], active_before[np.uint64(last + 1)]):
            monomer = active[place]
            here, row = site_of(chain, monomer), energies[kind_of[monomer]]
            own = 0.0
            for step in steps:
                other = chain.sitter[seat_at(chain, here + step)]
                own += row[kind_of[other]] * (1 + (np.uint64(other - first) > length))
            twice += own
        return twice / 2

    def energy(chain: Chain) -> float:
        total = around(chain, 1, chain.monomers)
        for monomer in range(1, chain.monomers):
            total -= energies[kind_of[monomer], kind_of[monomer + 1]]
        return total

    def move_of(plan: Plan, weight: float) -> Move:
        def propose(chain: Chain, rng: Rng) -> tuple[Change, float, float]:
            change, ln_ratio = plan(chain, rng)
            first, last, _ = change
            if first > last:
                return change, math.inf, 0.0
            before = around(chain, first, last)
            exchange(chain, change)
            return change, around(chain, first, last) - before, ln_ratio

        return Move(propose, undo=exchange, weight=weight)

    def position(chain: Chain, monomer: int) -> tuple[int, int, int]:
        """From the first monomer."""
        rest = site_of(chain, monomer) - site_of(chain, 1)
        z = round(rest / z_step) if is_cubic else 0
        y = round((rest - z * z_step) / y_step)
        return rest - z * z_step - y * y_step, y, z

    def present(chain: Chain) -> Any:
        positions = np.zeros((chain.monomers, 3), np.int64)
        for monomer in range(chain.monomers):
            positions[monomer, 0], positions[monomer, 1], positions[monomer, 2] = position(
                chain, monomer + 1
            )
        return positions[:, :dimensions].copy()

    def radius_of_gyration(chain: Chain) -> float:
        sum_x = sum_y = sum_z = squares = 0
        for monomer in range(1, chain.monomers + 1):
            x, y, z = position(chain, monomer)
            sum_x, sum_y, sum_z = sum_x + x, sum_y + y, sum_z + z
            squares += x * x + y * y + z * z
        return math.sqrt(chain.monomers * squares - sum_x**2 - sum_y**2 - sum_z**2) / chain.monomers

    def end_to_end(chain: Chain) -> float:
        x, y, z = position(chain, chain.monomers)
        return math.sqrt(x * x + y * y + z * z)

    def contacts(chain: Chain) -> float:
        """Between monomers of any kind."""
        pairs = 0
        for monomer in range(1, chain.monomers + 1):
            for step in axes:
                pairs += seat_at(chain, site_of(chain, monomer) + step) != 0
        return pairs - (chain.monomers - 1)

    return Contract(
        lambda rng: sites.straight(kinds, room),
        energy,
        {name: move_of(plan, weights[name]) for name, plan in plans(axes).items()},
        {f.__name__: f for f in (radius_of_gyration, end_to_end, contacts)},
        present=present,
        sites=monomers,
        scratch=sites.scratch(room),
        fingerprint=fingerprint,
    )
