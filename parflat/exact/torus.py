"""The Ising model on an m × n torus, counted exactly.

Modulo a suitable prime, roots of unity are integers, and so are Kaufman's cosines. Z is evaluated
at such roots, a Fourier transform gives its coefficients, and the Chinese remainder theorem joins
those of enough primes into the counts.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np
from flint import fmpz, fmpz_poly, nmod_poly

from parflat.exact.kaufman import argument, partition
from parflat.exact.progress import Progress, silent
from parflat.exact.residues import PRIME_LIMIT, Residues, powers


def _primes(order: int) -> Iterator[tuple[int, int]]:
    """Primes, each with a root of unity of exactly this order."""
    factors = [int(factor) for factor, _ in fmpz(order).factor()]
    for p in count((PRIME_LIMIT - 2) // order * order + 1, -order):
        if fmpz(p).is_prime():
            roots = (pow(base, (p - 1) // order, p) for base in count(2))
            yield p, next(r for r in roots if all(pow(r, order // f, p) != 1 for f in factors))


def _coefficients(m: int, n: int, points: int, p: int, root: int) -> Residues:
    """Those of Z in x², from its values at the odd powers of a root of order 4 × points."""
    table, order, index = powers(root, 4 * points, p), 4 * points, np.arange(points)
    angles = np.arange(1, n) * (2 * points // n)
    cosines = ((table[angles] + table[-angles]) / 2).tolist()
    # The second row holds -1/x, which shares the costly products with x.
    x = table[2 * np.stack([index[: points // 2], index[: points // 2 - 1 : -1]]) + 1]
    first, second = partition(x, argument(x[0]), m, cosines).values
    values = Residues(np.concatenate([first, second[::-1]]), p)
    # Bluestein's 2ij = (i + j)² - i² - j² turns the transform into a product of polynomials.
    chirped = nmod_poly((values * table[2 * index**2 % order])[::-1].tolist(), p)
    chirp = nmod_poly(table[-2 * np.arange(2 * points - 1) ** 2 % order].tolist(), p)
    middle = chirped.mul_low(chirp, 2 * points - 1).right_shift(points - 1).coeffs()
    sums = np.pad(np.fromiter(map(int, middle), np.int64), (0, points - len(middle)))
    return Residues(sums, p) * table[2 * (index**2 - index) % order] / points


def torus_counts(m: int, n: int, progress: Progress = silent) -> list[int]:
    """The number of states with 0, 2, 4, … of the 2mn bonds between unlike spins."""
    m, n = max(m, n), min(m, n)
    points = n * (m + 2 - m % 2)  # even, a multiple of n, and above the degree
    supply, primes, modulus = _primes(4 * points), [], fmpz(1)
    while modulus.bit_length() <= m * n + 1:
        primes.append(next(supply))
        modulus *= primes[-1][0]

    def joined(first: int, last: int) -> tuple[fmpz_poly, fmpz]:
        """The part of some primes in the remainder theorem's sum, and their product."""
        if last - first == 1:
            progress(first / len(primes))
            p, root = primes[first]
            residues = _coefficients(m, n, points, p, root) / int(modulus // p % p)
            return fmpz_poly(residues.tolist()), fmpz(p)
        middle = (first + last) // 2
        (low, low_modulus), (high, high_modulus) = joined(first, middle), joined(middle, last)
        return low * high_modulus + high * low_modulus, low_modulus * high_modulus

    total, _ = joined(0, len(primes))
    return [int(total[pairs] % modulus) for pairs in range(m * n + 1)]
