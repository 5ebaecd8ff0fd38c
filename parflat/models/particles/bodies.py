"""Particles in open space: a cluster inside a sphere round its centre of mass, or a chain."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from parflat.arrays import Floats
from parflat.models.contract import Contract, Move, Rng
from parflat.models.particles import minima
from parflat.models.particles.potential import CLOSEST, Potential, fast
from parflat.models.particles.space import Point, Space, padded, point, put, shifted

Atoms = Any  # a record

GLIDE_STEPS = 24


class Body(NamedTuple):
    particles: int
    pair: Potential
    extent: float  # the most that a particle can lie from the centre of mass
    bond: Potential | None = None  # of a chain. A cluster is held in by a wall instead.

    @property
    def space(self) -> Space:
        return Space(8 * self.extent)

    def start(self) -> Floats:
        if self.bond:
            spacing = min(0.97, 0.9 * self.extent / self.particles)
            return np.outer(np.arange(self.particles), [spacing, 0, 0])
        grid = np.indices((2 * math.ceil(self.particles ** (1 / 3)) + 1,) * 3).reshape(3, -1).T
        sites = (grid - grid.max() // 2)[(grid - grid.max() // 2).sum(axis=1) % 2 == 0]
        sites = sites[np.argsort((sites**2).sum(axis=1), kind="stable")[: self.particles]]
        sites = sites - sites.mean(axis=0)
        return sites * min(
            1.1 / math.sqrt(2), 0.99 * self.extent / np.linalg.norm(sites, axis=1).max()
        )


def _normal_finder(body: Body) -> Callable[[Atoms], None]:
    """Fills `slope` with half the gradient of the energy."""
    n, room, offset, pair = (
        body.particles,
        padded(body.particles),
        body.space.offset(),
        body.pair.slope,
    )
    is_chain, bond = body.bond is not None, (body.bond or body.pair).slope

    @fast
    def find_normal(atoms: Atoms) -> None:
        at, slope = atoms.at, atoms.slope
        for i in range(atoms.room):
            slope[0, i] = slope[1, i] = slope[2, i] = 0
        for other in range(n):
            where = point(at, other)
            for i in range(room):
                x, y, z = offset(point(at, i), where)
                pull = np.float32(pair(max(x * x + y * y + z * z, CLOSEST)))
                pull = pull if np.int32(i) < np.int32(n) else np.float32(0)
                slope[0, i] += pull * x
                slope[1, i] += pull * y
                slope[2, i] += pull * z
        for i in range(n - 1 if is_chain else 0):
            apart = x, y, z = offset(point(at, i + 1), point(at, i))
            pull = np.float32(bond(x * x + y * y + z * z))
            for axis in range(3):
                slope[axis, i + 1] += pull * apart[axis]
                slope[axis, i] -= pull * apart[axis]

    return find_normal


def _glider(body: Body) -> Callable[[Atoms, Rng, float], None]:
    n, unit, find_normal = body.particles, body.space.unit, _normal_finder(body)

    @fast
    def advance(atoms: Atoms, times: int) -> None:
        at, velocity = atoms.at.flat, atoms.velocity.flat
        for i in range(3 * atoms.room):
            at[i] += np.int32(np.float32(times) * velocity[i])

    @fast
    def reflect(atoms: Atoms) -> None:
        slope, velocity = atoms.slope.flat, atoms.velocity.flat
        along, square = np.float32(0), np.float32(1e-20)
        for i in range(3 * atoms.room):
            along += velocity[i] * slope[i]
            square += slope[i] * slope[i]
        factor = (along + along) / square if square < 1e30 else np.float32(0)
        for i in range(3 * atoms.room):
            velocity[i] -= factor * slope[i]

    def glide(atoms: Atoms, rng: Rng, step: float) -> None:
        """All particles move along a contour of the energy, by short flights and reflections.

        That is reversible and keeps volumes, like molecular dynamics, but needs no temperature.
        """
        for axis in range(3):
            for i in range(n):
                atoms.velocity[axis, i] = rng.normal(0.0, step / 2 / unit)
        advance(atoms, 1)
        for left in range(GLIDE_STEPS, 0, -1):
            find_normal(atoms)
            reflect(atoms)
            advance(atoms, 2 if left > 1 else 1)

    return glide


def _direction(rng: Rng) -> tuple[float, float, float]:
    x, y, square = 0.0, 0.0, 1.0
    while square >= 1:
        x, y = rng.uniform(-1, 1), rng.uniform(-1, 1)
        square = x * x + y * y
    stretch = 2 * math.sqrt(1 - square)
    return x * stretch, y * stretch, 1 - 2 * square


def contract_of(body: Body, weights: Mapping[str, float]) -> Contract:
    n, space, room, is_chain = body.particles, body.space, padded(body.particles), bool(body.bond)
    unit, offset, kick, wall = space.unit, space.offset(), space.kick(), np.float32(body.extent**2)
    pair_sum, bond = space.pair_sum(body.pair.energy, room), (body.bond or body.pair).energy
    glide_along, descend = _glider(body), minima.searcher(body.pair, n)

    def offset_of(atoms: Atoms, particle: int, where: Point) -> Point:
        return offset(point(atoms.at, particle), where)

    def bond_to(atoms: Atoms, particle: int, where: Point) -> float:
        if not (is_chain and 0 <= particle < n):
            return 0.0
        x, y, z = offset_of(atoms, particle, where)
        return bond(np.float64(x) ** 2 + np.float64(y) ** 2 + np.float64(z) ** 2)

    def felt(atoms: Atoms, particle: int, where: Point) -> float:
        bonds = bond_to(atoms, particle - 1, where) + bond_to(atoms, particle + 1, where)
        return pair_sum(atoms.at, n, particle, where) + bonds

    def energy(atoms: Atoms) -> float:
        total = 0.0
        for particle in range(n):
            total += felt(atoms, particle, point(atoms.at, particle))
        return total / 2

    @fast
    def centre_of(atoms: Atoms) -> Point:
        first = point(atoms.at, 0)
        x = y = z = np.float32(0)
        for particle in range(atoms.room):
            a, b, c = offset_of(atoms, particle, first)
            share = np.float32(1 / n) if np.int32(particle) < np.int32(n) else np.float32(0)
            x, y, z = x + share * a, y + share * b, z + share * c
        return shifted(first, int(x / unit), int(y / unit), int(z / unit))

    def is_outside(atoms: Atoms) -> bool:
        if is_chain:
            return False
        centre, outside = centre_of(atoms), np.int32(0)
        for particle in range(atoms.room):
            x, y, z = offset_of(atoms, particle, centre)
            outside |= np.int32((x * x + y * y + z * z > wall) & (np.int32(particle) < np.int32(n)))
        return bool(outside)

    def placed(atoms: Atoms, particle: int, where: Point) -> tuple[tuple[int, Point], float]:
        old = point(atoms.at, particle)
        change = felt(atoms, particle, where) - felt(atoms, particle, old)
        put(atoms.at, particle, where)
        return (particle, old), math.inf if is_outside(atoms) else change

    def put_back(atoms: Atoms, move: tuple[int, Point]) -> None:
        put(atoms.at, move[0], move[1])

    def shift(atoms: Atoms, rng: Rng, step: float) -> tuple[tuple[int, Point], float]:
        particle, (x, y, z) = rng.integers(n), kick(rng, step)
        return placed(atoms, particle, shifted(point(atoms.at, particle), x, y, z))

    def hop(atoms: Atoms, rng: Rng) -> tuple[tuple[int, Point], float]:
        """To anywhere at the same distance from the centre of the others, as over a surface."""
        particle = rng.integers(n)
        x, y, z = offset_of(atoms, particle, centre_of(atoms))
        far, (a, b, c) = math.sqrt(x * x + y * y + z * z), _direction(rng)
        scale = n / (n - 1) / unit
        x, y, z = int((far * a - x) * scale), int((far * b - y) * scale), int((far * c - z) * scale)
        return placed(atoms, particle, shifted(point(atoms.at, particle), x, y, z))

    def save(atoms: Atoms) -> None:
        for particle in range(atoms.room):
            put(atoms.saved, particle, point(atoms.at, particle))

    def restore(atoms: Atoms, move: int) -> None:
        for particle in range(atoms.room):
            put(atoms.at, particle, point(atoms.saved, particle))

    def glide(atoms: Atoms, rng: Rng, step: float) -> tuple[int, None, float]:
        save(atoms)
        glide_along(atoms, rng, step)
        return 0, None, -math.inf if is_outside(atoms) else 0.0

    def pivot(atoms: Atoms, rng: Rng, step: float) -> tuple[int, None]:
        """Turns the end of a chain about one of its beads."""
        save(atoms)
        bead, angle, (a, b, c) = rng.integers(n - 1), rng.uniform(-step, step), _direction(rng)
        hinge, cos, sin = point(atoms.at, bead), math.cos(angle) / unit, math.sin(angle) / unit
        for particle in range(bead + 1, n):
            x, y, z = offset_of(atoms, particle, hinge)
            along = (a * x + b * y + c * z) * (1 / unit - cos)
            u = round(x * cos + (b * z - c * y) * sin + a * along)
            v = round(y * cos + (c * x - a * z) * sin + b * along)
            w = round(z * cos + (a * y - b * x) * sin + c * along)
            put(atoms.at, particle, shifted(hinge, u, v, w))
        return 0, None

    def present(atoms: Atoms) -> Floats:
        """About the centre of mass."""
        apart = (atoms.at[:, :n] - atoms.at[:, :1]).astype(np.int32).T * unit
        return apart - apart.sum(axis=0) / n

    def search(atoms: Atoms, rng: Rng) -> None:
        save(atoms)
        positions = np.zeros((3, n))
        for particle in range(n):
            put(positions, particle, offset_of(atoms, particle, point(atoms.at, 0)))
        descend(positions, rng)
        for particle in range(n):
            x, y, z = point(positions, particle)
            put(atoms.at, particle, shifted((0, 0, 0), int(x / unit), int(y / unit), int(z / unit)))
        if is_outside(atoms):
            restore(atoms, 0)

    def radius_of_gyration(atoms: Atoms) -> float:
        centre, total = centre_of(atoms), 0.0
        for particle in range(n):
            x, y, z = offset_of(atoms, particle, centre)
            total += x * x + y * y + z * z
        return math.sqrt(total / n)

    def end_to_end(atoms: Atoms) -> float:
        x, y, z = offset_of(atoms, 0, point(atoms.at, n - 1))
        return math.sqrt(x * x + y * y + z * z)

    known = {
        "shift": Move(shift, undo=put_back, step=0.1, largest_step=body.extent / 2),
        "hop": Move(hop, undo=put_back),
        "glide": Move(glide, undo=restore, step=0.005, largest_step=0.03, acceptance=0.6),
        "pivot": Move(pivot, undo=restore, step=0.5, largest_step=math.pi),
    }
    start: dict[str, Any] = {"at": np.pad(space.whole(body.start()), [(0, 0), (0, room - n)])}
    # LLVM would unroll a short loop of known length into scalar code, so such loops ask the state.
    start["room"] = np.uint32(room)
    vectors = np.zeros((3, room), np.float32)
    return Contract(
        lambda rng: start,
        energy,
        {name: replace(known[name], weight=weight) for name, weight in weights.items()},
        {f.__name__: f for f in (radius_of_gyration, end_to_end)[: 1 + is_chain]},
        present=present,
        sites=n,
        scratch={"saved": start["at"], "velocity": vectors, "slope": vectors},
        search=None if is_chain else search,
    )
