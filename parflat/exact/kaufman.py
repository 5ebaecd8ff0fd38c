"""The partition function of the Ising model on an m × n torus, in any arithmetic.

Kaufman's closed form, Phys. Rev. 76, 1232 (1949), is a polynomial in x = exp(-2J/T). The
coefficient of x^k counts the states in which k bonds join unlike spins. The notation follows
Beale, Phys. Rev. Lett. 76, 78 (1996).
"""

from collections.abc import Sequence
from typing import Any

Number = Any  # a real or complex ball, or an array of residues


def argument(x: Number) -> Number:
    """cosh²(2J/T) / sinh(2J/T), which is the same at x and at -1/x."""
    return (1 + x * x) ** 2 / (2 * x * (1 - x * x))


def _products(u: Number, m: int, cosines: Sequence[Number]) -> tuple[Number, Number]:
    """Π (cosh mγ ± 1), for cosh γ = u - cosine. Balls grow least in a balanced product."""
    if len(cosines) == 0:
        return 1, 1
    if len(cosines) == 1:
        cosh = (u - cosines[0]).chebyshev_t(m)
        return cosh + 1, cosh - 1
    one, other = _products(u, m, cosines[::2]), _products(u, m, cosines[1::2])
    return one[0] * other[0], one[1] * other[1]


def partition(x: Number, u: Number, m: int, cosines: Sequence[Number]) -> Number:
    """Z(x), given u = argument(x) and cos(πk/n) for 0 < k < n. The work grows as n log m."""
    n = len(cosines) + 1
    rising, falling, x_m = (1 + x) ** m, (1 - x) ** m, x**m
    scale, total = 2 * x_m * rising * falling, 0
    for parity in (0, 1):
        modes = cosines[1 - parity :: 2]
        plus, minus = _products(u, m, modes)
        if parity == 0:
            plus, minus = plus * (falling + x_m * rising), minus * (falling - x_m * rising)
        if parity == n % 2:
            plus, minus = plus * (rising + x_m * falling), minus * (rising - x_m * falling)
        total += (plus + minus) * scale ** len(modes)
    return total / 2


def most_pairs(m: int, n: int) -> int:
    """The degree of Z in x². Each row of odd length keeps one bond between like spins."""
    return m * n - (m % 2 * n + n % 2 * m) // 2
