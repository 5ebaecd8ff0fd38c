"""Particles in a periodic box, at fixed N or with insertions and deletions.

The particles lie in cells no narrower than the cutoff, so a move looks at 27 of them whatever the
size of the box. A small box is one cell, since a plain loop over vectors is then faster.
"""

import math
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from parflat.arrays import Floats
from parflat.models.contract import Contract, Move, Rng
from parflat.models.particles.potential import Potential, Radial
from parflat.models.particles.space import SPAN, Point, Space, padded, point, put, shifted

Fluid = Any  # a record
Step = tuple[int, int, Point]  # the change in N, a particle and where it goes

FEWEST_CELLS = 4  # along a side
LEAST_IN_CELLS = 1500  # particles
DENSEST = 1.5  # that a cell has room for, at least


class Box(NamedTuple):
    side: float
    cutoff: float
    particles: int  # or the most that there can be
    is_open: bool  # particles come and go
    tail: tuple[float, float]  # as `potential.tail` gives it

    @property
    def cells(self) -> int:
        """Along a side. They are made larger where they would be nearly empty."""
        cells = int(min(self.side / self.cutoff, (self.particles / 8) ** (1 / 3)))
        return cells if cells >= FEWEST_CELLS and self.particles >= LEAST_IN_CELLS else 1

    @property
    def room(self) -> int:
        """In one cell."""
        mean = self.particles / self.cells**3
        most = max(DENSEST * (self.side / self.cells) ** 3, mean + 10 * math.sqrt(mean))
        return padded(math.ceil(min(most, self.particles)))


