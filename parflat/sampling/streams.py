"""Random streams. Each is named by the seed and its purpose, never by the rank that uses it."""

import math
from enum import IntEnum

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from parflat.sampling.jit.compiler import inlined
from parflat.sampling.jit.simd import Variable, Vector

_LN_CELLS = np.r_[-np.inf, np.log(np.arange(1, 1025) / 1024)]


class Purpose(IntEnum):
    PILOT = 0
    WALKER = 1
    EXCHANGE = 2
    AUDIT = 3


def generator(seed: int, purpose: Purpose, *indices: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, *indices)))


def sfc32(state: list[Variable]) -> Vector:
    """32 random bits per lane, from Doty-Humphrey's small fast chaotic generator."""
    a, b, c, counter = (word.get() for word in state)
    bits = a + b + counter
    following = (b ^ (b >> 9), c + (c << 3), ((c << 21) | (c >> 11)) + bits, counter + 1)
    for word, value in zip(state, following, strict=True):
        word.set(value)
    return bits


def fraction(bits: Vector) -> Vector:
    """A uniform number above 0 and up to 1."""
    return ((bits >> 1).to_float() + 0.5) * 2.0**-31


def exponential(state: list[Variable]) -> Vector:
    return minus_ln(fraction(sfc32(state)))


def minus_ln(number: Vector) -> Vector:
    """To single precision."""
    # Split it into a power of two and a mantissa from √½ to √2, where atanh's series is short.
    bits = number.same_bits() + 0x004AFB0D
    mantissa = ((bits & 0x007FFFFF) + 0x3F3504F3).same_bits()
    halvings = bits.like(127) - (bits >> 23)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    square = z * z
    series = ((square * (2 / 7) + 2 / 5) * square + 2 / 3) * square + 2.0
    return halvings.to_float() * math.log(2) - z * series


@inlined
def sfc64(state: NDArray[np.uint64]) -> int:
    """64 random bits from the same family, for the choices that all lanes share."""
    a, b, c, counter = state[0], state[1], state[2], state[3]
    bits: int = a + b + counter
    state[0] = b ^ (b >> uint64(11))
    state[1] = c + (c << uint64(3))
    state[2] = ((c << uint64(24)) | (c >> uint64(40))) + bits
    state[3] = counter + uint64(1)
    return bits


@inlined
def below(state: NDArray[np.uint64], limit: int) -> int:
    """A random integer under `limit`. Its slight unevenness cannot bias symmetric moves."""
    choice: int = ((sfc64(state) >> uint64(32)) * uint64(limit)) >> uint64(32)
    return choice


@inlined
def uniform(state: NDArray[np.uint64]) -> float:
    fraction: float = (sfc64(state) >> uint64(11)) * 2.0**-53
    return fraction


@inlined
def happens(state: NDArray[np.uint64], ln_chance: float) -> bool:
    """True with probability min(1, exp(ln_chance)).

    A table settles all but one case in a thousand. The branch that follows is often mispredicted,
    and would otherwise wait for the exp as well.
    """
    bits = sfc64(state)
    cell = bits >> uint64(54)
    surely = ln_chance >= _LN_CELLS[cell + uint64(1)]
    if surely != (ln_chance >= _LN_CELLS[cell]):
        return bool((bits >> uint64(11)) * 2.0**-53 < math.exp(ln_chance))
    return bool(surely)
