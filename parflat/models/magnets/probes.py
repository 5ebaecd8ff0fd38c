"""A magnet's observables, as data and the loops that read it.

Each loop takes `spins[site, component, lane]` and writes `values[observable, lane]`.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from parflat.arrays import Floats, Ints, Words

LENGTH = -1  # in place of a component


class Probe(NamedTuple):
    names: tuple[str, ...]
    measure: Callable[[Any, Any, Floats], None]
    plan: Any
    cost: float  # roughly, in nanoseconds for each lane


class Sums(NamedTuple):
    """Weighted sums of the spins, and powers of their lengths or components."""

    profiles: Floats  # [sum, site]
    # [observable, 4]: its first sum and the one past its last; a component or LENGTH; the power
    rows: Ints


class Twists(NamedTuple):
    """The bonds that a twist about z strains, as it grows along each axis."""

    starts: Ints  # [axis + 1]
    bonds: Words  # [bond, 2]
    # [bond, 3]: its length along the axis over √volume, and the factors on the cosine and the sine
    # of the angle between its spins
    terms: Floats


class Faces(NamedTuple):
    starts: Ints  # [face + 1]
    corners: Words  # anticlockwise


def sums(plan: Sums, spins: Any, values: Floats) -> None:
    sites, components, lanes = spins.shape
    flat = spins.reshape(sites, components * lanes)
    totals = np.zeros((len(plan.profiles), components * lanes))
    for number, profile in enumerate(plan.profiles):
        total = totals[number]
        for site, weight in enumerate(profile):
            if weight:
                for entry in range(components * lanes):
                    total[entry] += weight * flat[site, entry]
    for place in range(len(plan.rows)):
        first, stop, component, power = plan.rows[place]
        for lane in range(lanes):
            square = 0.0
            for number in range(first, stop):
                for axis in range(components):
                    square += totals[number, axis * lanes + lane] ** 2
            value = math.sqrt(square) if component < 0 else totals[first, component * lanes + lane]
            values[place, lane] = value**power


def twists(plan: Twists, spins: Any, values: Floats) -> None:
    """For each axis, the energy's second derivative by the twist, its first, and that squared."""
    lanes = spins.shape[2]
    for axis in range(len(plan.starts) - 1):
        curvature, current = np.zeros(lanes), np.zeros(lanes)
        for bond in range(plan.starts[axis], plan.starts[axis + 1]):
            one, other = spins[plan.bonds[bond, 0]], spins[plan.bonds[bond, 1]]
            length, even, odd = plan.terms[bond, 0], plan.terms[bond, 1], plan.terms[bond, 2]
            for lane in range(lanes):
                cosine = one[0, lane] * other[0, lane] + one[1, lane] * other[1, lane]
                sine = one[0, lane] * other[1, lane] - one[1, lane] * other[0, lane]
                curvature[lane] += length * length * (even * cosine + odd * sine)
                current[lane] += length * (even * sine - odd * cosine)
        for lane in range(lanes):
            values[3 * axis, lane], values[3 * axis + 1, lane] = curvature[lane], current[lane]
            values[3 * axis + 2, lane] = current[lane] ** 2


def _turn(old_y: float, new_y: float, sine: float) -> float:
    """1 or -1 where a step of less than half a turn crosses the negative x axis, and else 0."""
    forwards = (old_y >= 0) & (new_y < 0) & (sine > 0)
    return (1.0 if forwards else 0.0) - (1.0 if (old_y < 0) & (new_y >= 0) & (sine < 0) else 0.0)


def vortices(plan: Faces, spins: Any, values: Floats) -> None:
    """The vortices and antivortices of planar spins, per site."""
    lanes = spins.shape[2]
    count, winding = np.zeros(lanes), np.zeros(lanes)
    for face in range(len(plan.starts) - 1):
        old = spins[plan.corners[plan.starts[face + 1] - 1]]
        for corner in range(plan.starts[face], plan.starts[face + 1]):
            new = spins[plan.corners[corner]]
            for lane in range(lanes):
                sine = old[0, lane] * new[1, lane] - old[1, lane] * new[0, lane]
                winding[lane] += _turn(old[1, lane], new[1, lane], sine)
            old = new
        for lane in range(lanes):
            count[lane], winding[lane] = count[lane] + abs(winding[lane]), 0.0
    for lane in range(lanes):
        values[0, lane] = count[lane] / len(spins)


def _half_solid_angle(a: Any, b: Any, c: Any, lane: int) -> tuple[float, float]:
    """As the phase of a complex number: Berg and Lüscher, Nucl. Phys. B 190, 412 (1981)."""
    ax, ay, az = a[0, lane], a[1, lane], a[2, lane]
    bx, by, bz = b[0, lane], b[1, lane], b[2, lane]
    cx, cy, cz = c[0, lane], c[1, lane], c[2, lane]
    real = ax * (bx + cx) + ay * (by + cy) + az * (bz + cz) + bx * cx + by * cy + bz * cz
    return 1 + real, ax * (by * cz - bz * cy) + ay * (bz * cx - bx * cz) + az * (bx * cy - by * cx)


def skyrmions(plan: Faces, spins: Any, values: Floats) -> None:
    """The topological charge and its square. Multiplying the phases spares an arctangent each."""
    lanes = spins.shape[2]
    turns, real, imaginary = np.zeros(lanes), np.ones(lanes), np.zeros(lanes)
    for face in range(len(plan.starts) - 1):
        a = spins[plan.corners[plan.starts[face]]]
        for corner in range(plan.starts[face] + 2, plan.starts[face + 1]):
            b, c = spins[plan.corners[corner - 1]], spins[plan.corners[corner]]
            for lane in range(lanes):
                u, v = _half_solid_angle(a, b, c, lane)
                u += 1e-30  # two opposite spins would give 0
                x, y = real[lane] * u - imaginary[lane] * v, real[lane] * v + imaginary[lane] * u
                turns[lane] += _turn(imaginary[lane], y, v)
                shrink = 1 / (abs(x) + abs(y))
                real[lane], imaginary[lane] = x * shrink, y * shrink
    for lane in range(lanes):
        charge = turns[lane] + math.atan2(imaginary[lane], real[lane]) / (2 * math.pi)
        whole = np.rint(charge)  # as it is on a torus, but for rounding
        values[0, lane] = whole if abs(charge - whole) < 1e-3 else charge
        values[1, lane] = values[0, lane] ** 2
