"""The Ising model on an m × n torus, counted exactly.

Kaufman's partition function, Phys. Rev. 76, 1232 (1949), is a polynomial in x = exp(-2J/T) whose
coefficients are the counts; the notation follows Beale, Phys. Rev. Lett. 76, 78 (1996). Its
factors hold cos(πk/n), which is an integer modulo a prime p = 1 (mod 2n). So the polynomial is
built modulo enough such primes, and the Chinese remainder theorem gives the counts.
"""

from collections.abc import Iterator
from itertools import count

from flint import fmpz, fmpz_poly, nmod_poly


def _primes(order: int) -> Iterator[tuple[int, int]]:
    """Word-sized primes, each with a root of unity of exactly this order."""
    factors = [int(factor) for factor, _ in fmpz(order).factor()]
    for p in count(2**62 // order * order + 1, -order):
        if fmpz(p).is_prime():
            roots = (pow(base, (p - 1) // order, p) for base in count(2))
            yield p, next(r for r in roots if all(pow(r, order // f, p) != 1 for f in factors))


def _power_sum(total: nmod_poly, product: nmod_poly, m: int) -> nmod_poly:
    """a^m + b^m from a + b and ab, by doubling the Lucas sequence."""
    low, high, power = total * 0 + 2, total, product**0
    for bit in f"{m:b}":
        middle = low * high - total * power
        if bit == "1":
            low, high, power = middle, high * high - power * product * 2, power * power * product
        else:
            low, high, power = low * low - power * 2, middle, power * power
    return low


def _product(factors: list[nmod_poly]) -> nmod_poly:
    if len(factors) == 1:
        return factors[0]
    return _product(factors[::2]) * _product(factors[1::2])


def _modulo(m: int, n: int, p: int, root: int) -> nmod_poly:
    x, half = nmod_poly([0, 1], p), pow(2, -1, p)
    b = x * (1 - x * x)  # Beale's β / 2
    b_m, rising, falling, x_m = b**m, (1 + x) ** m, (1 - x) ** m, x**m
    factors: dict[tuple[int, int], list[nmod_poly]] = {
        (parity, sign): [x**0] for parity in (0, 1) for sign in (1, -1)
    }
    for sign in (1, -1):
        factors[0, sign].append(falling + x_m * rising * sign)
        factors[n % 2, sign].append(rising + x_m * falling * sign)
    for k in range(1, n):
        alpha = (1 + x * x) ** 2 - b * (pow(root, k, p) + pow(root, -k, p))
        even = _power_sum(alpha, b * b, m)
        for sign in (1, -1):
            factors[k % 2, sign].append(even + b_m * (2 * sign))
    return sum(map(_product, factors.values()), x * 0) * half


def torus_counts(m: int, n: int) -> list[int]:
    """The number of states with 0, 2, 4, … of the 2mn bonds between unlike spins."""
    m, n = max(m, n), min(m, n)
    primes, modulus = {}, 1
    for p, root in _primes(2 * n):
        primes[p], modulus = root, modulus * p
        if modulus > 2 ** (m * n):
            break
    total = fmpz_poly()
    for p, root in primes.items():
        residues = fmpz_poly([int(c) for c in _modulo(m, n, p, root).coeffs()[::2]])
        others = modulus // p
        total += residues * (others * pow(others, -1, p))
    return [int(c % modulus) for c in total.coeffs()]
