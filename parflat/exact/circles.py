"""ln g of a large torus in floating point, without the counts.

On a circle |x²| = exp(t), Z is the characteristic function of the canonical distribution of levels.
Its Fourier transform gives that distribution to rounding, and so ln g within a few standard
deviations of the mean. Circles follow each other closely enough to cover every level.
"""

import math
from typing import NamedTuple

import numpy as np
from flint import acb, arb

from parflat.arrays import Floats
from parflat.exact.balls import FIRST_BITS, Partition, certain
from parflat.exact.kaufman import most_pairs
from parflat.exact.progress import Progress, silent

SPACING = 8.0  # at most so many standard deviations lie between two circles
WIDTH = 24  # the standard deviations that one transform spans
STRIDE = 32  # Z is a few narrow peaks, each of which is wider than this many points
NEGLIGIBLE = 1e-18  # of Z's value on the real axis
EMPTY = 1e-12  # a level that is never more probable than this holds only rounding errors


class _Circle(NamedTuple):
    t: float
    ln_z: float
    mean: float  # of the level
    deviation: float
    bits: int  # that Z needs here


def _circle(z: Partition, t: float, bits: int) -> _Circle:
    (_, mean, variance), _ = certain(lambda: z.cumulants(t / 2), 0, 1e-3, bits + FIRST_BITS)
    (ln_z,), bits = certain(lambda: [z(arb(t / 2).exp()).log()], 0, NEGLIGIBLE, bits)
    return _Circle(t, float(ln_z), float(mean) / 2, math.sqrt(abs(float(variance))) / 2, bits)


def _following(z: Partition, circle: _Circle, side: int) -> _Circle:
    step = 1 / max(circle.deviation / (0.9 * SPACING), 1)
    while True:
        following = _circle(z, circle.t + side * step, circle.bits)
        if step * abs(following.mean - circle.mean) <= SPACING**2:
            return following
        step *= 0.7


def _distribution(z: Partition, circle: _Circle) -> Floats:
    """The probability of each level, by its number modulo the length of the result."""
    half, bits = math.ceil(WIDTH * (circle.deviation + 2) / 2), circle.bits
    (norm,), _ = certain(lambda: [z(arb(circle.t / 2).exp())], NEGLIGIBLE / 10, 0, bits)
    values = np.zeros(half + 1, complex)
    waiting, seen = {*range(0, half, STRIDE), half}, set()

    def ratio() -> list[acb]:
        return [z(acb(circle.t / 2, arb.pi() * point / (2 * half)).exp()) / norm]

    while waiting:
        seen.add(point := waiting.pop())
        (ball,), bits = certain(ratio, 0, NEGLIGIBLE, bits)
        values[point] = complex(ball)
        if abs(values[point]) > 10 * NEGLIGIBLE:
            waiting |= {max(point - 1, 0), min(point + 1, half)} - seen
    return np.fft.irfft(values.conj())


def torus_ln_g(m: int, n: int, progress: Progress = silent) -> Floats:
    """ln of `torus_counts`, with -inf for an empty level."""
    z, top = Partition((m, n)), most_pairs(m, n)
    ln_g, best = np.full(top + 1, -np.inf), np.full(top + 1, EMPTY)
    ends = {-1: 0} if top == m * n else {-1: 0, 1: top}  # even sides give a symmetric g
    centre = _circle(z, -1 / (m * n), FIRST_BITS)  # the formula has 0 / 0 at t = 0
    done, whole = 0.0, sum(abs(end - centre.mean) for end in ends.values())
    for side, end in ends.items():
        circle = centre
        while True:
            progress((done + abs(circle.mean - centre.mean)) / whole)
            wrapped = _distribution(z, circle)
            first = round(circle.mean) - len(wrapped) // 2
            levels = np.arange(max(first, 0), min(first + len(wrapped), top + 1))
            levels = levels[wrapped[levels % len(wrapped)] > best[levels]]
            best[levels] = wrapped[levels % len(wrapped)]
            ln_g[levels] = np.log(best[levels]) + (circle.ln_z - circle.t * levels)
            if abs(circle.mean - end) < 0.5:
                break
            circle = _following(z, circle, side)
        done += abs(end - centre.mean)
    if len(ends) == 1:
        ln_g[: top // 2 : -1] = ln_g[: top - top // 2]
    return ln_g