def face_centred(particles: int, side: float) -> Floats:
    """Evenly chosen sites of the smallest such crystal that has enough."""
    cells = math.ceil((particles / 4) ** (1 / 3) - 1e-9)
    grid = np.indices((2 * cells,) * 3).reshape(3, -1).T
    sites = grid[grid.sum(axis=1) % 2 == 0]
    return (sites[np.arange(particles) * len(sites) // particles] + 0.5) * side / (2 * cells)


def contract_of(box: Box, potential: Potential, weights: Mapping[str, float]) -> Contract:
    space, cells, room, most, side = Space(box.side), box.cells, box.room, box.particles, box.side
    volume, kick, unit, reach = side**3, space.kick(), space.unit, int(cells > 1)
    tail_energy, tail_virial = (part / volume for part in box.tail)

    def cell_of(where: Point, x: int, y: int, z: int) -> int:
        """With an offset in cells."""
        if cells == 1:
            return 0
        i, j, k = where[0] & (SPAN - 1), where[1] & (SPAN - 1), where[2] & (SPAN - 1)
        i, j, k = (i * cells >> 32) + x, (j * cells >> 32) + y, (k * cells >> 32) + z
        return (i % cells * cells + j % cells) * cells + k % cells

    def seat_of(fluid: Fluid, particle: int) -> tuple[Any, Any]:
        """Its cell, and its place there."""
        seat = np.int64(fluid.seat[np.uint64(particle)])
        return (0, seat) if cells == 1 else divmod(seat, room)

    def summed(radial: Radial) -> Any:
        pair_sum = space.pair_sum(radial, room)

        def around(fluid: Fluid, where: Point, cell: int, place: int) -> float:
            """Over all particles but the one in a seat."""
            total = 0.0
            for x in range(-reach, reach + 1):
                for y in range(-reach, reach + 1):
                    for z in range(-reach, reach + 1):
                        near = cell_of(where, x, y, z)
                        at, count = fluid.at[np.uint64(near)], fluid.filled[np.uint64(near)]
                        total += pair_sum(at, count, place if near == cell else -1, where)
            return total

        def of_one(fluid: Fluid, particle: int) -> float:
            cell, place = seat_of(fluid, particle)
            return around(fluid, point(fluid.at[cell], place), cell, place)

        def of_all(fluid: Fluid) -> float:
            total = 0.0
            for particle in range(fluid.particles):
                total += of_one(fluid, particle)
            return total / 2

        return around, of_one, of_all

    slope = potential.slope
    around, energy_of, pair_energy = summed(potential.energy)
    pair_virial = summed(lambda square: square * slope(square))[2]

    def energy(fluid: Fluid) -> float:
        return pair_energy(fluid) + tail_energy * fluid.particles**2

    def seat(fluid: Fluid, particle: int, where: Point) -> None:
        cell = cell_of(where, 0, 0, 0)
        place = fluid.filled[cell]
        if place == room:
            raise ValueError("the particles have collapsed, and overflow their cell")
        put(fluid.at[cell], place, where)
        fluid.seat[particle], fluid.sitter[cell, place] = cell * room + place, particle
        fluid.filled[cell] += 1

    def unseat(fluid: Fluid, particle: int) -> None:
        """The last in its cell takes its place."""
        cell, place = seat_of(fluid, particle)
        fluid.filled[cell] -= 1
        last = fluid.filled[cell]
        put(fluid.at[cell], place, point(fluid.at[cell], last))
        fluid.sitter[cell, place] = heir = fluid.sitter[cell, last]
        fluid.seat[heir] = cell * room + place

    def apply(fluid: Fluid, step: Step) -> None:
        gain, particle, where = step
        fluid.particles += gain
        if gain <= 0:
            unseat(fluid, particle)
        if gain >= 0:
            seat(fluid, particle, where)
        elif particle < fluid.particles:  # the last particle takes its number
            cell, place = seat_of(fluid, fluid.particles)
            fluid.seat[particle], fluid.sitter[cell, place] = cell * room + place, particle

    def shift(fluid: Fluid, rng: Rng, step: float) -> tuple[Step, float]:
        particle = rng.integers(fluid.particles)
        cell, place = seat_of(fluid, particle)
        x, y, z = kick(rng, step)
        where = shifted(point(fluid.at[cell], place), x, y, z)
        if not fluid.particles:
            return (0, particle, where), math.inf
        return (0, particle, where), around(fluid, where, cell, place) - energy_of(fluid, particle)

    def exchange(fluid: Fluid, rng: Rng) -> tuple[Step, float, float]:
        """Inserts or deletes. With these ratios, g(N) is the configuration integral over N!."""
        n, where = fluid.particles, shifted((0, 0, 0), 0, 0, 0)
        if rng.random() < 0.5:
            x, y, z = kick(rng, side / 2)
            where = shifted(where, x, y, z)
            change = around(fluid, where, -1, -1) + tail_energy * (2 * n + 1)
            return (1, n, where), change if n < most else math.inf, ln_volumes[n + 1]
        particle = rng.integers(n)
        change = -energy_of(fluid, particle) - tail_energy * (2 * n - 1)
        return (-1, particle, where), change if n else math.inf, -ln_volumes[n]

    ln_volumes = np.log(volume / np.arange(most + 2).clip(1))  # for each particle

    def filled_with(positions: Floats) -> dict[str, Any]:
        fields = {
            "particles": len(positions),
            "at": np.zeros((cells**3, 3, room), np.int32),
            "filled": np.zeros(cells**3, np.int64),
            "seat": np.zeros(most + 1, np.int32),
            "sitter": np.zeros((cells**3, room), np.int32),
        }
        for particle, where in enumerate(space.whole(positions).T.tolist()):
            seat(SimpleNamespace(**fields), particle, where)
        return fields

    def present(fluid: Fluid) -> Floats:
        positions = np.zeros((fluid.particles, 3))
        for particle in range(fluid.particles):
            cell, place = seat_of(fluid, particle)
            positions[particle] = fluid.at[cell][:, place] * unit % side
        return positions

    moves = {"shift": Move(shift, apply, weight=weights["shift"], step=0.2, largest_step=side / 4)}
    observables = {"virial": lambda fluid: -2 / 3 * pair_virial(fluid) + tail_virial * most**2}
    if box.is_open:
        moves["exchange"] = Move(exchange, apply, weight=weights["exchange"])
        observables = {"particles": lambda fluid: fluid.particles}
    start = filled_with(np.zeros((0, 3)) if box.is_open else face_centred(most, side))
    return Contract(
        lambda rng: start,
        energy,
        moves,
        observables,
        changes={"particles": lambda fluid, step: step[0]} if box.is_open else {},
        ordered_states=[start],
        present=present,
        sites=most,
        volume=volume,
    )
