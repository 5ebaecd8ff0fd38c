"""Moves of one spin in all lanes, as SIMD code. A spin or a field is a list of its components."""

import math
from collections.abc import Sequence

from parflat.sampling.jit.simd import Vector
from parflat.sampling.streams import fraction, minus_ln

Spin = Sequence[Vector]

WEAKEST = 2.0**-11  # β|h|, below which single precision cannot fold an exponential
NARROWING = 3.0  # of the planar proposal with β|h|
GOLDEN = 0x9E3779B9  # times this, a word makes the second of a uniform pair


def dot(one: Spin, other: Spin) -> Vector:
    total = one[0] * other[0]
    for a, b in zip(one[1:], other[1:], strict=True):
        total = a.times_plus(b, total)
    return total


def across(spin: Spin, axis: Spin, along: Vector) -> list[Vector]:
    """`spin` less `along` times `axis`."""
    return [(-along).times_plus(a, s) for s, a in zip(spin, axis, strict=True)]


def _half_circle(bits: Vector) -> tuple[Vector, Vector]:
    """The cosine and the sine of a uniform angle from -π/2 to π/2, to single precision."""
    angle = (bits * GOLDEN).to_float() * (math.pi * 2.0**-32)
    square = angle * angle

    def series(first: int, last: int) -> Vector:
        terms = [(-1) ** (k // 2) / math.factorial(k) for k in range(last, first - 1, -2)]
        total = square.like(terms[0])
        for term in terms[1:]:
            total = total.times_plus(square, term)
        return total

    return series(0, 12), series(1, 13) * angle


def _direction(pull: Spin) -> tuple[list[Vector], Vector, Vector]:
    """The unit vector, the length and its inverse. With no pull, any direction serves."""
    pull = [pull[0] + 1e-15, *pull[1:]]
    length = dot(pull, pull).sqrt()
    inverse = length.like(1.0) / length
    return [part * inverse for part in pull], length, inverse


def heat_bath(pull: Spin, bits: Vector) -> list[Vector]:
    """A unit vector in space, drawn with the weight exp(pull·s)."""
    (x, y, z), length, inverse = _direction(pull)
    uniform = fraction(bits)
    drop = minus_ln(uniform) * inverse  # 1 - cos θ is an exponential, folded into 0 to 2
    drop = (drop * 0.5).floor().times_plus(-2.0, drop)
    drop = length.exceeds(WEAKEST).choose(drop, uniform + uniform)
    cosine, sine = -drop + 1.0, (drop * (-drop + 2.0)).sqrt()
    u, v = (part * sine for part in _half_circle(bits))
    u = u.flipped(bits << 31)
    # A Householder reflection takes the pole to the direction of the pull.
    lean = dot([x, y], [u, v])
    share = cosine - lean / (abs(z) + 1.0)
    return [
        x.times_plus(share, u),
        y.times_plus(share, v),
        z * cosine - lean.flipped(z.same_bits()),
    ]


def near_heat_bath(pull: Spin, old: Spin, bits: Vector) -> tuple[list[Vector], Vector]:
    """A planar spin from a wrapped Cauchy distribution about the pull, and how much likelier it
    was to be drawn than the old one."""
    (x, y), length, _ = _direction(pull)
    narrowing = length * NARROWING
    a, b = _half_circle(bits)
    a = a * (narrowing + 1.0).sqrt()
    scale = a.like(2.0) / dot([a, b], [a, b])
    drop, sine = b * b * scale, a * b * scale
    cosine, half = -drop + 1.0, narrowing * 0.5
    odds = half.times_plus(-dot([x, y], old) + 1.0, 1.0) / half.times_plus(drop, 1.0)
    return [x * cosine - y * sine, y * cosine + x * sine], odds


def reflection(spin: Spin, field: Spin) -> tuple[list[Vector], Vector, Vector]:
    """The spin turned to the far side of its field; s·h; and the squared torque."""
    square, along = dot(field, field) + 1e-30, dot(spin, field)
    aside = across(spin, field, along / square)
    new = [part.times_plus(-2.0, s) for part, s in zip(aside, spin, strict=True)]
    return new, along, dot(aside, aside) * square
